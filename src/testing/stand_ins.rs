//! The providers of one run: mocks, and real ones in which single resources are overridden.
//!
//! Invariants: a mock's process is never configured, and only validates arguments and runs functions. The delete of an
//! object that was made up never reaches a real provider.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedSender;

use super::made_up::{self, Fill};
use crate::Str;
use crate::address::{InstanceAddr, Mode, ProviderConfigAddr, ProviderSource, Target};
use crate::diagnostic::{Diagnostic, Severity, Span, did_you_mean};
use crate::provider::{
    Applied, Call, FunctionError, ImportKey, Lease, Moved, Planned, Problem, Provider, Providers, Remote, Reply,
};
use crate::schema::{Schema, Schemas};
use crate::state::{Object, State};
use crate::value::Value;

/// The private data of an object that was made up.
const MADE_UP: &[u8] = b"settle: made up by a test";

pub fn is_real(object: &Object) -> bool {
    object.private != MADE_UP
}

pub fn has_made_up_objects(state: &State) -> bool {
    let instances = state.resources.values().flat_map(|resource| resource.instances.values());
    instances.flat_map(|each| each.current.iter().chain(each.deposed.values())).any(|object| !is_real(object))
}

/// The evaluated values of a mock or an override.
#[derive(Clone)]
pub struct Given {
    /// An object.
    pub values: Value,
    pub is_known_in_plan: bool,
    pub span: Span,
}

pub struct Mock {
    pub overrides: Vec<(Target, Given)>,
    pub defaults: BTreeMap<(Mode, Str), Given>,
    /// For any other type.
    pub otherwise: Given,
}

/// What stands in for what in one run. Of several overrides that match, the first holds.
#[derive(Default)]
pub struct StandIns {
    pub overrides: Vec<(Target, Given)>,
    pub mocks: BTreeMap<ProviderConfigAddr, Mock>,
    /// Tells this state's made-up values from another's.
    pub salt: String,
    /// In Terraform an object keeps its values, and its replacement gets new ones. OpenTofu makes them anew in each plan.
    pub keeps_values: bool,
    pub run: Str,
}

/// One unconfigured process of each provider, which all runs share, with what it has said so far.
#[derive(Default)]
pub struct Hosts {
    running: tokio::sync::Mutex<BTreeMap<ProviderSource, Arc<dyn Provider>>>,
    verdicts: Mutex<HashMap<Question, Reply<()>>>,
}

type Question = (ProviderSource, Mode, String, Value);

impl Hosts {
    async fn get(&self, real: &dyn Providers, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        let mut running = self.running.lock().await;
        if !running.contains_key(source) {
            running.insert(source.clone(), real.start(source).await?);
        }
        Ok(running[source].clone())
    }

    async fn validate(&self, real: &dyn Providers, question: Question) -> Reply<()> {
        if let Some(known) = self.verdicts().get(&question) {
            return known.clone();
        }
        let (source, mode, type_name, config) = &question;
        let reply = match self.get(real, source).await {
            Ok(host) => host.validate(*mode, type_name, config).await,
            Err(error) => return Reply::error(Problem::error(error.summary, error.detail)),
        };
        if reply.crashed {
            self.running.lock().await.remove(source);
        } else {
            self.verdicts().insert(question, reply.clone());
        }
        reply
    }

    fn verdicts(&self) -> MutexGuard<'_, HashMap<Question, Reply<()>>> {
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn close(&self) {
        for host in std::mem::take(&mut *self.running.lock().await).into_values() {
            host.close().await;
        }
    }
}

#[derive(Clone)]
pub struct TestProviders {
    pub real: Arc<dyn Providers>,
    pub hosts: Arc<Hosts>,
    pub stand_ins: Arc<StandIns>,
}

#[async_trait]
impl Providers for TestProviders {
    async fn schemas(&self, source: &ProviderSource) -> Result<Arc<dyn Schemas>, Diagnostic> {
        self.real.schemas(source).await
    }

