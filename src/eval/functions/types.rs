//! Functions that work on the type, the marks or the nullness of any value.

use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::value::{Marks, Type, Value};

const CONVERTIBLE: Parameter = CONTAINER.or_null().or_unknown().or_untyped();
const AS_IT_IS: Parameter = ANYTHING.marking(Marking::Untouched);

pub static FUNCTIONS: &[Function] = &[
    function("coalesce", &[ANYTHING], TO_ANY, coalesce).variadic(ANYTHING),
    function("ephemeralasnull", &[AS_IT_IS], TO_ANY, |args| Ok(ephemeral_as_null(&args[0]))).nullable(),
    function("issensitive", &[AS_IT_IS], TO_BOOL, |args| match args[0].is_known() {
        true => Ok(args[0].marks().contains(Marks::SENSITIVE).into()),
        false => Ok(Value::unknown(Type::Bool)),
    }),
    function("nonsensitive", &[AS_IT_IS], TO_ANY, |args| {
        Ok(args[0].clone().unmarked().marked(args[0].marks().without(Marks::SENSITIVE)))
    })
    .nullable(),
    function("sensitive", &[AS_IT_IS], TO_ANY, |args| Ok(args[0].clone().marked(Marks::SENSITIVE))).nullable(),
    function("tobool", &[CONVERTIBLE], TO_ANY, |args| to(args, Type::Bool)).nullable(),
    function("tolist", &[CONVERTIBLE], TO_ANY, |args| to(args, Type::list(Type::Dynamic))).nullable(),
    function("tomap", &[CONVERTIBLE], TO_ANY, |args| to(args, Type::map(Type::Dynamic))).nullable(),
    function("tonumber", &[CONVERTIBLE], TO_ANY, |args| to(args, Type::Number)).nullable(),
    function("toset", &[CONVERTIBLE], TO_ANY, |args| to(args, Type::set(Type::Dynamic))).nullable(),
    function("tostring", &[CONVERTIBLE], TO_ANY, |args| to(args, Type::String)).nullable(),
    function("type", &[AS_IT_IS], TO_TEXT, |args| match args.scope.environment().console {
        true => Ok(outline(&args[0].ty(), "").into()),
        false => Err(Failure::new("this function works only in the console")),
    }),
];

fn to(args: &Arguments, ty: Type) -> Result<Value> {
    let converted = args.converted(0, &ty).map_err(|failure| match args[0].as_str() {
        Some(text) => failure.quoting(text),
        None => failure,
    })?;
    // OpenTofu forgets here what was known of an unknown.
    Ok(if args[0].is_known() { converted } else { Value::unknown(ty) })
}

fn coalesce(args: &Arguments) -> Result<Value> {
    let types: Vec<_> = args.iter().map(Value::ty).collect();
    let ty = Type::unify(&types).ok_or_else(|| Failure::new("all arguments must have the same type"))?;
    for at in 0..args.len() {
        let value = args.converted(at, &ty)?;
        if !value.is_known() {
            return Ok(Value::unknown(ty));
        }
        let empty = ty == Type::String && value.as_str().is_some_and(|text| text.is_empty());
        if !value.is_null() && !empty {
            return Ok(value);
        }
    }
    Err(Failure::new("every argument is null or an empty string"))
}

fn ephemeral_as_null(value: &Value) -> Value {
    if value.marks().contains(Marks::EPHEMERAL) || !value.is_known() {
        let blank = if value.is_known() { Value::null(value.ty()) } else { Value::unknown(value.ty()) };
        blank.marked(value.marks().without(Marks::EPHEMERAL))
    } else if value.marks_deep().contains(Marks::EPHEMERAL) || !value.is_wholly_known() {
        value.map_children(|_, child| ephemeral_as_null(child))
    } else {
        value.clone()
    }
}

/// A type as the console shows it, with one line for each part of a tuple or object.
fn outline(ty: &Type, indent: &str) -> String {
    let inner = format!("{indent}    ");
    let line = |label: &str, part| format!("\n{inner}{label}{},", outline(part, &inner));
    let closed = |lines: String| if lines.is_empty() { lines } else { format!("{lines}\n{indent}") };
    match ty {
        Type::List(element) => format!("list({})", outline(element, indent)),
        Type::Set(element) => format!("set({})", outline(element, indent)),
        Type::Map(element) => format!("map({})", outline(element, indent)),
        Type::Tuple(parts) => format!("tuple([{}])", closed(parts.iter().map(|part| line("", part)).collect())),
        Type::Object(object) => {
            let lines = object.attributes.iter().map(|(name, part)| line(&format!("{name}: "), part));
            format!("object({{{}}})", closed(lines.collect()))
        }
        _ => ty.describe(),
    }
}
