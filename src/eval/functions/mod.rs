//! The built-in functions: a table for each family, and the one path by which all are called.
//!
//! Invariant: a body sees arguments of its parameters' types, and no null, unknown or mark that it has not asked for.

mod arguments;
mod cidr;
mod crypto;
mod deflate;
mod encoding;
mod files;
mod format;
mod maps;
mod numbers;
mod pattern;
mod rsa;
mod sequences;
mod sets;
mod signature;
mod strings;
mod templates;
#[cfg(test)]
mod tests;
mod time;
mod types;
mod yaml_decode;
mod yaml_encode;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use self::arguments::{Arguments, Failure, Result, check_size};
use self::signature::{Marking, Parameter, Returns};
use super::Scope;
use super::evaluator::misfit;
use super::memo::{self, Operation};
use crate::value::{Marks, Type, Value};

/// The functions that go through all of their arguments, and whose results follow from those alone.
#[rustfmt::skip]
const REMEMBERED: [&str; 27] = [
    "chunklist", "coalesce", "compact", "concat", "csvdecode", "distinct", "flatten", "formatlist", "join",
    "jsondecode", "jsonencode", "keys", "merge", "reverse", "setintersection", "setproduct", "setsubtract", "setunion",
    "sort", "split", "tolist", "tomap", "toset", "transpose", "values", "yamldecode", "zipmap",
];

/// Why a call failed. The message never quotes a marked value.
#[derive(Clone, Debug)]
pub struct CallError {
    pub message: String,
    pub argument: Option<usize>,
    /// The limit is settle's own. OpenTofu would give a result, so `try` and `can` must not take this for an error.
    pub past_limit: bool,
}

impl CallError {
    pub fn new(message: impl Into<String>, argument: Option<usize>) -> Self {
        Self { message: message.into(), argument, past_limit: false }
    }
}

/// A built-in function. `try` and `can` take expressions, so the evaluator has them.
pub struct Function {
    name: &'static str,
    parameters: &'static [Parameter],
    /// The parameter for further arguments, and how many of them there may be.
    rest: Option<(Parameter, usize)>,
    returns: Returns,
    /// Whether an unknown result may turn out null.
    nullable: bool,
    body: fn(&Arguments) -> Result<Value>,
}

static FUNCTIONS: LazyLock<BTreeMap<&str, &Function>> = LazyLock::new(|| {
    let families = [
        cidr::FUNCTIONS,
        crypto::FUNCTIONS,
        encoding::FUNCTIONS,
        files::FUNCTIONS,
        format::FUNCTIONS,
        maps::FUNCTIONS,
        numbers::FUNCTIONS,
        sequences::FUNCTIONS,
        sets::FUNCTIONS,
        strings::FUNCTIONS,
        templates::FUNCTIONS,
        time::FUNCTIONS,
        types::FUNCTIONS,
    ];
    families.into_iter().flatten().map(|function| (function.name, function)).collect()
});

impl Function {
    pub fn find(name: &str) -> Option<&'static Function> {
        FUNCTIONS.get(name).copied()
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.keys().copied()
    }

    /// Checks the number of arguments, converts them, and handles nulls, unknowns and marks.
    pub fn call(&self, arguments: Vec<Value>, scope: &dyn Scope) -> Result<Value, CallError> {
        let secret = arguments.iter().any(|argument| !argument.marks_deep().is_empty());
        let result = if REMEMBERED.contains(&self.name) {
            let inputs: Vec<_> = arguments.iter().collect();
            memo::remember(Operation::Call(self.name), &inputs, || self.run(arguments.clone(), scope))
        } else {
            self.run(arguments, scope)
        };
        result.map_err(|failure| failure.into_error(secret))
    }

    fn run(&self, mut values: Vec<Value>, scope: &dyn Scope) -> Result<Value> {
        self.check_count(values.len())?;
        let parameters = self.parameters.iter().chain(self.rest.iter().map(|(rest, _)| rest).cycle());
        let (mut marks, mut unknown, mut untyped) = (Marks::NONE, false, false);
        for (at, (value, parameter)) in values.iter_mut().zip(parameters).enumerate() {
            if value.is_null() && !parameter.nullable {
                return Err(Failure::at(at, "argument must not be null"));
            }
            let converted =
                value.convert(&parameter.kind.ty()).map_err(|error| Failure::at(at, misfit(&error, value)))?;
            let (bare, taken) = match parameter.marking {
                Marking::Deep => (converted.unmarked_deep(), converted.marks_deep()),
                Marking::Outer => (converted.clone().unmarked(), converted.marks()),
                Marking::Untouched => (converted, Marks::NONE),
            };
            marks |= taken;
            unknown |= !bare.is_known() && !parameter.unknown;
            untyped |= !bare.is_known() && !parameter.untyped && bare.has_type(&Type::Dynamic);
            *value = bare;
        }
        let arguments = Arguments { values, scope };
        let result = match self.returns {
            _ if untyped => Value::unknown(Type::Dynamic),
            Returns::Always(kind) if unknown => Value::unknown(kind.ty()),
            Returns::Depending(result_type) if unknown => Value::unknown(result_type(&arguments)?),
            _ => (self.body)(&arguments)?,
        };
        check_size(result.as_str().map_or(0, |text| text.len()))?;
        Ok(if self.nullable { result } else { result.not_null() }.marked(marks))
    }

    fn check_count(&self, given: usize) -> Result<()> {
        let least = self.parameters.len();
        let most = least.saturating_add(self.rest.map_or(0, |(_, count)| count));
        let wanted = match most {
            _ if (least..=most).contains(&given) => return Ok(()),
            _ if most == least => least.to_string(),
            usize::MAX => format!("at least {least}"),
            _ => format!("{least} to {most}"),
        };
        let noun = if least == 1 && matches!(most, 1 | usize::MAX) { "argument" } else { "arguments" };
        Err(Failure::new(format!("it takes {wanted} {noun}, but was given {given}")))
    }
}

/// As `yamldecode` reads it.
pub fn decode_yaml(text: &str) -> Option<Value> {
    yaml_decode::decode(text).ok()
}