    async fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.hosts.get(&*self.real, source).await
    }

    async fn start_for(&self, config: &ProviderConfigAddr) -> Result<Arc<dyn Provider>, Diagnostic> {
        let is_mock = self.stand_ins.mocks.contains_key(config);
        let real = if is_mock { None } else { Some(self.real.start_for(config).await?) };
        let schemas = self.schemas(&config.source).await?;
        Ok(Arc::new(TestProvider { real, config: config.clone(), schemas, all: self.clone() }))
    }

    fn installed(&self, source: &ProviderSource) -> (ProviderSource, Option<String>) {
        self.real.installed(source)
    }

    async fn end_frozen(&self) {
        self.real.end_frozen().await;
    }

    fn remote_outputs_saved_within(&self, age: Duration) -> Vec<Value> {
        self.real.remote_outputs_saved_within(age)
    }
}

struct TestProvider {
    /// A mock has none.
    real: Option<Arc<dyn Provider>>,
    config: ProviderConfigAddr,
    schemas: Arc<dyn Schemas>,
    all: TestProviders,
}

/// Who answers a call.
enum Route<'a> {
    Real(&'a dyn Provider),
    StandIn(&'a Given),
}

fn first_match<'a>(overrides: &'a [(Target, Given)], address: Option<&InstanceAddr>) -> Option<&'a Given> {
    let address = address?;
    overrides.iter().find(|(target, _)| target.matches(address)).map(|(_, given)| given)
}

fn warning(summary: &str, detail: String) -> Problem {
    Problem { severity: Severity::Warning, ..Problem::error(summary, detail) }
}

fn not_mocked<T>(what: &str) -> Reply<T> {
    Reply::error(Problem::error("Not available in a mock", format!("A mock provider cannot {what}.")))
}

/// A real provider must not get our mark, which it would fail to read, or pass on to a real successor.
fn unmarked(object: &Remote) -> Remote {
    let private = if object.private == MADE_UP { Vec::new() } else { object.private.clone() };
    Remote { private, value: object.value.clone(), identity: object.identity.clone() }
}

impl TestProvider {
    fn route(&self, mode: Mode, call: Call<'_>) -> Route<'_> {
        let stand_ins = &*self.all.stand_ins;
        if let Some(given) = first_match(&stand_ins.overrides, call.address) {
            return Route::StandIn(given);
        }
        if let Some(real) = &self.real {
            return Route::Real(&**real);
        }
        let mock = &stand_ins.mocks[&self.config];
        let given = first_match(&mock.overrides, call.address);
        Route::StandIn(given.or(mock.defaults.get(&(mode, call.type_name.into()))).unwrap_or(&mock.otherwise))
    }

    fn schema(&self, mode: Mode, type_name: &str) -> Arc<Schema> {
        self.schemas.resource(mode, type_name).unwrap_or_default()
    }

    fn filled(&self, mode: Mode, call: Call<'_>, object: &Value, given: &Given, fill: Fill) -> Reply<Value> {
        let (block, stand_ins) = (&self.schema(mode, call.type_name).block, &self.all.stand_ins);
        let name = call.address.map_or_else(|| call.type_name.to_owned(), ToString::to_string);
        let made_by = if mode == Mode::Managed && stand_ins.keeps_values { &*stand_ins.run } else { "" };
        let salt = format!("{} {made_by} {name}", stand_ins.salt);
        let mut reply = match made_up::fill(block, object, &given.values, &salt, fill) {
            Ok(value) => Reply::ok(value),
            Err(misfits) => {
                let detail = format!("In the block at {}, {}.", given.span, misfits.join(";\n"));
                Reply::error(Problem::error("Invalid mock or override value", detail))
            }
        };
        let known = || block.attributes.keys().chain(block.blocks.keys());
        for name in given.values.fields().into_iter().flat_map(|fields| fields.keys()) {
            if !block.attributes.contains_key(name) && !block.blocks.contains_key(name) {
                let (near, place) = (did_you_mean(name, known()), &given.span);
                let detail =
                    format!("The block at {place} gives {name:?}, which {} does not have.{near}", call.type_name);
                reply.problems.push(warning("Unused mock or override value", detail));
            }
        }
        reply
    }

    fn delete_without_provider(&self, call: Call<'_>, planned: &Remote) -> Reply<Applied> {
        if planned.private != MADE_UP {
            let detail = format!(
                "This {} was made by the real provider in an earlier run, and its provider is now a mock. It still \
                 exists. Give the runs different values of state_key.",
                call.type_name
            );
            return Reply::error(Problem::error("A mock cannot destroy a real object", detail));
        }
        Reply::ok(Applied { object: planned.value.clone().into(), legacy: true })
    }

    /// The provider that is to delete an object with this private data. An override does not keep a real one alive.
    fn deleter(&self, private: &[u8]) -> Option<&dyn Provider> {
        self.real.as_deref().filter(|_| private != MADE_UP)
    }
}

#[async_trait]
impl Provider for TestProvider {
    async fn validate_config(&self, config: &Value) -> Reply<Value> {
        match &self.real {
            Some(real) => real.validate_config(config).await,
            None => Reply::ok(config.clone()),
        }
    }

