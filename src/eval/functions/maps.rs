//! Functions of maps and objects.

use std::collections::BTreeMap;

use super::arguments::text_list;
use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::Str;
use crate::value::{Data, Marks, Type, Value};

const LISTS_BY_KEY: Kind = Kind::Map(&Kind::List(&Kind::Text));

pub static FUNCTIONS: &[Function] = &[
    function("keys", &[CONTAINER.or_unknown()], TO_ANY, keys),
    function("lookup", &[CONTAINER, TEXT], Returns::Depending(lookup_type), lookup)
        .optional(ANYTHING.marking(Marking::Untouched), 1)
        .nullable(),
    function("merge", &[], TO_ANY, merge).variadic(ANYTHING.marking(Marking::Untouched)),
    function("transpose", &[Parameter::of(LISTS_BY_KEY)], Returns::Always(LISTS_BY_KEY), transpose),
    function("values", &[CONTAINER], Returns::Depending(values_type), |args| match args[0].data() {
        Data::Map(element, fields) => Ok(Value::list(element.clone(), fields.values().cloned())),
        _ => Ok(Value::tuple(args.fields(0)?.values().cloned())),
    }),
    function("zipmap", &[TEXTS, CONTAINER], Returns::Depending(zipmap_type), zipmap),
];

fn keys(args: &Arguments) -> Result<Value> {
    Ok(match args[0].data() {
        Data::Map(_, fields) => text_list(fields.keys().cloned()),
        Data::Unknown(Type::Map(_), _) => Value::unknown(Type::list(Type::String)),
        Data::Unknown(Type::Object(object), _) => Value::tuple(object.attributes.keys().cloned().map(Value::from)),
        _ => Value::tuple(args.fields(0)?.keys().cloned().map(Value::from)),
    })
}

fn no_such_key(args: &Arguments) -> Failure {
    Failure::at(1, "no default is given, and there is no such key").quoting(args.text(1))
}

/// The default, as an element of the map. It must fit even if it is not needed.
fn map_default(args: &Arguments, element: &Type) -> Result<Option<Value>> {
    let default = args.get(2).map(|default| default.convert(element)).transpose();
    default.map_err(|_| Failure::at(2, "the default must have the same type as the elements of the map"))
}

fn lookup_type(args: &Arguments) -> Result<Type> {
    // Building the type of a known object would cost its size.
    if matches!(args[0].data(), Data::Object(_)) && !args[1].is_known() {
        return Ok(Type::Dynamic);
    }
    match (args[0].ty(), args[1].as_str()) {
        (Type::Map(element), _) => map_default(args, &element).map(|_| Type::clone(&element)),
        (Type::Object(_), None) => Ok(Type::Dynamic),
        (Type::Object(object), Some(key)) => {
            object.attributes.get(key).cloned().or_else(|| args.get(2).map(Value::ty)).ok_or_else(|| no_such_key(args))
        }
        _ => Err(args.wrong_type(0, "a map or object")),
    }
}

fn lookup(args: &Arguments) -> Result<Value> {
    let default = match args[0].data() {
        Data::Map(element, _) => map_default(args, element)?,
        _ => args.get(2).cloned(),
    };
    args.fields(0)?.get(args.text(1)).cloned().or(default).ok_or_else(|| no_such_key(args))
}

fn merge_type(args: &Arguments) -> Result<Type> {
    let types: Vec<_> = args.iter().map(Value::ty).collect();
    let mut attributes = Some(Vec::new());
    for (at, (value, ty)) in args.iter().zip(&types).enumerate() {
        let own: Vec<_> = match (ty, value.fields()) {
            (Type::Dynamic, _) => return Ok(Type::Dynamic),
            (Type::Map(_) | Type::Object(_), _) if value.is_null() => continue,
            (Type::Object(object), _) => object.attributes.clone().into_iter().collect(),
            (_, Some(fields)) => fields.iter().map(|(key, value)| (key.clone(), value.ty())).collect(),
            (Type::Map(_), None) => {
                attributes = None;
                continue;
            }
            _ => return Err(args.wrong_type(at, "a map or object")),
        };
        attributes.iter_mut().for_each(|attributes| attributes.extend_from_slice(&own));
    }
    Ok(match types.split_first() {
        Some((first, rest)) if rest.iter().all(|ty| ty == first) => first.clone(),
        _ => attributes.map_or(Type::Dynamic, Type::object),
    })
}

