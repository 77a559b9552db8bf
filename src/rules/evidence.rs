//! `doubt` and `failed_call` blocks: what an error shows of how far the provider got.

use super::Failure;
use super::document::Origin;
use super::error_rule::Matcher;
use super::formula::Formula;
use super::reader::Reader;
use crate::value::{Type, Value};

/// What became of the object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Unknown,
    Made,
    NotMade,
}

pub struct Doubt {
    pub matcher: Matcher,
    condition: Option<Formula>,
    pub outcome: Effect,
}

impl Doubt {
    pub fn read(reader: &mut Reader<'_>, origin: Origin) -> Self {
        const OUTCOMES: [(&str, Effect); 3] =
            [("unknown", Effect::Unknown), ("made", Effect::Made), ("not_made", Effect::NotMade)];
        reader.require("error_message_regex");
        Self {
            matcher: Matcher::read(reader, origin),
            condition: reader.formula_over("condition", &["self", "type", "message"]),
            outcome: reader.choice("outcome", &OUTCOMES).unwrap_or(Effect::Unknown),
        }
    }

    pub fn applies_to(&self, failure: &Failure<'_>) -> bool {
        if !self.matcher.matches(failure) {
            return false;
        }
        let Some(condition) = &self.condition else { return true };
        let arguments = failure.arguments.cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
        let symbols = [
            ("self".into(), arguments),
            ("type".into(), failure.type_name.into()),
            ("message".into(), failure.message.into()),
        ];
        // A condition that cannot be worked out may raise a doubt, but proves nothing either way.
        condition.value(&symbols).and_then(|value| value.as_bool()).unwrap_or(self.outcome == Effect::Unknown)
    }
}

pub struct FailedCall {
    pub matcher: Matcher,
    /// It was a read or a wait.
    pub is_read: bool,
}

impl FailedCall {
    pub fn read(reader: &mut Reader<'_>, origin: Origin) -> Self {
        reader.require("error_message_regex");
        reader.require("was");
        let is_read = reader.choice("was", &[("read", true), ("write", false)]).unwrap_or(false);
        Self { matcher: Matcher::read(reader, origin), is_read }
    }
}
