//! One attempt's use of a provider for one instance, and what the rules make of its errors.

use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::rc::Rc;

use super::connections::{Connection, Timing};
use super::drive::Setback;
use super::event::Label;
use super::world::World;
use crate::address::{InstanceAddr, ProviderInstanceAddr};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Severity};
use crate::eval::Form;
use crate::lifecycle::{Client, Trouble};
use crate::provider::Problem;
use crate::rules::{Activity, Class, Failure, Ruling};
use crate::scheduler::{Outcome, Pacing, Reason, Refusal};
use crate::value::{Marks, Path, Value};

/// A call may be what kills its provider, so it gets only a few new ones.
const ATTEMPTS_AFTER_CRASH: NonZeroU32 = NonZeroU32::new(4).expect("four is not zero");

pub struct Visit<'w, 'e> {
    world: &'w World<'e>,
    client: Client<'w>,
    connection: Rc<Connection>,
    pub provider_address: &'w ProviderInstanceAddr,
    /// Absent where the block has left the configuration.
    form: Option<&'e Form>,
    /// The configuration or the stored value, whose names an error may quote.
    pub arguments: std::cell::OnceCell<Value>,
}

/// A provider's error, with the rules' word on it.
pub struct Judged {
    pub ruling: Ruling,
    /// As the provider gave it, so it may hold secrets.
    pub message: String,
    pub diagnostics: Diagnostics,
}

impl<'e> World<'e> {
    pub async fn visit<'w>(
        &'w self,
        address: &'w InstanceAddr,
        provider: &'w ProviderInstanceAddr,
        timing: Timing,
    ) -> Result<Visit<'w, 'e>> {
        let prepared = &self.engine.prepared;
        let (block, source) = (address.resource.block(), &provider.config.source);
        let schema =
            prepared.schema(source, &block.name, &*self.engine.setup.providers).map_err(|it| it.about(address))?;
        let meta = prepared.provider_meta.get(&(block.module.clone(), source.clone()));
        let meta = meta.map(|form| self.site(&self.root()).fill(form)).transpose()?;
        let connection = self.connection(provider, timing)?;
        let client =
            Client { provider: self.connect(&connection).await?, schema, address, meta, warnings: Default::default() };
        let form = prepared.resources.get(&block).map(|resource| &resource.form);
        Ok(Visit { world: self, client, connection, provider_address: provider, form, arguments: Default::default() })
    }

    /// The attribute that best names an object, unless it is secret.
    pub fn label(&self, value: &Value) -> Option<Label> {
        ["id", "name"].into_iter().find_map(|name| {
            let text = value.get(name).filter(|it| (it.marks() | value.marks()).is_empty())?.as_str()?;
            Some((name, self.engine.secrets.redact(text).into()))
        })
    }
}

impl Visit<'_, '_> {
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// The provider is not asked again about what it has accepted, which spares most writes a call.
    pub async fn validate_once(&self, config: &Value) -> Result<(), Trouble> {
        self.arguments.get_or_init(|| config.clone());
        let validated = &self.connection.validated;
        let hash = validated.borrow().hasher().hash_one((self.address.mode(), self.address.type_name(), config));
        if !validated.borrow().contains(&hash) {
            self.validate(config).await?;
            validated.borrow_mut().extend(self.warnings.borrow().is_empty().then_some(hash));
        }
        Ok(())
    }

    /// Ephemeral values may go only where the provider promises not to store them.
    pub fn refuse_ephemeral(&self, config: &Value) -> Result<()> {
        self.world.engine.secrets.learn(&self.schema.block.mark_sensitive(config));
        misplaced_ephemeral(&self.schema.block, self.form, config, self.address)
    }

