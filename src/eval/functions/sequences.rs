//! Functions of lists and tuples. None builds the type of a known tuple just to look at one element.

use std::collections::HashSet;

use super::arguments::{check_length, text_list};
use super::signature::*;
use super::strings::characters;
use super::{Arguments, Failure, Function, Result};
use crate::eval::memo;
use crate::value::{Data, Marks, Number, Type, Value};

const BOOLS: Parameter = Parameter::of(Kind::List(&Kind::Bool));

pub static FUNCTIONS: &[Function] = &[
    function("alltrue", &[BOOLS], TO_BOOL, |args| {
        match args.items(0)?.iter().find(|item| item.as_bool() != Some(true)) {
            Some(item) if !item.is_known() => Ok(Value::unknown(Type::Bool)),
            other => Ok(other.is_none().into()),
        }
    }),
    function("anytrue", &[BOOLS], TO_BOOL, |args| Ok(any(args.items(0)?.iter().cloned()))),
    function(
        "chunklist",
        &[LIST.marking(Marking::Outer), NUMBER],
        Returns::Depending(|args| Ok(Type::list(args[0].ty()))),
        chunklist,
    ),
    function("coalescelist", &[ANYTHING], TO_ANY, coalescelist).variadic(ANYTHING),
    function("compact", &[TEXTS], TO_TEXTS, |args| {
        let kept = args.items(0)?.iter().filter(|item| item.as_str().is_some_and(|text| !text.is_empty()));
        Ok(if args.wholly_known() { text_list(kept.cloned()) } else { Value::unknown(args[0].ty()) })
    }),
    function("concat", &[CONTAINER], Returns::Depending(concat_type), concat).variadic(CONTAINER),
    function("contains", &[ANY, ANY], TO_BOOL, contains),
    function("distinct", &[LIST], LIKE_FIRST, distinct),
    function("element", &[CONTAINER, NUMBER], Returns::Depending(element_type), |args| {
        let items = args.ordered(0)?;
        Ok(items[wrapped_index(args, items.len())?].clone())
    })
    .nullable(),
    function("flatten", &[CONTAINER], TO_ANY, flatten),
    function("index", &[ANY, ANY], TO_NUMBER, index),
    function("length", &[CONTAINER.or_unknown().or_untyped()], TO_NUMBER, length),
    function("matchkeys", &[LIST, LIST, LIST], LIKE_FIRST, matchkeys),
    function("one", &[ANY], Returns::Depending(one_type), one).nullable(),
    function("reverse", &[CONTAINER], Returns::Depending(reverse_type), |args| {
        Ok(like(&args[0], args.items(0)?.iter().rev().cloned()))
    }),
    function("slice", &[CONTAINER, NUMBER, NUMBER], Returns::Depending(slice_type), |args| {
        let items = args.ordered(0)?;
        Ok(like(&args[0], items[slice_range(args, items.len())?].iter().cloned()))
    }),
    function("sort", &[TEXTS.or_unknown()], TO_TEXTS, sort),
];

/// A tuple if `model` is one, and otherwise a list of its element type.
fn like(model: &Value, items: impl IntoIterator<Item = Value>) -> Value {
    match model.data() {
        Data::List(element, _) | Data::Set(element, _) => Value::list(element.clone(), items),
        _ => Value::tuple(items),
    }
}

/// Whether any of these bools is true; unknown if that depends on one that is.
fn any(flags: impl Iterator<Item = Value>) -> Value {
    let mut answer = false.into();
    for flag in flags {
        if flag.as_bool() == Some(true) {
            return flag;
        } else if !flag.is_known() {
            answer = Value::unknown(Type::Bool);
        }
    }
    answer
}

fn chunklist(args: &Arguments) -> Result<Value> {
    let size = Some(args.size(1)?).filter(|&size| size > 0).unwrap_or(usize::MAX);
    Ok(Value::list(args[0].ty(), args.items(0)?.chunks(size).map(|chunk| like(&args[0], chunk.iter().cloned()))))
}

fn coalescelist(args: &Arguments) -> Result<Value> {
    for (at, value) in args.iter().enumerate().take_while(|(_, value)| value.is_known()) {
        if !matches!(value.data(), Data::Null(Type::List(_) | Type::Tuple(_))) {
            args.ordered(at)?;
        }
    }
    match args.iter().find(|value| !value.is_known() || value.children().next().is_some()) {
        Some(value) if value.is_known() => Ok(value.clone()),
        Some(_) => Ok(Value::unknown(Type::Dynamic)),
        None => Err(Failure::new("all the lists are empty or null")),
    }
}

