//! Fetches schemas and checks each block against its own, once, before any instance is known.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;

use super::deprecations::Deprecations;
use super::misreads::misread;
use crate::address::{
    BlockAddr, Mode, ModulePath, ProviderConfigAddr, ProviderInstanceAddr, ProviderSource, ResourceName,
};
use crate::config::{Config, IgnoreChanges, Module, Reference, Resource, Subject};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, did_you_mean};
use crate::eval::CheckedBody;
use crate::lifecycle::CheckedProvisioner;
use crate::provider::{Provider, Providers};
use crate::schema::{Block, Schema, Schemas};
use crate::state::State;
use crate::value::{Path, Step};

#[derive(Default)]
pub struct Prepared {
    pub schemas: BTreeMap<ProviderSource, Arc<dyn Schemas>>,
    pub resources: HashMap<BlockAddr, PreparedResource>,
    pub providers: HashMap<ProviderConfigAddr, CheckedBody>,
    pub provider_meta: HashMap<(ModulePath, ProviderSource), CheckedBody>,
    /// An unconfigured instance of each provider whose functions are called.
    pub function_hosts: BTreeMap<ProviderSource, Arc<dyn Provider>>,
    /// With any, the blocks that they are about are missing here, and all that may follow is a search for more.
    pub errors: Diagnostics,
    pub deprecations: Deprecations,
    /// Each source as the state spells it or, failing that, the lock file.
    spellings: BTreeSet<ProviderSource>,
}

pub struct PreparedResource {
    pub schema: Arc<Schema>,
    pub body: CheckedBody,
    /// The paths of `ignore_changes`, or `None` for all.
    pub ignore: Option<Vec<Path>>,
}

impl PreparedResource {
    /// Whether `ignore_changes` covers any part of this argument, whose value may then be the cloud's own.
    pub fn ignores(&self, argument: &str) -> bool {
        let covers = |path: &Path| match path.0.first() {
            Some(Step::Attribute(name) | Step::Key(name)) => **name == *argument,
            _ => false,
        };
        self.ignore.as_ref().is_none_or(|paths| paths.iter().any(covers))
    }
}

impl Prepared {
    pub async fn new(config: &Config, state: &State, providers: &dyn Providers) -> Result<Self> {
        let mut prepared = Self::default();
        let mut diagnostics = Diagnostics::default();
        let stored = state.resources.values().filter_map(|resource| resource.instances.values().next());
        let stored = stored.map(|instance| instance.provider.config.source.clone());
        let configured = config.provider_requirements().into_keys().map(|source| providers.installed(&source).0);
        for source in stored.chain(configured) {
            prepared.spellings.insert(source);
        }
        let fetched = join_all(prepared.spellings.iter().map(|source| providers.schemas(source))).await;
        for (source, schemas) in prepared.spellings.iter().zip(fetched) {
            prepared.schemas.extend(diagnostics.keep(schemas).map(|schemas| (source.clone(), schemas)));
        }
        diagnostics = diagnostics.or(()).map(|()| Diagnostics::default())?;

        for module in config.modules.values() {
            prepared.add_module(module, providers, &mut diagnostics);
        }
        let mut called = BTreeSet::new();
        for module in config.modules.values() {
            for reference in &module.provided {
                match &reference.subject {
                    Subject::Resource(name) => prepared.check_reference(module, name, reference, &mut diagnostics),
                    Subject::ProviderFunction { provider, alias } => {
                        let binding = module.provider_bindings.get(&(provider.clone(), alias.clone()));
                        called.extend(binding.map(|binding| &binding.config.source));
                    }
                    _ => {}
                }
            }
        }
        for source in called {
            let Some(host) = diagnostics.keep(providers.start(source).await) else { return Err(diagnostics) };
            prepared.function_hosts.insert(source.clone(), host);
        }
        prepared.errors = diagnostics;
        Ok(prepared)
    }

