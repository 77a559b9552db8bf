//! Finds `NotReadyYet(reason)` or `NotReadyYet(reason, retry_after=30s)` in a provider's error.

use std::time::Duration;

use super::Class;
use super::error_rule::CLASSES;
use super::reader::LONGEST_WAIT;
use crate::scheduler::Reason;
use crate::value::go;

const OPENING: &str = "NotReadyYet(";

#[derive(Debug, PartialEq, Eq)]
pub struct Marker {
    pub reason: Reason,
    pub retry_after: Option<Duration>,
}

impl Marker {
    pub fn find(message: &str) -> Option<Self> {
        message.split(OPENING).skip(1).find_map(|rest| Self::parse(rest.split_once(')')?.0))
    }

    /// An option that cannot be read is passed over: the provider's promise holds without it.
    fn parse(inside: &str) -> Option<Self> {
        let mut parts = inside.split(',').map(str::trim);
        let name = parts.next()?;
        let &(_, Class::Retry(reason)) = CLASSES.iter().find(|(known, _)| *known == name)? else { return None };
        let retry_after = parts.find_map(|option| {
            let (_, time) = option.split_once('=').filter(|(name, _)| name.trim() == "retry_after")?;
            let time = Duration::try_from(go::duration(time.trim())?).ok()?;
            Some(time.min(LONGEST_WAIT))
        });
        Some(Self { reason, retry_after })
    }
}
