//! A plugin as a [`Provider`]: values to messages, one call, and messages back to values.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use prost::Message;
use tokio::sync::mpsc::UnboundedSender;

use super::connection::{CallError, Connection};
use super::io;
use super::schemas::PluginSchemas;
use super::wire::{self, Dynamic, Identity, Method, actions, calls};
use crate::address::Mode;
use crate::provider::{
    Applied, Call, FunctionError, ImportKey, Lease, ListRequest, Listed, Moved, Planned, Problem, Provider, Remote,
    Reply,
};
use crate::schema::{Schema, Schemas};
use crate::value::{Type, Value, ValueError};

/// How long `close` waits. A provider has tidied up by then, and what remains is the system freeing its memory.
const CLOSE_WAIT: Duration = Duration::from_millis(25);

const CAPABILITIES: Option<calls::ClientCapabilities> =
    Some(calls::ClientCapabilities { deferral: true, write_only: true });

fn capabilities_for(call: Call<'_>) -> Option<calls::ClientCapabilities> {
    Some(calls::ClientCapabilities { deferral: call.may_defer, write_only: true })
}

pub struct Client {
    pub connection: Arc<Connection>,
    pub schemas: Arc<PluginSchemas>,
}

/// Why a call has no reply.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("A value does not fit the provider's schema: {0}.")]
    Value(#[from] ValueError),
    #[error("The provider has no schema for {0}.")]
    NoSchema(String),
}

impl Client {
    async fn call<A: Message + Default + 'static>(
        &self,
        method: Method,
        request: impl Message + 'static,
    ) -> Result<A, CallError> {
        io::run(self.connection.clone().call(method, request)).await
    }

    async fn attempt<T>(&self, exchange: impl Future<Output = Result<Reply<T>, Failure>>) -> Reply<T> {
        exchange.await.unwrap_or_else(|failure| {
            let crashed = matches!(failure, Failure::Call(CallError::Crashed { .. }));
            let summary = format!("Provider {} {}", self.connection.source, if crashed { "crashed" } else { "failed" });
            Reply { crashed, ..Reply::error(Problem::error(summary, failure.to_string())) }
        })
    }

    /// Makes a call that is answered with diagnostics alone.
    async fn verdict(&self, method: Method, request: impl Message + 'static) -> Result<Reply<()>, Failure> {
        let verdict: calls::Verdict = self.call(method, request).await?;
        Ok(reply(verdict.diagnostics, None, false, || Ok(())))
    }

    fn schema(&self, mode: Mode, type_name: &str) -> Result<Arc<Schema>, Failure> {
        self.schemas.resource(mode, type_name).ok_or_else(|| Failure::NoSchema(type_name.into()))
    }

    fn list_config(&self, type_name: &str, request: &ListRequest) -> Result<Option<Dynamic>, Failure> {
        let schema = self.schemas.list(type_name).ok_or_else(|| Failure::NoSchema(format!("lists of {type_name}")))?;
        Ok(Dynamic::pack(&request.config, schema.block.ty())?)
    }

    fn action(&self, call: Call<'_>, config: &Value) -> Result<actions::Request, Failure> {
        let config = Dynamic::pack(config, self.schema(Mode::Action, call.type_name)?.block.ty())?;
        Ok(actions::Request { type_name: call.type_name.into(), config, capabilities: capabilities_for(call) })
    }

    /// A provider that has a schema for it expects a value, if only a null one.
    fn meta(&self, call: Call<'_>) -> Result<Option<Dynamic>, ValueError> {
        let Some(schema) = self.schemas.provider_meta() else { return Ok(None) };
        let ty = schema.block.ty();
        Dynamic::pack(call.meta.unwrap_or(&Value::null(ty.clone())), ty)
    }
}

/// Keeps the provider's own problems whatever becomes of its value. After an error or a deferral there is a value
/// only if the provider `gave` one: its absence must not read as "the object is gone".
fn reply<T>(
    diagnostics: Vec<wire::Diagnostic>,
    deferred: Option<wire::Deferred>,
    gave: bool,
    value: impl FnOnce() -> Result<T, ValueError>,
) -> Reply<T> {
    let problems = diagnostics.into_iter().map(Into::into).collect();
    let mut reply = Reply { value: None, problems, deferred: deferred.map(Into::into), crashed: false };
    if gave || !(reply.has_errors() || reply.deferred.is_some()) {
        match value() {
            Ok(value) => reply.value = Some(value),
            Err(error) => {
                reply
                    .problems
                    .push(Problem::error("Invalid reply from the provider", Failure::from(error).to_string()));
            }
        }
    }
    reply
}

fn stored(json: &str) -> Option<calls::RawState> {
    Some(calls::RawState { json: json.into() })
}

