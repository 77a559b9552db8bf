//! The provider `sim`: validates and plans by the table of kinds, and leaves all else to a [`Client`].

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;

use super::client::{Client, Trouble, settings_of};
use super::kinds::{Kind, Usage, Written, noun};
use super::schema::{configured_weather, path_to};
use super::settings::Settings;
use super::{Action, Bug, Cloud, Weather, schemas};
use crate::address::Mode;
use crate::provider::{Applied, Call, ImportKey, Planned, Problem, Provider, Remote, Reply};
use crate::value::{Type, Value};

pub struct SimProvider {
    cloud: Cloud,
    configured: Mutex<Weather>,
    crashed: AtomicBool,
}

fn reply<T>(result: Result<T, Trouble>) -> Reply<T> {
    match result {
        Ok(value) => Reply::ok(value),
        Err(Trouble::Error(problem)) => Reply::error(*problem),
        Err(Trouble::Crash) => {
            let last_words = Problem::error("The provider crashed", "panic: the reply to a failed call has no body");
            Reply { crashed: true, ..Reply::error(last_words) }
        }
    }
}

fn kind_of(type_name: &str) -> Result<&'static Kind, Problem> {
    Kind::named(type_name).ok_or_else(|| unknown_type(type_name))
}

fn unknown_type(type_name: &str) -> Problem {
    Problem::error("Unknown type", format!("The simulated cloud has no type {type_name:?}."))
}

/// The kind that a data source reads, and whether it lists them.
fn searched_kind(type_name: &str) -> Result<(&'static Kind, bool), Problem> {
    match type_name.strip_suffix('s').and_then(Kind::named) {
        Some(kind) => Ok((kind, true)),
        None => Ok((kind_of(type_name)?, false)),
    }
}

fn validate(mode: Mode, type_name: &str, config: &Value) -> Result<(), Problem> {
    let (kind, lists) = if mode == Mode::Data { searched_kind(type_name)? } else { (kind_of(type_name)?, false) };
    settings_of(kind, config)?;
    if mode == Mode::Data && !lists && ["id", "name"].iter().all(|by| config.get(by).is_none_or(Value::is_null)) {
        return Err(Problem::error("Missing argument", format!("Give the id or the name of the {}.", noun(type_name))));
    }
    Ok(())
}

fn plan(kind: &Kind, prior: &Value, config: &Value) -> Result<Planned, Problem> {
    settings_of(kind, config)?;
    let assigned = |name| prior.get(name).cloned().unwrap_or_else(|| Value::unknown(Type::String));
    let mut attributes = vec![("id", assigned("id"))];
    let mut requires_replace = Vec::new();
    for field in kind.fields() {
        let value = match config.get(field.name) {
            _ if field.usage == Usage::Assigned => assigned(field.name),
            Some(given) if !given.is_null() => given.clone(),
            _ => field.value_of(field.default().as_ref()),
        };
        if field.written == Written::AtCreation && prior.get(field.name).is_some_and(|was| *was != value) {
            requires_replace.push(path_to(field.name));
        }
        attributes.push((field.name, value));
    }
    Ok(Planned { object: Value::object(attributes).into(), requires_replace, legacy: kind.is_legacy() })
}

impl SimProvider {
    pub fn new(cloud: Cloud) -> Self {
        Self { cloud, configured: Mutex::default(), crashed: AtomicBool::new(false) }
    }

    fn client(&self, call: Call<'_>, kind: &'static Kind) -> Result<Client<'_>, Trouble> {
        if self.crashed.load(Ordering::Relaxed) {
            return Err(Trouble::Crash);
        }
        let weather = self.cloud.weather(&self.configured.lock().unwrap_or_else(PoisonError::into_inner));
        let address = call.address.map(ToString::to_string);
        Ok(Client { cloud: &self.cloud, crashed: &self.crashed, kind, weather, address })
    }
}

#[async_trait]
impl Provider for SimProvider {
    async fn validate_config(&self, config: &Value) -> Reply<Value> {
        configured_weather(config).map_or_else(Reply::error, |_| Reply::ok(config.clone()))
    }

    async fn configure(&self, config: &Value) -> Reply<()> {
        configured_weather(config).map_or_else(Reply::error, |weather| {
            *self.configured.lock().unwrap_or_else(PoisonError::into_inner) = weather;
            Reply::ok(())
        })
    }

    async fn validate(&self, mode: Mode, type_name: &str, config: &Value) -> Reply<()> {
        validate(mode, type_name, config).map_or_else(Reply::error, Reply::ok)
    }

    async fn upgrade(&self, type_name: &str, _schema_version: u64, json: &str) -> Reply<Value> {
        let Some(schema) = schemas().resource(Mode::Managed, type_name) else {
            return Reply::error(unknown_type(type_name));
        };
        let unreadable = |error| Reply::error(Problem::error("Unreadable stored object", format!("{error}.")));
        Value::from_json(json, schema.block.ty()).map_or_else(unreadable, Reply::ok)
    }

    async fn read(&self, call: Call<'_>, current: &Remote) -> Reply<Remote> {
        let read = async { self.client(call, kind_of(call.type_name)?)?.read(&current.value).await };
        reply(read.await.map(Remote::from))
    }

    async fn plan(&self, call: Call<'_>, prior: &Remote, proposed: &Value, config: &Value) -> Reply<Planned> {
        if proposed.is_null() {
            return Reply::ok(Planned { object: proposed.clone().into(), requires_replace: Vec::new(), legacy: false });
        }
        kind_of(call.type_name).and_then(|kind| plan(kind, &prior.value, config)).map_or_else(Reply::error, Reply::ok)
    }

    async fn apply(&self, call: Call<'_>, prior: &Value, planned: &Remote, _config: &Value) -> Reply<Applied> {
        let apply = async {
            let client = self.client(call, kind_of(call.type_name)?)?;
            let (value, trouble) = client.apply(prior, &planned.value).await?;
            Ok((client.mistagged_by(Bug::BreaksPlanContract, value), trouble))
        };
        let legacy = Kind::named(call.type_name).is_some_and(Kind::is_legacy);
        let applied = |value: Value| Applied { object: value.into(), legacy };
        match apply.await {
            Ok((value, None)) => Reply::ok(applied(value)),
            Ok((value, Some(Trouble::Error(problem)))) => {
                Reply { value: Some(applied(value)), ..Reply::error(*problem) }
            }
            Ok((_, Some(trouble))) | Err(trouble) => reply(Err(trouble)),
        }
    }

    async fn import(&self, call: Call<'_>, key: &ImportKey) -> Reply<Vec<Remote>> {
        let ImportKey::Id(id) = key else {
            return Reply::error(Problem::error("Unsupported import", "The simulated cloud imports by id only."));
        };
        let import = async {
            self.client(call, kind_of(call.type_name)?)?.get(Action::ConsistentRead, id, &Settings::default()).await
        };
        reply(import.await.map(|found| found.into_iter().map(Remote::from).collect()))
    }

    async fn read_data(&self, call: Call<'_>, config: &Value) -> Reply<Value> {
        let search = async {
            validate(Mode::Data, call.type_name, config)?;
            let (kind, lists) = searched_kind(call.type_name)?;
            let client = self.client(call, kind)?;
            if lists { client.list(config).await } else { client.look_up(config).await }
        };
        reply(search.await)
    }
}
