//! Answers each call of protocol 6 from a [`Provider`]: the client's translation, the other way round.

use std::collections::BTreeMap;
use std::sync::Arc;

use hyper::body::Incoming;
use prost::Message;
use tokio::sync::Notify;
use tonic::Status;
use tonic::body::Body;
use tonic_prost::ProstCodec;

use crate::address::{Mode, ProviderSource};
use crate::plugin::schema_codec::{write_identity, write_schema, write_signature};
use crate::plugin::wire::{self, Dynamic, Identity, MAX_MESSAGE_BYTES, Method, Protocol, calls, schema};
use crate::provider::{Call, ImportKey, Lease, Moved, Problem, Provider, Remote, Reply};
use crate::schema::{Schema, Schemas};
use crate::value::{Value, ValueError};

pub struct Service {
    pub provider: Arc<dyn Provider>,
    pub schemas: Arc<dyn Schemas>,
    /// Is told when the engine asks us to exit.
    pub finished: Notify,
}

/// A request that does not fit our schemas.
#[derive(Debug, thiserror::Error)]
enum Misfit {
    #[error("a value does not fit its schema: {0}")]
    Value(#[from] ValueError),
    #[error("this provider does not know {0:?}")]
    Unknown(String),
}

type Answer<T> = Result<T, Misfit>;

async fn unary<Q, A, F>(request: http::Request<Incoming>, handle: impl Fn(Q) -> F) -> http::Response<Body>
where
    Q: Message + Default + 'static,
    A: Message + 'static,
    F: Future<Output = Answer<A>>,
{
    let service = tower::service_fn(|request: tonic::Request<Q>| {
        let answer = handle(request.into_inner());
        async { answer.await.map(tonic::Response::new).map_err(|misfit| Status::invalid_argument(misfit.to_string())) }
    });
    let server = tonic::server::Grpc::new(ProstCodec::<A, Q>::default());
    server.max_decoding_message_size(MAX_MESSAGE_BYTES).unary(service, request).await
}

fn diagnostics(problems: Vec<Problem>) -> Vec<wire::Diagnostic> {
    problems.into_iter().map(Into::into).collect()
}

fn verdict(reply: Reply<()>) -> Answer<calls::Verdict> {
    Ok(calls::Verdict { diagnostics: diagnostics(reply.problems) })
}

fn pack(value: Option<&Value>, schema: &Schema) -> Answer<Option<Dynamic>> {
    Ok(value.map(|value| Dynamic::pack(value, schema.block.ty())).transpose()?.flatten())
}

fn unpack(packed: Option<Dynamic>, schema: &Schema) -> Answer<Value> {
    Ok(Dynamic::unpack(packed, schema.block.ty())?)
}

/// The three fields that carry an object.
fn pack_remote(object: Option<Remote>, schema: &Schema) -> Answer<(Option<Dynamic>, Vec<u8>, Option<Identity>)> {
    let Some(object) = object else { return Ok(Default::default()) };
    Ok((pack(Some(&object.value), schema)?, object.private, Identity::pack(object.identity.as_ref(), schema)?))
}

fn json(stored: Option<calls::RawState>) -> String {
    String::from_utf8_lossy(&stored.unwrap_or_default().json).into_owned()
}

fn about<'a>(type_name: &'a str, meta: &'a Option<Value>) -> Call<'a> {
    Call { type_name, address: None, meta: meta.as_ref(), may_defer: true }
}

impl Service {
    pub async fn answer(&self, request: http::Request<Incoming>) -> http::Response<Body> {
        let Some(method) = Method::from_path(request.uri().path(), Protocol::V6) else {
            return Status::unimplemented(request.uri().path()).into_http();
        };
        match method {
            Method::GetProviderSchema => unary(request, |()| async { Ok(self.describe()) }).await,
            Method::GetResourceIdentitySchemas => unary(request, |()| async { Ok(self.identities()) }).await,
            Method::GetFunctions => {
                unary(request, |()| async { Ok(schema::FunctionsReply { functions: self.functions() }) }).await
            }
            Method::ValidateProviderConfig => unary(request, |asked| self.validate_config(asked)).await,
            Method::ConfigureProvider => unary(request, |asked| self.configure(asked)).await,
            Method::ValidateResourceConfig => unary(request, |asked| self.validate(Mode::Managed, asked)).await,
            Method::ValidateDataResourceConfig => unary(request, |asked| self.validate(Mode::Data, asked)).await,
            Method::ValidateEphemeralResourceConfig => {
                unary(request, |asked| self.validate(Mode::Ephemeral, asked)).await
            }
            Method::UpgradeResourceState => unary(request, |asked| self.upgrade(asked)).await,
            Method::UpgradeResourceIdentity => unary(request, |asked| self.upgrade_identity(asked)).await,
            Method::ReadResource => unary(request, |asked| self.read(asked)).await,
            Method::PlanResourceChange => unary(request, |asked| self.plan(asked)).await,
            Method::ApplyResourceChange => unary(request, |asked| self.apply(asked)).await,
            Method::ImportResourceState => unary(request, |asked| self.import(asked)).await,
            Method::MoveResourceState => unary(request, |asked| self.move_from(asked)).await,
            Method::ReadDataSource => unary(request, |asked| self.read_data(asked)).await,
            Method::OpenEphemeralResource => unary(request, |asked| self.open(asked)).await,
            Method::RenewEphemeralResource => unary(request, |asked| self.renew(asked)).await,
            Method::CloseEphemeralResource => unary(request, |asked| self.release(asked)).await,
            Method::CallFunction => unary(request, |asked| async { self.call_function(asked) }).await,
            Method::StopProvider => {
                self.provider.stop().await;
                unary(request, |()| async { Ok(()) }).await
            }
            Method::Shutdown => {
                self.finished.notify_one();
                unary(request, |()| async { Ok(()) }).await
            }
            Method::ValidateListResourceConfig | Method::ListResource => {
                Status::unimplemented("this provider has no list resources").into_http()
            }
            Method::ValidateActionConfig | Method::PlanAction | Method::InvokeAction => {
                Status::unimplemented("this provider has no actions").into_http()
            }
            Method::Health => Status::unimplemented("any answer shows that this provider is alive").into_http(),
            Method::StreamStdio => Status::unimplemented("this provider prints nothing").into_http(),
        }
    }