#[async_trait]
impl Provider for Client {
    async fn validate_config(&self, config: &Value) -> Reply<Value> {
        self.attempt(async {
            let request =
                calls::ValidateProvider { config: Dynamic::pack(config, self.schemas.provider().block.ty())? };
            let got: calls::ProviderVerdict = self.call(Method::ValidateProviderConfig, request).await?;
            Ok(reply(got.diagnostics, None, false, || Ok(config.clone())))
        })
        .await
    }

    async fn configure(&self, config: &Value) -> Reply<()> {
        self.attempt(async {
            let request = calls::Configure {
                engine_version: crate::COMPATIBLE_VERSION.into(),
                config: Dynamic::pack(config, self.schemas.provider().block.ty())?,
                capabilities: CAPABILITIES,
            };
            self.verdict(Method::ConfigureProvider, request).await
        })
        .await
    }

    async fn validate(&self, mode: Mode, type_name: &str, config: &Value) -> Reply<()> {
        self.attempt(async {
            let (method, capabilities) = match mode {
                Mode::Managed => (Method::ValidateResourceConfig, CAPABILITIES),
                Mode::Data => (Method::ValidateDataResourceConfig, None),
                Mode::Ephemeral => (Method::ValidateEphemeralResourceConfig, None),
                Mode::Action => (Method::ValidateActionConfig, None),
            };
            let config = Dynamic::pack(config, self.schema(mode, type_name)?.block.ty())?;
            self.verdict(method, calls::Validate { type_name: type_name.into(), config, capabilities }).await
        })
        .await
    }

    async fn upgrade(&self, type_name: &str, schema_version: u64, json: &str) -> Reply<Value> {
        self.attempt(async {
            let schema = self.schema(Mode::Managed, type_name)?;
            let request = calls::Upgrade { type_name: type_name.into(), version: schema_version, stored: stored(json) };
            let got: calls::UpgradeReply = self.call(Method::UpgradeResourceState, request).await?;
            Ok(reply(got.diagnostics, None, false, || Dynamic::unpack(got.state, schema.block.ty())))
        })
        .await
    }

    async fn upgrade_identity(&self, type_name: &str, version: u64, json: &str) -> Reply<Value> {
        self.attempt(async {
            let schema = self.schema(Mode::Managed, type_name)?;
            let Some(identity) = &schema.identity else {
                return Err(Failure::NoSchema(format!("the identity of {type_name}")));
            };
            let request = calls::Upgrade { type_name: type_name.into(), version, stored: stored(json) };
            let got: calls::UpgradeIdentityReply = self.call(Method::UpgradeResourceIdentity, request).await?;
            let upgraded = got.identity.and_then(|identity| identity.data);
            Ok(reply(got.diagnostics, None, false, || Dynamic::unpack(upgraded, identity.block.ty())))
        })
        .await
    }

    async fn read(&self, call: Call<'_>, current: &Remote) -> Reply<Remote> {
        self.attempt(async {
            let schema = self.schema(Mode::Managed, call.type_name)?;
            let request = calls::Read {
                type_name: call.type_name.into(),
                state: Dynamic::pack(&current.value, schema.block.ty())?,
                private: current.private.clone(),
                meta: self.meta(call)?,
                capabilities: CAPABILITIES,
                identity: Identity::pack(current.identity.as_ref(), &schema)?,
            };
            let got: calls::ReadReply = self.call(Method::ReadResource, request).await?;
            Ok(reply(got.diagnostics, got.deferred, got.state.is_some(), || {
                wire::remote(&schema, got.state, got.private, got.identity)
            }))
        })
        .await
    }

    async fn plan(&self, call: Call<'_>, prior: &Remote, proposed: &Value, config: &Value) -> Reply<Planned> {
        // Older providers do not expect to be asked about a delete.
        if proposed.is_null() && !self.schemas.plans_destroy() {
            let object = Remote { value: proposed.clone(), ..prior.clone() };
            return Reply::ok(Planned { object, requires_replace: Vec::new(), legacy: false });
        }
        self.attempt(async {
            let schema = self.schema(Mode::Managed, call.type_name)?;
            let request = calls::Plan {
                type_name: call.type_name.into(),
                prior: Dynamic::pack(&prior.value, schema.block.ty())?,
                proposed: Dynamic::pack(proposed, schema.block.ty())?,
                config: Dynamic::pack(config, schema.block.ty())?,
                private: prior.private.clone(),
                meta: self.meta(call)?,
                capabilities: capabilities_for(call),
                identity: Identity::pack(prior.identity.as_ref(), &schema)?,
            };
            let got: calls::PlanReply = self.call(Method::PlanResourceChange, request).await?;
            Ok(reply(got.diagnostics, got.deferred, got.state.is_some(), || {
                Ok(Planned {
                    object: wire::remote(&schema, got.state, got.private, got.identity)?,
                    requires_replace: got.requires_replace.into_iter().map(Into::into).collect(),
                    legacy: got.legacy,
                })
            }))
        })
        .await
    }

