//! Functions of sets.

use std::collections::HashSet;

use super::arguments::check_length;
use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::value::{Data, Type, Value};

/// Ten times the number of instances that a run is built for.
const MAX_PRODUCT: usize = 1_000_000;

const SET: Parameter = Parameter::of(Kind::Set(&Kind::Any));
const FACTOR: Parameter = CONTAINER.or_unknown();
const TO_SET: Returns = Returns::Depending(|args| common_element(args).map(Type::set));

pub static FUNCTIONS: &[Function] = &[
    function("setintersection", &[SET], TO_SET, |args| filter(args, true)).variadic(SET),
    function("setproduct", &[FACTOR, FACTOR], TO_ANY, setproduct).variadic(FACTOR),
    function("setsubtract", &[SET, SET], TO_SET, |args| filter(args, false)),
    function("setunion", &[SET], TO_SET, |args| {
        let (element, sets) = unified(args)?;
        Ok(Value::set(element, sets.iter().flat_map(Value::children).cloned()))
    })
    .variadic(SET),
];

fn common_element(args: &Arguments) -> Result<Type> {
    let has_a_say = |at: &usize| !matches!(args[*at].data(), Data::Set(Type::Dynamic, items) if items.is_empty());
    let types: Vec<_> = (0..args.len()).filter(has_a_say).map(|at| args.element_type(at)).collect();
    let unified = if types.is_empty() { Some(Type::Dynamic) } else { Type::unify(&types) };
    unified.ok_or_else(|| Failure::new("the elements of all the sets must have compatible types"))
}

fn unified(args: &Arguments) -> Result<(Type, Vec<Value>)> {
    let ty = Type::set(common_element(args)?);
    let sets = (0..args.len()).map(|at| args.converted(at, &ty)).collect::<Result<Vec<_>>>()?;
    // Where the common type still holds `any`, the sets may have come out different.
    let mut filled = sets.iter().filter_map(|set| set.children().next()).filter(|item| !item.has_type(&Type::Dynamic));
    let element = filled.next().map_or_else(|| ty.element().cloned().unwrap_or(Type::Dynamic), Value::ty);
    if !filled.all(|item| item.has_type(&element)) {
        return Err(Failure::new("the elements of all the sets must have the same type"));
    }
    Ok((element, sets))
}

/// The elements of the first set that are in all the others or, if not `shared`, in none.
fn filter(args: &Arguments, shared: bool) -> Result<Value> {
    let (element, sets) = unified(args)?;
    if !args.wholly_known() {
        return Ok(Value::unknown(Type::set(element)));
    }
    let others: Vec<HashSet<_>> = sets[1..].iter().map(|set| set.children().collect()).collect();
    let kept = sets[0].children().filter(|item| others.iter().all(|other| other.contains(item) == shared));
    Ok(Value::set(element, kept.cloned()))
}

fn setproduct(args: &Arguments) -> Result<Value> {
    let (mut types, mut ordered) = (Vec::new(), true);
    for (at, factor) in args.iter().enumerate() {
        let ty = factor.ty();
        ordered &= !matches!(ty, Type::Set(_));
        types.push(match ty {
            Type::List(_) | Type::Set(_) => args.element_type(at),
            Type::Tuple(parts) if parts.is_empty() => Type::Dynamic,
            Type::Tuple(parts) => {
                Type::unify(&parts).ok_or_else(|| Failure::at(at, "all elements must have the same type"))?
            }
            _ => return Err(args.wrong_type(at, "a list, set or tuple")),
        });
    }
    let row = Type::Tuple(types.as_slice().into());
    let ty = if ordered { Type::list(row) } else { Type::set(row) };
    let Some(lengths) = args.iter().map(Value::known_length).collect::<Option<Vec<_>>>() else {
        return Ok(Value::unknown(ty));
    };
    let total = lengths.iter().fold(1, |total: usize, &length| total.saturating_mul(length));
    if total > MAX_PRODUCT {
        return Err(Failure::past_limit(format!("a product may have at most {MAX_PRODUCT} elements")));
    }
    check_length(total.saturating_mul(args.len()))?;
    let rows = (0..total).map(|number| {
        let mut stride = total;
        Value::tuple(args.iter().filter_map(Value::items).map(|items| {
            stride /= items.len();
            items[number / stride % items.len()].clone()
        }))
    });
    Value::tuple(rows).convert(&ty).map_err(|error| Failure::new(error.cause))
}