    fn schema(&self, mode: Mode, type_name: &str) -> Answer<Arc<Schema>> {
        self.schemas.resource(mode, type_name).ok_or_else(|| Misfit::Unknown(type_name.into()))
    }

    fn each_schema(&self, mode: Mode) -> impl Iterator<Item = (String, Arc<Schema>)> {
        let names = self.schemas.type_names(mode).into_iter();
        names.filter_map(move |name| Some((name.to_string(), self.schemas.resource(mode, &name)?)))
    }

    fn meta(&self, packed: Option<Dynamic>) -> Answer<Option<Value>> {
        let meta = self.schemas.provider_meta().map(|schema| unpack(packed, &schema)).transpose()?;
        Ok(meta.filter(|meta| !meta.is_null()))
    }

    fn describe(&self) -> schema::SchemaReply {
        let of = |mode| self.each_schema(mode).map(|(name, schema)| (name, write_schema(&schema))).collect();
        let plan_destroy = self.schemas.plans_destroy();
        schema::SchemaReply {
            provider: write_schema(&self.schemas.provider()),
            resources: of(Mode::Managed),
            data_sources: of(Mode::Data),
            diagnostics: Vec::new(),
            provider_meta: self.schemas.provider_meta().as_deref().map(write_schema),
            capabilities: Some(schema::ServerCapabilities { plan_destroy, schema_optional: true, move_state: true }),
            functions: self.functions(),
            actions: BTreeMap::new(),
            ephemerals: of(Mode::Ephemeral),
            lists: BTreeMap::new(),
        }
    }

    fn identities(&self) -> schema::IdentitiesReply {
        let identity = |(name, schema): (String, Arc<Schema>)| Some((name, write_identity(schema.identity.as_ref()?)));
        let identities = self.each_schema(Mode::Managed).filter_map(identity).collect();
        schema::IdentitiesReply { identities, diagnostics: Vec::new() }
    }

    fn functions(&self) -> BTreeMap<String, schema::Function> {
        self.schemas
            .functions()
            .iter()
            .map(|(name, signature)| (name.to_string(), write_signature(signature)))
            .collect()
    }

    async fn validate_config(&self, asked: calls::ValidateProvider) -> Answer<calls::ProviderVerdict> {
        let reply = self.provider.validate_config(&unpack(asked.config, &self.schemas.provider())?).await;
        Ok(calls::ProviderVerdict { diagnostics: diagnostics(reply.problems) })
    }