    pub fn judge(&self, activity: Activity, trouble: Trouble) -> Judged {
        let fixed = |class, leaves_doubt| Ruling {
            class,
            rule: None,
            needs_suspect: false,
            leaves_doubt,
            made_object: false,
            in_read: false,
            already_exists: false,
            recreate: false,
            pacing: Pacing::default(),
        };
        let (problems, ruling) = match trouble {
            Trouble::Refused(problems) => {
                let ruling = self.classify(activity, &message_of(&problems));
                (problems, ruling)
            }
            Trouble::Crashed(problems) => {
                if self.connection.lose(&self.provider) {
                    let summary = format!("{} crashed, and will be started again", self.provider_address);
                    self.world.report(Diagnostic::warning(summary, message_of(&problems)));
                }
                let mut ruling = fixed(Class::Retry(Reason::Transient), true);
                ruling.pacing.max_attempts = Some(ATTEMPTS_AFTER_CRASH.get());
                (problems, ruling)
            }
            Trouble::Broken(problem) => (vec![problem], fixed(Class::Permanent, false)),
            Trouble::Deferred(_) => {
                let detail = "The provider asked to defer a call that cannot wait for a later round.";
                (vec![Problem::error("Provider deferred too late", detail)], fixed(Class::Permanent, false))
            }
        };
        let diagnostics = problems.iter().map(|problem| self.describe(problem)).collect();
        Judged { ruling, message: message_of(&problems), diagnostics }
    }

    pub fn classify(&self, activity: Activity, message: &str) -> Ruling {
        let (provider, address) = (&self.provider_address.config.source, self.address);
        self.world.engine.setup.rules.classify(&Failure {
            provider,
            type_name: address.type_name(),
            address: Some(address),
            activity,
            message,
            arguments: self.arguments.get(),
        })
    }

    fn describe(&self, problem: &Problem) -> Diagnostic {
        describe(problem, self.form).about(self.address)
    }

    /// A refusal of our own, for an object that has to show, or to go, before anything more can be done.
    pub fn not_visible(&self, message: &str) -> Setback {
        let mut refusal = Refusal::new(Reason::Propagating);
        refusal.outside_suspect = true;
        let diagnostics = self.error("Object is not visible", message).into();
        Setback { outcome: Outcome::NotReadyYet(refusal), message: message.into(), diagnostics }
    }

    /// An error of our own about this instance.
    pub fn error(&self, summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
        self.describe(&Problem::error(summary, detail))
    }
}

impl<'w> Deref for Visit<'w, '_> {
    type Target = Client<'w>;

    fn deref(&self) -> &Self::Target {
        &self.client
    }
}

impl Drop for Visit<'_, '_> {
    fn drop(&mut self) {
        let warnings = self.client.warnings.take();
        self.world.report(warnings.iter().map(|warning| self.describe(warning)).collect::<Diagnostics>());
    }
}

impl Judged {
    /// The refusal that the ruling asks for, without suspects.
    pub fn refusal(&self) -> Option<Refusal> {
        let Class::Retry(reason) = self.ruling.class else { return None };
        let mut refusal = Refusal::new(reason);
        refusal.needs_suspect = self.ruling.needs_suspect;
        refusal.pacing = self.ruling.pacing.clone();
        Some(refusal)
    }

    pub fn setback(self, outcome: Outcome) -> Setback {
        Setback { outcome, message: self.message, diagnostics: self.diagnostics }
    }
}

pub fn describe(problem: &Problem, form: Option<&Form>) -> Diagnostic {
    let span = form.map(|form| form.span_of(problem.path.as_ref().unwrap_or(&Path::default())).clone());
    Diagnostic { severity: problem.severity, span, ..Diagnostic::error(&problem.summary, &problem.detail) }
}

/// The errors as one text, for rules to match.
pub fn message_of(problems: &[Problem]) -> String {
    let errors = problems.iter().filter(|problem| problem.severity == Severity::Error);
    let parts = errors.flat_map(|problem| [&problem.summary, &problem.detail]).map(|part| part.trim());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

pub fn misplaced_ephemeral(
    schema: &crate::schema::Block,
    form: Option<&Form>,
    config: &Value,
    address: &InstanceAddr,
) -> Result<()> {
    if !config.marks_deep().contains(Marks::EPHEMERAL) || address.mode() == crate::address::Mode::Ephemeral {
        return Ok(());
    }
    let refuse = |path: Path| {
        let detail = format!(
            "{address}{path} would be stored in the plan and the state. Only write-only arguments take ephemeral values."
        );
        describe(
            &Problem { path: Some(path), ..Problem::error("Ephemeral value used in non-ephemeral context", detail) },
            form,
        )
    };
    schema.misplaced_ephemeral(config).into_iter().map(refuse).collect::<Diagnostics>().or(())
}
