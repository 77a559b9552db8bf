//! `terraform_remote_state`, which reads the root outputs of another configuration.

use super::{RemoteStates, attribute, invalid, with};
use crate::Str;
use crate::address::InstanceAddr;
use crate::diagnostic::{Diagnostic, Severity};
use crate::provider::{Problem, Reply};
use crate::schema::{Attribute, Block, Schema};
use crate::value::{Path, Step, Type, Value};

pub fn schema() -> Schema {
    let block = Block::of([
        ("backend", Attribute::required(Type::String)),
        ("config", Attribute::optional(Type::Dynamic)),
        ("defaults", Attribute::optional(Type::Dynamic)),
        ("outputs", Attribute::computed(Type::Dynamic)),
        ("workspace", Attribute::optional(Type::String)),
    ]);
    Schema { block, ..Schema::default() }
}

pub fn validate(config: &Value) -> Result<(), Problem> {
    for (name, summary) in [("config", "Invalid backend configuration"), ("defaults", "Invalid default values")] {
        let ty = attribute(config, name).ty();
        if !matches!(ty, Type::Dynamic | Type::Object(_) | Type::Map(_)) {
            return Err(invalid(name, summary, format!("{name:?} must be an object, not {}.", ty.describe())));
        }
    }
    Ok(())
}

pub async fn read(states: &dyn RemoteStates, reader: Option<&InstanceAddr>, config: &Value) -> Reply<Value> {
    if let Err(problem) = validate(config) {
        return Reply::error(problem);
    }
    let text = |name| config.get(name).and_then(Value::as_str);
    let Some(backend) = text("backend") else {
        return Reply::error(invalid("backend", "Invalid backend configuration", "The backend must not be null."));
    };
    let workspace = text("workspace").map_or(crate::DEFAULT_WORKSPACE, |name| name);
    let settings = entries(config, "config").filter(|(_, value)| !value.is_null()).collect();
    match states.read(reader, backend, &settings, workspace).await {
        Ok(Some(state)) => {
            let stored = state.outputs.iter().map(|(name, value)| (name.clone(), value.unmarked_deep()));
            let read = with(config, [("outputs", Value::object(entries(config, "defaults").chain(stored)))]);
            Reply { problems: state.deprecations.iter().map(deprecation).collect(), ..Reply::ok(read) }
        }
        Ok(None) => {
            let detail = format!("The {backend} backend holds no state for the workspace {workspace:?}.");
            Reply::error(invalid("workspace", "Unable to find remote state", detail))
        }
        Err(diagnostics) => {
            let problem =
                |each: Diagnostic| Problem { severity: each.severity, ..Problem::error(each.summary, each.detail) };
            Reply {
                value: None,
                problems: diagnostics.into_iter().map(problem).collect(),
                deferred: None,
                crashed: false,
            }
        }
    }
}

fn deprecation((name, advice): (&Str, &Str)) -> Problem {
    let path = Path(vec![Step::Attribute("outputs".into()), Step::Attribute(name.clone())]);
    let problem =
        Problem::error("Deprecated output", format!("The other configuration has deprecated {name:?}: {advice}"));
    Problem { severity: Severity::Warning, path: Some(path), ..problem }
}

fn entries(config: &Value, name: &str) -> impl Iterator<Item = (Str, Value)> {
    config.get(name).and_then(Value::fields).into_iter().flat_map(|fields| fields.iter().cloned())
}