fn merge(args: &Arguments) -> Result<Value> {
    // A null adds nothing, not even its marks.
    let marks = args.iter().filter(|value| !value.is_null()).fold(Marks::NONE, |marks, value| marks | value.marks());
    let merged = if args.iter().all(Value::is_known) { merge_known(args)? } else { Value::unknown(merge_type(args)?) };
    Ok(merged.marked(marks))
}

fn merge_known(args: &Arguments) -> Result<Value> {
    let mut entries = Vec::new();
    // After a null of no type, OpenTofu no longer checks the types of the other arguments.
    let mut lenient = false;
    for (at, value) in args.iter().enumerate() {
        match value.data() {
            Data::Null(Type::Dynamic) => lenient = true,
            Data::Null(Type::Map(_) | Type::Object(_)) => {}
            _ if lenient && (value.is_null() || value.items().is_some_and(<[_]>::is_empty)) => {}
            _ => entries.extend_from_slice(args.fields(at)?),
        }
    }
    Ok(match args.first().map(Value::data) {
        Some(Data::Map(..) | Data::Null(Type::Map(_))) if args.iter().all(|value| value.has_type(&args[0].ty())) => {
            Value::map(args.element_type(0), entries)
        }
        _ => Value::object(entries),
    })
}

fn transpose(args: &Arguments) -> Result<Value> {
    if !args.wholly_known() {
        return Ok(Value::unknown(LISTS_BY_KEY.ty()));
    }
    let null = |key: &str| Failure::at(0, "a list is null or holds a null, under the key").quoting(key);
    let mut transposed: BTreeMap<Str, Vec<Str>> = BTreeMap::new();
    for (key, list) in args.fields(0)?.iter() {
        for item in list.items().ok_or_else(|| null(key))? {
            transposed.entry(item.as_str().ok_or_else(|| null(key))?.clone()).or_default().push(key.clone());
        }
    }
    Ok(Value::map(Type::list(Type::String), transposed.into_iter().map(|(key, keys)| (key, text_list(keys)))))
}

fn values_type(args: &Arguments) -> Result<Type> {
    match args[0].ty() {
        Type::Map(element) => Ok(Type::List(element)),
        Type::Object(object) => Ok(Type::Tuple(object.attributes.values().cloned().collect())),
        _ => Err(args.wrong_type(0, "a map or object")),
    }
}

fn zipped<'a, T: Clone>(args: &'a Arguments, values: &[T]) -> Result<Vec<(&'a str, T)>> {
    let keys = args.texts(0)?;
    if keys.len() != values.len() {
        return Err(Failure::new(format!("there are {} keys but {} values", keys.len(), values.len())));
    }
    Ok(keys.into_iter().zip(values.iter().cloned()).collect())
}

fn zipmap_type(args: &Arguments) -> Result<Type> {
    match args[1].ty() {
        Type::List(element) => Ok(Type::Map(element)),
        Type::Tuple(types) if args[0].is_wholly_known() => zipped(args, &types).map(Type::object),
        Type::Tuple(_) => Ok(Type::Dynamic),
        _ => Err(args.wrong_type(1, "a list or tuple")),
    }
}

fn zipmap(args: &Arguments) -> Result<Value> {
    if !args[0].is_wholly_known() {
        return zipmap_type(args).map(Value::unknown);
    }
    let entries = zipped(args, args.ordered(1)?)?;
    Ok(if let Data::List(element, _) = args[1].data() {
        Value::map(element.clone(), entries)
    } else {
        Value::object(entries)
    })
}
