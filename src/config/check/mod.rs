//! Establishes the invariant of [`Config`] once the tree is loaded: visits every expression in its place, and compares
//! calls, imports and removals with what they name.

mod pitfalls;
mod query;
mod references;
mod targets;

use super::decode::Declared;
use super::load::Declarations;
use super::report::Report;
use super::syntax::{Body, Expr};
use super::walk::Walk;
use super::{Condition, Config, Module, ModuleCall, Reference, Repetition, Resource, Subject};
use crate::Str;
use crate::address::ResourceName;
use crate::diagnostic::Diagnostics;

/// What the expressions in some place may refer to, besides what the module declares.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    count: bool,
    each: bool,
    has_self: bool,
    /// The `check` block whose data source is in reach.
    check: Option<&'a Str>,
    /// The resource whose conditions these are, which they may not name.
    subject: Option<&'a ResourceName>,
    /// Evaluated before any provider runs.
    is_early: bool,
    /// In an output that is deprecated itself, and so may pass on what is.
    is_deprecated: bool,
}

impl Place<'_> {
    fn within(repetition: &Repetition) -> Self {
        let (count, each) = (matches!(repetition, Repetition::Count(_)), matches!(repetition, Repetition::ForEach(_)));
        Self { count, each, ..Self::default() }
    }
}

struct Checker<'a> {
    config: &'a Config,
    module: &'a Module,
    declared: &'a Declared,
    report: &'a mut Report,
    provided: Vec<Reference>,
    latent_errors: Diagnostics,
}

/// Also fills in [`Module::provided`] and [`Module::latent_errors`].
pub fn check(config: &mut Config, declarations: &Declarations, report: &mut Report) {
    for path in config.modules.keys().cloned().collect::<Vec<_>>() {
        let (module, declared) = (&config.modules[&path], &declarations[&path]);
        let mut checker =
            Checker { config, module, declared, report, provided: Vec::new(), latent_errors: Diagnostics::default() };
        checker.values();
        checker.providers();
        module.resources.values().for_each(|resource| checker.resource(resource));
        module.calls.values().for_each(|call| checker.call(call));
        module.imports.iter().for_each(|(block, imports)| checker.imports(block, imports));
        checker.removals();
        checker.query();
        let Checker { provided, latent_errors, .. } = checker;
        pitfalls::check(config, module, declared, report);
        config
            .modules
            .entry(path)
            .and_modify(|module| (module.provided, module.latent_errors) = (provided, latent_errors));
    }
}

impl Checker<'_> {
    fn values(&mut self) {
        let (module, plain) = (self.module, Place::default());
        module.variables.values().for_each(|variable| self.conditions(&variable.validations, plain));
        self.exprs(module.locals.values().map(|local| &*local.value), plain);
        for output in module.outputs.values() {
            self.exprs([&*output.value], Place { is_deprecated: output.deprecated.is_some(), ..plain });
            self.conditions(&output.preconditions, plain);
            self.dependencies(&output.depends_on);
        }
        for check in module.checks.values() {
            self.conditions(&check.asserts, Place { check: Some(&check.name), ..plain });
        }
    }

    fn providers(&mut self) {
        let early = Place { is_early: true, ..Place::default() };
        self.bodies(self.module.backend.iter().map(|backend| &backend.body), early);
        for provider in self.declared.providers.values().map(|written| &written.block) {
            self.exprs(provider.for_each.as_deref(), early);
            self.bodies([&provider.body], Place { each: provider.for_each.is_some(), ..Place::default() });
        }
    }

    fn resource(&mut self, resource: &Resource) {
        let inside = Place::within(&resource.repetition);
        let with_self = Place { has_self: true, ..inside };
        self.exprs(resource.repetition.expr(), Place::default());
        self.dependencies(&resource.depends_on);
        self.bodies([&resource.body], inside);
        self.exprs(self.declared.resource_providers[&resource.name].key.as_deref(), inside);
        self.exprs(resource.prevent_destroy.as_deref().into_iter().chain(&resource.replace_triggered_by), inside);
        for trigger in &resource.action_triggers {
            let keys = trigger.actions.iter().filter_map(|action| action.key.as_ref());
            self.exprs(keys.chain(trigger.condition.as_deref()), inside);
            trigger.actions.iter().for_each(|action| self.action_reference(action));
        }
        self.conditions(&resource.preconditions, Place { subject: Some(&resource.name), ..inside });
        self.conditions(&resource.postconditions, Place { subject: Some(&resource.name), ..with_self });
        self.bodies(resource.provisioners.iter().map(|each| &each.body).chain(&resource.connections), with_self);
    }

    fn call(&mut self, call: &ModuleCall) {
        let inside = Place::within(&call.repetition);
        self.exprs(call.repetition.expr(), Place::default());
        self.dependencies(&call.depends_on);
        self.exprs(call.arguments.values().map(|argument| &*argument.value), inside);
        let passed = self.declared.calls.get(&call.name).into_iter().flat_map(|written| written.providers.values());
        self.exprs(passed.filter_map(|used| used.key.as_deref()), inside);
        self.arguments(call);
    }

    fn dependencies(&mut self, depends_on: &[Reference]) {
        depends_on.iter().for_each(|reference| self.reference(reference, Place::default(), false));
    }

    fn conditions(&mut self, conditions: &[Condition], place: Place<'_>) {
        self.exprs(conditions.iter().flat_map(|each| [&*each.condition, &*each.error_message]), place);
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>, place: Place<'_>) {
        let mut walk = Walk::default();
        exprs.into_iter().for_each(|expr| walk.expr(expr));
        self.found(walk, place);
    }

    fn bodies<'b>(&mut self, bodies: impl IntoIterator<Item = &'b Body>, place: Place<'_>) {
        let mut walk = Walk::default();
        bodies.into_iter().for_each(|body| walk.body(body));
        self.found(walk, place);
    }

    fn found(&mut self, walk: Walk, place: Place<'_>) {
        self.report.found.extend(walk.malformed);
        for (position, reference) in walk.references.into_iter().enumerate() {
            let earlier = self.report.found.len();
            self.reference(&reference, place, walk.guarded.contains(&position));
            if reference.is_in_content {
                self.latent_errors.extend(self.report.found.extract_if(earlier.., |found| found.is_error()));
            }
            if matches!(reference.subject, Subject::Resource(_) | Subject::ProviderFunction { .. }) {
                self.provided.push(reference);
            }
        }
    }
}
