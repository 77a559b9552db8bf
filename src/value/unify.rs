//! Finds the one type that several types convert to.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::Type;

impl Type {
    /// The one type that all of these convert to, if there is one.
    pub fn unify(types: &[Type]) -> Option<Type> {
        unify(types)
    }
}

pub(super) fn unify<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    let mut seen = HashSet::new();
    let mut distinct: Vec<&Type> = Vec::new();
    for ty in types {
        if distinct.last() != Some(&ty) && seen.insert(ty) {
            distinct.push(ty);
        }
    }
    unify_distinct(&distinct)
}

fn unify_distinct(types: &[&Type]) -> Option<Type> {
    if let [] | [_] = types {
        return types.first().map(|&ty| ty.clone());
    }
    let mut kinds: Vec<_> = types.iter().filter(|ty| ***ty != Type::Dynamic).map(|ty| ty.kind()).collect();
    let some_dynamic = kinds.len() < types.len();
    kinds.sort_unstable();
    kinds.dedup();
    match kinds[..] {
        ["list" | "set" | "map" | "tuple" | "object"] if some_dynamic => Some(Type::Dynamic),
        ["list" | "set" | "map"] => part_by_part(types).filter(|ty| accepts_all(ty, types)),
        ["tuple"] => structures(types, Type::list),
        ["object"] => structures(types, Type::map),
        ["list", "tuple"] => with_collections(types, Type::list).or_else(|| most_general(types)),
        ["map", "object"] => with_collections(types, Type::map).or_else(|| most_general(types)),
        _ if kinds.contains(&"object") && kinds.contains(&"tuple") => None,
        _ => most_general(types),
    }
}

fn accepts_all(target: &Type, types: &[&Type]) -> bool {
    types.iter().all(|ty| ty.converts_to(target))
}

/// Unifies types of one shape, place by place.
fn part_by_part(types: &[&Type]) -> Option<Type> {
    let mut rows: Vec<_> = types.iter().map(|ty| ty.parts()).collect();
    let first = types.first()?;
    let columns = first.parts().map(|_| unify(rows.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
    let mut parts = columns.collect::<Option<Vec<_>>>()?.into_iter();
    Some(first.map_parts(|_| parts.next().expect("each part has a column")))
}

/// Tuples or objects keep their shape if they share it, and otherwise become a collection.
fn structures(types: &[&Type], collection: fn(Type) -> Type) -> Option<Type> {
    if types.windows(2).all(|pair| pair[0].same_shape(pair[1])) {
        let unified = part_by_part(types)?;
        if accepts_all(&unified, types) {
            return Some(unified);
        }
    }
    as_collection(types, collection)
}

fn as_collection(types: &[&Type], collection: fn(Type) -> Type) -> Option<Type> {
    let parts: Vec<_> = types.iter().flat_map(|ty| ty.parts()).collect();
    unify(parts).map(collection).filter(|ty| accepts_all(ty, types))
}

/// Tuples among lists, or objects among maps, are first made into one collection.
fn with_collections(types: &[&Type], collection: fn(Type) -> Type) -> Option<Type> {
    let (structures, mut rest): (Vec<&Type>, Vec<&Type>) =
        types.iter().partition(|ty| matches!(ty, Type::Tuple(_) | Type::Object(_)));
    let merged = as_collection(&structures, collection)?;
    rest.push(&merged);
    unify(rest).filter(|ty| ty.kind() == merged.kind())
}

/// The first of the types that all the others convert to, trying each only after those that are preferred to it.
fn most_general(types: &[&Type]) -> Option<Type> {
    let able: Vec<&Type> = types.iter().copied().filter(|ty| accepts_all(ty, types)).collect();
    let best = able.iter().find(|ty| !able.iter().any(|other| preference(other, ty).is_lt()));
    best.map(|&ty| ty.clone())
}

/// `Less` if `a` is the better target; `Equal` if neither is.
fn preference(a: &Type, b: &Type) -> Ordering {
    if a.same_shape(b) {
        let mut votes = a.parts().zip(b.parts()).map(|(a, b)| preference(a, b)).filter(|vote| vote.is_ne());
        let first = votes.next().unwrap_or(Ordering::Equal);
        return if votes.all(|vote| vote == first) { first } else { Ordering::Equal };
    }
    let beats = |a: &Type, b: &Type| {
        matches!(
            (a, b),
            (_, Type::Dynamic)
                | (Type::String, Type::Number | Type::Bool)
                | (Type::List(_), Type::Tuple(_) | Type::Set(_))
                | (Type::Tuple(_), Type::Set(_))
                | (Type::Map(_), Type::Object(_))
        )
    };
    beats(b, a).cmp(&beats(a, b))
}
