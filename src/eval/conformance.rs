//! Checks expressions against the results that OpenTofu 1.11.5 gave for them, in `tests/data/expressions/*.jsonl`.
//!
//! A line has `expr` and one of: `value` and `type`; `after` and `after_unknown`, as a plan in JSON has them; or
//! `error`. That is the start of our own message, model-labelled beside the message that OpenTofu gave.
//! `local.unknown` is an unknown string that is not null.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::value::RawValue;

use super::{Environment, Scope, evaluate};
use crate::Str;
use crate::config::{Subject, parse_expression};
use crate::diagnostic::{Result, Source, Span};
use crate::value::{Type, Value};

struct Planning(Environment);

impl Scope for Planning {
    fn environment(&self) -> &Environment {
        &self.0
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value> {
        match subject {
            Subject::Local(name) if &**name == "unknown" => Ok(Value::unknown(Type::String).not_null()),
            _ => self.0.resolve(subject, span),
        }
    }
}

/// Rebuilds a value from the children that `keep` accepts in a map or object, and all those of a sequence.
fn rebuilt(value: &Value, keep: fn(&Value) -> bool, change: fn(&Value) -> Value) -> Option<Value> {
    let entry = |(key, child): &(Str, Value)| keep(child).then(|| (key.clone(), change(child)));
    let object = value.fields().map(|fields| Value::object(fields.iter().filter_map(entry)));
    object.or_else(|| Some(Value::tuple(value.items()?.iter().map(change))))
}

fn after(value: &Value) -> Value {
    rebuilt(value, Value::is_known, after).unwrap_or_else(|| value.unknown_as_null())
}

fn after_unknown(value: &Value) -> Value {
    let is_listed = |child: &Value| !child.is_known() || child.length_bounds().is_some();
    rebuilt(value, is_listed, after_unknown).unwrap_or_else(|| (!value.is_known()).into())
}

/// What differs from the recorded result, if anything.
fn difference(line: &str, scope: &Planning) -> Option<String> {
    let mut case: BTreeMap<&str, &RawValue> = serde_json::from_str(line).unwrap();
    let text: String = serde_json::from_str(case.remove("expr").unwrap().get()).unwrap();
    let result = parse_expression(&Source::new("case.tf", format!("{text}\n"))).and_then(|expr| evaluate(&expr, scope));
    let value = match result {
        Ok(value) => value,
        Err(errors) => {
            let message = format!("{}: {}", errors[0].summary, errors[0].detail);
            let expected = case.get("error").map(|recorded| serde_json::from_str::<String>(recorded.get()).unwrap());
            return match expected {
                Some(start) if message.starts_with(&start) => None,
                Some(start) => Some(format!("{text}\n  should fail with {start}\n  but failed with {message}")),
                None => Some(format!("{text}\n  failed with {message}")),
            };
        }
    };
    case.into_iter().find_map(|(aspect, recorded)| {
        let got = match aspect {
            "value" => value.to_json(&value.ty()),
            "type" => Ok(serde_json::to_string(&value.ty()).unwrap()),
            "after" => after(&value).to_plain_json(),
            "after_unknown" if value.is_wholly_known() => Ok("false".into()),
            "after_unknown" => after_unknown(&value).to_plain_json(),
            _ => return Some(format!("{text}\n  should fail, but gave {value:?}")),
        };
        let got = got.unwrap_or_else(|error| error.to_string());
        let same = Value::from_plain_json(&got) == Value::from_plain_json(recorded.get());
        (!same).then(|| format!("{text}\n  {aspect} should be {recorded}, but is {got}"))
    })
}

fn check(file: &str) {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/expressions");
    let cases = std::fs::read_to_string(dir.join(file)).unwrap();
    let scope = Planning(Environment { dir, ..Environment::default() });
    let differences: Vec<_> = cases.lines().filter_map(|line| difference(line, &scope)).collect();
    assert!(!cases.is_empty() && differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}

#[test]
fn the_language_gives_what_opentofu_gives() {
    check("language.jsonl");
}

#[test]
fn corner_cases_give_what_opentofu_gives() {
    check("corners.jsonl");
}