/// The type of list that all the arguments convert to, if all are lists.
fn common_list(args: &Arguments) -> Option<Type> {
    let is_list = |value: &Value| matches!(value.data(), Data::List(..) | Data::Unknown(Type::List(_), _));
    args.iter().all(is_list).then(|| Type::unify(&args.iter().map(Value::ty).collect::<Vec<_>>()))?
}

fn concat_type(args: &Arguments) -> Result<Type> {
    if let Some(list) = common_list(args) {
        return Ok(list);
    }
    let mut types = Vec::new();
    for (at, value) in args.iter().enumerate() {
        match value.data() {
            Data::Unknown(Type::List(_), _) => return Ok(Type::Dynamic),
            Data::Unknown(Type::Tuple(parts), _) => types.extend_from_slice(parts),
            _ => types.extend(args.ordered(at)?.iter().map(Value::ty)),
        }
    }
    Ok(Type::Tuple(types.into()))
}

fn concat(args: &Arguments) -> Result<Value> {
    check_length(args.iter().filter_map(Value::items).map(<[_]>::len).sum())?;
    let Some(list) = common_list(args) else {
        let parts = (0..args.len()).map(|at| args.ordered(at)).collect::<Result<Vec<_>>>()?;
        return Ok(Value::tuple(parts.concat()));
    };
    let lists = (0..args.len()).map(|at| args.converted(at, &list)).collect::<Result<Vec<_>>>()?;
    let items = Value::tuple(lists.iter().flat_map(Value::children).cloned());
    items.convert(&list).map_err(|error| Failure::new(error.cause))
}

/// Where the second argument first occurs in the first, if an index can tell.
fn indexed_position(args: &Arguments) -> Option<Option<usize>> {
    let positions = args.wholly_known().then(|| memo::positions(&args[0]))??;
    Some(positions.get(&args[1]).copied())
}

fn contains(args: &Arguments) -> Result<Value> {
    let items = args.items(0)?;
    Ok(match indexed_position(args) {
        Some(position) => position.is_some().into(),
        None => any(items.iter().map(|item| item.equals(&args[1]))),
    })
}

fn distinct(args: &Arguments) -> Result<Value> {
    if !args.wholly_known() {
        return Ok(Value::unknown(args[0].ty()));
    }
    let mut seen = HashSet::new();
    Ok(like(&args[0], args.items(0)?.iter().filter(|item| seen.insert(*item)).cloned()))
}

fn wrapped_index(args: &Arguments, length: usize) -> Result<usize> {
    let index = i128::from(args.integer(1)?).checked_rem_euclid(length as i128);
    index.and_then(|index| usize::try_from(index).ok()).ok_or_else(|| Failure::at(0, "the list is empty"))
}

fn element_type(args: &Arguments) -> Result<Type> {
    if matches!(args[0].data(), Data::Tuple(_)) && !args[1].is_known() {
        return Ok(Type::Dynamic);
    }
    match args[0].ty() {
        Type::List(_) => Ok(args.element_type(0)),
        Type::Tuple(types) if args[1].is_known() => Ok(types[wrapped_index(args, types.len())?].clone()),
        Type::Tuple(_) => Ok(Type::Dynamic),
        _ => Err(args.wrong_type(0, "a list or tuple")),
    }
}

fn flatten(args: &Arguments) -> Result<Value> {
    /// False if it is not known how many elements there are.
    fn gather(value: &Value, flat: &mut Vec<Value>, marks: &mut Marks) -> bool {
        let may_nest =
            matches!(value.data(), Data::Unknown(Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_), _));
        if value.items().is_none() && !may_nest {
            flat.push(value.clone());
            return true;
        }
        *marks |= value.marks();
        value.children().fold(value.known_length().is_some(), |known, item| gather(item, flat, marks) & known)
    }
    args.items(0)?;
    let (mut flat, mut marks) = (Vec::new(), Marks::NONE);
    let known = gather(&args[0], &mut flat, &mut marks);
    Ok(if known { Value::tuple(flat) } else { Value::unknown(Type::Dynamic) }.marked(marks))
}

fn index(args: &Arguments) -> Result<Value> {
    let items = args.ordered(0)?;
    let absent = || Failure::at(1, "the list has no such element");
    if let Some(position) = indexed_position(args) {
        return position.map(Value::from).ok_or_else(absent);
    }
    let mut answers = items.iter().map(|item| item.equals(&args[1]).as_bool()).enumerate();
    match answers.find(|(_, same)| *same != Some(false)).ok_or_else(absent)? {
        (at, Some(_)) => Ok(at.into()),
        (_, None) => Ok(Value::unknown(Type::Number)),
    }
}

