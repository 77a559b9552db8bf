//! Collects what the checks find, each at the level that `settle.hcl` gives it.

use super::graph::ManagedObject;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::rules::{Check, Level, Rules};

pub struct Findings<'e> {
    pub rules: &'e Rules,
    config: &'e Config,
    pub diagnostics: Diagnostics,
}

impl<'e> Findings<'e> {
    pub fn new(rules: &'e Rules, config: &'e Config) -> Self {
        Self { rules, config, diagnostics: Diagnostics::default() }
    }

    /// Lowering a check for any one of the instances that it concerns lowers it for all.
    pub fn level(&self, check: Check, concerned: &[&ManagedObject<'_>]) -> Level {
        let level =
            |member: &&ManagedObject<'_>| self.rules.level(check, &member.provider.config.source, &member.address);
        concerned.iter().map(level).min().unwrap_or(Level::Error)
    }

    pub fn is_on(&self, check: Check, concerned: &[&ManagedObject<'_>]) -> bool {
        self.level(check, concerned) != Level::Off
    }

    /// Points at the last of `concerned` that has a block in the configuration.
    pub fn report(&mut self, check: Check, concerned: &[&ManagedObject<'_>], summary: &str, detail: String) {
        let finding = match (self.level(check, concerned), concerned.last()) {
            (Level::Off, _) | (_, None) => return,
            (Level::Warn, _) => Diagnostic::warning(summary, detail),
            (Level::Error, Some(last)) => {
                let (address, check) = (crate::address::quote(&last.address.to_string()), check.name());
                let lower = format!("checks {{\n    address = {address}\n    {check} = \"warn\"\n  }}");
                Diagnostic::error(
                    summary,
                    format!("{detail}\n\nTo go ahead anyway, put this in settle.hcl:\n  {lower}"),
                )
            }
        };
        self.push(finding, concerned);
    }

    pub fn push(&mut self, mut finding: Diagnostic, concerned: &[&ManagedObject<'_>]) {
        let block = |member: &&ManagedObject<'_>| self.config.resource(&member.address.resource.block());
        finding.span = concerned.iter().rev().find_map(block).map(|block| block.body.span.clone());
        self.diagnostics.push(finding);
    }
}

/// A message lists no more than this.
const MOST_LISTED: usize = 10;

/// One indented line for each.
pub fn listed(items: impl ExactSizeIterator<Item = impl std::fmt::Display>) -> String {
    let more = items.len().checked_sub(MOST_LISTED).filter(|&more| more > 0).map(|more| format!("  and {more} more\n"));
    items.take(MOST_LISTED).map(|item| format!("  {item}\n")).chain(more).collect()
}
