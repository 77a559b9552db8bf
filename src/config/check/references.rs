//! Checks that one reference names something declared, and allowed in its place.

use super::{Checker, Place};
use crate::Str;
use crate::address::{InstanceKey, Mode, ResourceName};
use crate::config::providers::display;
use crate::config::{Reference, Subject, TriggeredAction};
use crate::diagnostic::Span;
use crate::value::Step;

/// The root names that are not resource types, for suggestions.
const ROOTS: [&str; 10] = ["var", "local", "module", "data", "ephemeral", "each", "count", "self", "path", "terraform"];

impl Checker<'_> {
    /// A guarded reference is one whose failure to evaluate may be caught or never happen.
    pub(super) fn reference(&mut self, reference: &Reference, place: Place<'_>, is_guarded: bool) {
        let (module, span) = (self.module, &reference.span);
        let misplaced = match &reference.subject {
            Subject::Resource(_) | Subject::Module { .. } | Subject::ProviderFunction { .. } if place.is_early => {
                "This is needed before any provider runs, so it can use only variables, locals and built-in functions."
            }
            Subject::CountIndex if !place.count => "count.index is only for use inside a block that has count.",
            Subject::EachKey | Subject::EachValue if !place.each => {
                "each is only for use inside a block that has for_each."
            }
            Subject::SelfObject if !place.has_self => "self is only for provisioners, connections and postconditions.",
            Subject::Variable(name) if !module.variables.contains_key(name) => {
                return self.undeclared(span, "input variable", name, module.variables.keys());
            }
            Subject::Local(name) if !module.locals.contains_key(name) => {
                return self.undeclared(span, "local value", name, module.locals.keys());
            }
            Subject::Resource(name) if place.subject == Some(name) => {
                "A condition cannot name its own resource. In a postcondition, write self."
            }
            Subject::Resource(name) => return self.resource_reference(name, reference, place),
            Subject::Module { call, key, output } => {
                return self.module_reference(call, key, output.as_ref(), span, place, is_guarded);
            }
            Subject::ProviderFunction { provider, alias } => return self.function_reference(provider, alias, span),
            _ => return,
        };
        self.report.error(span, "Reference not allowed here", misplaced);
    }

    pub(super) fn action_reference(&mut self, TriggeredAction { name, span, .. }: &TriggeredAction) {
        let resources = &self.module.resources;
        if !resources.contains_key(name) {
            let known = resources.keys().filter(|other| other.mode == Mode::Action).map(ToString::to_string);
            self.undeclared(span, "action", &name.to_string(), known);
        }
    }

    fn undeclared(&mut self, span: &Span, what: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) {
        let detail = format!("This module declares no {what} named {name:?}.");
        self.report.misspelt(span, format!("Reference to undeclared {what}"), detail, name, known);
    }

    fn resource_reference(&mut self, name: &ResourceName, reference: &Reference, place: Place<'_>) {
        let span = &reference.span;
        let Some(resource) = self.module.resources.get(name) else { return self.undeclared_resource(name, span) };
        if let Some(check) = resource.check.as_ref().filter(|check| place.check != Some(check)) {
            let detail = format!("{name} is inside the check {check:?}, and only that check's assertions can use it.");
            self.report.error(span, "Reference to scoped resource", detail);
        }
        match (reference.rest.0.first(), resource.repetition.has_keys()) {
            (Some(Step::Attribute(attribute)), true) => {
                let detail = format!("{name} has count or for_each, so choose an instance: {name}[KEY].{attribute}.");
                self.report.error(span, "Missing resource instance key", detail);
            }
            (Some(Step::Key(_) | Step::Index(_)), false) => {
                let detail = format!("{name} has neither count nor for_each, so it takes no key.");
                self.report.error(span, "Unexpected resource instance key", detail);
            }
            _ => {}
        }
    }

    fn undeclared_resource(&mut self, name: &ResourceName, span: &Span) {
        let resources = &self.module.resources;
        if name.mode == Mode::Managed && &*name.type_name == "action" {
            let detail = "An action has no value, and nothing can depend on it. Only an action_trigger can name one.";
            return self.report.error(span, "Invalid reference to an action", detail);
        }
        let in_other_modes =
            [Mode::Managed, Mode::Data, Mode::Ephemeral].map(|mode| ResourceName { mode, ..name.clone() });
        if let Some(meant) = in_other_modes.iter().find(|other| resources.contains_key(other)) {
            let detail = format!("This module declares no resource named \"{name}\". Did you mean \"{meant}\"?");
            return self.report.error(span, "Reference to undeclared resource", detail);
        }
        // A type without a provider's prefix is more likely a misspelt root, as in `locals.x`.
        let roots = ROOTS.iter().filter(|_| !name.type_name.contains('_')).map(|root| format!("{root}.{}", name.name));
        self.undeclared(span, "resource", &name.to_string(), resources.keys().map(ToString::to_string).chain(roots));
    }

    fn module_reference(
        &mut self,
        name: &Str,
        key: &InstanceKey,
        output: Option<&Str>,
        span: &Span,
        place: Place<'_>,
        is_guarded: bool,
    ) {
        let Some(call) = self.module.calls.get(name) else {
            return self.undeclared(span, "module", name, self.module.calls.keys());
        };
        // Otherwise the first step is an output in brackets, or a key after a dot.
        let output = output.filter(|_| call.repetition.has_keys() == (*key != InstanceKey::None));
        let (Some(output), Some(child)) = (output, self.config.modules.get(&self.module.path.child(name))) else {
            return;
        };
        match child.outputs.get(output).map(|declared| &declared.deprecated) {
            Some(Some(_)) if place.is_deprecated || self.module.ignores_deprecations => {}
            Some(Some(advice)) => self.report.warn(span, "Deprecated output", format!("{output}: {advice}")),
            None if !is_guarded => {
                let detail = format!("module.{name} has no output named {output:?}.");
                self.report.misspelt(span, "Reference to undeclared output", detail, output, child.outputs.keys());
            }
            _ => {}
        }
    }

    fn function_reference(&mut self, provider: &Str, alias: &Option<Str>, span: &Span) {
        let (module, name) = (self.module, (provider.clone(), alias.clone()));
        if !module.required_providers.contains_key(provider) {
            let detail = format!("To call the functions of {provider}, list it in this module's required_providers.");
            self.report.misspelt(span, "Unknown function provider", detail, provider, module.required_providers.keys());
        } else if !module.provider_bindings.contains_key(&name) {
            self.undeclared(
                span,
                "provider configuration",
                &display(&name),
                module.provider_bindings.keys().map(display),
            );
        }
    }
}