fn length(args: &Arguments) -> Result<Value> {
    let known = args[0].refinements();
    let (least, most) = match (args[0].data(), args[0].length_bounds()) {
        (_, Some((least, most))) => (least, Some(most)),
        (Data::String(text), _) => return Ok(characters(text).count().into()),
        (Data::Unknown(Type::Dynamic, _), _) => return Ok(Value::unknown(Type::Number)),
        (Data::Unknown(ty @ (Type::Tuple(_) | Type::Object(_)), _), _) => return Ok(ty.parts().count().into()),
        (Data::Unknown(Type::String, _), _) => {
            (known.prefix.as_deref().map_or(0, |start| characters(start).count()), None)
        }
        (Data::Unknown(ty, _), _) if ty.element().is_some() => (known.min_length, known.max_length),
        _ => return Err(args.wrong_type(0, "a string, a collection, a tuple or an object")),
    };
    if most == Some(least) {
        return Ok(least.into());
    }
    let bound = |count: usize| (Number::from_integer(count.into()), true);
    Ok(Value::unknown(Type::Number).refine(|new| (new.min, new.max) = (Some(bound(least)), most.map(bound))))
}

fn matchkeys(args: &Arguments) -> Result<Value> {
    let ty = Type::unify(&[args[1].ty(), args[2].ty()]);
    let ty = ty.ok_or_else(|| Failure::at(2, "the keys and the search set must have the same type"))?;
    if args.items(0)?.len() != args.items(1)?.len() {
        return Err(Failure::at(1, "there must be as many keys as values"));
    }
    if !args.wholly_known() && !args.items(2)?.is_empty() {
        return Ok(Value::unknown(args[0].ty()));
    }
    let (keys, wanted) = (args.converted(1, &ty)?, args.converted(2, &ty)?);
    let wanted: HashSet<_> = wanted.children().collect();
    let chosen = args[0].children().zip(keys.children()).filter(|(_, key)| wanted.contains(key));
    Ok(like(&args[0], chosen.map(|(value, _)| value.clone())))
}

fn not_one() -> Failure {
    Failure::at(0, "a list, set or tuple with at most one element is required")
}

fn one_type(args: &Arguments) -> Result<Type> {
    match args[0].ty() {
        Type::List(_) | Type::Set(_) => Ok(args.element_type(0)),
        Type::Tuple(types) if types.len() <= 1 => Ok(types.first().cloned().unwrap_or(Type::Dynamic)),
        _ => Err(not_one()),
    }
}

fn one(args: &Arguments) -> Result<Value> {
    match args.items(0)? {
        [] => one_type(args).map(Value::null),
        [only] => Ok(only.clone()),
        _ if args[0].known_length().is_none() => one_type(args).map(Value::unknown),
        _ => Err(not_one()),
    }
}

fn reverse_type(args: &Arguments) -> Result<Type> {
    match args[0].ty() {
        Type::List(element) | Type::Set(element) => Ok(Type::List(element)),
        Type::Tuple(types) => Ok(Type::Tuple(types.iter().rev().cloned().collect())),
        _ => Err(args.wrong_type(0, "a list, set or tuple")),
    }
}

fn slice_range(args: &Arguments, length: usize) -> Result<std::ops::Range<usize>> {
    match (args.size(1)?, args.size(2)?) {
        (_, end) if end > length => Err(Failure::at(2, "the end index is past the end of the list")),
        (start, end) if start > end => Err(Failure::at(1, "the start index is past the end index")),
        (start, end) => Ok(start..end),
    }
}

fn slice_type(args: &Arguments) -> Result<Type> {
    match args[0].ty() {
        list @ Type::List(_) if args[1].is_known() && args[2].is_known() => slice_range(args, usize::MAX).map(|_| list),
        list @ Type::List(_) => Ok(list),
        Type::Tuple(types) if args[1].is_known() && args[2].is_known() => {
            Ok(Type::Tuple(types[slice_range(args, types.len())?].into()))
        }
        Type::Tuple(_) => Ok(Type::Dynamic),
        _ => Err(args.wrong_type(0, "a list or tuple")),
    }
}

fn sort(args: &Arguments) -> Result<Value> {
    match args[0].known_length() {
        None => Ok(args[0].clone()),
        Some(length) if !args.wholly_known() => Ok(text_list(vec![Value::unknown(Type::String); length])),
        Some(_) => {
            let mut texts = args.texts(0)?;
            texts.sort_unstable();
            Ok(text_list(texts))
        }
    }
}
