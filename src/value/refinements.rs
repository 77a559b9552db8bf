//! What is known of a value that is not known.
//!
//! Invariant: an unknown holds only refinements that suit its type, and none that leave it one possible value.

use std::sync::{Arc, LazyLock};

use unicode_segmentation::UnicodeSegmentation;

use super::{Data, Number, Type, Value, normalised};
use crate::Str;

/// An unknown list of a known length is spelt out up to this length; a provider could claim any.
const MAX_SPELT_OUT: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Refinements {
    pub not_null: bool,
    pub prefix: Option<Str>,
    /// A bound on a number, and whether the bound itself is allowed.
    pub min: Option<(Number, bool)>,
    pub max: Option<(Number, bool)>,
    pub min_length: usize,
    pub max_length: Option<usize>,
}

impl Refinements {
    /// The part of `text` that is sure to start the whole string, whatever follows and combines with its end.
    pub fn safe_prefix(text: &str) -> Str {
        const NEVER_COMBINE: &str = "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'";
        let text = normalised(text);
        match text.grapheme_indices(true).next_back() {
            Some((start, last)) if last.len() > 1 || !NEVER_COMBINE.contains(last) => text[..start].into(),
            _ => text.into(),
        }
    }

    /// Whether a known value that is not null may be the one described.
    pub(super) fn allow(&self, value: &Value) -> bool {
        match value.data() {
            Data::String(text) => self.prefix.as_deref().is_none_or(|prefix| text.starts_with(prefix)),
            Data::Number(n) => {
                self.min.as_ref().is_none_or(|(min, inclusive)| n > min || *inclusive && n == min)
                    && self.max.as_ref().is_none_or(|(max, inclusive)| n < max || *inclusive && n == max)
            }
            _ => value
                .length_bounds()
                .is_none_or(|(least, most)| most >= self.min_length && self.max_length.is_none_or(|max| least <= max)),
        }
    }

    /// The one value of type `ty` that fits, as far as its top level goes.
    fn only_value(&self, ty: &Type) -> Option<Value> {
        if !self.not_null {
            return None;
        }
        if let (Some((min, true)), true) = (&self.min, self.min == self.max) {
            return Some(min.clone().into());
        }
        let length = self.max_length.filter(|&max| max == self.min_length && max <= MAX_SPELT_OUT)?;
        let element = ty.element()?.clone();
        let items = std::iter::repeat_n(Value::unknown(element.clone()), length);
        match (ty, length) {
            (Type::List(_), _) => Some(Value::list(element, items)),
            (Type::Set(_), 0 | 1) => Some(Value::set(element, items)),
            (Type::Map(_), 0) => Some(Value::map::<Str>(element, [])),
            _ => None,
        }
    }
}

impl Value {
    /// What is known of an unknown value. Says nothing of any other.
    pub fn refinements(&self) -> &Refinements {
        static NONE: LazyLock<Refinements> = LazyLock::new(Refinements::default);
        if let Data::Unknown(_, Some(known)) = &self.data { known } else { &NONE }
    }

    /// For an unknown value, adds to what is known of it, which may make it known. Others are unchanged.
    pub fn refine(self, change: impl FnOnce(&mut Refinements)) -> Self {
        let ty = match &self.data {
            Data::Unknown(ty, _) if *ty != Type::Dynamic => ty,
            _ => return self,
        };
        let mut known = self.refinements().clone();
        change(&mut known);
        known.prefix.take_if(|prefix| *ty != Type::String || prefix.is_empty());
        for bound in [&mut known.min, &mut known.max] {
            bound.take_if(|(bound, _)| *ty != Type::Number || bound.is_infinite());
        }
        if ty.element().is_none() {
            (known.min_length, known.max_length) = (0, None);
        }
        let refined = known.only_value(ty).unwrap_or_else(|| {
            Self::new(Data::Unknown(ty.clone(), (known != Refinements::default()).then(|| Arc::new(known))))
        });
        refined.marked(self.marks)
    }

    pub fn not_null(self) -> Self {
        self.refine(|known| known.not_null = true)
    }

    /// The least and most children that a known container will have: unknowns in a set may turn out to be equal.
    pub fn length_bounds(&self) -> Option<(usize, usize)> {
        let length = self.items().map(<[_]>::len).or_else(|| Some(self.fields()?.len()))?;
        Some((if matches!(self.data, Data::Set(..)) && self.unknown_within { 1 } else { length }, length))
    }

    pub fn known_length(&self) -> Option<usize> {
        self.length_bounds().and_then(|(least, most)| (least == most).then_some(most))
    }
}
