//! Works out which instances the `import` blocks name, and by which ids or identities.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::address::{BlockAddr, InstanceAddr, InstanceKey, ModuleAddr};
use crate::config::Import;
use crate::config::syntax::Expr;
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::engine::error::Result;
use crate::engine::run::Run;
use crate::engine::scope::{EvalScope, ModuleInstance, Namespace, RepetitionData};
use crate::eval::Expansion;
use crate::provider::ImportKey;
use crate::schema::Schema;
use crate::value::{Data, Type, Value};

/// A block's instances in each instance of its module.
pub type BlockInstances<'e> = BTreeMap<ModuleAddr, (Rc<ModuleInstance<'e>>, Rc<Expansion>)>;

/// The id or identity that an `import` block gives for each instance of `block`.
pub fn import_ids(
    names: &Namespace,
    run: &Run,
    block: &BlockAddr,
    instances: &BlockInstances,
) -> Result<BTreeMap<InstanceAddr, ImportKey>> {
    let mut ids = BTreeMap::new();
    for import in run.config().root().imports.get(block).into_iter().flatten() {
        let refuse = |summary, detail: String| Err(Diagnostic::error(summary, detail).at(&import.span).into());
        for repetition in repetitions(&names.root_scope(), import)? {
            let scope = names.root_scope().with_repetition(repetition);
            let address = destination(&scope, block, import)?;
            let in_module = instances.get(&address.resource.module);
            if !in_module.is_some_and(|(_, expansion)| expansion.contains(&address.key)) {
                let detail = format!("The configuration has no instance {address}.");
                return refuse("Configuration for import target does not exist", detail);
            }
            let key = if import.by_identity {
                let given = plain(&scope, &import.id, "identity")?;
                let invalid = |detail| Diagnostic::error("Invalid import identity", detail).at(&import.id.span);
                let schema = &run.prepared.resources[block].schema;
                ImportKey::Identity(identity(&given, &block.name.type_name, schema).map_err(invalid)?)
            } else {
                let id = plain(&scope, &import.id, "id")?.convert(&Type::String).ok();
                let Some(id) = id.as_ref().and_then(Value::as_str).filter(|id| !id.is_empty()) else {
                    return refuse("Invalid import id argument", "The id must be a string that is not empty.".into());
                };
                ImportKey::Id(id.clone())
            };
            if ids.insert(address.clone(), key).is_some() {
                return refuse("Duplicate import configuration", format!("{address} is imported twice."));
            }
        }
    }
    Ok(ids)
}

/// `given` as the type's identity, with null for each part that it leaves to the provider.
fn identity(given: &Value, type_name: &str, schema: &Schema) -> Result<Value, String> {
    let Some(wanted) = schema.identity.as_ref().map(|identity| &identity.block.attributes) else {
        return Err(format!("The provider has no identity for {type_name}. Import it by its id."));
    };
    let Some(fields) = given.fields() else { return Err("It must be an object.".into()) };
    if !given.is_wholly_known() || !given.marks_deep().is_empty() {
        return Err("Every part of it must be known while planning, and not sensitive or ephemeral.".into());
    }
    if let Some(name) = fields.keys().find(|name| !wanted.contains_key(*name)) {
        return Err(format!("The identity of {type_name} has no {name:?}.{}", did_you_mean(name, wanted.keys())));
    }
    let mut parts = Vec::new();
    for (name, attribute) in wanted {
        let part = match fields.get(name).filter(|part| !part.is_null()) {
            Some(part) => {
                part.convert(&attribute.ty).map_err(|error| format!("Its {name:?} is unsuitable: {error}."))?
            }
            None if attribute.required => return Err(format!("The identity of {type_name} needs {name:?}.")),
            None => Value::null(attribute.ty.clone()),
        };
        parts.push((name.clone(), part));
    }
    Ok(Value::object(parts))
}

/// Unlike a resource's `for_each`, this one also takes a list.
fn repetitions(scope: &EvalScope, import: &Import) -> Result<Vec<RepetitionData>> {
    let Some(for_each) = &import.for_each else { return Ok(vec![RepetitionData::unknown()]) };
    let each = |key: Value, value: &Value| RepetitionData { key, value: value.clone() };
    match plain(scope, for_each, "for_each")?.data() {
        Data::Set(_, items) => Ok(items.iter().map(|item| each(item.clone(), item)).collect()),
        Data::List(_, items) | Data::Tuple(items) => {
            Ok(items.iter().enumerate().map(|(at, item)| each(at.into(), item)).collect())
        }
        Data::Map(_, fields) | Data::Object(fields) => {
            Ok(fields.iter().map(|(key, item)| each(key.clone().into(), item)).collect())
        }
        _ => {
            let error = Diagnostic::error("Invalid import for_each argument", "It must be a collection.");
            Err(error.at(&for_each.span).into())
        }
    }
}

fn destination(scope: &EvalScope, block: &BlockAddr, import: &Import) -> Result<InstanceAddr> {
    // One key for each module on the way, and a last one for the resource.
    let mut keys = Vec::new();
    for expr in &import.keys {
        keys.push(match expr {
            Some(expr) => key(scope, expr)?,
            None => InstanceKey::None,
        });
    }
    let last = keys.pop().unwrap_or_default();
    Ok(ModuleAddr(block.module.0.iter().cloned().zip(keys).collect()).resource(&block.name).instance(last))
}

fn key(scope: &EvalScope, expr: &Expr) -> Result<InstanceKey> {
    let value = plain(scope, expr, "to")?;
    if let Some(index) = value.as_number().and_then(|number| u64::try_from(number.to_i64()?).ok()) {
        return Ok(InstanceKey::Int(index));
    }
    if let Some(name) = value.as_str() {
        return Ok(InstanceKey::Str(name.clone()));
    }
    let error = Diagnostic::error("Invalid import to argument", "A key must be a string or a whole number.");
    Err(error.at(&expr.span).into())
}

/// A value that may be shown and used while planning.
fn plain(scope: &EvalScope, expr: &Expr, argument: &str) -> Result<Value> {
    let value = scope.evaluate(expr)?;
    if value.is_known() && !value.is_null() && value.marks().is_empty() {
        return Ok(value);
    }
    let detail = "It must be known while planning, and not null, sensitive or ephemeral.";
    Err(Diagnostic::error(format!("Invalid import {argument} argument"), detail).at(&expr.span).into())
}
