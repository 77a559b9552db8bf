//! What the engine asks of a provider, in plain values. No value that crosses this boundary has marks.

pub mod builtin;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

use crate::Str;
use crate::address::{InstanceAddr, Mode, ProviderConfigAddr, ProviderSource};
use crate::diagnostic::{Diagnostic, Severity};
use crate::schema::Schemas;
use crate::value::{Path, Value};

/// The providers that a run may use.
#[async_trait]
pub trait Providers: Send + Sync {
    async fn schemas(&self, source: &ProviderSource) -> Result<Arc<dyn Schemas>, Diagnostic>;
    /// Starts a new, unconfigured instance. It ends when it is closed or dropped.
    async fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic>;
    /// The same for one that is about to get this configuration. A test may give a mock.
    async fn start_for(&self, config: &ProviderConfigAddr) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.start(&config.source).await
    }
    /// The source under the host name that it was installed from, and its version if it has one.
    fn installed(&self, source: &ProviderSource) -> (ProviderSource, Option<String>);

    /// Ends each process that does not answer at all.
    async fn end_frozen(&self) {}

    /// The outputs of the remote states that have been read, and that were saved at most so long ago.
    fn remote_outputs_saved_within(&self, _age: std::time::Duration) -> Vec<Value> {
        Vec::new()
    }
}

/// An error or warning in the provider's own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    pub summary: String,
    pub detail: String,
    pub path: Option<Path>,
}

impl Problem {
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Error, summary: summary.into(), detail: detail.into(), path: None }
    }
}

/// A value and errors can come together: a failed apply may still have made something.
#[derive(Clone, Debug)]
pub struct Reply<T> {
    pub value: Option<T>,
    pub problems: Vec<Problem>,
    /// The provider cannot answer yet, and says why.
    pub deferred: Option<DeferReason>,
    /// No answer came, because the provider died. The problems hold its last output.
    pub crashed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeferReason {
    ResourceConfigUnknown,
    ProviderConfigUnknown,
    AbsentPrerequisite,
}

impl<T> Reply<T> {
    pub fn ok(value: T) -> Self {
        Self { value: Some(value), problems: Vec::new(), deferred: None, crashed: false }
    }

    pub fn error(problem: Problem) -> Self {
        Self { value: None, problems: vec![problem], deferred: None, crashed: false }
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.severity == Severity::Error)
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Reply<U> {
        Reply { value: self.value.map(change), problems: self.problems, deferred: self.deferred, crashed: self.crashed }
    }

    fn unsupported(what: &str) -> Self {
        Self::error(Problem::error("Unsupported operation", format!("This provider does not support {what}.")))
    }
}

/// A remote object as the provider describes it. A null value means that there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    pub value: Value,
    pub private: Vec<u8>,
    pub identity: Option<Value>,
}

impl From<Value> for Remote {
    fn from(value: Value) -> Self {
        Self { value, private: Vec::new(), identity: None }
    }
}

/// What a call is about.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub type_name: &'a str,
    /// Never sent to a plugin, and absent when we are served as one. Injected faults are keyed by it.
    pub address: Option<&'a InstanceAddr>,
    /// The module's `provider_meta`.
    pub meta: Option<&'a Value>,
    /// If not, the provider must answer or fail.
    pub may_defer: bool,
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub object: Remote,
    pub requires_replace: Vec<Path>,
    /// The legacy SDK is allowed to break the plan contract.
    pub legacy: bool,
}

#[derive(Clone, Debug)]
pub struct Applied {
    pub object: Remote,
    pub legacy: bool,
}

/// What an import names its object by. A saved plan has an id as a string, and an identity as any other value.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ImportKey {
    Id(Str),
    Identity(Value),
}

/// The derived one would buffer its input, and a value's type can only be read from the JSON itself.
impl<'de> Deserialize<'de> for ImportKey {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<serde_json::value::RawValue>::deserialize(deserializer)?;
        let id = serde_json::from_str(json.get()).map(Self::Id);
        id.or_else(|_| serde_json::from_str(json.get()).map(Self::Identity)).map_err(serde::de::Error::custom)
    }
}

impl ImportKey {
    /// `id` or `identity`, and a text for people.
    pub fn label(&self) -> (&'static str, Str) {
        let identity = match self {
            Self::Id(id) => return ("id", id.clone()),
            Self::Identity(identity) => identity,
        };
        let mut parts = Vec::new();
        for (name, value) in identity.fields().into_iter().flat_map(|fields| fields.iter()) {
            match value.as_str() {
                Some(text) => parts.push(format!("{name}={text}")),
                None if value.is_null() => {}
                None => parts.push(format!("{name}={}", value.to_plain_json().unwrap_or_default())),
            }
        }
        ("identity", parts.join(",").into())
    }
}