    async fn configure(&self, asked: calls::Configure) -> Answer<calls::Verdict> {
        verdict(self.provider.configure(&unpack(asked.config, &self.schemas.provider())?).await)
    }

    async fn validate(&self, mode: Mode, asked: calls::Validate) -> Answer<calls::Verdict> {
        let config = unpack(asked.config, &*self.schema(mode, &asked.type_name)?)?;
        verdict(self.provider.validate(mode, &asked.type_name, &config).await)
    }

    async fn upgrade(&self, asked: calls::Upgrade) -> Answer<calls::UpgradeReply> {
        let schema = self.schema(Mode::Managed, &asked.type_name)?;
        let reply = self.provider.upgrade(&asked.type_name, asked.version, &json(asked.stored)).await;
        Ok(calls::UpgradeReply {
            state: pack(reply.value.as_ref(), &schema)?,
            diagnostics: diagnostics(reply.problems),
        })
    }

    async fn upgrade_identity(&self, asked: calls::Upgrade) -> Answer<calls::UpgradeIdentityReply> {
        let schema = self.schema(Mode::Managed, &asked.type_name)?;
        let reply = self.provider.upgrade_identity(&asked.type_name, asked.version, &json(asked.stored)).await;
        let identity = Identity::pack(reply.value.as_ref(), &schema)?;
        Ok(calls::UpgradeIdentityReply { identity, diagnostics: diagnostics(reply.problems) })
    }

    async fn read(&self, asked: calls::Read) -> Answer<calls::ReadReply> {
        let (schema, meta) = (self.schema(Mode::Managed, &asked.type_name)?, self.meta(asked.meta)?);
        let current = wire::remote(&schema, asked.state, asked.private, asked.identity)?;
        let reply = self.provider.read(about(&asked.type_name, &meta), &current).await;
        let (state, private, identity) = pack_remote(reply.value, &schema)?;
        let (diagnostics, deferred) = (diagnostics(reply.problems), reply.deferred.map(Into::into));
        Ok(calls::ReadReply { state, diagnostics, private, deferred, identity })
    }

    async fn plan(&self, asked: calls::Plan) -> Answer<calls::PlanReply> {
        let (schema, meta) = (self.schema(Mode::Managed, &asked.type_name)?, self.meta(asked.meta)?);
        let prior = wire::remote(&schema, asked.prior, asked.private, asked.identity)?;
        let (proposed, config) = (unpack(asked.proposed, &schema)?, unpack(asked.config, &schema)?);
        let reply = self.provider.plan(about(&asked.type_name, &meta), &prior, &proposed, &config).await;
        let (object, requires_replace, legacy) = match reply.value {
            Some(planned) => (Some(planned.object), planned.requires_replace, planned.legacy),
            None => Default::default(),
        };
        let requires_replace = requires_replace.into_iter().map(Into::into).collect();
        let (state, private, identity) = pack_remote(object, &schema)?;
        let (diagnostics, deferred) = (diagnostics(reply.problems), reply.deferred.map(Into::into));
        Ok(calls::PlanReply { state, requires_replace, private, diagnostics, legacy, deferred, identity })
    }

    async fn apply(&self, asked: calls::Apply) -> Answer<calls::ApplyReply> {
        let (schema, meta) = (self.schema(Mode::Managed, &asked.type_name)?, self.meta(asked.meta)?);
        let planned = wire::remote(&schema, asked.planned, asked.private, asked.identity)?;
        let (prior, config) = (unpack(asked.prior, &schema)?, unpack(asked.config, &schema)?);
        let reply = self.provider.apply(about(&asked.type_name, &meta), &prior, &planned, &config).await;
        let legacy = reply.value.as_ref().is_some_and(|applied| applied.legacy);
        let (state, private, identity) = pack_remote(reply.value.map(|applied| applied.object), &schema)?;
        Ok(calls::ApplyReply { state, private, diagnostics: diagnostics(reply.problems), legacy, identity })
    }

