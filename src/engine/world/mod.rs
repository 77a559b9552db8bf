//! Everything that expressions can see during one walk: module instances, named values and objects.
//!
//! Named values are computed when first asked for, and remembered. The order of the walk guarantees that their
//! inputs are final by then. An error in one is reported once, and whatever reads it fails with an empty error.

mod frames;
mod named;
mod site;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub use frames::{Each, Frame};
pub use site::{Luck, Site};

use self::frames::Frames;
use self::named::Memo;
use super::Engine;
use super::conditions::Ledger;
use super::connections::Links;
use super::ephemeral::Leases;
use crate::address::{BlockAddr, InstanceAddr};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::eval::Environment;
use crate::lifecycle;
use crate::order::References;
use crate::state::State;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Each module has one instance, and root variables and all objects are unknown.
    Validate,
    Plan,
    Apply,
    Console,
}

/// Why expressions cannot see a block's instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hidden {
    Deferred,
    Failed,
}

pub struct World<'e> {
    pub engine: &'e Engine,
    pub config: &'e Config,
    pub references: Rc<References>,
    pub phase: Phase,
    pub state: RefCell<State>,
    pub ledger: Ledger,
    pub links: Links,
    pub leases: Leases,
    /// Root variables that a plan has fixed. They come before those that the engine was given.
    pub fixed_variables: std::collections::BTreeMap<crate::Str, Value>,
    /// The run makes no instances, so a managed resource has those that are stored, whatever its repetition says.
    pub only_stored: bool,
    environment: Environment,
    frames: Frames<'e>,
    memo: Memo,
    /// What expressions see in place of the stored objects.
    instances: RefCell<HashMap<InstanceAddr, Value>>,
    hidden: RefCell<HashMap<BlockAddr, Hidden>>,
    diagnostics: RefCell<Diagnostics>,
}

impl<'e> World<'e> {
    pub fn new(engine: &'e Engine, phase: Phase, state: State, planned_at: jiff::Timestamp) -> Result<Self> {
        let config = &*engine.setup.config;
        Ok(Self {
            engine,
            config,
            references: engine.references_with(state.resources.keys().map(|it| it.block()).collect())?,
            phase,
            state: RefCell::new(state),
            ledger: Ledger::default(),
            links: Links::default(),
            leases: Leases::default(),
            fixed_variables: Default::default(),
            only_stored: phase == Phase::Console,
            environment: Environment {
                dir: engine.setup.dir.clone(),
                planned_at: (phase != Phase::Validate).then_some(planned_at),
                console: phase == Phase::Console,
            },
            frames: Frames::new(config.root()),
            memo: Memo::default(),
            instances: RefCell::default(),
            hidden: RefCell::default(),
            diagnostics: RefCell::default(),
        })
    }

    pub fn set_instance(&self, address: &InstanceAddr, value: Value) {
        self.engine.secrets.learn(&value);
        self.memo.forget(&address.resource);
        self.instances.borrow_mut().insert(address.clone(), value);
    }

    /// The value that was set or, failing that, the stored one.
    pub fn instance(&self, address: &InstanceAddr, schema: &crate::schema::Schema) -> Option<Value> {
        if let Some(value) = self.instances.borrow().get(address) {
            return Some(value.clone());
        }
        let state = self.state.borrow();
        let value = lifecycle::decode(schema, state.instance(address)?.current.as_ref()?)?.value;
        self.engine.secrets.learn(&value);
        Some(value)
    }

    /// A failure is never taken back.
    pub fn hide(&self, block: BlockAddr, why: Hidden) {
        let mut hidden = self.hidden.borrow_mut();
        let entry = hidden.entry(block).or_insert(why);
        if why == Hidden::Failed {
            *entry = why;
        }
    }

    pub fn report(&self, diagnostics: impl Into<Diagnostics>) {
        self.diagnostics.borrow_mut().extend(diagnostics.into());
    }

    pub fn report_as_warnings(&self, diagnostics: Diagnostics) {
        self.diagnostics.borrow_mut().extend(diagnostics.into_iter().map(Diagnostic::into_warning));
    }

    /// Reports a failure, and leaves an empty one for the caller to pass on.
    pub fn reported<T>(&self, result: Result<T>) -> Result<T> {
        self.diagnostics.borrow_mut().keep(result).ok_or_else(Diagnostics::default)
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.borrow().has_errors()
    }

    /// In source order whatever the order of the walk, each once, and without secrets.
    pub fn take_diagnostics(&self) -> Diagnostics {
        let mut all = self.diagnostics.take();
        let place = |it: &Diagnostic| it.span.as_ref().map(|span| (span.source.name.clone(), span.start));
        all.sort_by_cached_key(|it| {
            (it.severity, place(it), it.summary.clone(), it.subject.clone(), it.detail.clone())
        });
        all.dedup();
        for diagnostic in all.iter_mut() {
            diagnostic.summary = self.engine.secrets.redact(&diagnostic.summary);
            diagnostic.detail = self.engine.secrets.redact(&diagnostic.detail);
        }
        all
    }
}