    async fn configure(&self, config: &Value) -> Reply<()> {
        match &self.real {
            Some(real) => real.configure(config).await,
            None => Reply::ok(()),
        }
    }

    async fn validate(&self, mode: Mode, type_name: &str, config: &Value) -> Reply<()> {
        if let Some(real) = &self.real {
            return real.validate(mode, type_name, config).await;
        }
        let question = (self.config.source.clone(), mode, type_name.into(), config.clone());
        self.all.hosts.validate(&*self.all.real, question).await
    }

    async fn upgrade(&self, type_name: &str, schema_version: u64, json: &str) -> Reply<Value> {
        if let Some(real) = &self.real {
            return real.upgrade(type_name, schema_version, json).await;
        }
        match Value::from_json(json, self.schema(Mode::Managed, type_name).block.ty()) {
            Ok(value) => Reply::ok(value),
            Err(_) => not_mocked("read an object that another version of its provider has stored"),
        }
    }

    async fn read(&self, call: Call<'_>, current: &Remote) -> Reply<Remote> {
        match self.route(Mode::Managed, call) {
            Route::Real(real) => {
                let reply = real.read(call, &unmarked(current)).await;
                // If an override gave the id of something that exists, that is still not the test's to delete.
                let keep = |found| Remote { private: current.private.clone(), ..found };
                if current.private == MADE_UP { reply.map(keep) } else { reply }
            }
            Route::StandIn(_) => Reply::ok(current.clone()),
        }
    }

    async fn plan(&self, call: Call<'_>, prior: &Remote, proposed: &Value, config: &Value) -> Reply<Planned> {
        let is_new = prior.value.is_null();
        let private = if is_new { MADE_UP.into() } else { prior.private.clone() };
        let planned = |value| Planned {
            object: Remote { value, private, identity: prior.identity.clone() },
            requires_replace: Vec::new(),
            legacy: true,
        };
        if config.is_null() {
            return match self.deleter(&prior.private) {
                Some(real) => real.plan(call, prior, proposed, config).await,
                None => Reply::ok(planned(proposed.clone())),
            };
        }
        let given = match self.route(Mode::Managed, call) {
            Route::Real(real) => return real.plan(call, &unmarked(prior), proposed, config).await,
            Route::StandIn(given) => given,
        };
        let value =
            if !is_new && (self.all.stand_ins.keeps_values || !given.is_known_in_plan || prior.private != MADE_UP) {
                Reply::ok(proposed.clone())
            } else {
                let fill = if given.is_known_in_plan { Fill::Nulls } else { Fill::NullsWithUnknowns };
                self.filled(Mode::Managed, call, config, given, fill)
            };
        value.map(planned)
    }

