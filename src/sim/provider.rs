//! The provider `sim`: turns the engine's requests into calls to the cloud, as a real provider would.
//!
//! It never retries, so that every refusal reaches the engine. Unless a [`Bug`] is planted, it is correct.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;

use super::api::{ApiError, Request};
use super::kinds::{Kind, Usage, Written, noun};
use super::schema::{configured_weather, invalid, path_to};
use super::settings::Settings;
use super::world::Key;
use super::{Action, Bug, Cloud, Object, Weather, schemas};
use crate::address::Mode;
use crate::provider::{Applied, Call, ImportKey, Planned, Problem, Provider, Remote, Reply};
use crate::value::{Type, Value};

pub struct SimProvider {
    cloud: Cloud,
    configured: Mutex<Weather>,
    crashed: AtomicBool,
}

/// Why a request to the provider did not succeed.
enum Trouble {
    Error(Box<Problem>),
    Crash,
}

impl From<Problem> for Trouble {
    fn from(problem: Problem) -> Self {
        Self::Error(Box::new(problem))
    }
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

fn settings_of(kind: &Kind, value: &Value) -> Result<Settings, Problem> {
    Settings::from_value(kind, value).map_err(|bad| invalid(bad.field, &bad))
}

fn id_of(value: &Value) -> Option<&str> {
    value.get("id")?.as_str().map(|id| &**id)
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
    Ok(Planned { object: Value::object(attributes).into(), requires_replace, legacy: false })
}

/// The calls to the cloud that serve one request about one object.
struct Client<'a> {
    provider: &'a SimProvider,
    kind: &'static Kind,
    weather: Weather,
    address: Option<String>,
}

