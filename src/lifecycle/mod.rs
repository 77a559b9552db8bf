//! The calls that make up one attempt at one operation. It neither sleeps nor knows the state.
//!
//! Values come in and go out with their marks; providers never see any.

mod connection;
mod diff;
mod likeness;
mod local_exec;
mod provisioner;
pub mod remainder;
mod remote;
mod stored;
#[cfg(test)]
mod tests;
mod write;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

pub use connection::Connection;
pub use diff::{Diff, Wanted, same};
pub use likeness::{FoundBy, is_empty, is_zero};
pub use local_exec::LocalExec;
pub use provisioner::CheckedProvisioner;
pub use remote::OverSsh;
pub use stored::{Placement, decode, encode};

use crate::address::InstanceAddr;
use crate::diagnostic::Severity;
use crate::provider::{Call, DeferReason, ImportKey, ListRequest, Listed, Problem, Provider, Remote, Reply};
use crate::schema::Schema;
use crate::value::{Marks, Value, ValueError};

/// Why an attempt did not get what it asked for.
#[derive(Clone, Debug)]
pub enum CallError {
    /// The provider's errors, which rules may know to be passing.
    Answered(Vec<Problem>),
    Crashed(Vec<Problem>),
    /// The provider broke the protocol's rules, which no retry mends.
    Breach(Problem),
    /// Its answer is within the rules, but cannot be acted on, as when going on would exceed the approved plan.
    Objection(Problem),
    Deferred(DeferReason),
}

/// A configured provider, as one instance uses it.
pub struct Client<'a> {
    pub provider: Arc<dyn Provider>,
    pub schema: Arc<Schema>,
    pub address: &'a InstanceAddr,
    pub meta: Option<Value>,
    pub may_defer: Cell<bool>,
    pub warnings: RefCell<Vec<Problem>>,
}

