//! Decides which provider configuration each local name stands for in each module: its own, one that was passed in,
//! an ancestor's default, or an empty one in the root.

use std::collections::BTreeMap;

use super::decode::{Declared, LocalProvider, ProviderUse};
use super::load::Declarations;
use super::report::Report;
use super::syntax::Body;
use super::{Config, Module, ProviderBinding, ProviderBlock, ProviderKey, Repetition};
use crate::Str;
use crate::address::{ModulePath, ProviderConfigAddr, ProviderSource};
use crate::diagnostic::{Diagnostic, Diagnostics, Span};

struct Binder<'a> {
    report: &'a mut Report,
    /// Every configuration that a module has or is given, under its address in that module.
    available: BTreeMap<ProviderConfigAddr, ProviderBinding>,
    /// The root's configurations that no block declares.
    implied: BTreeMap<ProviderConfigAddr, ProviderBlock>,
    /// For the modules that may not configure providers, the call that forbids it.
    restricted: BTreeMap<ModulePath, Span>,
    /// What the call of each module passes in, by the name in that module.
    passed: BTreeMap<ModulePath, BTreeMap<LocalProvider, (ProviderBinding, Span)>>,
    unconfigured_aliases: Diagnostics,
}

pub fn bind(config: &mut Config, declarations: &Declarations, report: &mut Report) {
    let (available, implied, restricted, passed, unconfigured_aliases) = Default::default();
    let mut binder = Binder { report, available, implied, restricted, passed, unconfigured_aliases };
    // In the order of their paths, callers come before the modules that they call.
    for (path, module) in &mut config.modules {
        let declared = &declarations[path];
        binder.receive(module, declared);
        binder.configure(module, declared);
        binder.require(module, declared, declarations);
        binder.serve_resources(module, declared);
        binder.pass_on(module, declared);
    }
    if let Some(root) = config.modules.get_mut(&ModulePath::default()) {
        root.providers.extend(binder.implied);
    }
    config.unconfigured_aliases = binder.unconfigured_aliases;
}

fn address(module: &Module, (name, alias): &LocalProvider) -> ProviderConfigAddr {
    ProviderConfigAddr { module: module.path.clone(), source: module.provider_source(name), alias: alias.clone() }
}

pub fn display((name, alias): &LocalProvider) -> String {
    alias.as_ref().map_or_else(|| name.to_string(), |alias| format!("{name}.{alias}"))
}

