//! The objects of a plan or a state, with their schemas, in the order in which OpenTofu lists them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::address::{
    DeposedKey, InstanceAddr, InstanceKey, Mode, ModuleAddr, ProviderSource, ResourceAddr, ResourceName,
};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{Action, Change};
use crate::schema::{Schema, Schemas};
use crate::state::{Object, State};
use crate::value::{Marks, Path, Step, Value};

pub type AllSchemas = BTreeMap<ProviderSource, Arc<dyn Schemas>>;

pub fn schema_of(schemas: &AllSchemas, source: &ProviderSource, name: &ResourceName) -> Result<Arc<Schema>> {
    schemas.get(source).and_then(|schemas| schemas.resource(name.mode, &name.type_name)).ok_or_else(|| {
        let detail = format!("{name} cannot be shown, because provider {source} has no type {:?}.", name.type_name);
        Diagnostic::error("Missing schema", detail).into()
    })
}

/// Dropping a data source only edits the state, so that is not shown.
pub fn is_shown(change: &Change) -> bool {
    change.address.mode() == Mode::Managed || change.action != Action::Delete
}

/// Shallower modules come first.
pub fn in_display_order(changes: &[Change]) -> Vec<&Change> {
    let mut shown: Vec<_> = changes.iter().filter(|change| is_shown(change)).collect();
    shown.sort_by_key(|&change| (change.address.resource.module.0.len(), &change.address, &change.deposed));
    shown
}

/// Takes the instance key, if there is one, off the start of a path into a resource.
pub fn instance_and_path((resource, path): &(ResourceAddr, Path)) -> (InstanceAddr, &[Step]) {
    let (key, rest) = match path.0.as_slice() {
        [Step::Index(index), rest @ ..] => (InstanceKey::Int(*index), rest),
        [Step::Key(key), rest @ ..] => (InstanceKey::Str(key.clone()), rest),
        all => (InstanceKey::None, all),
    };
    (resource.instance(key), rest)
}

/// Things grouped by the module that they are in.
pub struct ModuleTree<T> {
    pub items: Vec<T>,
    /// By address.
    pub children: BTreeMap<String, Self>,
}

impl<T> Default for ModuleTree<T> {
    fn default() -> Self {
        Self { items: Vec::new(), children: BTreeMap::new() }
    }
}

impl<T> ModuleTree<T> {
    pub fn add(&mut self, module: &ModuleAddr, item: T) {
        let ancestors = (1..=module.0.len()).map(|depth| ModuleAddr(module.0[..depth].into()).to_string());
        ancestors.fold(self, |tree, address| tree.children.entry(address).or_default()).items.push(item);
    }
}

/// An object in the state that fits its schema. Its value is not kept, since all of them would take far more than the state.
pub struct Stored {
    pub address: InstanceAddr,
    pub provider: ProviderSource,
    pub deposed: Option<DeposedKey>,
    pub object: Arc<Object>,
    pub schema: Arc<Schema>,
}

impl Stored {
    /// Decoded and marked.
    pub fn value(&self) -> Value {
        let value = decode(&self.object, &self.schema).expect("it was decoded once before");
        self.schema.block.mark_sensitive(&value.marked_at(&self.object.sensitive_paths, Marks::SENSITIVE))
    }
}

/// The objects of the whole state, or of one instance.
pub fn stored(state: &State, only: Option<&InstanceAddr>, schemas: &AllSchemas) -> Result<ModuleTree<Stored>> {
    let mut tree = ModuleTree::default();
    for (address, instance) in state.instances().filter(|(address, _)| only.is_none_or(|only| only == address)) {
        let provider = &instance.provider.config.source;
        let schema = schema_of(schemas, provider, &address.resource.name)?;
        let current = instance.current.iter().map(|object| (None, object));
        for (deposed, object) in current.chain(instance.deposed.iter().map(|(key, object)| (Some(key), object))) {
            decode(object, &schema).map_err(|cause| {
                let detail = format!("{cause}. Run `settle apply -refresh-only` to bring the state up to date.");
                Diagnostic::error(format!("Cannot show {address}"), detail)
            })?;
            let stored = Stored {
                address: address.clone(),
                provider: provider.clone(),
                deposed: deposed.cloned(),
                object: object.clone(),
                schema: schema.clone(),
            };
            tree.add(&address.resource.module, stored);
        }
    }
    Ok(tree)
}

fn decode(object: &Object, schema: &Schema) -> Result<Value, String> {
    let (stored, current) = (object.schema_version, schema.version);
    if stored != current {
        return Err(format!("It is stored in version {stored} of its schema, but the provider has version {current}"));
    }
    Value::from_json(&object.attributes, schema.block.ty())
        .map_err(|error| format!("It does not fit the provider's schema: {}", error.cause))
}