    async fn import(&self, asked: calls::Import) -> Answer<calls::ImportReply> {
        let schema = self.schema(Mode::Managed, &asked.type_name)?;
        let key =
            Identity::unpack(asked.identity, &schema)?.map_or(ImportKey::Id(asked.id.into()), ImportKey::Identity);
        let reply = self.provider.import(about(&asked.type_name, &None), &key).await;
        let imported = |object| {
            let (state, private, identity) = pack_remote(Some(object), &schema)?;
            Ok(calls::Imported { type_name: asked.type_name.clone(), state, private, identity })
        };
        let objects = reply.value.into_iter().flatten().map(imported).collect::<Answer<_>>()?;
        Ok(calls::ImportReply {
            objects,
            diagnostics: diagnostics(reply.problems),
            deferred: reply.deferred.map(Into::into),
        })
    }

    async fn move_from(&self, asked: calls::Move) -> Answer<calls::MoveReply> {
        let schema = self.schema(Mode::Managed, &asked.type_name)?;
        let provider: ProviderSource =
            asked.source_provider.parse().map_err(|_| Misfit::Unknown(asked.source_provider.clone()))?;
        let source_identity = asked.identity.map(|identity| json(Some(identity)));
        let source = Moved {
            provider: &provider,
            type_name: &asked.source_type,
            schema_version: asked.source_version,
            json: &json(asked.stored),
            private: &asked.private,
            identity: source_identity.as_deref().map(|json| (asked.identity_version, json)),
        };
        let reply = self.provider.move_from(&asked.type_name, source).await;
        let (state, private, identity) = pack_remote(reply.value, &schema)?;
        Ok(calls::MoveReply { state, diagnostics: diagnostics(reply.problems), private, identity })
    }

    async fn read_data(&self, asked: calls::ReadData) -> Answer<calls::ReadDataReply> {
        let (schema, meta) = (self.schema(Mode::Data, &asked.type_name)?, self.meta(asked.meta)?);
        let reply = self.provider.read_data(about(&asked.type_name, &meta), &unpack(asked.config, &schema)?).await;
        let state = pack(reply.value.as_ref(), &schema)?;
        Ok(calls::ReadDataReply {
            state,
            diagnostics: diagnostics(reply.problems),
            deferred: reply.deferred.map(Into::into),
        })
    }

    async fn open(&self, asked: calls::Open) -> Answer<calls::OpenReply> {
        let schema = self.schema(Mode::Ephemeral, &asked.type_name)?;
        let reply = self.provider.open(about(&asked.type_name, &None), &unpack(asked.config, &schema)?).await;
        let (value, lease) = reply.value.unzip();
        let Lease { private, renew_at } = lease.unwrap_or_default();
        Ok(calls::OpenReply {
            diagnostics: diagnostics(reply.problems),
            renew_at: renew_at.map(Into::into),
            result: pack(value.as_ref(), &schema)?,
            private,
            deferred: reply.deferred.map(Into::into),
        })
    }

    async fn renew(&self, asked: calls::Held) -> Answer<calls::RenewReply> {
        let reply = self.provider.renew(&asked.type_name, &Lease { private: asked.private, renew_at: None }).await;
        let Lease { private, renew_at } = reply.value.unwrap_or_default();
        Ok(calls::RenewReply { diagnostics: diagnostics(reply.problems), renew_at: renew_at.map(Into::into), private })
    }

    async fn release(&self, asked: calls::Held) -> Answer<calls::Verdict> {
        verdict(self.provider.release(&asked.type_name, &Lease { private: asked.private, renew_at: None }).await)
    }

    fn call_function(&self, asked: calls::CallFunction) -> Answer<calls::FunctionReply> {
        let signature =
            self.schemas.functions().get(&*asked.name).ok_or_else(|| Misfit::Unknown(asked.name.clone()))?;
        let parameters = signature.parameters.iter().chain(signature.variadic.iter().cycle());
        let arguments = asked.arguments.into_iter().zip(parameters);
        let arguments = arguments.map(|(packed, parameter)| Dynamic::unpack(Some(packed), &parameter.ty));
        Ok(match self.provider.call_function(&asked.name, &arguments.collect::<Result<Vec<_>, _>>()?) {
            Ok(value) => calls::FunctionReply { result: Dynamic::pack(&value, &signature.returns)?, error: None },
            Err(error) => {
                let argument = error.argument.and_then(|position| position.try_into().ok());
                calls::FunctionReply {
                    result: None,
                    error: Some(calls::FunctionError { text: error.message, argument }),
                }
            }
        })
    }
}
