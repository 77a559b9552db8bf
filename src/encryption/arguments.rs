//! Evaluates the arguments of a key provider or a method.

use std::collections::BTreeMap;

use crate::Str;
use crate::address::{Mode, ResourceName};
use crate::config::encryption::EncryptionBlock;
use crate::config::syntax::{Body, is_name};
use crate::config::{Module, Reference, Subject};
use crate::diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use crate::eval::{self, Environment};
use crate::store::settings::Settings;
use crate::value::{Step, Type, Value};

/// What expressions in the block may refer to.
#[derive(Default)]
pub struct Names {
    pub root: Module,
    pub inputs: BTreeMap<Str, Value>,
    pub environment: Environment,
}

pub struct Evaluator<'a> {
    names: &'a Names,
    workspace: &'a str,
    /// Each `key_provider.TYPE`, in which a provider stands for its own address. So a reference gives the same text
    /// that JSON writes for it.
    key_providers: BTreeMap<Subject, Value>,
}

impl<'a> Evaluator<'a> {
    pub fn new(block: &EncryptionBlock, names: &'a Names, workspace: &'a str) -> Self {
        let mut by_type: BTreeMap<&Str, Vec<_>> = BTreeMap::new();
        for (address, provider) in &block.key_providers {
            by_type.entry(&provider.kind).or_default().push((provider.name.clone(), Value::string(address)));
        }
        let entry = |(kind, providers): (&Str, Vec<_>)| {
            let name = ResourceName { mode: Mode::Managed, type_name: "key_provider".into(), name: kind.clone() };
            (Subject::Resource(name), Value::object(providers))
        };
        Self { names, workspace, key_providers: by_type.into_iter().map(entry).collect() }
    }

    /// `ty` is the object of all that `body` may set.
    pub fn arguments(&self, body: &Body, ty: &Type) -> Result<Settings, String> {
        let given = self.values(body)?;
        let Type::Object(object) = ty else { unreachable!("arguments form an object") };
        if let Some(name) = given.keys().find(|name| !object.attributes.contains_key(*name)) {
            return Err(format!("it has no argument {name:?}.{}", did_you_mean(name, object.attributes.keys())));
        }
        Settings::of_type(ty, &given).map_err(unquoted)
    }

    /// The key provider that a reference names in vain.
    fn undeclared(&self, reference: &Reference) -> Option<String> {
        let Subject::Resource(ResourceName { type_name, name: kind, .. }) = &reference.subject else { return None };
        let Some(Step::Attribute(name)) = reference.rest.0.first() else { return None };
        let is_declared = self.key_providers.get(&reference.subject).is_some_and(|all| all.get(name).is_some());
        (&**type_name == "key_provider" && !is_declared).then(|| format!("key_provider.{kind}.{name}"))
    }

    fn values(&self, body: &Body) -> Result<BTreeMap<Str, Value>, String> {
        let Names { root, inputs, environment } = self.names;
        let mut values = BTreeMap::new();
        for attribute in &body.attributes {
            let (name, expr) = (&attribute.name, &attribute.value);
            for reference in expr.references() {
                if let Some(address) = self.undeclared(&reference) {
                    return Err(format!("{name:?} refers to {address}, which is not declared"));
                }
            }
            let value = eval::early_with(expr, root, inputs, self.workspace, environment, &self.key_providers);
            let value = value.map_err(|errors| format!("{name:?} cannot be evaluated: {}", without_values(errors)))?;
            values.insert(name.clone(), value);
        }
        for block in &body.blocks {
            if values.insert(block.kind.clone(), Value::object(self.values(&block.body)?)).is_some() {
                return Err(format!("{:?} may be given only once", block.kind));
            }
        }
        Ok(values)
    }
}

/// The words of errors in settings, which quote no value, without the source lines that would.
pub fn unquoted(errors: Diagnostics) -> String {
    let details: Vec<_> = errors.iter().map(|error| error.detail.trim_end_matches('.')).collect();
    details.join(". ")
}

/// The evaluator's details can quote any value that is not marked as sensitive, and a passphrase that has lost its
/// quotes. So only those of an error at a plain reference or at a variable's declaration are kept.
fn without_values(errors: Diagnostics) -> String {
    let describe = |error: &Diagnostic| {
        let Some(span) = &error.span else { return error.summary.clone() };
        let is_reference =
            |root: &&str| span.text().strip_prefix(root).is_some_and(|rest| rest.split('.').all(is_name));
        let is_about_a_name = span.text().starts_with("variable ") || ["var.", "local."].iter().any(is_reference);
        if is_about_a_name && !error.summary.contains("function") {
            format!("{} at {span}. {}", error.summary, error.detail.trim_end_matches('.'))
        } else {
            format!("{} at {span}", error.summary)
        }
    };
    errors.iter().map(describe).collect::<Vec<_>>().join(". ")
}
