//! A loaded configuration: its modules and what they declare, with override files merged in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::dialect::Dialect;
use super::encryption::EncryptionBlock;
use super::reference::Reference;
use super::syntax::{Attribute, Body, Expr};
use crate::Str;
use crate::address::{
    BlockAddr, InstanceKey, ModuleAddr, ModulePath, ProviderConfigAddr, ProviderSource, ResourceName, Target,
    TriggerEvent,
};
use crate::diagnostic::{Diagnostics, Span};
use crate::value::{Path, Type, Value};

/// Invariant: every reference names something declared and allowed in its place, or has a latent error. Every call has its
/// module, with fitting arguments, and every resource has its provider.
#[derive(Clone, Debug)]
pub struct Config {
    pub dialect: Dialect,
    pub modules: BTreeMap<ModulePath, Module>,
    /// The text of every file read, by its path from the root directory, for a saved plan.
    pub files: BTreeMap<PathBuf, String>,
    /// Errors for the root's `configuration_aliases` that have no block. Such a module is valid, but cannot be planned.
    pub unconfigured_aliases: Diagnostics,
    /// In a test, the module instances that do nothing, each with an object of its outputs. The first match holds.
    pub overridden_modules: Vec<(ModuleAddr, Value)>,
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub path: ModulePath,
    /// From the root directory, as `path.module` gives it.
    pub dir: PathBuf,
    pub variables: BTreeMap<Str, Variable>,
    pub locals: BTreeMap<Str, Attribute>,
    pub outputs: BTreeMap<Str, Output>,
    /// Actions, and data sources inside `check` blocks, are here too.
    pub resources: BTreeMap<ResourceName, Resource>,
    pub calls: BTreeMap<Str, ModuleCall>,
    /// The blocks that configure a provider. The root also has an empty one for each default configuration that is only implied.
    pub providers: BTreeMap<ProviderConfigAddr, ProviderBlock>,
    /// What each local name, with or without an alias, stands for here: own, passed or inherited. Covers provider functions too.
    pub provider_bindings: BTreeMap<(Str, Option<Str>), ProviderBinding>,
    pub required_providers: BTreeMap<Str, RequiredProvider>,
    pub provider_meta: BTreeMap<ProviderSource, Body>,
    pub moved: Vec<Moved>,
    /// By what they remove, which is relative to the module and has no keys.
    pub removed: BTreeMap<Target, Vec<Removed>>,
    pub imports: BTreeMap<BlockAddr, Vec<Import>>,
    /// The resources that an `import` block names and no block declares. They are in `resources` too, with empty bodies.
    pub unwritten: BTreeSet<ResourceName>,
    /// Only where query files were read. Each stage refers to nothing in its own or a later one.
    pub query: Vec<Vec<super::QueryStep>>,
    pub checks: BTreeMap<Str, Check>,
    pub backend: Option<Backend>,
    pub encryption: Option<EncryptionBlock>,
    /// Every reference to a resource or a provider function, which only schemas can check in full.
    pub provided: Vec<Reference>,
    /// Errors for the references in `dynamic` content, which count only where that content is produced.
    pub latent_errors: Diagnostics,
    /// A call on the way here has `ignore_nested_deprecations`.
    pub ignores_deprecations: bool,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Str,
    /// `None` where no type is declared, which takes command-line values as strings.
    pub ty: Option<Type>,
    pub defaults: TypeDefaults,
    pub default: Option<Arc<Expr>>,
    pub description: Option<Str>,
    pub nullable: bool,
    /// `const`: whether the value must be known before anything is planned, or must not be used then.
    pub constant: Option<bool>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<Str>,
    pub validations: Vec<Condition>,
    pub span: Span,
}

/// What `type` in an output, or the second argument of `convert`, says.
#[derive(Clone, Debug)]
pub struct TypeConstraint {
    pub ty: Type,
    pub defaults: TypeDefaults,
}

