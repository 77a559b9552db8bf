//! The patience and the grace, as far as a file or the flags set them.

use std::time::Duration;

use super::reader::Reader;
use crate::scheduler::Policy;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Patience {
    pub patience: Option<Duration>,
    pub grace: Option<Duration>,
}

impl Patience {
    pub(super) fn read(reader: &mut Reader<'_>) -> Self {
        Self { patience: reader.seconds("patience_seconds"), grace: reader.seconds("grace_seconds") }
    }

    /// Takes what this leaves unsaid from `weaker`, whose patience must not cut this grace short.
    pub fn or(self, weaker: Self) -> Self {
        let inherited = weaker.patience.map(|patience| patience.max(self.grace.unwrap_or_default()));
        Self { patience: self.patience.or(inherited), grace: self.grace.or(weaker.grace) }
    }

    pub fn set_in(self, policy: &mut Policy) {
        let all = self.or(Self { patience: Some(policy.patience), grace: Some(policy.grace) });
        policy.patience = all.patience.unwrap_or(policy.patience);
        policy.grace = all.grace.unwrap_or(policy.grace);
    }
}
