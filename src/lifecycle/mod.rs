//! The calls that make up one attempt at one operation. It neither sleeps nor knows the state.
//!
//! Values come in and go out with their marks; providers never see any.

mod diff;
mod likeness;
mod provision;
pub mod remainder;
mod stored;
mod write;

use std::cell::RefCell;
use std::sync::Arc;

pub use diff::{Diff, Wanted, same};
pub use provision::LocalExec;
pub use stored::{Placement, decode, encode};
pub use write::Written;

use crate::address::InstanceAddr;
use crate::diagnostic::Severity;
use crate::provider::{Call, DeferReason, ImportKey, Problem, Provider, Remote, Reply};
use crate::schema::Schema;
use crate::value::{Marks, Value, ValueError};

/// Why an attempt did not get what it asked for.
#[derive(Clone, Debug)]
pub enum Trouble {
    /// The provider's errors, which rules may know to be passing.
    Refused(Vec<Problem>),
    Crashed(Vec<Problem>),
    /// The provider broke the protocol's rules, which no retry mends.
    Broken(Problem),
    Deferred(DeferReason),
}

/// A configured provider, as one instance uses it.
pub struct Client<'a> {
    pub provider: Arc<dyn Provider>,
    pub schema: Arc<Schema>,
    pub address: &'a InstanceAddr,
    pub meta: Option<Value>,
    pub warnings: RefCell<Vec<Problem>>,
}

impl Client<'_> {
    fn call(&self) -> Call<'_> {
        Call { type_name: self.address.type_name(), address: Some(self.address), meta: self.meta.as_ref() }
    }

    /// The absence of an object.
    pub fn nothing(&self) -> Remote {
        Value::null(self.schema.block.ty().clone()).into()
    }

    /// Splits a reply into its value and its trouble, and keeps its warnings.
    fn open_reply<T>(&self, reply: Reply<T>) -> (Option<T>, Option<Trouble>) {
        let (errors, warnings): (Vec<_>, _) = reply.problems.into_iter().partition(|it| it.severity == Severity::Error);
        self.warnings.borrow_mut().extend::<Vec<_>>(warnings);
        let trouble = match reply.deferred {
            _ if reply.crashed => Some(Trouble::Crashed(errors)),
            _ if !errors.is_empty() => Some(Trouble::Refused(errors)),
            deferred => deferred.map(Trouble::Deferred),
        };
        (reply.value, trouble)
    }

    pub fn accept<T>(&self, reply: Reply<T>) -> Result<T, Trouble> {
        match self.open_reply(reply) {
            (_, Some(trouble)) => Err(trouble),
            (Some(value), None) => Ok(value),
            (None, None) => Err(broken("Provider gave no answer", "It returned neither a result nor an error.")),
        }
    }

    pub async fn validate(&self, config: &Value) -> Result<(), Trouble> {
        let reply =
            self.provider.validate(self.address.mode(), self.address.type_name(), &config.unmarked_deep()).await;
        self.open_reply(reply).1.map_or(Ok(()), Err)
    }

    /// The object as it is now, with the marks that it had. Its value is null if it is gone.
    pub async fn refresh(&self, object: &Remote) -> Result<Remote, Trouble> {
        let mut found = self.accept(self.provider.read(self.call(), &unmarked(object)).await)?;
        require_known(&found.value, "after reading it")?;
        if !found.value.is_null() {
            let value = self.schema.block.without_write_only(&self.schema.block.normalise_legacy(&found.value));
            found.value = self.marked_like(&value, &object.value);
        }
        Ok(found)
    }

    /// Imports and reads the object of that id. Its value is null if there is none.
    pub async fn import(&self, id: &str) -> Result<Remote, Trouble> {
        let mut found = self.accept(self.provider.import(self.call(), &ImportKey::Id(id.into())).await)?;
        if found.len() > 1 {
            let detail = format!("The id {id:?} names {} objects, and an address holds only one.", found.len());
            return Err(broken("Import gave several objects", detail));
        }
        match found.pop().filter(|object| !object.value.is_null()) {
            Some(object) => self.refresh(&object).await,
            None => Ok(self.nothing()),
        }
    }

    pub async fn read_data(&self, config: &Value) -> Result<Value, Trouble> {
        let value = self.accept(self.provider.read_data(self.call(), &config.unmarked_deep()).await)?;
        if value.is_null() {
            return Err(broken("Provider produced null object", "Reading the data source gave nothing."));
        }
        require_known(&value, "after reading it")?;
        Ok(self.marked_like(&value, config))
    }

    pub async fn open(&self, config: &Value) -> Result<(Value, crate::provider::Lease), Trouble> {
        let (value, lease) = self.accept(self.provider.open(self.call(), &config.unmarked_deep()).await)?;
        Ok((self.marked_like(&value, config).marked(Marks::EPHEMERAL), lease))
    }

    /// `value`, sensitive wherever `model` is or the schema says.
    pub fn marked_like(&self, value: &Value, model: &Value) -> Value {
        self.schema.block.mark_sensitive(&value.marked_at(&model.paths_marked(Marks::SENSITIVE), Marks::SENSITIVE))
    }
}

fn unmarked(object: &Remote) -> Remote {
    Remote { value: object.value.unmarked_deep(), ..object.clone() }
}

const PROVIDER_BUG: &str = "This is a bug in the provider.";

/// Whether the diagnostic reports that a provider broke the contract.
pub fn blames_provider(diagnostic: &crate::diagnostic::Diagnostic) -> bool {
    diagnostic.detail.contains(PROVIDER_BUG)
}

fn broken(summary: &str, detail: impl Into<String>) -> Trouble {
    Trouble::Broken(Problem::error(summary, format!("{}\n\n{PROVIDER_BUG}", detail.into())))
}

/// Fails if the provider has broken the contract in any of these ways.
fn require_none(summary: &str, breaches: Vec<ValueError>) -> Result<(), Trouble> {
    if breaches.is_empty() {
        return Ok(());
    }
    Err(broken(summary, breaches.iter().map(ValueError::to_string).collect::<Vec<_>>().join("\n")))
}

fn require_known(value: &Value, when: &str) -> Result<(), Trouble> {
    if value.is_wholly_known() {
        return Ok(());
    }
    Err(broken("Provider returned invalid result object", format!("Parts of the object are still unknown {when}.")))
}
