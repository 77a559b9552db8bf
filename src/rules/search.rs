//! `search` blocks: how to list the objects that a doubtful create may have made, where the server picks their ids.

use super::formula::Formula;
use super::reader::Reader;
use super::view::fill;
use crate::Str;
use crate::schema::Block;
use crate::value::{Type, Value};

#[derive(Clone)]
pub struct Search {
    pub data_source: Str,
    /// Over `self`, the create's arguments as they are configured.
    arguments: Option<Formula>,
    /// Over `result`: import ids.
    found: Formula,
    /// Over `self`: the id of the container in which nobody else would make an object with the same arguments.
    within: Option<Formula>,
}

impl Search {
    pub(super) fn read(reader: &mut Reader<'_>) -> Option<Self> {
        reader.require("data_source");
        reader.require("found");
        let (data_source, found) = (reader.text("data_source"), reader.formula_over("found", &["result"]));
        let arguments = reader.formula_over("arguments", &["self"]);
        let within = reader.formula_over("within", &["self"]);
        Some(Self { data_source: data_source?, arguments, found: found?, within })
    }

    /// The configuration for the data source, whose schema is `block`.
    pub fn arguments(&self, config: &Value, block: &Block) -> Option<Value> {
        let Some(formula) = &self.arguments else { return Some(block.empty()) };
        fill(block, &over(formula, config).filter(Value::is_wholly_known)?)
    }

    pub fn found(&self, result: &Value) -> Vec<Str> {
        let texts = self.found.texts(&[("result".into(), result.clone())]);
        texts.known.into_iter().map(|(id, _)| id).collect()
    }

    pub fn container(&self, config: &Value) -> Option<Str> {
        over(self.within.as_ref()?, config)?.as_str().cloned()
    }
}

/// An argument that only other versions of the provider have counts as not set.
fn over(formula: &Formula, config: &Value) -> Option<Value> {
    let argument = |name: &str| config.get(name).map_or_else(|| Value::null(Type::Dynamic), Value::unmarked_deep);
    let own = Value::object(formula.attributes().map(|(name, _)| (name.clone(), argument(name))));
    formula.value(&[("self".into(), own)])
}
