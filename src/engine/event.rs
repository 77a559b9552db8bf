//! What a run tells its observers. Text in events and reports has had secrets removed.

use std::sync::Arc;
use std::time::Duration;

use crate::Str;
use crate::address::{DeposedKey, InstanceAddr, InvocationAddr, Trigger};
use crate::plan::{MissingDependency, keep_each_pair_once};
use crate::scheduler::{Ending, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verb {
    Refresh,
    Import,
    Read,
    Open,
    Close,
    Create,
    Update,
    Delete,
    Forget,
    Invoke,
}

/// One thing done to one object. A replacement is two of these.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    pub address: InstanceAddr,
    pub deposed: Option<DeposedKey>,
    pub verb: Verb,
    /// What sets an action off. One action can run for several at once.
    pub trigger: Option<Arc<Trigger>>,
}

/// The attribute that best names an object, such as `id`, and its value.
pub type Label = (&'static str, Str);

/// Times count from when the engine was made.
#[derive(Clone, Debug)]
pub enum Event {
    /// An apply begins, with so many tasks.
    Applying {
        tasks: usize,
    },
    /// Attempts count from 1.
    Started {
        task: Task,
        attempt: u32,
        label: Option<Label>,
    },
    /// `took` counts from the first attempt.
    Done {
        task: Task,
        label: Option<Label>,
        took: Duration,
    },
    /// `message` is empty unless the words are a provider's.
    Failed {
        task: Task,
        message: String,
        took: Duration,
    },
    /// Its plan is out of date, so it is left to the next round.
    Deferred {
        task: Task,
    },
    /// The attempt was refused. With neither `retry_at` nor `waits_for`, only progress elsewhere brings another.
    /// `reason` is `None` where no rule knows the error but it names an object that is still to be written.
    Parked {
        task: Task,
        reason: Option<Reason>,
        /// The cloud's own name for the error.
        code: Option<String>,
        message: String,
        retry_at: Option<Duration>,
        gives_up: Option<GivingUp>,
        waits_for: Option<Task>,
    },
    /// What an action reports while it runs.
    ActionProgress {
        task: Task,
        message: String,
    },
    Provisioning {
        provisioner: &'static str,
        task: Task,
    },
    ProvisionerOutput {
        provisioner: &'static str,
        task: Task,
        line: String,
    },
    Provisioned {
        provisioner: &'static str,
        task: Task,
        succeeded: bool,
    },
}

/// When a refused task gets no further attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GivingUp {
    /// At this time, or so long after any other task that finishes before then.
    At {
        time: Duration,
        after_progress: Duration,
    },
    AfterAttempts(u32),
}

/// How an apply went. What failed or is stuck is told in full by its diagnostic.
#[derive(Clone, Debug)]
pub struct Report {
    pub ending: Ending,
    pub added: usize,
    pub changed: usize,
    pub destroyed: usize,
    pub imported: usize,
    pub forgotten: usize,
    pub invoked: usize,
    /// What succeeded after being refused.
    pub retried: Vec<Retried>,
    pub failed: Vec<Task>,
    pub stuck: Vec<Task>,
    /// What never started.
    pub skipped: Vec<Task>,
    /// What relations, earlier runs or retries have ordered, and the configuration does not.
    pub missing: Vec<MissingDependency>,
}

#[derive(Clone, Debug)]
pub struct Retried {
    pub task: Task,
    pub attempts: u32,
    pub took: Duration,
    /// Those of the last refusal.
    pub reason: Option<Reason>,
    pub message: String,
    /// The operations that it was tried too early for or, if there are none, the one whose effect lagged.
    pub findings: Vec<Finding>,
}

/// What a refusal was about.
#[derive(Clone, Debug)]
pub struct Finding {
    pub other: Task,
    /// The attempt began before the other had finished, which is a missing dependency. Otherwise it met lag.
    pub was_early: bool,
    /// Between the start of the attempt and the end of the other.
    pub gap: Duration,
    pub clue: Clue,
    pub error: String,
    /// The reference or `depends_on` that would have put the other first, as a sentence.
    pub advice: Option<String>,
}

/// What ties a refusal to the other object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clue {
    ErrorNamesIt,
    /// The error gives its kind, and an argument its name.
    ArgumentNamesIt,
    /// The error gives its kind, and names what it is attached to.
    AttachedToNamed,
    /// The error is a denial, and it grants access to an object that the error or an argument names.
    GrantsAccess,
    /// It referred to the object whose delete was refused.
    HeldIt,
}

impl Retried {
    pub fn advice(&self) -> Option<&str> {
        self.findings.iter().find_map(|finding| finding.advice.as_deref())
    }
}

impl Report {
    pub(super) fn empty(ending: Ending) -> Self {
        Self {
            ending,
            added: 0,
            changed: 0,
            destroyed: 0,
            imported: 0,
            forgotten: 0,
            invoked: 0,
            retried: Vec::new(),
            failed: Vec::new(),
            stuck: Vec::new(),
            skipped: Vec::new(),
            missing: Vec::new(),
        }
    }

    /// Adds the report of a later round.
    pub(super) fn add(&mut self, round: Self) {
        self.ending = round.ending;
        self.added += round.added;
        self.changed += round.changed;
        self.destroyed += round.destroyed;
        self.imported += round.imported;
        self.forgotten += round.forgotten;
        self.invoked += round.invoked;
        self.retried.extend(round.retried);
        self.failed.extend(round.failed);
        self.stuck.extend(round.stuck);
        self.missing.extend(round.missing);
        keep_each_pair_once(&mut self.missing);
        // A later round has planned again whatever an earlier one skipped.
        self.skipped = round.skipped;
    }
}

impl Task {
    pub(super) fn new(address: &InstanceAddr, verb: Verb) -> Self {
        Self { address: address.clone(), deposed: None, verb, trigger: None }
    }

    pub(super) fn invoking(address: &InvocationAddr) -> Self {
        Self { trigger: address.trigger.clone().map(Arc::new), ..Self::new(&address.action, Verb::Invoke) }
    }

    /// Such as `sim_network.main (delete)`.
    pub(super) fn describe(&self) -> String {
        format!("{} ({})", self.address, self.verb.word())
    }
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Refresh => "refresh",
            Self::Import => "import",
            Self::Read => "read",
            Self::Open => "open",
            Self::Close => "close",
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Forget => "forget",
            Self::Invoke => "invoke",
        }
    }
}
