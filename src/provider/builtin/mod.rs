//! The built-in `terraform` provider: `terraform_data`, `terraform_remote_state` and its functions.

mod data;
mod functions;
mod remote_state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;

use super::{Applied, Call, FunctionError, ImportKey, Moved, Planned, Problem, Provider, Remote, Reply};
use crate::Str;
use crate::address::{InstanceAddr, Mode};
use crate::diagnostic::Result;
use crate::schema::{Catalog, Schemas};
use crate::state::State;
use crate::value::{Path, Step, Type, Value};

/// Reads another configuration's state. The backends live in a layer above this one.
#[async_trait]
pub trait RemoteStates: Send + Sync {
    /// `reader` is the data source that asks, which may have keys of its own.
    async fn read(
        &self,
        reader: Option<&InstanceAddr>,
        backend: &str,
        settings: &BTreeMap<Str, Value>,
        workspace: &str,
    ) -> Result<Option<State>>;
}

static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
    let resources = BTreeMap::from([
        ((Mode::Managed, "terraform_data".into()), data::SCHEMA.clone()),
        ((Mode::Data, "terraform_remote_state".into()), Arc::new(remote_state::schema())),
    ]);
    Arc::new(Catalog { resources, functions: functions::signatures(), ..Catalog::default() })
});

pub fn schemas() -> Arc<dyn Schemas> {
    CATALOG.clone()
}

pub fn provider(remote_states: Arc<dyn RemoteStates>) -> Arc<dyn Provider> {
    Arc::new(Builtin { remote_states })
}

/// It has one type of each mode, so the mode of a call says which type is meant.
struct Builtin {
    remote_states: Arc<dyn RemoteStates>,
}

#[async_trait]
impl Provider for Builtin {
    async fn validate_config(&self, config: &Value) -> Reply<Value> {
        Reply::ok(config.clone())
    }

    async fn configure(&self, _config: &Value) -> Reply<()> {
        Reply::ok(())
    }

    async fn validate(&self, mode: Mode, _type_name: &str, config: &Value) -> Reply<()> {
        match mode {
            Mode::Managed => reply(data::validate(config)),
            Mode::Data => reply(remote_state::validate(config)),
            Mode::Ephemeral => Reply::unsupported("ephemeral resources"),
            Mode::Action => Reply::unsupported("actions"),
        }
    }

    async fn upgrade(&self, _type_name: &str, _schema_version: u64, json: &str) -> Reply<Value> {
        reply(data::from_json(json))
    }

    async fn read(&self, _call: Call<'_>, current: &Remote) -> Reply<Remote> {
        Reply::ok(current.clone())
    }

    async fn plan(&self, _call: Call<'_>, prior: &Remote, proposed: &Value, _config: &Value) -> Reply<Planned> {
        Reply::ok(data::plan(&prior.value, proposed))
    }

    async fn apply(&self, _call: Call<'_>, _prior: &Value, planned: &Remote, _config: &Value) -> Reply<Applied> {
        Reply::ok(Applied { object: data::apply(&planned.value).into(), legacy: false })
    }

    async fn import(&self, _call: Call<'_>, key: &ImportKey) -> Reply<Vec<Remote>> {
        match key {
            ImportKey::Id(id) => Reply::ok(vec![data::import(id).into()]),
            ImportKey::Identity(_) => Reply::unsupported("resource identities"),
        }
    }

    async fn move_from(&self, _type_name: &str, source: Moved<'_>) -> Reply<Remote> {
        reply(data::move_from(source))
    }

    async fn read_data(&self, call: Call<'_>, config: &Value) -> Reply<Value> {
        remote_state::read(&*self.remote_states, call.address, config).await
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        functions::call(name, arguments)
    }
}

fn reply<T>(result: Result<T, Problem>) -> Reply<T> {
    result.map_or_else(Reply::error, Reply::ok)
}

/// An error about one argument.
fn invalid(argument: &str, summary: &str, detail: impl Into<String>) -> Problem {
    let path = Path(vec![Step::Attribute(argument.into())]);
    Problem { path: Some(path), ..Problem::error(summary, detail) }
}

/// An attribute of an object, or null.
fn attribute(object: &Value, name: &str) -> Value {
    object.get(name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic))
}

/// `object` with some of its attributes replaced.
fn with<const N: usize>(object: &Value, changes: [(&str, Value); N]) -> Value {
    let changed = |name: &str| changes.iter().find(|(changed, _)| *changed == name).map(|(_, value)| value);
    let fields = object.fields().into_iter().flat_map(|fields| fields.iter());
    Value::object(fields.map(|(name, value)| (name.clone(), changed(name).unwrap_or(value).clone())))
}