/// The defaults of `optional(type, default)`, in the shape of the type.
#[derive(Clone, Debug, Default)]
pub struct TypeDefaults {
    /// For the attributes of this object, with their types.
    pub values: BTreeMap<Str, (Type, Expr)>,
    /// By attribute name, by tuple position in decimal, or under "" for the elements of a collection.
    pub children: BTreeMap<Str, TypeDefaults>,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub value: Arc<Expr>,
    pub constraint: Option<TypeConstraint>,
    pub description: Option<Str>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<Str>,
    pub depends_on: Vec<Reference>,
    pub preconditions: Vec<Condition>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub condition: Arc<Expr>,
    pub error_message: Arc<Expr>,
}

#[derive(Clone, Debug, Default)]
pub enum Repetition {
    #[default]
    Single,
    Count(Arc<Expr>),
    ForEach(Arc<Expr>),
    Enabled(Arc<Expr>),
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub name: ResourceName,
    /// Without the meta-arguments.
    pub body: Body,
    pub repetition: Repetition,
    /// The local name and alias, as written or implied.
    pub provider_name: (Str, Option<Str>),
    pub provider: ProviderBinding,
    pub depends_on: Vec<Reference>,
    pub create_before_destroy: bool,
    pub prevent_destroy: Option<Arc<Expr>>,
    /// `destroy = false`: an object that would be deleted is only forgotten.
    pub skip_destroy: bool,
    pub ignore_changes: IgnoreChanges,
    /// Each is a `Traverse` to a managed resource, whose instance key may use `count.index` or `each.key`.
    pub replace_triggered_by: Vec<Expr>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
    pub action_triggers: Vec<ActionTrigger>,
    pub provisioners: Vec<Provisioner>,
    /// Each `connection` block as written. Their references order this resource, as those of its create-time provisioners do.
    pub connections: Vec<Body>,
    /// The `check` block that holds this data source.
    pub check: Option<Str>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct ActionTrigger {
    pub events: Vec<TriggerEvent>,
    pub condition: Option<Arc<Expr>>,
    pub actions: Vec<TriggeredAction>,
}

/// An action of the same module.
#[derive(Clone, Debug)]
pub struct TriggeredAction {
    pub name: ResourceName,
    pub key: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum IgnoreChanges {
    All,
    Paths(Vec<(Path, Span)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProvisionerKind {
    LocalExec,
    RemoteExec,
    File,
}

#[derive(Clone, Debug)]
pub struct Provisioner {
    pub kind: ProvisionerKind,
    /// Its own `connection` block over that of the resource. `local-exec` has no use for one, and so has none.
    pub connection: Option<Body>,
    /// Without the meta-arguments.
    pub body: Body,
    pub on_destroy: bool,
    pub continue_on_failure: bool,
}

#[derive(Clone, Debug)]
pub struct ProviderBinding {
    pub config: ProviderConfigAddr,
    pub key: Option<ProviderKey>,
}

/// Picks one instance of a provider block that has `for_each`.
#[derive(Clone, Debug)]
pub enum ProviderKey {
    /// Evaluated for each resource instance.
    Resource(Arc<Expr>),
    /// From the `providers` of the call that makes this module, and evaluated for each instance of that call.
    Call(ModulePath, Arc<Expr>),
}

#[derive(Clone, Debug)]
pub struct ProviderBlock {
    pub local_name: Str,
    /// Without the meta-arguments.
    pub body: Body,
    pub for_each: Option<Arc<Expr>>,
    pub implied: bool,
    /// In a test, the configuration of each instance, which takes the place of the body.
    pub evaluated: Option<BTreeMap<InstanceKey, Value>>,
}

#[derive(Clone, Debug)]
pub struct RequiredProvider {
    pub source: ProviderSource,
    /// Whether the source was written with its host.
    pub names_host: bool,
    pub version: Option<(super::Constraints, Span)>,
    pub aliases: Vec<Str>,
}

#[derive(Clone, Debug)]
pub struct ModuleCall {
    pub name: Str,
    pub source: Str,
    pub version: Option<super::ModuleConstraints>,
    pub arguments: BTreeMap<Str, Attribute>,
    pub ignore_nested_deprecations: bool,
    pub repetition: Repetition,
    pub depends_on: Vec<Reference>,
    pub span: Span,
}

/// Both ends are relative to the module, and are both modules or both resources.
#[derive(Clone, Debug)]
pub struct Moved {
    pub from: Target,
    pub to: Target,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Removed {
    pub destroy: bool,
    pub provisioners: Vec<Provisioner>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Import {
    /// The key, if any, of each module call on the way, and then of the resource.
    pub keys: Vec<Option<Expr>>,
    /// The `id` or, with `by_identity`, the `identity`.
    pub id: Arc<Expr>,
    pub by_identity: bool,
    pub for_each: Option<Arc<Expr>>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: Str,
    pub asserts: Vec<Condition>,
}

#[derive(Clone, Debug)]
pub struct Backend {
    pub kind: Str,
    pub body: Body,
}

impl Config {
    pub fn root(&self) -> &Module {
        &self.modules[&ModulePath::default()]
    }

    pub fn resource(&self, block: &BlockAddr) -> Option<&Resource> {
        self.modules.get(&block.module)?.resources.get(&block.name)
    }

    pub fn declares(&self, target: &Target) -> bool {
        match target {
            Target::Module(address) => self.modules.contains_key(&address.path()),
            Target::Resource(address) => self.resource(&address.resource.block()).is_some(),
        }
    }

    /// The outputs that a test gives in place of this module instance.
    pub fn override_of(&self, instance: &ModuleAddr) -> Option<&Value> {
        self.overridden_modules.iter().find(|(pattern, _)| pattern.matches(instance)).map(|(_, outputs)| outputs)
    }

    pub fn is_unwritten(&self, block: &BlockAddr) -> bool {
        block.module.is_root() && self.root().unwritten.contains(&block.name)
    }

    /// An error for each resource that is imported but has no block.
    pub fn unwritten_errors(&self) -> Diagnostics {
        let root = self.root();
        let error = |name: &ResourceName| {
            let written = root.resources.keys().filter(|name| !root.unwritten.contains(name));
            let detail = format!(
                "No resource block declares {name}. Write one, or run \"settle plan -generate-config-out=FILE\".{}",
                crate::diagnostic::did_you_mean(&name.to_string(), written.map(ToString::to_string))
            );
            crate::diagnostic::Diagnostic::error("Import target not declared", detail).at(&root.resources[name].span)
        };
        root.unwritten.iter().map(error).collect()
    }

    /// Every provider that any module names or implies, with the constraints of all modules on its version.
    pub fn provider_requirements(&self) -> BTreeMap<ProviderSource, super::Constraints> {
        let mut all = BTreeMap::<_, super::Constraints>::new();
        // Sources that are written out come first, so that theirs is the spelling kept.
        for required in self.modules.values().flat_map(|module| module.required_providers.values()) {
            let constraints = all.entry(required.source.clone()).or_default();
            required.version.iter().for_each(|(more, _)| constraints.add(more));
        }
        for binding in self.modules.values().flat_map(|module| module.provider_bindings.values()) {
            all.entry(binding.config.source.clone()).or_default();
        }
        all
    }
}

impl Module {
    /// The provider that a local name means here.
    pub fn provider_source(&self, local_name: &str) -> ProviderSource {
        let required = self.required_providers.get(local_name);
        required.map_or_else(|| ProviderSource::implied(local_name), |required| required.source.clone())
    }
}

impl ModuleCall {
    /// Whether its source is a path from the calling module. `init` installs all others.
    pub fn is_local(&self) -> bool {
        ["./", "../", ".\\", "..\\"].iter().any(|prefix| self.source.starts_with(prefix))
    }
}

impl Variable {
    /// As `variable "NAME" {}` declares it.
    pub fn untyped(name: Str, span: Span) -> Self {
        Self {
            name,
            ty: None,
            defaults: TypeDefaults::default(),
            default: None,
            description: None,
            nullable: true,
            sensitive: false,
            ephemeral: false,
            constant: None,
            deprecated: None,
            validations: Vec::new(),
            span,
        }
    }
}

impl ProvisionerKind {
    pub const ALL: [Self; 3] = [Self::LocalExec, Self::RemoteExec, Self::File];

    pub fn name(self) -> &'static str {
        match self {
            Self::LocalExec => "local-exec",
            Self::RemoteExec => "remote-exec",
            Self::File => "file",
        }
    }
}

impl Repetition {
    pub fn has_keys(&self) -> bool {
        matches!(self, Self::Count(_) | Self::ForEach(_))
    }

    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) | Self::Enabled(expr) => Some(expr),
        }
    }
}
