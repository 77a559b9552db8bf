//! The root module as a plan foresees it or as an apply has left it, for expressions from outside the configuration.

use std::collections::BTreeMap;

use super::error::Error;
use super::run::Run;
use super::scope::{Hidden, Names, Phase};
use super::walk::Walk;
use crate::Str;
use crate::config::Subject;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::eval::{Environment, ProviderFunction, Scope};
use crate::plan::Plan;
use crate::state::State;
use crate::value::Value;

pub struct Inspection<'e> {
    walk: Walk<'e>,
    /// As they were applied. To evaluate one again could give another `timestamp()`.
    outputs: BTreeMap<Str, Value>,
}

impl<'e> Inspection<'e> {
    pub(super) fn new(run: &'e Run, plan: &Plan, applied: Option<&State>) -> Result<Self> {
        let (mode, planned_at) = (plan.request.mode, jiff::Timestamp::from_second(plan.planned_at).unwrap_or_default());
        if let Some(state) = applied {
            let walk = Walk::new(run, Phase::Apply { mode, variables: BTreeMap::new() }, state.clone(), planned_at)?;
            state.outputs.values().for_each(|output| run.secrets.learn(output));
            return Ok(Self { walk, outputs: state.outputs.clone() });
        }
        let walk = Walk::new(run, Phase::Plan(mode), plan.prior_state.clone(), planned_at)?;
        for change in plan.changes.iter().filter(|change| change.deposed.is_none() && !change.after.is_null()) {
            walk.names.objects.set(&change.address, change.after.clone());
        }
        let hidden = plan.hidden();
        for block in walk.references.all().filter_map(|id| walk.references.node(id).block()) {
            if hidden.touches(block) {
                walk.names.objects.hide(block.clone(), Hidden::Deferred);
            }
        }
        Ok(Self { walk, outputs: BTreeMap::new() })
    }

    /// The root module must declare it.
    pub fn output(&self, name: &Str) -> Result<Value> {
        let evaluate = || self.walk.names.root_output(name).map_err(Error::into_diagnostics);
        self.outputs.get(name).cloned().map_or_else(evaluate, Ok).map_err(|own| self.with_causes(own))
    }

    /// A value that has failed is reported only to the first who asks for it.
    fn with_causes(&self, own: Diagnostics) -> Diagnostics {
        let mut all = self.walk.take_diagnostics();
        all.extend(own);
        if !all.has_errors() {
            all.push(Diagnostic::error("Value not available", "Something that it is made from has failed."));
        }
        all
    }
}

impl Scope for Inspection<'_> {
    fn environment(&self) -> &Environment {
        Names::environment(&*self.walk.names)
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value> {
        self.walk.names.root_scope().resolve(subject, span).map_err(|own| self.with_causes(own))
    }

    fn provider_function(
        &self,
        provider: &Str,
        alias: Option<&Str>,
        name: &str,
        span: &Span,
    ) -> Result<ProviderFunction> {
        self.walk.names.root_scope().provider_function(provider, alias, name, span)
    }
}