    async fn apply(&self, call: Call<'_>, prior: &Value, planned: &Remote, config: &Value) -> Reply<Applied> {
        if planned.value.is_null() {
            return match self.deleter(&planned.private) {
                Some(real) => real.apply(call, prior, planned, config).await,
                None => self.delete_without_provider(call, planned),
            };
        }
        match self.route(Mode::Managed, call) {
            Route::Real(real) => real.apply(call, prior, planned, config).await,
            Route::StandIn(given) => {
                let filled = self.filled(Mode::Managed, call, &planned.value, given, Fill::Unknowns);
                filled.map(|value| Applied { object: Remote { value, ..planned.clone() }, legacy: true })
            }
        }
    }

    async fn import(&self, call: Call<'_>, key: &ImportKey) -> Reply<Vec<Remote>> {
        match self.route(Mode::Managed, call) {
            Route::Real(real) => real.import(call, key).await,
            Route::StandIn(given) => {
                let empty = self.schema(Mode::Managed, call.type_name).block.empty();
                let filled = self.filled(Mode::Managed, call, &empty, given, Fill::Nulls);
                filled.map(|value| vec![Remote { value, private: MADE_UP.into(), identity: None }])
            }
        }
    }

    async fn read_data(&self, call: Call<'_>, config: &Value) -> Reply<Value> {
        match self.route(Mode::Data, call) {
            Route::Real(real) => real.read_data(call, config).await,
            Route::StandIn(given) => self.filled(Mode::Data, call, config, given, Fill::Nulls),
        }
    }

    async fn upgrade_identity(&self, type_name: &str, version: u64, json: &str) -> Reply<Value> {
        match &self.real {
            Some(real) => real.upgrade_identity(type_name, version, json).await,
            None => not_mocked("upgrade an identity"),
        }
    }

    async fn move_from(&self, type_name: &str, source: Moved<'_>) -> Reply<Remote> {
        match self.deleter(source.private) {
            Some(real) => real.move_from(type_name, source).await,
            None => not_mocked("move an object to another resource type"),
        }
    }

    async fn open(&self, call: Call<'_>, config: &Value) -> Reply<(Value, Lease)> {
        match self.route(Mode::Ephemeral, call) {
            Route::Real(real) => real.open(call, config).await,
            Route::StandIn(given) => {
                self.filled(Mode::Ephemeral, call, config, given, Fill::Nulls).map(|value| (value, Lease::default()))
            }
        }
    }

    async fn renew(&self, type_name: &str, lease: &Lease) -> Reply<Lease> {
        match &self.real {
            Some(real) => real.renew(type_name, lease).await,
            None => Reply::ok(Lease::default()),
        }
    }

    async fn release(&self, type_name: &str, lease: &Lease) -> Reply<()> {
        match &self.real {
            Some(real) => real.release(type_name, lease).await,
            None => Reply::ok(()),
        }
    }

    async fn plan_action(&self, call: Call<'_>, config: &Value) -> Reply<()> {
        match self.route(Mode::Action, call) {
            Route::Real(real) => real.plan_action(call, config).await,
            Route::StandIn(_) => Reply::ok(()),
        }
    }

    async fn invoke(&self, call: Call<'_>, config: &Value, progress: UnboundedSender<String>) -> Reply<()> {
        match self.route(Mode::Action, call) {
            Route::Real(real) => real.invoke(call, config, progress).await,
            Route::StandIn(_) => Reply::ok(()),
        }
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let absent = || FunctionError { message: "a mock provider has no functions".into(), argument: None };
        self.real.as_ref().ok_or_else(absent)?.call_function(name, arguments)
    }

    async fn stop(&self) {
        if let Some(real) = &self.real {
            real.stop().await;
        }
    }

    async fn close(&self) {
        if let Some(real) = &self.real {
            real.close().await;
        }
    }
}
