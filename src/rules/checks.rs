//! `checks` blocks: how seriously to take each finding about an instance.

use super::Rules;
use super::reader::Reader;
use super::selector::Selector;
use crate::address::{InstanceAddr, ProviderSource};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Collision,
    CreateBeforeDestroy,
    Containment,
    Attachment,
    ForeignContents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    Warn,
    Error,
}

impl Check {
    const ALL: [Self; 5] =
        [Self::Collision, Self::CreateBeforeDestroy, Self::Containment, Self::Attachment, Self::ForeignContents];

    /// Its argument in a `checks` block.
    pub fn name(self) -> &'static str {
        match self {
            Self::Collision => "collision",
            Self::CreateBeforeDestroy => "create_before_destroy",
            Self::Containment => "containment",
            Self::Attachment => "attachment",
            Self::ForeignContents => "foreign_contents",
        }
    }
}

pub struct Levels {
    instances: Selector,
    levels: Vec<(Check, Level)>,
}

impl Levels {
    pub fn read(reader: &mut Reader<'_>) -> Self {
        const LEVELS: [(&str, Level); 3] = [("error", Level::Error), ("warn", Level::Warn), ("off", Level::Off)];
        let all = reader.choice("all", &LEVELS);
        let level_of = |check: Check| Some((check, reader.choice(check.name(), &LEVELS).or(all)?));
        let levels = Check::ALL.into_iter().filter_map(level_of).collect();
        Self { instances: Selector::read(reader), levels }
    }
}

impl Rules {
    /// The first block that selects the instance and speaks of the check decides.
    pub fn level(&self, check: Check, provider: &ProviderSource, address: &InstanceAddr) -> Level {
        let selects = |block: &&Levels| block.instances.selects(&provider.name, address.type_name(), Some(address));
        let mut levels = self.user.checks.iter().filter(selects).flat_map(|block| &block.levels);
        levels.find(|(each, _)| *each == check).map_or(Level::Error, |(_, level)| *level)
    }
}