    fn add_module(&mut self, module: &Module, providers: &dyn Providers, diagnostics: &mut Diagnostics) {
        for (address, block) in &module.providers {
            // An implied block is checked only if it comes to be used: its provider may need settings but have no objects.
            let Some(schemas) = self.schemas.get(&address.source) else { continue };
            match CheckedBody::new(&block.body, &schemas.provider().block) {
                Ok(body) => drop(self.providers.insert(address.clone(), body)),
                Err(_) if block.implied || (block.body.attributes.is_empty() && block.body.blocks.is_empty()) => {}
                Err(errors) => diagnostics.extend(errors),
            }
        }
        for (source, body) in &module.provider_meta {
            let schema = self.schemas.get(source).and_then(|schemas| schemas.provider_meta());
            let body = schema.and_then(|schema| diagnostics.keep(CheckedBody::new(body, &schema.block)));
            self.provider_meta.extend(body.map(|body| ((module.path.clone(), source.clone()), body)));
        }
        let removed = module.removed.values().flatten().flat_map(|removed| &removed.provisioners);
        for provisioner in module.resources.values().flat_map(|resource| &resource.provisioners).chain(removed) {
            diagnostics.keep(CheckedProvisioner::new(provisioner));
        }
        for resource in module.resources.values() {
            let prepared = diagnostics.keep(self.resource(module, resource, providers));
            if let Some(prepared) = &prepared {
                self.deprecations.add_schema(&prepared.schema);
            }
            self.resources.extend(prepared.map(|prepared| (module.path.block(&resource.name), prepared)));
        }
    }

    fn resource(&self, module: &Module, resource: &Resource, providers: &dyn Providers) -> Result<PreparedResource> {
        let source = &resource.provider.config.source;
        let schema = self.schema(source, &resource.name, providers).map_err(|unknown| unknown.at(&resource.span))?;
        let mut diagnostics = Diagnostics::default();
        let ignore = match &resource.ignore_changes {
            IgnoreChanges::All => None,
            IgnoreChanges::Paths(paths) => {
                diagnostics.extend(paths.iter().filter_map(|(path, span)| misread(&schema.block, &path.0, span)));
                Some(paths.iter().map(|(path, _)| path.clone()).collect())
            }
        };
        // A block that is still to be generated lacks even its required arguments.
        let no_arguments = Block::default();
        let arguments = if module.unwritten.contains(&resource.name) { &no_arguments } else { &schema.block };
        match diagnostics.keep(CheckedBody::new(&resource.body, arguments)) {
            Some(body) => diagnostics.or(PreparedResource { schema, body, ignore }),
            None => Err(diagnostics),
        }
    }

    pub fn schema(
        &self,
        source: &ProviderSource,
        name: &ResourceName,
        providers: &dyn Providers,
    ) -> Result<Arc<Schema>, Diagnostic> {
        let ResourceName { mode, type_name, .. } = name;
        let schemas = self.schemas.get(source).ok_or_else(|| {
            Diagnostic::error(
                "Provider not available",
                format!("{name} needs the provider {source}. Run `settle init`."),
            )
        })?;
        schemas.resource(*mode, type_name).ok_or_else(|| {
            let (source, version) = providers.installed(source);
            let version = version.map(|version| format!(" v{version}")).unwrap_or_default();
            let (kind, _) = mode_words(*mode);
            let mut detail = format!("The provider {source}{version} does not offer the {kind} {type_name:?}.");
            detail += &did_you_mean(type_name, schemas.type_names(*mode));
            for other in [Mode::Managed, Mode::Data, Mode::Ephemeral, Mode::Action] {
                if schemas.resource(other, type_name).is_some() {
                    let (kind, keyword) = mode_words(other);
                    detail += &format!("\n\nIt offers the {kind} of that name: declare it with a {keyword:?} block.");
                }
            }
            Diagnostic::error(format!("Invalid {kind}"), detail)
        })
    }

    fn check_reference(
        &mut self,
        module: &Module,
        name: &ResourceName,
        reference: &Reference,
        errors: &mut Diagnostics,
    ) {
        let Some(prepared) = self.resources.get(&module.path.block(name)) else { return };
        if !reference.is_in_content {
            let keys = usize::from(module.resources[name].repetition.has_keys());
            let steps = reference.rest.0.get(keys..).unwrap_or_default();
            errors.extend(misread(&prepared.schema.block, steps, &reference.span));
        }
        if !module.ignores_deprecations {
            self.deprecations.add_reference(&prepared.schema.block, reference);
        }
    }

    /// `address` with its source spelt as it is to be stored.
    pub fn spelt(&self, mut address: ProviderInstanceAddr) -> ProviderInstanceAddr {
        if let Some(source) = self.spellings.get(&address.config.source) {
            address.config.source = source.clone();
        }
        address
    }
}

/// What a mode is called, and the keyword that declares it.
fn mode_words(mode: Mode) -> (&'static str, &'static str) {
    match mode {
        Mode::Managed => ("resource type", "resource"),
        Mode::Data => ("data source", "data"),
        Mode::Ephemeral => ("ephemeral resource", "ephemeral"),
        Mode::Action => ("action type", "action"),
    }
}
