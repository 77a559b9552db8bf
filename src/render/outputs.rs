//! The root module's outputs, as text and as JSON.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

use super::value_text;
use crate::Str;
use crate::diagnostic::{Diagnostic, Result};
use crate::state::State;
use crate::value::{Marks, Type, Value, ValueError};

/// Whether any part of an output is sensitive. If so, none of it is shown.
pub(super) fn is_sensitive(value: &Value) -> bool {
    value.marks_deep().contains(Marks::SENSITIVE)
}

/// One `name = value` for each.
pub fn text(outputs: &BTreeMap<Str, Value>, show_sensitive: bool) -> String {
    let entry = |(name, value): (&Str, &Value)| {
        let hidden = is_sensitive(value) && !show_sensitive;
        format!("{name} = {}\n", if hidden { "<sensitive>".into() } else { value_text(&value.unmarked_deep()) })
    };
    outputs.iter().map(entry).collect()
}

pub fn json(state: &State, show_sensitive: bool) -> Result<BTreeMap<&Str, Output>> {
    let mut outputs = BTreeMap::new();
    for (name, value) in &state.outputs {
        let deprecated = state.deprecations.get(name).cloned();
        outputs.insert(name, Output { deprecated, ..Output::new(name, value, show_sensitive)? });
    }
    Ok(outputs)
}

/// A root output, as both the `-json` stream and `output -json` give it.
#[derive(Serialize)]
pub struct Output {
    sensitive: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecated: Option<Str>,
    #[serde(rename = "type")]
    ty: Type,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Tree>,
}

/// A value whose collections a serializer can indent. Leaves stay text, since a number may not fit a float.
#[derive(Serialize)]
#[serde(untagged)]
enum Tree {
    Leaf(Box<RawValue>),
    Items(Vec<Tree>),
    Fields(BTreeMap<Str, Tree>),
}

impl Tree {
    fn of(value: &Value) -> Result<Self, ValueError> {
        if let Some(items) = value.items() {
            items.iter().map(Self::of).collect::<Result<_, _>>().map(Self::Items)
        } else if let Some(fields) = value.fields() {
            let field = |(name, value): &(Str, Value)| Ok((name.clone(), Self::of(value)?));
            fields.iter().map(field).collect::<Result<_, _>>().map(Self::Fields)
        } else {
            Ok(Self::Leaf(RawValue::from_string(value.to_plain_json()?).expect("a value's JSON is valid")))
        }
    }
}

impl Output {
    fn new(name: &str, value: &Value, show_sensitive: bool) -> Result<Self> {
        let sensitive = is_sensitive(value);
        let tree = Tree::of(value)
            .map_err(|error| Diagnostic::error(format!("Cannot write output {name:?} as JSON"), error.to_string()))?;
        Ok(Self { sensitive, deprecated: None, ty: value.ty(), value: (show_sensitive || !sensitive).then_some(tree) })
    }
}
