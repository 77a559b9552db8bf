//! What a test file declares: its runs, and the variables, providers and stand-ins that they share.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::syntax::Expr;
use super::{Condition, ModuleCall, ProviderBlock, Reference, Subject, Variable};
use crate::Str;
use crate::address::{InstanceAddr, Mode, Target};
use crate::diagnostic::Span;

/// A provider's local name and alias.
pub type ProviderName = (Str, Option<Str>);

#[derive(Debug, Default)]
pub struct TestFile {
    /// Its path from the root directory.
    pub name: String,
    /// From its `variables` block.
    pub values: BTreeMap<Str, Arc<Expr>>,
    /// From its `variable` blocks.
    pub variables: BTreeMap<Str, Variable>,
    pub providers: BTreeMap<ProviderName, TestProvider>,
    pub overrides: Vec<Override>,
    pub runs: Vec<TestRun>,
    /// It uses something that only Terraform has, so it was written for Terraform.
    pub needs_terraform: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestCommand {
    Plan,
    Apply,
}

#[derive(Debug)]
pub struct TestRun {
    pub name: Str,
    pub command: TestCommand,
    pub options: PlanOptions,
    pub values: BTreeMap<Str, Arc<Expr>>,
    /// The helper module that it runs in place of the root module.
    pub module: Option<ModuleCall>,
    /// The file's providers by their names in the module. If it is empty, the module gets them all.
    pub providers: BTreeMap<ProviderName, (ProviderName, Span)>,
    pub overrides: Vec<Override>,
    pub asserts: Vec<Condition>,
    pub expect_failures: Vec<(Checkable, Span)>,
    /// Runs with the same key share a state. That of the root module is empty.
    pub state_key: Str,
    pub parallel: bool,
    pub span: Span,
}

#[derive(Debug, Default)]
pub struct PlanOptions {
    pub refresh_only: bool,
    pub skip_refresh: bool,
    pub replace: Vec<InstanceAddr>,
    pub targets: Vec<Target>,
}

/// Something of the module under test that has conditions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Checkable {
    Variable(Str),
    Output(Str),
    Check(Str),
    /// Without a key, any of its instances.
    Resource(InstanceAddr),
}

#[derive(Debug)]
pub struct TestProvider {
    /// That of a mock has an empty body.
    pub block: ProviderBlock,
    pub mock: Option<Mock>,
}

#[derive(Debug, Default)]
pub struct Mock {
    /// By type.
    pub defaults: BTreeMap<(Mode, Str), StandIn>,
    pub overrides: Vec<Override>,
    pub during: Option<TestCommand>,
    /// The directory of mock files that add to this one.
    pub source: Option<(Str, Span)>,
}

/// The values that take the place of what a provider or a module would compute.
#[derive(Debug)]
pub struct StandIn {
    pub values: Option<Arc<Expr>>,
    /// From `override_during`: the step from which they are known.
    pub during: Option<TestCommand>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Override {
    /// A step without a key stands for all instances.
    pub target: Target,
    pub stand_in: StandIn,
}

impl std::fmt::Display for Checkable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "var.{name}"),
            Self::Output(name) => write!(f, "output.{name}"),
            Self::Check(name) => write!(f, "check.{name}"),
            Self::Resource(address) => address.fmt(f),
        }
    }
}

impl Subject {
    /// The name in `ROOT.NAME`. Test files have the roots `run` and `output`, which elsewhere are resource types.
    pub fn named_under(&self, root: &str) -> Option<&Str> {
        match self {
            Self::Resource(name) if name.mode == Mode::Managed && *name.type_name == *root => Some(&name.name),
            _ => None,
        }
    }
}

fn stand_in_references<'a>(stand_ins: impl Iterator<Item = &'a StandIn>) -> Vec<Reference> {
    stand_ins.filter_map(|each| each.values.as_ref()).flat_map(|values| values.references()).collect()
}

impl TestFile {
    /// The references outside its runs.
    pub fn shared_references(&self) -> Vec<Reference> {
        let mut all: Vec<_> = self.values.values().flat_map(|value| value.references()).collect();
        all.extend(stand_in_references(self.overrides.iter().map(|each| &each.stand_in)));
        for TestProvider { block, mock } in self.providers.values() {
            all.extend(block.body.references());
            all.extend(block.for_each.iter().flat_map(|each| each.references()));
            if let Some(mock) = mock {
                let overrides = mock.overrides.iter().map(|each| &each.stand_in);
                all.extend(stand_in_references(mock.defaults.values().chain(overrides)));
            }
        }
        all
    }
}

impl TestRun {
    /// The references in what is evaluated before it starts.
    pub fn input_references(&self) -> Vec<Reference> {
        let mut all: Vec<_> = self.values.values().flat_map(|value| value.references()).collect();
        all.extend(stand_in_references(self.overrides.iter().map(|each| &each.stand_in)));
        all
    }

    pub fn assert_references(&self) -> Vec<Reference> {
        let exprs = self.asserts.iter().flat_map(|each| [&each.condition, &each.error_message]);
        exprs.flat_map(|expr| expr.references()).collect()
    }
}
