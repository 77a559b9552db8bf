//! One attempt's use of a provider for one instance. This is the one place where its errors meet the rules.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::problems::{describe, describe_all, message_of, misplaced_ephemeral};
use crate::address::{InstanceAddr, Mode, ProviderInstanceAddr, ProviderSource};
use crate::diagnostic::{Blame, Diagnostic, Diagnostics};
use crate::engine::deprecations;
use crate::engine::error::{Cause, ClassifiedError, Error, Result};
use crate::engine::pool::Connection;
use crate::engine::reporter::Reporter;
use crate::engine::run::Run;
use crate::eval::CheckedBody;
use crate::lifecycle::{self, CallError, Client, Diff, Placement, Wanted};
use crate::provider::{DeferReason, ImportKey, Problem, Remote};
use crate::rules::{Activity, Class, Failure, Ruling, Traits};
use crate::scheduler::Reason;
use crate::schema::Schema;
use crate::state::Object;
use crate::value::Value;

/// A call may be what kills its provider, so it gets only a few new ones.
const ATTEMPTS_AFTER_CRASH: u32 = 4;

/// The pauses after which a fresh object that seems to be gone is read again.
const LOOK_AGAIN: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(2)];

pub struct ResourceClient<'c> {
    run: &'c Run,
    reporter: &'c Reporter,
    /// The bare calls. Pass what they give through [`Self::classify`].
    pub calls: Client<'c>,
    pub connection: Rc<Connection>,
    pub provider: &'c ProviderInstanceAddr,
    /// What the attempt is for. The rules put errors of validating and planning down to this.
    activity: Activity,
    /// Absent where the block has left the configuration.
    body: Option<&'c CheckedBody>,
    arguments: OnceCell<Value>,
}

/// An error can come with an object, and then both matter.
pub enum Written {
    Done(Remote),
    Failed { object: Option<Remote>, error: Box<ClassifiedError> },
}

impl<'c> ResourceClient<'c> {
    pub(super) fn new(
        run: &'c Run,
        reporter: &'c Reporter,
        calls: Client<'c>,
        connection: Rc<Connection>,
        provider: &'c ProviderInstanceAddr,
        activity: Activity,
    ) -> Self {
        let body = run.prepared.resources.get(&calls.address.resource.block()).map(|resource| &resource.body);
        Self { run, reporter, calls, connection, provider, activity, body, arguments: OnceCell::new() }
    }