impl Client<'_> {
    fn call(&self) -> Call<'_> {
        Call {
            type_name: self.address.type_name(),
            address: Some(self.address),
            meta: self.meta.as_ref(),
            may_defer: self.may_defer.get(),
        }
    }

    /// The absence of an object.
    pub fn nothing(&self) -> Remote {
        Value::null(self.schema.block.ty().clone()).into()
    }

    /// Makes a call, keeps its warnings, and gives its value and its error. There may be both.
    async fn exchange<T>(&self, name: &str, call: impl Future<Output = Reply<T>>) -> (Option<T>, Option<CallError>) {
        tracing::debug!("calling {name}");
        let reply = call.await;
        let (errors, warnings): (Vec<_>, _) = reply.problems.into_iter().partition(|it| it.severity == Severity::Error);
        tracing::debug!(errors = errors.len(), crashed = reply.crashed, "{name} returned");
        self.warnings.borrow_mut().extend::<Vec<_>>(warnings);
        let error = if reply.crashed {
            Some(CallError::Crashed(errors))
        } else if !errors.is_empty() {
            Some(CallError::Answered(errors))
        } else {
            reply.deferred.map(CallError::Deferred)
        };
        (reply.value, error)
    }

    /// The same for a call whose value is of no use after an error.
    async fn ask<T>(&self, name: &str, call: impl Future<Output = Reply<T>>) -> Result<T, CallError> {
        match self.exchange(name, call).await {
            (_, Some(error)) => Err(error),
            (Some(value), None) => Ok(value),
            (None, None) => Err(breach("Provider gave no answer", "It returned neither a result nor an error.")),
        }
    }

    pub async fn validate(&self, config: &Value) -> Result<(), CallError> {
        let config = config.unmarked_deep();
        let call = self.provider.validate(self.address.mode(), self.address.type_name(), &config);
        self.exchange("ValidateResourceConfig", call).await.1.map_or(Ok(()), Err)
    }

    /// The object as it is now, with the marks that it had. Its value is null if it is gone.
    pub async fn refresh(&self, object: &Remote) -> Result<Remote, CallError> {
        let mut found = self.ask("ReadResource", self.provider.read(self.call(), &unmarked(object))).await?;
        require_known(&found.value, "after reading it")?;
        if !found.value.is_null() {
            let value = self.schema.block.without_write_only(&self.schema.block.normalise_legacy(&found.value));
            found.value = self.marked_like(&value, &object.value);
        }
        Ok(found)
    }

    /// Imports and reads the object that `key` names. Its value is null if there is none.
    pub async fn import(&self, key: &ImportKey) -> Result<Remote, CallError> {
        let mut found = self.ask("ImportResourceState", self.provider.import(self.call(), key)).await?;
        if found.len() > 1 {
            let (kind, id) = key.label();
            let detail = format!("The {kind} {id:?} names {} objects, and an address holds only one.", found.len());
            return Err(breach("Import gave several objects", detail));
        }
        match found.pop().filter(|object| !object.value.is_null()) {
            Some(object) => self.refresh(&object).await,
            None => Ok(self.nothing()),
        }
    }

    /// The objects of this type that exist. Those that come along are marked as the schema says.
    pub async fn list(&self, request: &ListRequest) -> Result<Vec<Listed>, CallError> {
        let request = ListRequest { config: request.config.unmarked_deep(), ..*request };
        self.ask("ValidateListResourceConfig", self.provider.validate_list(self.address.type_name(), &request)).await?;
        if request.limit == 0 {
            return Ok(Vec::new());
        }
        let mut found = self.ask("ListResource", self.provider.list(self.call(), &request)).await?;
        let block = &self.schema.block;
        for object in found.iter_mut().filter_map(|listed| listed.object.as_mut()) {
            *object = block.mark_sensitive(&block.without_write_only(&block.normalise_legacy(object)));
        }
        Ok(found)
    }

    pub async fn read_data(&self, config: &Value) -> Result<Value, CallError> {
        let value = self.ask("ReadDataSource", self.provider.read_data(self.call(), &config.unmarked_deep())).await?;
        if value.is_null() {
            return Err(breach("Provider produced null object", "Reading the data source gave nothing."));
        }
        require_known(&value, "after reading it")?;
        Ok(self.marked_like(&value, config))
    }

    pub async fn open(&self, config: &Value) -> Result<(Value, crate::provider::Lease), CallError> {
        let (value, lease) =
            self.ask("OpenEphemeralResource", self.provider.open(self.call(), &config.unmarked_deep())).await?;
        Ok((self.marked_like(&value, config).marked(Marks::EPHEMERAL), lease))
    }

    pub async fn plan_action(&self, config: &Value) -> Result<(), CallError> {
        self.ask("PlanAction", self.provider.plan_action(self.call(), &config.unmarked_deep())).await
    }

    /// Runs an action to its end, passing on what it reports.
    pub async fn invoke(&self, config: &Value, show: &dyn Fn(String)) -> Result<(), CallError> {
        let (progress, mut news) = tokio::sync::mpsc::unbounded_channel();
        let config = config.unmarked_deep();
        let pass_on = async {
            while let Some(message) = news.recv().await {
                show(message);
            }
        };
        tokio::join!(self.ask("InvokeAction", self.provider.invoke(self.call(), &config, progress)), pass_on).0
    }

    /// `value`, sensitive wherever `model` is or the schema says.
    pub fn marked_like(&self, value: &Value, model: &Value) -> Value {
        self.schema.block.mark_sensitive(&value.marked_at(&model.paths_marked(Marks::SENSITIVE), Marks::SENSITIVE))
    }
}

fn unmarked(object: &Remote) -> Remote {
    Remote { value: object.value.unmarked_deep(), ..object.clone() }
}

fn breach(summary: &str, detail: impl Into<String>) -> CallError {
    CallError::Breach(Problem::error(summary, format!("{}\n\nThis is a bug in the provider.", detail.into())))
}

/// Fails if the provider has broken the contract in any of these ways.
fn require_none(summary: &str, breaches: Vec<ValueError>) -> Result<(), CallError> {
    if breaches.is_empty() {
        return Ok(());
    }
    Err(breach(summary, breaches.iter().map(ValueError::to_string).collect::<Vec<_>>().join("\n")))
}

fn require_known(value: &Value, when: &str) -> Result<(), CallError> {
    if value.is_wholly_known() {
        return Ok(());
    }
    Err(breach("Provider returned invalid result object", format!("Parts of the object are still unknown {when}.")))
}
