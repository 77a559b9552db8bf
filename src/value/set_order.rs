//! The order of the elements of a set. It shows in `tolist`, in `for` and in the state, so it is OpenTofu's.
//!
//! Known elements come first, then unknowns, then null. Primitives are in their natural order, and all else in the
//! byte order of a text that spells the value out.

use std::sync::Arc;

use super::{Data, Number, Value, go};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Bool(bool),
    Number(Number),
    String(crate::Str),
    /// The text, then its numbers, which the text gives to ten digits only.
    Compound(String, Vec<Number>),
    Unknown,
    Null,
}

/// Sorts unmarked values, and drops those that are known to repeat.
pub(super) fn arrange(items: Vec<Value>) -> Arc<[Value]> {
    if items.len() < 2 {
        return items.into();
    }
    let mut ranked: Vec<_> = items.into_iter().map(|item| (rank(&item), item)).collect();
    ranked.sort_by(|a, b| a.0.cmp(&b.0));
    ranked.dedup_by(|a, b| a.1.is_wholly_known() && a.0 == b.0);
    ranked.into_iter().map(|(_, item)| item).collect()
}

fn rank(value: &Value) -> Rank {
    match value.data() {
        Data::Null(_) => Rank::Null,
        Data::Unknown(..) => Rank::Unknown,
        Data::Bool(flag) => Rank::Bool(*flag),
        Data::Number(number) => Rank::Number(number.clone()),
        Data::String(text) => Rank::String(text.clone()),
        _ => {
            let (mut text, mut numbers) = (String::new(), Vec::new());
            spell(value, &mut text, &mut numbers);
            Rank::Compound(text, numbers)
        }
    }
}

fn spell(value: &Value, out: &mut String, numbers: &mut Vec<Number>) {
    match value.data() {
        Data::Null(_) => out.push('~'),
        Data::Unknown(..) => out.push('?'),
        Data::Bool(flag) => out.push(if *flag { 'T' } else { 'F' }),
        Data::Number(number) => {
            out.push_str(&number.to_general(Some(10)));
            numbers.push(number.clone());
        }
        Data::String(text) => out.push_str(&go::quote(text)),
        Data::Map(_, fields) => {
            out.push('{');
            for (key, child) in fields.iter() {
                out.push_str(&go::quote(key));
                out.push(':');
                spell(child, out, numbers);
                out.push(';');
            }
            out.push('}');
        }
        Data::List(..) | Data::Set(..) | Data::Tuple(_) | Data::Object(_) => {
            let collection = matches!(value.data(), Data::List(..) | Data::Set(..));
            out.push(if collection { '[' } else { '<' });
            for child in value.children() {
                spell(child, out, numbers);
                out.push(';');
            }
            out.push(if collection { ']' } else { '>' });
        }
    }
}
