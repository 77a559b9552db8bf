//! The calls to the cloud that serve one request about one object, and the mistakes that can be planted in them.
//!
//! It never retries, so that every refusal reaches the engine. Unless a [`Bug`] is planted, it is correct.

use std::sync::atomic::{AtomicBool, Ordering};

use super::api::{ApiError, REFERS_TO, Request};
use super::kinds::{Kind, Written, noun};
use super::schema::invalid;
use super::settings::{Setting, Settings};
use super::world::Key;
use super::{Action, Bug, Cloud, Object, Weather};
use crate::provider::Problem;
use crate::value::{Type, Value};

/// Why a request to the provider did not succeed.
pub enum Trouble {
    Error(Box<Problem>),
    Crash,
}

impl From<Problem> for Trouble {
    fn from(problem: Problem) -> Self {
        Self::Error(Box::new(problem))
    }
}

pub fn settings_of(kind: &Kind, value: &Value) -> Result<Settings, Problem> {
    Settings::from_value(kind, value).map_err(|bad| invalid(bad.field, &bad))
}

fn id_of(value: &Value) -> Option<&str> {
    value.get("id")?.as_str().map(|id| &**id)
}

pub struct Client<'a> {
    pub cloud: &'a Cloud,
    /// Set once the provider is to play dead.
    pub crashed: &'a AtomicBool,
    pub kind: &'static Kind,
    pub weather: Weather,
    pub address: Option<String>,
}