    async fn apply(&self, call: Call<'_>, prior: &Value, planned: &Remote, config: &Value) -> Reply<Applied> {
        self.attempt(async {
            let schema = self.schema(Mode::Managed, call.type_name)?;
            let request = calls::Apply {
                type_name: call.type_name.into(),
                prior: Dynamic::pack(prior, schema.block.ty())?,
                planned: Dynamic::pack(&planned.value, schema.block.ty())?,
                config: Dynamic::pack(config, schema.block.ty())?,
                private: planned.private.clone(),
                meta: self.meta(call)?,
                identity: Identity::pack(planned.identity.as_ref(), &schema)?,
            };
            let got: calls::ApplyReply = self.call(Method::ApplyResourceChange, request).await?;
            Ok(reply(got.diagnostics, None, got.state.is_some(), || {
                Ok(Applied { object: wire::remote(&schema, got.state, got.private, got.identity)?, legacy: got.legacy })
            }))
        })
        .await
    }

    async fn import(&self, call: Call<'_>, key: &ImportKey) -> Reply<Vec<Remote>> {
        self.attempt(async {
            let schema = self.schema(Mode::Managed, call.type_name)?;
            let (id, identity) = match key {
                ImportKey::Id(id) => (id.to_string(), None),
                ImportKey::Identity(_) if schema.identity.is_none() => {
                    return Err(Failure::NoSchema(format!("the identity of {}", call.type_name)));
                }
                ImportKey::Identity(identity) => (String::new(), Identity::pack(Some(identity), &schema)?),
            };
            let request = calls::Import { type_name: call.type_name.into(), id, capabilities: CAPABILITIES, identity };
            let got: calls::ImportReply = self.call(Method::ImportResourceState, request).await?;
            Ok(reply(got.diagnostics, got.deferred, false, || {
                let asked_for = got.objects.into_iter().filter(|object| object.type_name == call.type_name);
                asked_for.map(|object| wire::remote(&schema, object.state, object.private, object.identity)).collect()
            }))
        })
        .await
    }

    async fn validate_list(&self, type_name: &str, request: &ListRequest) -> Reply<()> {
        self.attempt(async {
            let request = calls::ValidateList {
                type_name: type_name.into(),
                config: self.list_config(type_name, request)?,
                include_resource: Dynamic::pack(&request.include_resource.into(), &Type::Bool)?,
                limit: Dynamic::pack(&i64::try_from(request.limit).unwrap_or(i64::MAX).into(), &Type::Number)?,
            };
            self.verdict(Method::ValidateListResourceConfig, request).await
        })
        .await
    }

    async fn list(&self, call: Call<'_>, request: &ListRequest) -> Reply<Vec<Listed>> {
        self.attempt(async {
            let schema = self.schema(Mode::Managed, call.type_name)?;
            let ListRequest { include_resource, limit, .. } = *request;
            let config = self.list_config(call.type_name, request)?;
            let request = calls::List { type_name: call.type_name.into(), config, include_resource, limit };
            // A provider need not keep to the limit.
            let mut count = 0;
            let is_last = move |event: &calls::ListEvent| {
                count += u64::from(event.identity.is_some());
                count >= limit
            };
            let mut events = io::run(self.connection.clone().collect(Method::ListResource, request, is_last)).await?;
            let diagnostics = events.iter_mut().flat_map(|event| std::mem::take(&mut event.diagnostics)).collect();
            Ok(reply(diagnostics, None, false, || {
                let mut found = Vec::new();
                for event in events {
                    let Some(identity) = Identity::unpack(event.identity, &schema)? else { continue };
                    let object = Dynamic::unpack(event.object, schema.block.ty())?;
                    let object = Some(object).filter(|object| include_resource && !object.is_null());
                    found.push(Listed {
                        identity,
                        display_name: String::from_utf8_lossy(&event.display_name).into(),
                        object,
                    });
                }
                Ok(found)
            }))
        })
        .await
    }

    async fn move_from(&self, type_name: &str, source: Moved<'_>) -> Reply<Remote> {
        self.attempt(async {
            let schema = self.schema(Mode::Managed, type_name)?;
            let request = calls::Move {
                source_provider: source.provider.to_string(),
                source_type: source.type_name.into(),
                source_version: source.schema_version,
                stored: stored(source.json),
                type_name: type_name.into(),
                private: source.private.into(),
                identity: source.identity.and_then(|(_, json)| stored(json)),
                identity_version: source.identity.map_or(0, |(version, _)| version),
            };
            let got: calls::MoveReply = self.call(Method::MoveResourceState, request).await?;
            Ok(reply(got.diagnostics, None, false, || wire::remote(&schema, got.state, got.private, got.identity)))
        })
        .await
    }