impl Binder<'_> {
    fn offer(&mut self, module: &mut Module, name: &LocalProvider, binding: ProviderBinding) {
        self.available.insert(address(module, name), binding.clone());
        module.provider_bindings.insert(name.clone(), binding);
    }

    fn receive(&mut self, module: &mut Module, declared: &Declared) {
        for (name, (binding, span)) in self.passed.remove(&module.path).unwrap_or_default() {
            let (wanted, given) = (module.provider_source(&name.0), &binding.config.source);
            if wanted != *given {
                let detail = format!(
                    "In the called module {} means {wanted}, but this is a configuration of {given}. \
                     Give both modules the same source in required_providers.",
                    name.0
                );
                self.report.error(&span, "Provider type mismatch", detail);
            } else if declared.providers.get(&name).is_some_and(|own| own.is_configured) {
                let detail = format!("The called module has its own provider block for {}.", display(&name));
                self.report.error(&span, "Cannot override provider configuration", detail);
            }
            self.offer(module, &name, binding);
        }
    }

    fn configure(&mut self, module: &mut Module, declared: &Declared) {
        for (name, own) in &declared.providers {
            let span = &own.block.body.span;
            if !own.is_configured && !module.path.is_root() {
                let detail = "To say that this module needs a configuration, list it in required_providers instead.";
                self.report.warn(span, "Redundant empty provider block", detail);
            }
            if let (true, Some(call)) = (own.is_configured, self.restricted.get(&module.path)) {
                let detail = format!(
                    "A module that configures its own providers, as at {span}, cannot be called with count, for_each, \
                     enabled or depends_on. Move that block to the root module."
                );
                self.report.error(call, "Module has its own provider configuration", detail);
            }
            // An empty block only stands in for what is passed.
            if !module.provider_bindings.contains_key(name) {
                let config = address(module, name);
                module.providers.entry(config.clone()).or_insert_with(|| own.block.clone());
                self.offer(module, name, ProviderBinding { config, key: None });
            }
        }
    }

    fn require(&mut self, module: &mut Module, declared: &Declared, declarations: &Declarations) {
        for (name, required) in &declared.module.required_providers {
            let span = &declared.requirement_spans[name];
            self.bind_default(module, name, span);
            for alias in &required.aliases {
                let name = (name.clone(), Some(alias.clone()));
                if module.provider_bindings.contains_key(&name) {
                    continue;
                }
                let (summary, shown) = ("Missing provider configuration", display(&name));
                let config = address(module, &name);
                if let Some((caller, call)) = module.path.parent() {
                    let detail = format!("The called module needs {shown}. Add it to the providers argument.");
                    self.report.error(&declarations[&caller].module.calls[call].span, summary, detail);
                } else {
                    let detail =
                        format!("Only a calling module can pass in {shown}. To run this one, add a provider block.");
                    self.unconfigured_aliases.push(Diagnostic::error(summary, detail).at(span));
                    self.imply(&config, &name.0, span);
                }
                self.offer(module, &name, ProviderBinding { config, key: None });
            }
        }
    }

    fn imply(&mut self, config: &ProviderConfigAddr, local_name: &Str, span: &Span) {
        let body = Body::empty(span.clone());
        let block =
            ProviderBlock { local_name: local_name.clone(), body, for_each: None, implied: true, evaluated: None };
        self.implied.insert(config.clone(), block);
    }

    fn bind_default(&mut self, module: &mut Module, name: &Str, span: &Span) {
        let local = (name.clone(), None);
        if !module.provider_bindings.contains_key(&local) {
            let binding = self.inherit(&module.path, module.provider_source(name), name, span);
            module.provider_bindings.insert(local, binding);
        }
    }

    fn inherit(&mut self, path: &ModulePath, source: ProviderSource, name: &Str, span: &Span) -> ProviderBinding {
        let mut config = ProviderConfigAddr { module: path.clone(), source, alias: None };
        loop {
            if let Some(binding) = self.available.get(&config) {
                return binding.clone();
            }
            let Some((parent, _)) = config.module.parent() else { break };
            config.module = parent;
        }
        self.imply(&config, name, span);
        self.available.entry(config.clone()).or_insert(ProviderBinding { config, key: None }).clone()
    }

    /// The binding of a name as a resource or call uses it, before any key that it gives.
    fn resolve(&mut self, module: &mut Module, used: &ProviderUse) -> Option<ProviderBinding> {
        let shown = display(&used.name);
        if used.name.1.is_none() {
            self.bind_default(module, &used.name.0, &used.span);
        }
        let own = address(module, &used.name);
        let Some(binding) = module.provider_bindings.get(&used.name).or_else(|| self.available.get(&own)).cloned()
        else {
            let detail = format!("This module has no provider block for {shown}, and none is passed in.");
            let known = module.provider_bindings.keys().map(display);
            self.report.misspelt(&used.span, "Provider configuration not present", detail, &shown, known);
            return None;
        };
        let has_instances = module.providers.get(&own).is_some_and(|block| block.for_each.is_some());
        if has_instances != used.key.is_some() {
            let detail = match has_instances {
                true => format!("{shown} has for_each, so choose one instance, as in {shown}[each.key]."),
                false => {
                    format!("Only a provider block of this module with for_each takes a key, and {shown} is not one.")
                }
            };
            self.report.error(&used.span, "Invalid provider instance key", detail);
        }
        module.provider_bindings.insert(used.name.clone(), binding.clone());
        Some(binding)
    }

    fn serve_resources(&mut self, module: &mut Module, declared: &Declared) {
        for used in &declared.list_providers {
            self.resolve(module, used);
        }
        for (name, used) in &declared.resource_providers {
            if let (Some(binding), Some(resource)) = (self.resolve(module, used), module.resources.get_mut(name)) {
                let key = used.key.clone().map(ProviderKey::Resource).or(binding.key);
                resource.provider = ProviderBinding { config: binding.config, key };
            }
        }
    }

    fn pass_on(&mut self, module: &mut Module, declared: &Declared) {
        for (name, written) in &declared.calls {
            let (child, call) = (module.path.child(name), &declared.module.calls[name]);
            let restricts = !matches!(call.repetition, Repetition::Single) || !call.depends_on.is_empty();
            if let Some(span) = restricts.then_some(&call.span).or(self.restricted.get(&module.path)).cloned() {
                self.restricted.insert(child.clone(), span);
            }
            for (inner, used) in &written.providers {
                // After an error, something is passed all the same, so that the child reports nothing more.
                let binding = self.resolve(module, used);
                let binding = binding.unwrap_or(ProviderBinding { config: address(module, &used.name), key: None });
                let key = used.key.clone().map(|key| ProviderKey::Call(child.clone(), key)).or(binding.key);
                let passed = (ProviderBinding { config: binding.config, key }, used.span.clone());
                self.passed.entry(child.clone()).or_default().insert(inner.clone(), passed);
            }
        }
    }
}
