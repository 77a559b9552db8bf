//! The ways in which a step of the engine can end without its result.

use crate::Str;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::provider::DeferReason;
use crate::rules::{Class, Ruling};
use crate::scheduler::{Reason, Refusal};
use crate::value::Value;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// No retry can help, and the user has not been told yet.
    Failed(Diagnostics),
    /// The cause is with the [`Reporter`](super::reporter::Reporter) already, as when a local that was read has failed.
    Reported,
    /// A signal came, so the attempt takes no further step. The run says so once.
    Interrupted,
    /// An input has turned out other than the plan said, so nothing was sent. The applier decides what follows.
    Outdated(Box<Diagnostic>),
    /// It has been left to the next round, and the user has been told why.
    Deferred,
    /// A provider's error. `Work::outcome` decides whether the operation is parked or has failed.
    Provider(Box<ClassifiedError>),
    /// Nothing was tried, since this provider is not running. The driver configures it, and then starts over.
    ProviderDown(ConnectionId),
}

/// Names one provider instance, under one configuration, in the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionId(pub usize);

/// A provider's error, with the rules' word on it.
#[derive(Debug)]
pub struct ClassifiedError {
    pub cause: Cause,
    pub ruling: Ruling,
    /// As the provider gave it, so it may hold secrets.
    pub message: String,
    /// What to tell the user if this attempt is the last.
    pub diagnostics: Diagnostics,
    /// The configuration or the stored object that the call was about, in which to look for suspects.
    pub arguments: Option<Value>,
    /// What the error says does not exist, of the things that those arguments name.
    pub missing: Vec<Str>,
    /// An earlier attempt at the same operation wrote something, which may explain this error.
    pub follows_own_write: bool,
    /// The operation has finished a step since its last refusal. That is progress, and it keeps its place in a limit.
    pub got_further: bool,
    /// A `retry` block for an error that no rule knows.
    pub rule_to_paste: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The provider answered with errors, and can be asked again.
    Answer,
    Crash,
    /// The provider answered, but not as the protocol demands.
    Breach,
    /// The provider cannot answer until a later round.
    Deferral(DeferReason),
    /// settle itself would not go on with what the provider said.
    Objection,
    /// What a `wait` block waits for has not come about.
    Unmet,
}

impl Error {
    pub fn into_diagnostics(self) -> Diagnostics {
        match self {
            Self::Failed(diagnostics) => diagnostics,
            Self::Outdated(departure) => (*departure).into(),
            Self::Provider(error) => error.diagnostics_with_rule(),
            Self::Reported | Self::Deferred | Self::Interrupted | Self::ProviderDown(_) => Diagnostics::default(),
        }
    }

    pub fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Failed(diagnostics) => diagnostics,
            Self::Outdated(departure) => std::slice::from_ref(departure),
            Self::Provider(error) => &error.diagnostics,
            Self::Reported | Self::Deferred | Self::Interrupted | Self::ProviderDown(_) => &[],
        }
    }

    /// The provider's words, if there are any.
    pub fn message(&self) -> &str {
        if let Self::Provider(error) = self { &error.message } else { "" }
    }
}

impl From<Diagnostics> for Error {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::Failed(diagnostics)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Failed(diagnostic.into())
    }
}

impl From<Box<ClassifiedError>> for Error {
    fn from(error: Box<ClassifiedError>) -> Self {
        Self::Provider(error)
    }
}

impl ClassifiedError {
    pub fn new(cause: Cause, ruling: Ruling, message: String, diagnostics: Diagnostics) -> Box<Self> {
        tracing::debug!(
            class = ?ruling.class,
            rule = ruling.rule.as_deref().unwrap_or("none"),
            needs_suspect = ruling.needs_suspect,
            leaves_doubt = ruling.leaves_doubt,
            is_denial = ruling.is_denial,
            "classified the error: {message}"
        );
        Box::new(Self {
            cause,
            ruling,
            message,
            diagnostics,
            arguments: None,
            missing: Vec::new(),
            follows_own_write: false,
            got_further: false,
            rule_to_paste: None,
        })
    }

    /// What to tell the user when no other attempt follows.
    pub fn diagnostics_with_rule(&self) -> Diagnostics {
        let mut diagnostics = self.diagnostics.clone();
        if let Some((last, rule)) = diagnostics.iter_mut().rfind(|it| it.is_error()).zip(self.rule_to_paste.as_ref()) {
            let advice = "No rule knows this error. If it passes by itself, add this to settle.hcl to have it retried:";
            let rule = rule.replace('\n', "\n  ");
            last.detail = format!("{}\n\n{advice}\n\n  {rule}", last.detail.trim_end()).trim_start().into();
        }
        diagnostics
    }

    /// The refusal that the ruling asks for, without suspects.
    pub fn refusal(&self) -> Option<Refusal> {
        let Class::Retry(reason) = self.ruling.class else { return None };
        let mut refusal = Refusal::new(reason);
        refusal.needs_suspect = self.ruling.needs_suspect;
        refusal.pacing = self.ruling.pacing.clone();
        refusal.got_further = self.got_further;
        Some(refusal)
    }

    /// The refusal of a wait. Time alone can help, so it has no suspects.
    pub fn wait(&self) -> Option<Refusal> {
        let mut refusal = self.refusal().filter(|_| self.cause == Cause::Unmet)?;
        refusal.outside_suspect = true;
        Some(refusal)
    }

    /// Whether it speaks of the cloud's health, and says nothing of the object.
    pub fn is_overload(&self) -> bool {
        matches!(self.ruling.class, Class::Retry(Reason::Throttled | Reason::Transient))
    }

    /// The provider's words, indented to stand under a line of ours.
    pub fn quoted(&self) -> String {
        format!("  {}", self.message.replace('\n', "\n  "))
    }
}
