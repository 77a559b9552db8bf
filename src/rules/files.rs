//! Puts the user's files together, and finds what in them selects nothing.

use std::sync::Arc;

use super::Rules;
use super::document::Document;
use super::reader::Reader;
use crate::Str;
use crate::address::Mode;
use crate::config::{self, Config};
use crate::diagnostic::{Diagnostic, Diagnostics, Source, Span, did_you_mean};

/// The paths in a file's `include`, as written. Its mistakes are left to [`Rules::new`].
pub fn includes(source: &Arc<Source>) -> Vec<(Str, Span)> {
    let Ok(body) = config::parse_body(source) else { return Vec::new() };
    Reader::new(&body).list("include").into_iter().map(|(path, span)| (path, span.clone())).collect()
}

impl Document {
    /// Adds a file that counts for less: its rules come later, and of two blocks on one subject its own is passed over.
    pub(super) fn add_weaker(&mut self, weaker: Self) {
        self.rules.extend(weaker.rules);
        self.doubts.extend(weaker.doubts);
        self.failed_calls.extend(weaker.failed_calls);
        self.denials.extend(weaker.denials);
        self.absences.extend(weaker.absences);
        self.waits.extend(weaker.waits);
        self.limits.extend(weaker.limits);
        self.checks.extend(weaker.checks);
        self.patience = self.patience.or(weaker.patience);
        for (name, entry) in weaker.providers {
            self.providers.entry(name).or_insert(entry);
        }
        for (name, entry) in weaker.types {
            self.types.entry(name).or_insert(entry);
        }
        for (name, search) in weaker.searches {
            self.searches.entry(name).or_insert(search);
        }
        for (name, location) in weaker.locations {
            self.locations.entry(name).or_insert(location);
        }
        for (mark, types) in weaker.marks {
            for (name, formula) in types {
                self.marks.entry(mark).or_default().entry(name).or_insert(formula);
            }
        }
    }
}

impl Rules {
    /// Warnings for the addresses of waits and limits in `file` that have no effect. A shared file speaks of many stacks,
    /// so only a stack's own is asked about.
    pub fn idle_addresses(&self, file: &str, config: &Config) -> Diagnostics {
        let waits = self.user.waits.iter().map(|wait| (&wait.instances, true));
        let limits = self.user.limits.iter().map(|limit| (&limit.instances, false));
        let mut warnings = Diagnostics::default();
        for (selector, is_wait) in waits.chain(limits) {
            for (target, span) in selector.addresses().filter(|(_, span)| span.source.name == file) {
                let blocks =
                    || config.modules.values().flat_map(|it| it.resources.keys().map(|name| it.path.block(name)));
                let selected: Vec<_> = blocks().filter(|block| target.touches(block)).collect();
                let can_wait = |block| {
                    config.resource(block).is_some_and(|it| it.name.mode == Mode::Data || !it.postconditions.is_empty())
                };
                let detail = if selected.is_empty() {
                    let hint = did_you_mean(&target.to_string(), blocks().map(|block| block.to_string()));
                    format!("The configuration has no resource at {target}.{hint}")
                } else if is_wait && !selected.iter().any(can_wait) {
                    format!("{target} has no postcondition, so there is nothing to wait for.")
                } else {
                    continue;
                };
                warnings.push(Diagnostic::warning("An address in settle.hcl may be wrong", detail).at(span));
            }
        }
        warnings
    }
}
