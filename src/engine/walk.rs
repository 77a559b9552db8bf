//! The parts that one walk over the configuration works with: a validation, a plan or an apply.
//!
//! It only puts them together. Each part owns its data, and is all that a step which needs only that part is given.

use std::cell::RefCell;
use std::rc::Rc;

use super::checks::CheckLedger;
use super::holders::Holders;
use super::leases::Leases;
use super::providers::ProviderConfigs;
use super::reporter::Reporter;
use super::run::Run;
use super::scope::{Namespace, Phase};
use crate::diagnostic::{Diagnostics, Result};
use crate::order::References;
use crate::state::State;

pub struct Walk<'e> {
    pub run: &'e Run,
    pub references: Rc<References>,
    /// A plan refreshes it in place. An apply changes it only through its journal.
    pub state: Rc<RefCell<State>>,
    pub holders: Holders,
    pub reporter: Rc<Reporter>,
    pub names: Rc<Namespace<'e>>,
    pub checks: CheckLedger,
    pub providers: ProviderConfigs<'e>,
    pub leases: Leases<'e>,
}

impl<'e> Walk<'e> {
    pub fn new(run: &'e Run, phase: Phase, state: State, planned_at: jiff::Timestamp) -> Result<Self> {
        let references = run.references_for(&state)?;
        let state = Rc::new(RefCell::new(state));
        let reporter = Rc::new(Reporter::default());
        let names = Rc::new(Namespace::new(run, phase, planned_at, state.clone(), reporter.clone()));
        Ok(Self {
            run,
            references,
            holders: Holders::new(state.clone()),
            state,
            checks: CheckLedger::new(reporter.clone()),
            providers: ProviderConfigs::new(run, names.clone(), reporter.clone()),
            leases: Leases::new(run, reporter.clone()),
            names,
            reporter,
        })
    }

    pub fn take_diagnostics(&self) -> Diagnostics {
        self.reporter.take(&self.run.secrets)
    }
}
