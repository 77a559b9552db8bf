//! The `provider_config` of a configuration's JSON, and the keys by which resources point into it.

use std::collections::BTreeMap;

use super::document::Json;
use super::expressions;
use crate::Str;
use crate::address::{ModulePath, ProviderSource};
use crate::config::{Config, Module, ProviderBlock};
use crate::render::objects::AllSchemas;

/// A local name and an alias.
type Name = (Str, Option<Str>);

/// A provider configuration that a module writes, requires or uses.
struct Mention<'a> {
    source: ProviderSource,
    block: Option<&'a ProviderBlock>,
}

pub(super) struct Providers<'a> {
    config: &'a Config,
    mentions: BTreeMap<&'a ModulePath, BTreeMap<Name, Mention<'a>>>,
}

fn key(module: &ModulePath, (name, alias): &Name) -> String {
    let module = if module.is_root() { String::new() } else { format!("{module}:") };
    alias.as_ref().map_or_else(|| format!("{module}{name}"), |alias| format!("{module}{name}.{alias}"))
}

fn mentions(module: &Module) -> BTreeMap<Name, Mention<'_>> {
    let mut found = BTreeMap::new();
    for (address, block) in module.providers.iter().filter(|(_, block)| !block.implied) {
        let mention = Mention { source: address.source.clone(), block: Some(block) };
        found.insert((block.local_name.clone(), address.alias.clone()), mention);
    }
    let required = module.required_providers.iter().flat_map(|(name, required)| {
        let aliases = required.aliases.iter().cloned().map(Some).chain([None]);
        aliases.map(|alias| ((name.clone(), alias), required.source.clone()))
    });
    // Each provider is also listed under the name of its type.
    let used = module.resources.values().map(|resource| &resource.provider.config.source);
    let sources = used.chain(module.required_providers.values().map(|required| &required.source));
    let sources: Vec<_> = sources.chain(found.values().map(|mention| &mention.source)).cloned().collect();
    for (name, source) in required.chain(sources.into_iter().map(|source| ((source.name.clone(), None), source))) {
        found.entry(name).or_insert(Mention { source, block: None });
    }
    found
}

impl<'a> Providers<'a> {
    pub fn of(config: &'a Config) -> Self {
        Self { config, mentions: config.modules.iter().map(|(path, module)| (path, mentions(module))).collect() }
    }

    fn mention(&self, module: &ModulePath, name: &Name) -> Option<&Mention<'a>> {
        self.mentions.get(module)?.get(name)
    }

    /// The calling module and its name for the configuration, where that module mentions it too.
    fn origin(&self, path: &ModulePath, name: &Name) -> Option<(ModulePath, Name)> {
        let own = self.mention(path, name);
        let (parent, _) = path.parent().filter(|_| own.is_none_or(|own| own.block.is_none()))?;
        let bindings = |path| self.config.modules.get(path).map(|module| &module.provider_bindings);
        let (bound, offered) = (bindings(path)?.get(name).map(|binding| &binding.config), bindings(&parent)?);
        let passed = offered.iter().filter(|(_, binding)| Some(&binding.config) == bound).map(|(name, _)| name);
        let is_inherited = bound.is_none() || offered.get(name).map(|binding| &binding.config) == bound;
        let source = bound.map(|config| &config.source).or(own.map(|own| &own.source))?;
        let fits = |name: &&Name| self.mention(&parent, name).is_some_and(|theirs| theirs.source == *source);
        let found = is_inherited.then_some(name).into_iter().chain(passed).find(fits)?.clone();
        Some((parent, found))
    }

    /// The key of the outermost entry that a module's name for a configuration leads to.
    pub fn key_for(&self, module: &ModulePath, name: &Name) -> String {
        self.origin(module, name).map_or_else(|| key(module, name), |(parent, name)| self.key_for(&parent, &name))
    }

    pub fn to_json(&self, schemas: &AllSchemas) -> Json {
        let mut entries = BTreeMap::new();
        for (path, module) in &self.config.modules {
            let own = self.mentions[path].iter().filter(|(name, _)| self.origin(path, name).is_none());
            entries.extend(own.map(|(name, mention)| (key(path, name), entry(module, name, mention, schemas))));
        }
        Json::map(entries)
    }
}

fn entry(module: &Module, (name, alias): &Name, mention: &Mention, schemas: &AllSchemas) -> Json {
    let required = module.required_providers.values().filter(|required| required.source == mention.source);
    let version = required.filter_map(|required| required.version.as_ref()).map(|(constraints, _)| constraints).next();
    let written = mention.block.zip(schemas.get(&mention.source));
    Json::object()
        .with("name", name)
        // On the host that the state or the lock file gives it, as in the rest of the plan.
        .with(
            "full_name",
            Json::text(schemas.get_key_value(&mention.source).map_or(&mention.source, |(spelt, _)| spelt)),
        )
        .with("alias", mention.block.and(alias.as_ref()))
        .with_any("version_constraint", version.map(Json::text))
        .with_any("module_address", Json::text(&module.path))
        .with_any(
            "expressions",
            written.map(|(block, schemas)| expressions::body(&block.body, &schemas.provider().block)),
        )
}