/// What a `list` block asks for.
#[derive(Clone, Debug)]
pub struct ListRequest {
    pub config: Value,
    /// Whether each result comes with its object.
    pub include_resource: bool,
    pub limit: u64,
}

/// One result of a list.
#[derive(Clone, Debug)]
pub struct Listed {
    pub identity: Value,
    pub display_name: String,
    pub object: Option<Value>,
}

/// A stored object on its way to another resource type.
#[derive(Clone, Copy, Debug)]
pub struct Moved<'a> {
    pub provider: &'a ProviderSource,
    pub type_name: &'a str,
    pub schema_version: u64,
    pub json: &'a str,
    pub private: &'a [u8],
    /// The version of its schema, and its JSON.
    pub identity: Option<(u64, &'a str)>,
}

/// The hold on an open ephemeral resource.
#[derive(Clone, Debug, Default)]
pub struct Lease {
    pub private: Vec<u8>,
    pub renew_at: Option<std::time::SystemTime>,
}

#[derive(Clone, Debug)]
pub struct FunctionError {
    pub message: String,
    pub argument: Option<usize>,
}

#[async_trait]
pub trait Provider: Send + Sync {
    /// Returns the configuration, with any defaults that the provider adds.
    async fn validate_config(&self, config: &Value) -> Reply<Value>;
    async fn configure(&self, config: &Value) -> Reply<()>;
    async fn validate(&self, mode: Mode, type_name: &str, config: &Value) -> Reply<()>;
    /// Reads attributes that were stored under an older or the current schema.
    async fn upgrade(&self, type_name: &str, schema_version: u64, json: &str) -> Reply<Value>;
    async fn read(&self, call: Call<'_>, current: &Remote) -> Reply<Remote>;
    /// `prior` is null for a create; `proposed` and `config` are null for a delete.
    async fn plan(&self, call: Call<'_>, prior: &Remote, proposed: &Value, config: &Value) -> Reply<Planned>;
    async fn apply(&self, call: Call<'_>, prior: &Value, planned: &Remote, config: &Value) -> Reply<Applied>;
    /// The objects of the asked type that the key names. They still need a read.
    async fn import(&self, call: Call<'_>, key: &ImportKey) -> Reply<Vec<Remote>>;
    async fn read_data(&self, call: Call<'_>, config: &Value) -> Reply<Value>;

    async fn upgrade_identity(&self, _type_name: &str, _version: u64, _json: &str) -> Reply<Value> {
        Reply::unsupported("resource identities")
    }

    async fn validate_list(&self, _type_name: &str, _request: &ListRequest) -> Reply<()> {
        Reply::unsupported("list resources")
    }

    /// The objects of a managed type that exist, up to the request's limit.
    async fn list(&self, _call: Call<'_>, _request: &ListRequest) -> Reply<Vec<Listed>> {
        Reply::unsupported("list resources")
    }

    async fn move_from(&self, _type_name: &str, _source: Moved<'_>) -> Reply<Remote> {
        Reply::unsupported("moving objects between resource types")
    }

    async fn open(&self, _call: Call<'_>, _config: &Value) -> Reply<(Value, Lease)> {
        Reply::unsupported("ephemeral resources")
    }

    async fn renew(&self, _type_name: &str, _lease: &Lease) -> Reply<Lease> {
        Reply::unsupported("ephemeral resources")
    }

    async fn release(&self, _type_name: &str, _lease: &Lease) -> Reply<()> {
        Reply::unsupported("ephemeral resources")
    }

    async fn plan_action(&self, _call: Call<'_>, _config: &Value) -> Reply<()> {
        Reply::unsupported("actions")
    }

    /// Runs an action to its end, and sends what it reports on the way to `progress`.
    async fn invoke(&self, _call: Call<'_>, _config: &Value, _progress: UnboundedSender<String>) -> Reply<()> {
        Reply::unsupported("actions")
    }

    /// Blocks, because the evaluator never waits. The arguments fit the function's signature.
    fn call_function(&self, name: &str, _arguments: &[Value]) -> Result<Value, FunctionError> {
        Err(FunctionError { message: format!("this provider has no function {name:?}"), argument: None })
    }

    /// Asks the calls in flight to end soon.
    async fn stop(&self) {}

    /// Lets the provider shut down in order.
    async fn close(&self) {}
}