    async fn read_data(&self, call: Call<'_>, config: &Value) -> Reply<Value> {
        self.attempt(async {
            let schema = self.schema(Mode::Data, call.type_name)?;
            let request = calls::ReadData {
                type_name: call.type_name.into(),
                config: Dynamic::pack(config, schema.block.ty())?,
                meta: self.meta(call)?,
                capabilities: capabilities_for(call),
            };
            let got: calls::ReadDataReply = self.call(Method::ReadDataSource, request).await?;
            Ok(reply(got.diagnostics, got.deferred, false, || Dynamic::unpack(got.state, schema.block.ty())))
        })
        .await
    }

    async fn open(&self, call: Call<'_>, config: &Value) -> Reply<(Value, Lease)> {
        self.attempt(async {
            let schema = self.schema(Mode::Ephemeral, call.type_name)?;
            let config = Dynamic::pack(config, schema.block.ty())?;
            let request = calls::Open { type_name: call.type_name.into(), config, capabilities: CAPABILITIES };
            let got: calls::OpenReply = self.call(Method::OpenEphemeralResource, request).await?;
            let lease = Lease { private: got.private, renew_at: got.renew_at.and_then(wire::Timestamp::time) };
            Ok(reply(got.diagnostics, got.deferred, false, || {
                Ok((Dynamic::unpack(got.result, schema.block.ty())?, lease))
            }))
        })
        .await
    }

    async fn renew(&self, type_name: &str, lease: &Lease) -> Reply<Lease> {
        self.attempt(async {
            let request = calls::Held { type_name: type_name.into(), private: lease.private.clone() };
            let got: calls::RenewReply = self.call(Method::RenewEphemeralResource, request).await?;
            let lease = Lease { private: got.private, renew_at: got.renew_at.and_then(wire::Timestamp::time) };
            Ok(reply(got.diagnostics, None, false, || Ok(lease)))
        })
        .await
    }

    async fn release(&self, type_name: &str, lease: &Lease) -> Reply<()> {
        let request = calls::Held { type_name: type_name.into(), private: lease.private.clone() };
        self.attempt(self.verdict(Method::CloseEphemeralResource, request)).await
    }

    async fn plan_action(&self, call: Call<'_>, config: &Value) -> Reply<()> {
        self.attempt(async {
            let got: actions::PlanReply = self.call(Method::PlanAction, self.action(call, config)?).await?;
            Ok(reply(got.diagnostics, got.deferred, false, || Ok(())))
        })
        .await
    }

    async fn invoke(&self, call: Call<'_>, config: &Value, progress: UnboundedSender<String>) -> Reply<()> {
        self.attempt(async {
            let is_last = move |event: &actions::Event| {
                if let Some(news) = &event.progress {
                    progress.send(String::from_utf8_lossy(&news.message).into()).ok();
                }
                event.completed.is_some()
            };
            let request = self.action(call, config)?;
            let mut events = io::run(self.connection.clone().collect(Method::InvokeAction, request, is_last)).await?;
            Ok(match events.pop().and_then(|event| event.completed) {
                Some(verdict) => reply(verdict.diagnostics, None, false, || Ok(())),
                None => Reply { value: None, ..Reply::ok(()) },
            })
        })
        .await
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let exchange = || -> Result<_, Failure> {
            let signature = self.schemas.functions().get(name).ok_or_else(|| Failure::NoSchema(name.into()))?;
            let parameters = signature.parameters.iter().chain(signature.variadic.iter().cycle());
            let packed = arguments.iter().zip(parameters).map(|(value, parameter)| Dynamic::pack(value, &parameter.ty));
            let arguments = packed.filter_map(Result::transpose).collect::<Result<_, _>>()?;
            let request = calls::CallFunction { name: name.into(), arguments };
            let got: calls::FunctionReply = io::block_on(self.connection.clone().call(Method::CallFunction, request))?;
            Ok(match got.error {
                None => Ok(Dynamic::unpack(got.result, &signature.returns)?),
                Some(error) => {
                    let argument = error.argument.and_then(|position| position.try_into().ok());
                    Err(FunctionError { message: error.text, argument })
                }
            })
        };
        exchange().unwrap_or_else(|failure| Err(FunctionError { message: failure.to_string(), argument: None }))
    }

    async fn stop(&self) {
        if let Err(error) = self.call::<()>(Method::StopProvider, ()).await {
            tracing::warn!("{error}");
        }
    }

    async fn close(&self) {
        let exit = io::spawn(self.connection.clone().shut_down());
        // The caller's own clock may be paused.
        let _ = io::run(async { tokio::time::timeout(CLOSE_WAIT, exit).await }).await;
    }
}
