//! Stands between the engine and every provider: refuses, delays, loses replies and plays dead.
//!
//! Invariant: no provider is configured before [`Endpoints`] has accepted its configuration.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, PoisonError};

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedSender;

use super::endpoints::{self, Endpoints};
use super::faults::{DELAY, Fault, Layer};
use super::proxy::Proxy;
use super::schedule::FaultSchedule;
use super::subject::Configured;
use crate::address::{Mode, ProviderSource};
use crate::diagnostic::Diagnostic;
use crate::provider::{
    Applied, Call, FunctionError, ImportKey, Lease, ListRequest, Listed, Moved, Planned, Problem, Provider, Providers,
    Remote, Reply,
};
use crate::schema::Schemas;
use crate::sim::{self, Cloud};
use crate::value::Value;

const FAULTS: [Fault; 4] = [Fault::Refusal, Fault::Delay, Fault::LostReply, Fault::Crash];

/// What the providers of one run share.
pub struct Junction {
    pub providers: Arc<dyn Providers>,
    pub cloud: Cloud,
    pub schedule: Arc<FaultSchedule>,
    pub proxy: Arc<Proxy>,
    pub endpoints: Endpoints,
    pub configured: Arc<Configured>,
    /// Why a provider was not allowed to start.
    pub forbidden: OnceLock<Diagnostic>,
    /// The first crash that was not of our making: the instance, and the provider's last words.
    pub crash: OnceLock<(Option<String>, String)>,
}

pub struct FaultyProviders(pub Arc<Junction>);

#[async_trait]
impl Providers for FaultyProviders {
    async fn schemas(&self, source: &ProviderSource) -> Result<Arc<dyn Schemas>, Diagnostic> {
        if *source == ProviderSource::sim() { Ok(sim::schemas()) } else { self.0.providers.schemas(source).await }
    }

    async fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        let is_sim = *source == ProviderSource::sim();
        let inner = if is_sim { self.0.cloud.provider() } else { self.0.providers.start(source).await? };
        let (schemas, source) = (self.schemas(source).await?, source.clone());
        Ok(Arc::new(Faulty { inner, source, schemas, junction: self.0.clone(), dead: AtomicBool::new(false) }))
    }

    fn installed(&self, source: &ProviderSource) -> (ProviderSource, Option<String>) {
        self.0.providers.installed(source)
    }
}

struct Faulty {
    inner: Arc<dyn Provider>,
    source: ProviderSource,
    schemas: Arc<dyn Schemas>,
    junction: Arc<Junction>,
    /// Once set, the calls in flight take effect, but none is answered.
    dead: AtomicBool,
}

impl Faulty {
    /// The run ends with the guard's own words, so the engine needs only an error.
    fn forbid<T>(&self, why: Diagnostic) -> Reply<T> {
        Reply::error(Problem::error(&self.junction.forbidden.get_or_init(|| why).summary, ""))
    }

    fn remember(&self, config: &Value) {
        let mut configured = self.junction.configured.lock().unwrap_or_else(PoisonError::into_inner);
        let known = configured.entry(self.source.clone()).or_default();
        if !known.contains(config) {
            known.push(config.clone());
        }
    }

    /// `send`'s reply, unless this provider is dead by then.
    async fn watched<T>(&self, call: Call<'_>, send: impl Future<Output = Reply<T>>) -> Reply<T> {
        if !self.dead.load(Ordering::Relaxed) {
            let reply = send.await;
            if reply.crashed {
                let words: Vec<_> = reply.problems.iter().flat_map(|it| [&*it.summary, &*it.detail]).collect();
                self.junction.crash.get_or_init(|| (call.address.map(ToString::to_string), words.join("\n")));
            }
            if !self.dead.load(Ordering::Relaxed) {
                return reply;
            }
        }
        Reply { crashed: true, ..Reply::error(Problem::error("The provider crashed", "This fault was injected.")) }
    }

    /// `about` holds the names that the provider's requests will give.
    async fn struck<T>(
        &self,
        action: &str,
        call: Call<'_>,
        about: &[&Value],
        send: impl Future<Output = Reply<T>>,
    ) -> Reply<T> {
        let address = call.address.map_or_else(|| call.type_name.to_owned(), ToString::to_string);
        let injected = |what: &str| Reply::error(Problem::error("Injected fault", what));
        let strike = async {
            let fault = self.junction.schedule.deal(Layer::Provider, action, &address, Some(address.clone()), &FAULTS);
            match fault {
                Some(Fault::Refusal) => return injected("The call was not made. NotReadyYet(transient)"),
                Some(Fault::Delay) => tokio::time::sleep(DELAY).await,
                _ => {}
            }
            let _at_work = self.junction.proxy.at_work(action, &address, call.type_name, about);
            let reply = send.await;
            self.dead.fetch_or(fault == Some(Fault::Crash), Ordering::Relaxed);
            if fault == Some(Fault::LostReply) && !reply.crashed {
                return injected("No reply came: connection reset by peer");
            }
            reply
        };
        self.watched(call, strike).await
    }
}

