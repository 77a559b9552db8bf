//! Tells a misspelt name from lag, where the error says what is missing.

use std::cell::RefCell;
use std::collections::HashMap;

use super::suspects::SuspectIndex;
use crate::Str;
use crate::config::{Config, Resource};
use crate::diagnostic::did_you_mean;
use crate::engine::error::ClassifiedError;
use crate::engine::other_stacks;
use crate::engine::run::Run;
use crate::plan::{Change, Plan};
use crate::rules::has_argument;
use crate::scheduler::OpId;

/// Each suggestion compares a name with every other in the plan.
const MOST_SUGGESTIONS: usize = 16;

pub struct Typos<'a> {
    run: &'a Run,
    plan: &'a Plan,
    /// For each missing name, a sentence that suggests a near one, or nothing.
    suggestions: RefCell<HashMap<Str, String>>,
}

impl<'a> Typos<'a> {
    pub fn new(run: &'a Run, plan: &'a Plan) -> Self {
        Self { run, plan, suggestions: RefCell::default() }
    }

    /// Whether the error names what is missing, and nothing that is being written can be that.
    pub fn is_likely(&self, suspects: &SuspectIndex, op: OpId, error: &ClassifiedError) -> bool {
        let change = suspects.change(op);
        if error.missing.is_empty() || suspects.is_delete(op) {
            return false;
        }
        // A name that the plan did not know has come from a write of this run.
        if !error.missing.iter().all(|name| has_argument(&change.after, name)) {
            return false;
        }
        if error.missing.iter().any(|name| suspects.is_being_written(name))
            || other_stacks::have_written(self.run, error)
        {
            return false;
        }
        // A chart or a script makes objects that no plan names. Only a near miss outweighs that.
        self.suggestion(change, error).is_some() || !self.follows_unlisted_objects(suspects, op)
    }

    /// A sentence with the missing name and the nearest one in the plan.
    pub fn suggestion(&self, change: &Change, error: &ClassifiedError) -> Option<String> {
        let mut known = self.suggestions.borrow_mut();
        for name in &error.missing {
            if !known.contains_key(name) && known.len() < MOST_SUGGESTIONS {
                known.insert(name.clone(), self.nearest(change, name));
            }
            if let Some(near) = known.get(name).filter(|near| !near.is_empty()) {
                return Some(format!("Nothing in this configuration is called {name:?}.{near}"));
            }
        }
        None
    }

    fn nearest(&self, refused: &Change, missing: &str) -> String {
        let source = &refused.provider.config.source;
        let mut names = Vec::new();
        for change in self.plan.changes.iter().filter(|change| change.provider.config.source == *source) {
            if change.address != refused.address {
                names.extend(self.run.rules().name_texts(source, change.address.type_name(), &change.after));
            }
        }
        let last_step = missing.rsplit(['/', ':']).next().unwrap_or(missing);
        if names.contains(&missing) || names.contains(&last_step) {
            return String::new();
        }
        did_you_mean(last_step, names)
    }

    /// Whether the operation waited for a change that may have made more than its own object.
    fn follows_unlisted_objects(&self, suspects: &SuspectIndex, op: OpId) -> bool {
        let (config, change) = (self.run.config(), suspects.change(op));
        let is_opaque = |earlier: &Resource| {
            !earlier.provisioners.is_empty() || earlier.provider.config.source != change.provider.config.source
        };
        // With `depends_on` the user has said that there is more to it than references show.
        let has_depends_on = has_depends_on(config, change);
        suspects.changed_before(op).any(|block| has_depends_on || config.resource(block).is_some_and(is_opaque))
    }
}

fn has_depends_on(config: &Config, change: &Change) -> bool {
    let block = change.address.resource.block();
    let mut found = config.resource(&block).is_some_and(|resource| !resource.depends_on.is_empty());
    let mut module = block.module;
    while let Some((parent, call)) = module.parent() {
        found |=
            config.modules.get(&parent).and_then(|it| it.calls.get(call)).is_some_and(|it| !it.depends_on.is_empty());
        module = parent;
    }
    found
}
