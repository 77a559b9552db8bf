//! The lives without faults that every other is compared with.

use std::collections::BTreeMap;

use super::faults::LifeStep;
use super::footprint::Footprint;
use super::life::Life;
use super::oracles::Violation;

#[derive(Default)]
pub struct Twins {
    footprints: BTreeMap<LifeStep, Vec<Footprint>>,
    count: u32,
}

impl Twins {
    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn add(&mut self, twin: &Life) {
        self.count += 1;
        for (step, footprint) in &twin.footprints {
            // A step that went wrong is no model.
            if twin.violation.as_ref().is_none_or(|(failed, _)| failed != step) {
                self.footprints.entry(*step).or_default().push(footprint.clone());
            }
        }
    }

    /// The first step that left something else than it does without faults.
    pub fn difference(&self, life: &Life) -> Option<(LifeStep, Violation)> {
        life.footprints.iter().find_map(|(step, footprint)| {
            let twins = Vec::from_iter(self.footprints.get(step)?);
            Some((*step, footprint.difference(&twins)?))
        })
    }
}
