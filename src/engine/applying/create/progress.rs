//! What the attempts at one create share.

use std::time::Duration;

use tokio::time::Instant;

use crate::Str;
use crate::engine::applying::provision::ProvisionProgress;
use crate::provider::Remote;
use crate::value::Value;

#[derive(Default)]
pub struct CreateProgress {
    pub has_begun: bool,
    pub made: Made,
    /// As it was checked against the plan. A file that it reads may change between attempts.
    pub config: Option<Value>,
    pub provisioning: ProvisionProgress,
    /// How often a half-made object has been deleted, to be made again.
    pub remakes: u32,
    /// How long the last create that failed took.
    pub last_create_took: Duration,
    /// An object had the name before the create was sent.
    pub name_was_taken: bool,
    /// A create that returned no object is known to have made one.
    pub has_dropped_object: bool,
    /// A create was left in doubt and cannot be looked for, but it names its object, so it may be sent again.
    pub may_resend: bool,
    /// A create that was sent again after a doubt found its name taken.
    pub resend_met_taken_name: bool,
    /// What an import id needs at its end where the object is not where its provider is.
    pub import_suffix: Option<Str>,
}

/// What the state has from earlier attempts. Both kinds of object are stored as tainted.
#[derive(Clone, Default)]
pub enum Made {
    #[default]
    Nothing,
    Half(HalfMade),
    /// Only its provisioners are left to run.
    Whole(Remote),
}

#[derive(Clone)]
pub struct HalfMade {
    pub object: Remote,
    pub remedy: Remedy,
    pub since: Instant,
    /// How many deletes of it have reported success.
    pub deletes: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// Delete it, and create it again.
    Remake,
    FinishInPlace,
    /// The create is harmless to repeat, so nothing has to be deleted first.
    CreateAgain,
}

impl CreateProgress {
    pub fn has_object(&self) -> bool {
        !matches!(self.made, Made::Nothing)
    }
}

impl HalfMade {
    pub fn new(object: Remote, remedy: Remedy) -> Self {
        Self { object, remedy, since: Instant::now(), deletes: 0 }
    }
}