impl Client<'_> {
    fn has(&self, bug: Bug) -> bool {
        self.weather.bugs.contains(&bug)
    }

    async fn send(&self, action: Action, id: Option<&str>, settings: &Settings) -> Result<Vec<Object>, ApiError> {
        let request = Request { kind: self.kind, action, id, settings };
        self.cloud.call(&self.weather, self.address.as_deref(), request).await
    }

    /// What a read cannot see is taken from `known`.
    pub async fn get(&self, action: Action, id: &str, known: &Settings) -> Result<Option<Value>, Trouble> {
        let found = self.send(action, Some(id), &Settings::default()).await.map_err(|e| self.failed("reading", e))?;
        let Some(mut object) = found.into_iter().next() else { return Ok(None) };
        for field in self.kind.fields().filter(|field| field.written == Written::Blindly) {
            object.settings.set(field.name, known.get(field.name).cloned());
        }
        Ok(Some(object.settings.to_value(self.kind, &object.id)))
    }

    fn failed(&self, doing: &str, error: ApiError) -> Trouble {
        if self.has(Bug::Crash) && doing != "reading" && matches!(error, ApiError::Unavailable) {
            self.crashed.store(true, Ordering::Relaxed);
            return Trouble::Crash;
        }
        Problem::error(format!("{doing} {}: {}: {error}", noun(self.kind.type_name), error.code()), "").into()
    }

    fn value_of(&self, reply: &[Object]) -> Value {
        let object = reply.first().expect("a write that succeeds returns its object");
        object.settings.to_value(self.kind, &object.id)
    }

    /// `value` with a tag that nobody asked for, if `bug` is planted.
    pub fn mistagged_by(&self, bug: Bug, value: Value) -> Value {
        let Some(fields) = value.fields().filter(|_| self.has(bug)) else { return value };
        let tags = Value::map(Type::String, [("managed-by", Value::from("sim"))]);
        Value::object(fields.iter().cloned().chain([("tags".into(), tags)]))
    }

    pub async fn read(&self, current: &Value) -> Result<Value, Trouble> {
        let id = id_of(current).unwrap_or_default();
        let known = Settings::from_value(self.kind, current).unwrap_or_default();
        let mut found = self.get(Action::Read, id, &known).await?;
        let believed = found.as_ref().map_or(self.has(Bug::ForgetsOnStaleRead), |found| found == current);
        if !believed {
            found = self.get(Action::ConsistentRead, id, &known).await?;
        }
        Ok(found.map_or_else(|| Value::null(current.ty()), |found| self.mistagged_by(Bug::PerpetualDiff, found)))
    }

    /// Gives the object, and the trouble that left it half made, if any did.
    async fn create(&self, wanted: &Settings) -> Result<(Value, Option<Trouble>), Trouble> {
        let mut first = wanted.clone();
        for field in self.kind.fields().filter(|field| field.follows_creation()) {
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
        let mut made = self.value_of(&made.map_err(|error| self.failed("creating", error))?);
        let id = id_of(&made).unwrap_or_default().to_owned();
        for (action, is_needed) in
            [(Action::Restrict, self.kind.takes(Action::Restrict)), (Action::Configure, first != *wanted)]
        {
            if !is_needed {
                continue;
            }
            match self.send(action, Some(&id), wanted).await {
                Ok(reply) => made = self.value_of(&reply),
                Err(error) if self.has(Bug::DropsHalfMade) => return Err(self.failed("configuring new", error)),
                Err(error) => {
                    let answer = if self.kind.is_legacy() { wanted.to_value(self.kind, &id) } else { made };
                    return Ok((answer, Some(self.failed("configuring new", error))));
                }
            }
        }
        Ok((made, None))
    }

    /// Makes a call for each part that differs from `prior`. However far it gets, it answers with all that is wanted.
    async fn update_by_parts(&self, prior: &Value, wanted: &Settings) -> Result<(Value, Option<Trouble>), Trouble> {
        let before = settings_of(self.kind, prior)?;
        let mut id = id_of(prior).unwrap_or_default().to_owned();
        for action in [Action::Rename, Action::Update, Action::SetPassword] {
            let mut part = self.kind.fields().filter(|field| field.written.updated_by() == Some(action));
            if part.all(|field| before.get(field.name) == wanted.get(field.name)) {
                continue;
            }
            match self.send(action, Some(&id), wanted).await {
                Ok(reply) => id = reply.into_iter().next().map_or(id, |object| object.id),
                Err(error) => return Ok((wanted.to_value(self.kind, &id), Some(self.failed("updating", error)))),
            }
        }
        Ok((wanted.to_value(self.kind, &id), None))
    }

    async fn delete(&self, prior: &Value) -> Result<(), Trouble> {
        match self.send(Action::Delete, id_of(prior), &Settings::default()).await {
            Ok(_) | Err(ApiError::NotFound(_)) => Ok(()),
            Err(_) if self.has(Bug::DeleteLeaks) => Ok(()),
            Err(error) => Err(self.failed("deleting", error)),
        }
    }

    /// Gives what exists afterwards, and any trouble that came with it.
    pub async fn apply(&self, prior: &Value, planned: &Value) -> Result<(Value, Option<Trouble>), Trouble> {
        let changed = if planned.is_null() {
            self.delete(prior).await.map(|()| planned.clone())
        } else if prior.is_null() {
            return self.create(&settings_of(self.kind, planned)?).await;
        } else if self.kind.is_legacy() {
            return self.update_by_parts(prior, &settings_of(self.kind, planned)?).await;
        } else {
            let updated = self.send(Action::Update, id_of(prior), &settings_of(self.kind, planned)?).await;
            updated.map(|reply| self.value_of(&reply)).map_err(|error| self.failed("updating", error))
        };
        Ok(changed.map_or_else(|trouble| (prior.clone(), Some(trouble)), |value| (value, None)))
    }

    async fn search(&self, config: &Value) -> Result<Vec<Object>, Trouble> {
        let mut wanted = settings_of(self.kind, config)?;
        wanted.set(REFERS_TO, config.get(REFERS_TO).and_then(Value::as_str).map(|id| Setting::Text(id.to_string())));
        self.send(Action::Search, id_of(config), &wanted).await.map_err(|error| self.failed("reading", error))
    }

    /// Serves the data source that gets one object. It shows all that the cloud holds, even what the resource cannot.
    pub async fn look_up(&self, config: &Value) -> Result<Value, Trouble> {
        let found = self.search(config).await?;
        let name = config.get("name").and_then(Value::as_str).map(|name| &**name);
        let sought = Key::new(self.kind.type_name, id_of(config).or(name).unwrap_or_default());
        match found.len() {
            0 => Err(self.failed("reading", ApiError::NotFound(sought))),
            1 => {
                let Object { settings, id, .. } = &found[0];
                let fields = self.kind.fields().chain(self.kind.presets());
                let fields = fields.map(|field| (field.name, field.value_of(settings.get(field.name))));
                Ok(Value::object(fields.chain([("id", Value::from(&**id))])))
            }
            count => Err(invalid("name", format_args!("{count} objects match {sought}. Give the id instead")).into()),
        }
    }

    /// Serves the data source that lists ids.
    pub async fn list(&self, config: &Value) -> Result<Value, Trouble> {
        let given = |name, ty| config.get(name).cloned().unwrap_or_else(|| Value::null(ty));
        let (refers_to, tags) = (given("refers_to", Type::String), given("tags", Type::map(Type::String)));
        let mut ids = Vec::new();
        for object in self.search(config).await? {
            if let Some(id) = refers_to.as_str() {
                let refers = object.references().any(|(_, target)| *target.id == **id);
                if !refers || self.get(Action::ConsistentRead, &object.id, &object.settings).await?.is_none() {
                    continue;
                }
            }
            ids.push(Value::from(&*object.id));
        }
        Ok(Value::object([("ids", Value::list(Type::String, ids)), ("refers_to", refers_to), ("tags", tags)]))
    }
}
