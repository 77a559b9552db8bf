//! The language's `==`, which may have to answer "not known yet".

use super::{Data, Type, Value};

impl Value {
    /// The language's `==`: a bool, perhaps unknown, with the marks of both sides.
    pub fn equals(&self, other: &Self) -> Self {
        let answer = equal(self, other).map_or_else(|| Self::unknown(Type::Bool).not_null(), Self::from);
        answer.marked(self.marks_deep() | other.marks_deep())
    }

    fn holds_untyped_unknown(&self) -> bool {
        match &self.data {
            Data::Unknown(ty, _) => ty.has_dynamic(),
            _ => self.unknown_within && self.children().any(Self::holds_untyped_unknown),
        }
    }
}

fn equal(a: &Value, b: &Value) -> Option<bool> {
    match (&a.data, &b.data) {
        (Data::Unknown(..), Data::Unknown(..)) => None,
        (Data::Unknown(ty, _), _) => may_become(a, ty, b),
        (_, Data::Unknown(ty, _)) => may_become(b, ty, a),
        (Data::Null(_), _) | (_, Data::Null(_)) => Some(a.is_null() && b.is_null()),
        (Data::Bool(_) | Data::Number(_) | Data::String(_), _) => Some(a.data == b.data),
        _ if a.is_wholly_known() && b.is_wholly_known() => Some(a.unmarked_deep() == b.unmarked_deep()),
        _ if a.holds_untyped_unknown() || b.holds_untyped_unknown() => {
            let (a, b) = (a.ty(), b.ty());
            (!a.conforms_to(&b) && !b.conforms_to(&a)).then_some(false)
        }
        _ if !a.has_type(&b.ty()) => Some(false),
        (Data::Set(..), _) => None,
        (Data::Map(_, x) | Data::Object(x), Data::Map(_, y) | Data::Object(y)) => {
            let differ = !x.keys().eq(y.keys()) || x.values().zip(y.values()).any(|(a, b)| equal(a, b) == Some(false));
            differ.then_some(false)
        }
        _ if a.known_length() != b.known_length() => Some(false),
        // As in OpenTofu, an unknown element hides any difference after it.
        _ => a.children().zip(b.children()).map(|(a, b)| equal(a, b)).find(|same| *same != Some(true))?,
    }
}

/// `Some(false)` if the unknown cannot turn out to be `known`.
fn may_become(unknown: &Value, ty: &Type, known: &Value) -> Option<bool> {
    let refinements = unknown.refinements();
    let possible = if known.is_null() {
        !refinements.not_null
    } else {
        *ty == Type::Dynamic || known.ty().conforms_to(ty) && refinements.allow(known)
    };
    (!possible).then_some(false)
}