#[async_trait]
impl Provider for Faulty {
    async fn validate_config(&self, config: &Value) -> Reply<Value> {
        self.inner.validate_config(config).await
    }

    async fn configure(&self, config: &Value) -> Reply<()> {
        let Junction { endpoints, proxy, .. } = &*self.junction;
        let routed = match endpoints.reroute(&self.source, &self.schemas.provider().block, config, proxy) {
            Ok(routed) => routed,
            Err(why) => return self.forbid(why),
        };
        if endpoints::has_api(&self.source) {
            self.remember(config);
        }
        self.inner.configure(&routed).await
    }

    async fn validate(&self, mode: Mode, type_name: &str, config: &Value) -> Reply<()> {
        self.inner.validate(mode, type_name, config).await
    }

    async fn upgrade(&self, type_name: &str, schema_version: u64, json: &str) -> Reply<Value> {
        self.inner.upgrade(type_name, schema_version, json).await
    }

    async fn read(&self, call: Call<'_>, current: &Remote) -> Reply<Remote> {
        self.struck("read", call, &[&current.value], self.inner.read(call, current)).await
    }

    async fn plan(&self, call: Call<'_>, prior: &Remote, proposed: &Value, config: &Value) -> Reply<Planned> {
        if let Err(why) = self.junction.endpoints.check_block(&self.source, config) {
            return self.forbid(why);
        }
        self.watched(call, self.inner.plan(call, prior, proposed, config)).await
    }

    async fn apply(&self, call: Call<'_>, prior: &Value, planned: &Remote, config: &Value) -> Reply<Applied> {
        let action = match (prior.is_null(), planned.value.is_null()) {
            (true, _) => "create",
            (false, true) => "delete",
            (false, false) => "update",
        };
        self.struck(action, call, &[prior, &planned.value], self.inner.apply(call, prior, planned, config)).await
    }

    async fn import(&self, call: Call<'_>, key: &ImportKey) -> Reply<Vec<Remote>> {
        self.struck("import", call, &[], self.inner.import(call, key)).await
    }

    async fn read_data(&self, call: Call<'_>, config: &Value) -> Reply<Value> {
        if let Err(why) = self.junction.endpoints.check_block(&self.source, config) {
            return self.forbid(why);
        }
        self.struck("read", call, &[config], self.inner.read_data(call, config)).await
    }

    async fn upgrade_identity(&self, type_name: &str, version: u64, json: &str) -> Reply<Value> {
        self.inner.upgrade_identity(type_name, version, json).await
    }

    async fn validate_list(&self, type_name: &str, request: &ListRequest) -> Reply<()> {
        self.inner.validate_list(type_name, request).await
    }

    async fn list(&self, call: Call<'_>, request: &ListRequest) -> Reply<Vec<Listed>> {
        self.struck("read", call, &[&request.config], self.inner.list(call, request)).await
    }

    async fn move_from(&self, type_name: &str, source: Moved<'_>) -> Reply<Remote> {
        self.inner.move_from(type_name, source).await
    }

    async fn open(&self, call: Call<'_>, config: &Value) -> Reply<(Value, Lease)> {
        self.watched(call, self.inner.open(call, config)).await
    }

    async fn renew(&self, type_name: &str, lease: &Lease) -> Reply<Lease> {
        self.inner.renew(type_name, lease).await
    }

    async fn release(&self, type_name: &str, lease: &Lease) -> Reply<()> {
        self.inner.release(type_name, lease).await
    }

    async fn plan_action(&self, call: Call<'_>, config: &Value) -> Reply<()> {
        self.watched(call, self.inner.plan_action(call, config)).await
    }

    /// No fault is dealt here: an action is not repeated, so any would end the run.
    async fn invoke(&self, call: Call<'_>, config: &Value, progress: UnboundedSender<String>) -> Reply<()> {
        self.watched(call, self.inner.invoke(call, config, progress)).await
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        self.inner.call_function(name, arguments)
    }

    async fn stop(&self) {
        self.inner.stop().await;
    }

    async fn close(&self) {
        self.inner.close().await;
    }
}
