//! Compares module calls, imports and removals with the modules and resources that they name.

use std::collections::HashMap;

use super::{Checker, Place};
use crate::address::{BlockAddr, InstanceKey, ModulePath, Target};
use crate::config::providers::display;
use crate::config::syntax::Expr;
use crate::config::{Import, ModuleCall};

impl Checker<'_> {
    pub(super) fn arguments(&mut self, call: &ModuleCall) {
        let Some(child) = self.config.modules.get(&self.module.path.child(&call.name)) else { return };
        for (name, argument) in &call.arguments {
            match child.variables.get(name).map(|variable| &variable.deprecated) {
                None => {
                    let detail = format!("module.{} has no variable named {name:?}.", call.name);
                    let meta = ["source", "version", "count", "for_each", "providers", "depends_on"];
                    let known = child.variables.keys().map(|name| &**name).chain(meta);
                    self.report.misspelt(&argument.name_span, "Unsupported argument", detail, name, known);
                }
                Some(Some(advice)) if !argument.value.is_null() => {
                    self.report.warn(&argument.name_span, "Deprecated variable", format!("{name}: {advice}"));
                }
                Some(_) => {}
            }
        }
        for (name, _) in child.variables.iter().filter(|(_, variable)| variable.default.is_none()) {
            if !call.arguments.contains_key(name) {
                let detail = format!("module.{} needs a value for {name:?}, which has no default.", call.name);
                self.report.error(&call.span, "Missing required argument", detail);
            }
        }
    }

    pub(super) fn imports(&mut self, block: &BlockAddr, imports: &[Import]) {
        let mut seen = HashMap::new();
        for (position, import) in imports.iter().enumerate() {
            let inside = Place { each: import.for_each.is_some(), ..Place::default() };
            self.exprs(import.for_each.as_deref(), Place::default());
            self.exprs(import.keys.iter().flatten().chain([&*import.id]), inside);
            self.import_target(block, import, position);
            let literal = |key: &Option<Expr>| key.as_ref().map_or(Some(InstanceKey::None), Expr::as_instance_key);
            let keys = import.keys.iter().map(literal).collect::<Option<Vec<_>>>();
            if let Some(first) = keys.and_then(|keys| seen.insert(keys, &import.span)) {
                self.report.duplicate(&import.span, "import block", &format!("An import to {block}"), first);
            }
        }
    }

    fn import_target(&mut self, block: &BlockAddr, import: &Import, position: usize) {
        let Some(resource) = self.config.resource(block) else {
            if !self.is_in_unloaded_module(&block.module) {
                let detail = format!(
                    "No resource block declares {block}. Write one: blocks are generated only for the root module, and \
                     without keys or for_each."
                );
                let modules = self.config.modules.values();
                let known =
                    modules.flat_map(|module| module.resources.keys().map(|name| module.path.block(name).to_string()));
                self.report.misspelt(&import.span, "Import target not declared", detail, &block.to_string(), known);
            }
            return;
        };
        let Some(given) = self.declared.import_providers.get(&(block.clone(), position)) else { return };
        if !block.module.is_root() || given.name != resource.provider_name {
            let detail =
                format!("{block} is imported by its own provider, {}. Remove this.", display(&resource.provider_name));
            self.report.error(&given.span, "Invalid import provider", detail);
        }
    }

    /// Whether a module on the way is called but could not be loaded, which has been reported.
    fn is_in_unloaded_module(&self, path: &ModulePath) -> bool {
        let mut module = self.module;
        for call in path.0.iter() {
            match self.config.modules.get(&module.path.child(call)) {
                Some(child) => module = child,
                None => return module.calls.contains_key(call),
            }
        }
        false
    }

    pub(super) fn removals(&mut self) {
        let (config, here) = (self.config, &self.module.path);
        let below = |relative: ModulePath| relative.0.iter().fold(here.clone(), |path, call| path.child(call));
        for (from, removed) in self.module.removed.iter().flat_map(|(from, all)| all.iter().map(move |it| (from, it))) {
            let is_declared = match from {
                Target::Module(module) => config.modules.contains_key(&below(module.path())),
                Target::Resource(instance) => {
                    config.resource(&below(instance.resource.module.path()).block(&instance.resource.name)).is_some()
                }
            };
            if is_declared {
                let detail = format!("{from} is still in the configuration. Delete its block, or this one.");
                self.report.error(&removed.span, "Removed object still exists", detail);
            }
            // Which keys the stored instances have is not known here.
            let place = Place { count: true, each: true, has_self: true, ..Place::default() };
            self.bodies(removed.provisioners.iter().flat_map(|it| it.connection.iter().chain([&it.body])), place);
        }
    }
}