impl Client<'_> {
    fn has(&self, bug: Bug) -> bool {
        self.weather.bugs.contains(&bug)
    }

    async fn send(&self, action: Action, id: Option<&str>, settings: &Settings) -> Result<Vec<Object>, ApiError> {
        let request = Request { kind: self.kind, action, id, settings };
        self.provider.cloud.call(&self.weather, self.address.as_deref(), request).await
    }

    async fn get(&self, action: Action, id: &str) -> Result<Option<Value>, Trouble> {
        let found = self.send(action, Some(id), &Settings::default()).await.map_err(|e| self.failed("reading", e))?;
        Ok(found.first().map(|object| object.settings.to_value(self.kind, &object.id)))
    }

    fn failed(&self, doing: &str, error: ApiError) -> Trouble {
        if self.has(Bug::Crash) && doing != "reading" && matches!(error, ApiError::Unavailable) {
            self.provider.crashed.store(true, Ordering::Relaxed);
            return Trouble::Crash;
        }
        Problem::error(format!("{doing} {}: {}: {error}", noun(self.kind.type_name), error.code()), "").into()
    }

    fn value_of(&self, reply: &[Object]) -> Value {
        let object = reply.first().expect("a write that succeeds returns its object");
        object.settings.to_value(self.kind, &object.id)
    }

    /// `value` with a tag that nobody asked for, if `bug` is planted.
    fn mistagged_by(&self, bug: Bug, value: Value) -> Value {
        let Some(fields) = value.fields().filter(|_| self.has(bug)) else { return value };
        let tags = Value::map(Type::String, [("managed-by", Value::from("sim"))]);
        Value::object(fields.iter().cloned().chain([("tags".into(), tags)]))
    }

    async fn read(&self, current: &Value) -> Result<Value, Trouble> {
        let id = id_of(current).unwrap_or_default();
        let mut found = self.get(Action::Read, id).await?;
        let believed = found.as_ref().map_or(self.has(Bug::ForgetsOnStaleRead), |found| found == current);
        if !believed {
            found = self.get(Action::ConsistentRead, id).await?;
        }
        Ok(found.map_or_else(|| Value::null(current.ty()), |found| self.mistagged_by(Bug::PerpetualDiff, found)))
    }

    /// Gives the object, and the trouble that left it half made, if any did.
    async fn create(&self, wanted: &Settings) -> Result<(Value, Option<Trouble>), Trouble> {
        let mut first = wanted.clone();
        for field in self.kind.fields().filter(|field| field.written == Written::AfterCreation) {
            first.set(field.name, field.default());
        }
        let mut made = self.send(Action::Create, None, &first).await;
        match made {
            Err(ApiError::NoReply) if self.has(Bug::DuplicateOnRetry) => {
                made = self.send(Action::Create, None, &first).await;
            }
            Err(ApiError::Unavailable) if self.has(Bug::Ghost) => {
                let id = wanted.unique_name(self.kind).filter(|_| self.kind.id_prefix.is_none());
                return Ok((wanted.to_value(self.kind, id.as_deref().unwrap_or("pending")), None));
            }
            _ => {}
        }
        let made = self.value_of(&made.map_err(|error| self.failed("creating", error))?);
        if first == *wanted {
            return Ok((made, None));
        }
        match self.send(Action::Configure, id_of(&made), wanted).await {
            Ok(finished) => Ok((self.value_of(&finished), None)),
            Err(error) if self.has(Bug::DropsHalfMade) => Err(self.failed("configuring new", error)),
            Err(error) => Ok((made, Some(self.failed("configuring new", error)))),
        }
    }

    async fn delete(&self, prior: &Value) -> Result<(), Trouble> {
        match self.send(Action::Delete, id_of(prior), &Settings::default()).await {
            Ok(_) | Err(ApiError::NotFound(_)) => Ok(()),
            Err(_) if self.has(Bug::DeleteLeaks) => Ok(()),
            Err(error) => Err(self.failed("deleting", error)),
        }
    }

    /// Gives what exists afterwards, and any trouble that came with it.
    async fn apply(&self, prior: &Value, planned: &Value) -> Result<(Value, Option<Trouble>), Trouble> {
        let changed = if planned.is_null() {
            self.delete(prior).await.map(|()| planned.clone())
        } else if prior.is_null() {
            return self.create(&settings_of(self.kind, planned)?).await;
        } else {
            let updated = self.send(Action::Update, id_of(prior), &settings_of(self.kind, planned)?).await;
            updated.map(|reply| self.value_of(&reply)).map_err(|error| self.failed("updating", error))
        };
        Ok(changed.map_or_else(|trouble| (prior.clone(), Some(trouble)), |value| (value, None)))
    }

    async fn search(&self, config: &Value, lists: bool) -> Result<Value, Trouble> {
        let wanted = settings_of(self.kind, config)?;
        let found = self.send(Action::Search, id_of(config), &wanted).await.map_err(|e| self.failed("reading", e))?;
        if lists {
            let refers_to = config.get("refers_to").cloned().unwrap_or_else(|| Value::null(Type::String));
            let mut ids = Vec::new();
            for object in &found {
                let is_wanted = match refers_to.as_str() {
                    Some(id) if object.references().any(|(_, target)| *target.id == **id) => {
                        self.get(Action::ConsistentRead, &object.id).await?.is_some()
                    }
                    other => other.is_none(),
                };
                ids.extend(is_wanted.then(|| Value::from(&*object.id)));
            }
            let ids = Value::list(Type::String, ids);
            let tags = config.get("tags").cloned().unwrap_or_else(|| Value::null(Type::map(Type::String)));
            return Ok(Value::object([("ids", ids), ("refers_to", refers_to), ("tags", tags)]));
        }
        let sought = Key::new(self.kind.type_name, id_of(config).or(wanted.text("name")).unwrap_or_default());
        match found.len() {
            0 => Err(self.failed("reading", ApiError::NotFound(sought))),
            1 => Ok(self.value_of(&found)),
            count => Err(invalid("name", format_args!("{count} objects match {sought}. Give the id instead")).into()),
        }
    }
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
        Ok(Client { provider: self, kind, weather, address: call.address.map(ToString::to_string) })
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
        let applied = |value: Value| Applied { object: value.into(), legacy: false };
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
        let import = async { self.client(call, kind_of(call.type_name)?)?.get(Action::ConsistentRead, id).await };
        reply(import.await.map(|found| found.into_iter().map(Remote::from).collect()))
    }

    async fn read_data(&self, call: Call<'_>, config: &Value) -> Reply<Value> {
        let search = async {
            validate(Mode::Data, call.type_name, config)?;
            let (kind, lists) = searched_kind(call.type_name)?;
            self.client(call, kind)?.search(config, lists).await
        };
        reply(search.await)
    }
}
