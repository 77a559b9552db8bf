//! The final value of an input variable, and of all else that has a declared type.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::constant;
use super::evaluator::{deeper, misfit};
use super::memo::{LARGE, is_same};
use crate::Str;
use crate::address::ModulePath;
use crate::config::{Config, TypeConstraint, TypeDefaults, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::value::{Data, Marks, Type, Value};

/// A variable's value from what was given: default, `nullable`, optional attributes, conversion and marks. No validation.
/// `span` is where the value was given.
pub fn variable(declared: &Variable, given: Option<Value>, span: Option<&Span>) -> Result<Value> {
    let (name, span) = (&declared.name, span.unwrap_or(&declared.span));
    let refuse = |summary: &str, detail: String| Err(Diagnostic::error(summary, detail).at(span).into());
    if !declared.ephemeral && given.as_ref().is_some_and(|value| value.marks_deep().contains(Marks::EPHEMERAL)) {
        let detail = format!("The value is ephemeral, but variable {name:?} does not have ephemeral = true.");
        return refuse("Variable does not allow ephemeral value", detail);
    }
    let (value, summary, span) = match (given, &declared.default) {
        (Some(value), _) if declared.nullable || !value.is_null() => (value, "Invalid value for input variable", span),
        (_, Some(default)) => (constant(default)?, "Invalid default value for variable", &default.span),
        (Some(_), None) => {
            let detail = format!("Variable {name:?} has nullable = false and no default, so it must not be null.");
            return refuse("Required variable not set", detail);
        }
        (None, None) => {
            let detail = format!("Variable {name:?} has no default, and no value was given for it.");
            return refuse("No value for required variable", detail);
        }
    };
    let mark = |wanted: bool, mark: Marks| if wanted { mark } else { Marks::NONE };
    let marks = mark(declared.sensitive, Marks::SENSITIVE) | mark(declared.ephemeral, Marks::EPHEMERAL);
    let value = Defaults::of(&declared.defaults)?.apply(&value).marked(marks);
    value.convert(declared.ty.as_ref().unwrap_or(&Type::Dynamic)).map_err(|error| {
        let detail = format!("The value does not fit the type of variable {name:?}: {}.", misfit(&error, &value));
        Diagnostic::error(summary, detail).at(span).into()
    })
}

/// `value` with its optional attributes filled in, and converted. `refuse` is given why it does not fit.
pub fn constrain(
    value: &Value,
    constraint: &TypeConstraint,
    refuse: impl FnOnce(String) -> Diagnostic,
) -> Result<Value> {
    let value = Defaults::of(&constraint.defaults)?.apply(value);
    value.convert(&constraint.ty).map_err(|error| refuse(misfit(&error, &value)).into())
}

/// Finds the defaults that do not fit their types, whether or not anything will use them.
pub fn check_defaults(config: &Config) -> Result<()> {
    let mut errors = Diagnostics::default();
    let mut directories = HashSet::new();
    for module in config.modules.values().filter(|module| directories.insert(module.dir.clone())) {
        for declared in module.variables.values() {
            if errors.keep(Defaults::of(&declared.defaults)).is_some() && declared.default.is_some() {
                errors.keep(variable(declared, None, None));
            }
        }
        for constraint in module.outputs.values().filter_map(|output| output.constraint.as_ref()) {
            errors.keep(Defaults::of(&constraint.defaults));
        }
    }
    errors.or(())
}

/// The last large value of each variable, since every instance of a module is often given the same one.
#[derive(Default)]
pub struct LastVariables(RefCell<HashMap<(ModulePath, Str), Conversion>>);

struct Conversion {
    given: Option<Value>,
    result: Value,
}

impl LastVariables {
    /// The result of `work`, which must depend on nothing but the variable and `given`.
    pub fn remember(
        &self,
        (module, name): (&ModulePath, &Str),
        given: Option<Value>,
        work: impl FnOnce(Option<Value>) -> Result<Value>,
    ) -> Result<Value> {
        let key = (module.clone(), name.clone());
        let fits = |last: &&Conversion| match (&last.given, &given) {
            (Some(last), Some(given)) => is_same(last, given),
            (last, given) => last.is_none() && given.is_none(),
        };
        if let Some(last) = self.0.borrow().get(&key).filter(fits) {
            return Ok(last.result.clone());
        }
        let result = work(given.clone())?;
        if result.size() >= LARGE {
            self.0.borrow_mut().insert(key, Conversion { given, result: result.clone() });
        }
        Ok(result)
    }
}

/// [`TypeDefaults`], evaluated.
#[derive(Default)]
struct Defaults {
    values: BTreeMap<Str, Value>,
    children: BTreeMap<Str, Defaults>,
}

impl Defaults {
    fn of(declared: &TypeDefaults) -> Result<Self> {
        let mut defaults = Self::default();
        for (name, (ty, expr)) in &declared.values {
            let value = constant(expr)?.convert(ty).map_err(|error| {
                let detail = format!("The default does not fit the type of attribute {name:?}: {error}.");
                Diagnostic::error("Invalid default value for optional attribute", detail).at(&expr.span)
            })?;
            defaults.values.insert(name.clone(), value);
        }
        for (name, child) in &declared.children {
            defaults.children.insert(name.clone(), deeper(|| Self::of(child))?);
        }
        Ok(defaults)
    }

    /// Gives tuples and objects, since the elements may now differ in type. The conversion that follows mends that.
    fn apply(&self, value: &Value) -> Value {
        let filled = match value.data() {
            _ if self.values.is_empty() && self.children.is_empty() => return value.clone(),
            Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) if !items.is_empty() => {
                Value::tuple(items.iter().enumerate().map(|(at, item)| self.apply_to_child(&at.to_string(), item)))
            }
            Data::Map(_, fields) | Data::Object(fields) if !(fields.is_empty() && self.values.is_empty()) => {
                let mut fields: BTreeMap<_, _> = fields.iter().cloned().collect();
                for (name, default) in &self.values {
                    let field = fields.entry(name.clone()).or_insert_with(|| default.clone());
                    if field.is_null() {
                        *field = default.clone();
                    } else if !default.is_null() {
                        *field = field.clone().not_null();
                    }
                }
                Value::object(fields.iter().map(|(name, field)| (name.clone(), self.apply_to_child(name, field))))
            }
            _ => return value.clone(),
        };
        filled.marked(value.marks())
    }

    fn apply_to_child(&self, name: &str, value: &Value) -> Value {
        let child = self.children.get(name).or_else(|| self.children.get(""));
        child.map_or_else(|| value.clone(), |child| deeper(|| child.apply(value)))
    }
}