    pub fn address(&self) -> &'c InstanceAddr {
        self.calls.address
    }

    pub fn source(&self) -> &'c ProviderSource {
        &self.provider.config.source
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.calls.schema
    }

    pub fn traits(&self) -> Traits {
        self.run.rules().traits(self.source(), self.address().type_name())
    }

    /// Says which configuration or stored object the calls are about, since an error may quote the names in it.
    pub fn is_about(&self, arguments: &Value) {
        self.arguments.get_or_init(|| arguments.clone());
    }

    pub async fn validate(&self, config: &Value) -> Result<()> {
        self.is_about(config);
        self.run.secrets.learn(&self.schema().block.mark_sensitive(config));
        misplaced_ephemeral(&self.schema().block, self.body, config, self.address())?;

        // The provider is not asked again about what it has accepted without a word, which spares most writes a call.
        let validated = &self.connection.validated;
        let hash = validated.borrow().hasher().hash_one((self.address().mode(), self.address().type_name(), config));
        if validated.borrow().contains(&hash) {
            return Ok(());
        }
        self.classify(self.activity, self.calls.validate(config).await)?;
        if self.calls.warnings.borrow().is_empty() {
            validated.borrow_mut().insert(hash);
        }
        Ok(())
    }

    /// The object as it is now. Its value is null if it is gone.
    pub async fn refresh(&self, object: &Remote) -> Result<Remote> {
        Ok(self.calls.refresh(object).await.map_err(|error| self.failed_in_cloud(Activity::Read, error))?)
    }

    /// The same for an object that was written moments ago, which a lagging replica would report as gone.
    pub async fn refresh_fresh(&self, object: &Remote) -> Result<Remote> {
        for pause in LOOK_AGAIN {
            let found = self.refresh(object).await?;
            if !found.value.is_null() {
                return Ok(found);
            }
            tokio::time::sleep(pause).await;
        }
        self.refresh(object).await
    }

    /// Whether this run, or one just before it, wrote or deleted the object.
    pub fn is_fresh(&self, object: &Value) -> bool {
        let names = self.run.rules().names_of(self.source(), self.address().type_name(), object);
        names.into_iter().any(|name| self.run.recent.contains(name))
    }

    /// Its value is null if there is no object of that id.
    pub async fn import(&self, id: &str) -> Result<Remote> {
        self.import_by(&ImportKey::Id(id.into())).await
    }

    pub async fn import_by(&self, key: &ImportKey) -> Result<Remote> {
        self.classify(Activity::Read, self.calls.import(key).await)
    }

    pub async fn read_data(&self, config: &Value) -> Result<Value> {
        let read = self.calls.read_data(config).await;
        if *self.source() == ProviderSource::terraform() {
            let problems = &mut self.calls.warnings.borrow_mut();
            self.reporter.report(deprecations::of_remote_outputs(self.run.config(), self.address(), problems));
        }
        Ok(read.map_err(|error| self.failed_in_cloud(Activity::Read, error))?)
    }

    pub async fn diff(&self, prior: &Remote, wanted: &Wanted<'_>) -> Result<Diff> {
        self.classify(self.activity, self.calls.diff(prior, wanted).await)
    }

    /// Plans again now that the inputs are known. What the approved plan knew must still hold.
    pub async fn confirm(&self, prior: &Remote, wanted: &Wanted<'_>, approved: &Value) -> Result<Diff> {
        let diff = self.diff(prior, wanted).await?;
        let departures = diff.departures_from(&self.schema().block, approved);
        if departures.is_empty() {
            return Ok(diff);
        }
        let detail = format!(
            "With the values learned during the apply, it differs from what was approved:\n{}\n\n\
             An object that it refers to got another value than was planned, or a file that it reads has changed.",
            departures.join("\n")
        );
        Err(Error::Outdated(self.error(format!("The plan for {} is out of date", self.address()), detail).into()))
    }

    /// A provider gives no words with a deferral, and may blame unknown values where there are none. Asked again
    /// without leave to defer, it says what it lacks.
    pub async fn explain_deferral(&self, error: Error) -> Error {
        let Error::Provider(mut error) = error else { return error };
        let is_known = |config: &&Value| config.is_wholly_known() && self.connection.config.is_wholly_known();
        let (Cause::Deferral(_), Some(config)) = (error.cause, self.arguments.get().filter(is_known)) else {
            return error.into();
        };
        error.cause = Cause::Deferral(DeferReason::AbsentPrerequisite);
        self.calls.may_defer.set(false);
        let refusal = match self.address().mode() {
            Mode::Managed => self.calls.diff(&self.calls.nothing(), &Wanted::exactly(config)).await.err(),
            _ => self.calls.read_data(config).await.err(),
        };
        if let Some(CallError::Answered(problems)) = refusal {
            let said = self.run.secrets.redact(&message_of(&problems));
            let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
            let detail = "The provider cannot plan it until that has changed, so it is deferred to a later round.";
            self.reporter.report(self.error(said, detail).into_warning());
        }
        error.into()
    }

    /// What the provider wants to be given back with the delete of `object`.
    pub async fn plan_delete(&self, object: &Remote) -> Result<Vec<u8>> {
        if !self.run.prepared.schemas[self.source()].plans_destroy() {
            return Ok(object.private.clone());
        }
        self.classify(self.activity, self.calls.plan_delete(object).await)
    }

    pub async fn write(&self, prior: &Remote, diff: &Diff) -> Written {
        let activity = if prior.value.is_null() { Activity::Create } else { Activity::Update };
        match self.calls.write(prior, diff).await {
            Ok(object) => Written::Done(object),
            Err(failed) => {
                Written::Failed { object: failed.object, error: self.failed_in_cloud(activity, failed.error) }
            }
        }
    }

    pub async fn delete(&self, object: &Remote) -> Result<(), Box<ClassifiedError>> {
        self.calls.delete(object).await.map_err(|error| self.failed_in_cloud(Activity::Delete, error))
    }

    /// The object in the form that the state keeps.
    pub fn encode(&self, object: &Remote, placement: Placement) -> Result<Object> {
        self.classify(self.activity, lifecycle::encode(self.schema(), object, placement))
    }

    pub fn classify<T>(&self, activity: Activity, result: Result<T, CallError>) -> Result<T> {
        result.map_err(|error| self.classified(activity, error).into())
    }

    /// A provisioner's failure, on which only the user's rules have a say.
    pub fn provisioner_error(&self, message: String, diagnostics: Diagnostics) -> Box<ClassifiedError> {
        self.finish(Cause::Answer, self.ruling(Activity::Provision, &message), message, diagnostics)
    }

    /// A refusal of our own, for an object that has to show, or to go, before anything more can be done.
    pub fn not_visible(&self, message: &str) -> Error {
        let ruling = Ruling::of_class(Class::Retry(Reason::Propagating));
        let diagnostics = self.error("Object is not visible", message).into();
        let mut error = self.finish(Cause::Objection, ruling, message.into(), diagnostics);
        error.follows_own_write = true;
        error.into()
    }

    /// An error of our own about this instance.
    pub fn error(&self, summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
        describe(&Problem::error(summary, detail), self.body).about(self.address())
    }

    /// For a call that reaches the cloud, whose error may pass although no rule knows it.
    fn failed_in_cloud(&self, activity: Activity, error: CallError) -> Box<ClassifiedError> {
        let mut error = self.classified(activity, error);
        if error.cause == Cause::Answer && error.ruling.class == Class::Unrecognised && !error.ruling.is_denial {
            let message = self.run.secrets.redact(&error.message);
            error.rule_to_paste = self.run.rules().rule_for(&self.failure(activity, &message));
        }
        error
    }

    fn classified(&self, activity: Activity, error: CallError) -> Box<ClassifiedError> {
        let (cause, problems) = match error {
            CallError::Answered(problems) => (Cause::Answer, problems),
            CallError::Crashed(problems) => (Cause::Crash, problems),
            CallError::Breach(problem) => (Cause::Breach, vec![problem]),
            CallError::Objection(problem) => (Cause::Objection, vec![problem]),
            CallError::Deferred(reason) => {
                // Planning takes it for a deferral, and never shows this.
                let detail = "The provider asked to defer a call that cannot wait for a later round.";
                (Cause::Deferral(reason), vec![Problem::error("Provider deferred too late", detail)])
            }
        };
        let message = message_of(&problems);
        let mut diagnostics = describe_all(&problems, self.body, self.address());
        let ruling = match cause {
            Cause::Answer => self.ruling(activity, &message),
            Cause::Crash => self.note_crash(&message),
            Cause::Breach => {
                diagnostics.iter_mut().for_each(|diagnostic| diagnostic.blame = Blame::Provider);
                Ruling::of_class(Class::Permanent)
            }
            Cause::Objection | Cause::Deferral(_) | Cause::Unmet => Ruling::of_class(Class::Permanent),
        };
        self.finish(cause, ruling, message, diagnostics)
    }

    fn ruling(&self, activity: Activity, message: &str) -> Ruling {
        let (rules, failure) = (self.run.rules(), self.failure(activity, message));
        let ruling = rules.classify(&failure);
        // The calls in flight keep the old process until they end.
        if ruling.class != Class::Permanent && rules.is_remembered(&failure) {
            self.connection.lose(&self.calls.provider);
        }
        ruling
    }

    fn failure<'f>(&'f self, activity: Activity, message: &'f str) -> Failure<'f> {
        Failure {
            provider: self.source(),
            type_name: self.address().type_name(),
            address: Some(self.address()),
            activity,
            message,
            arguments: self.arguments.get(),
        }
    }

    fn note_crash(&self, last_output: &str) -> Ruling {
        if self.connection.lose(&self.calls.provider) {
            let is_ending = self.run.is_interrupted() || self.run.deadline().is_some_and(|at| at <= Instant::now());
            let summary =
                format!("{} crashed{}", self.provider, if is_ending { "" } else { ", and will be started again" });
            self.reporter.report(Diagnostic::warning(summary, last_output));
        }
        let mut ruling = Ruling::of_class(Class::Retry(Reason::Transient));
        ruling.leaves_doubt = true;
        ruling.pacing.max_attempts = Some(ATTEMPTS_AFTER_CRASH);
        ruling
    }

    fn finish(&self, cause: Cause, ruling: Ruling, message: String, diagnostics: Diagnostics) -> Box<ClassifiedError> {
        let mut error = ClassifiedError::new(cause, ruling, message, diagnostics);
        error.arguments = self.arguments.get().cloned();
        if error.ruling.needs_suspect {
            error.missing = self.run.rules().missing_names(&self.failure(self.activity, &error.message));
        }
        error
    }
}

impl Drop for ResourceClient<'_> {
    fn drop(&mut self) {
        self.reporter.report(describe_all(&self.calls.warnings.take(), self.body, self.address()));
    }
}
