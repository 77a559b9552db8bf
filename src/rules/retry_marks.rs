//! Marks on types: what may be done to an object whose write failed part of the way, and which objects grant access.
//!
//! Invariant: a mark that cannot be worked out gives the answer that does no harm.

use std::collections::BTreeMap;

use super::Rules;
use super::document::Document;
use super::formula::Formula;
use super::packs::{self, Topic};
use crate::Str;
use crate::address::ProviderSource;
use crate::value::{Type, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RetryMarks {
    /// The type's update does all that its create would have.
    pub finish_in_place: bool,
    /// The create can take over an object that was there before, so a half-made one is never deleted.
    pub takes_over: bool,
    /// Sending a whole update twice is harmless.
    pub repeat_update: bool,
}

const FINISH_IN_PLACE: &str = "finish_in_place";
const TAKES_OVER: &str = "takes_over";
const REPEAT_UPDATE: &str = "repeat_update";
const GRANTS_ACCESS: &str = "grants_access";

/// The arguments of a `type` block that are marks.
pub(super) const MARKS: [&str; 4] = [FINISH_IN_PLACE, TAKES_OVER, REPEAT_UPDATE, GRANTS_ACCESS];

/// The formulas of one mark, by type. In a type's name, `*` stands for any text.
pub(super) type MarkedTypes = BTreeMap<Str, Formula>;

impl Rules {
    /// `config` holds the object's arguments as they are configured.
    pub fn retry_marks(&self, provider: &ProviderSource, type_name: &str, config: &Value) -> RetryMarks {
        let permits = |mark| {
            if let Some(formula) = self.user.mark(mark, type_name) {
                return answer(formula, config).unwrap_or(false);
            }
            let built_in = self
                .pack_name(provider)
                .and_then(|name| packs::of(name, Topic::Marks).find_map(|pack| pack.mark(mark, type_name)));
            built_in.and_then(|formula| built_in_answer(formula, config)).unwrap_or(false)
        };
        RetryMarks {
            finish_in_place: permits(FINISH_IN_PLACE),
            takes_over: self.takes_over(provider, type_name, config),
            repeat_update: permits(REPEAT_UPDATE),
        }
    }

    /// Whether writing this object may let somebody in.
    pub fn grants_access(&self, provider: &ProviderSource, type_name: &str, object: &Value) -> bool {
        if let Some(formula) = self.user.mark(GRANTS_ACCESS, type_name) {
            return answer(formula, object).unwrap_or(true);
        }
        // Spares a run that reaches no cloud the parsing of the pack.
        if self.traits(provider, type_name).stateless {
            return false;
        }
        let built_in = packs::access().mark(GRANTS_ACCESS, type_name);
        built_in.is_some_and(|formula| built_in_answer(formula, object).unwrap_or(true))
    }

    fn takes_over(&self, provider: &ProviderSource, type_name: &str, config: &Value) -> bool {
        // This mark only ever prevents a delete, so it also holds for a fork that nobody has vouched for.
        let name = self.family(provider);
        if let Some(formula) = self.user.mark(TAKES_OVER, type_name).or_else(|| self.user.all_take_over(name)) {
            return answer(formula, config).unwrap_or(true);
        }
        let of_type = packs::of(name, Topic::Marks).find_map(|pack| pack.mark(TAKES_OVER, type_name));
        let built_in = of_type
            .or_else(|| packs::any_provider().mark(TAKES_OVER, type_name))
            .or_else(|| packs::provider_entry(name)?.takes_over.as_ref());
        built_in.is_some_and(|formula| built_in_answer(formula, config).unwrap_or(true))
    }
}

impl Document {
    /// The type's own name counts first, then the longest pattern that fits.
    fn mark(&self, mark: &str, type_name: &str) -> Option<&Formula> {
        let types = self.marks.get(mark)?;
        let fitting = types.iter().filter(|(pattern, _)| fits(pattern, type_name));
        types.get(type_name).or_else(|| Some(fitting.max_by_key(|(pattern, _)| pattern.len())?.1))
    }

    fn all_take_over(&self, provider: &str) -> Option<&Formula> {
        self.providers.get(provider)?.takes_over.as_ref()
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let Some(name) = name.strip_prefix(start) else { return false };
    (0..=name.len()).filter_map(|skipped| name.get(skipped..)).any(|end| fits(rest, end))
}

fn answer(formula: &Formula, config: &Value) -> Option<bool> {
    formula.value(&[("self".into(), config.clone())])?.as_bool()
}

/// A pack may name an argument that only other versions of the provider have. That one is not set.
fn built_in_answer(formula: &Formula, config: &Value) -> Option<bool> {
    if config.fields().is_none() {
        return answer(formula, config);
    }
    let argument = |name: &str| config.get(name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
    answer(formula, &Value::object(formula.attributes().map(|(name, _)| (name.clone(), argument(name)))))
}
