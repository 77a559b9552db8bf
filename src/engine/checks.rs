//! Checks custom conditions, and keeps their results for the plan and the state.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::error::{Error, Result};
use super::reporter::Reporter;
use super::scope::{EvalScope, ModuleInstance, Namespace, Phase};
use crate::address::{InstanceAddr, ModuleAddr};
use crate::config::{Condition, Config, Resource};
use crate::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::order::Node;
use crate::state::{CheckKind, CheckResult, CheckStatus, CheckedObject};
use crate::value::{Data, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConditionKind {
    Precondition,
    Postcondition,
    Output,
    Validation,
    Assertion,
}

const UNKNOWN_ASSERTION: &str = "Check block assertion known after apply";

/// Whether it says that a condition of its subject is false.
pub fn is_false_condition(diagnostic: &Diagnostic) -> bool {
    use ConditionKind::*;
    [Precondition, Postcondition, Output, Validation, Assertion].iter().any(|kind| kind.summary() == diagnostic.summary)
}

/// Whether it says that an assertion of a `check` block is false, or not known yet.
pub fn is_about_a_check(diagnostic: &Diagnostic) -> bool {
    [ConditionKind::Assertion.summary(), UNKNOWN_ASSERTION].contains(&&*diagnostic.summary)
}

impl ConditionKind {
    fn stored_as(self) -> CheckKind {
        match self {
            Self::Precondition | Self::Postcondition => CheckKind::Resource,
            Self::Output => CheckKind::Output,
            Self::Validation => CheckKind::Var,
            Self::Assertion => CheckKind::Check,
        }
    }

    fn summary(self) -> &'static str {
        match self {
            Self::Precondition => "Resource precondition failed",
            Self::Postcondition => "Resource postcondition failed",
            Self::Output => "Module output value precondition failed",
            Self::Validation => "Invalid value for variable",
            Self::Assertion => "Check block assertion failed",
        }
    }
}

/// The conditions of one kind that one block has.
#[derive(Clone, Copy)]
pub struct Conditions<'c> {
    kind: ConditionKind,
    all: &'c [Condition],
}

impl<'c> Conditions<'c> {
    pub fn before(resource: &'c Resource) -> Self {
        Self { kind: ConditionKind::Precondition, all: &resource.preconditions }
    }

    pub fn after(resource: &'c Resource) -> Self {
        Self { kind: ConditionKind::Postcondition, all: &resource.postconditions }
    }

    /// Those of a variable, an output or a `check` block, if it has any.
    pub fn of_node(config: &'c Config, node: &Node) -> Option<Self> {
        let module = config.modules.get(node.module())?;
        let (kind, all) = match node {
            Node::Variable(_, name) => (ConditionKind::Validation, &module.variables[name].validations),
            Node::Output(_, name) => (ConditionKind::Output, &module.outputs[name].preconditions),
            Node::Check(_, name) => (ConditionKind::Assertion, &module.checks[name].asserts),
            _ => return None,
        };
        (!all.is_empty()).then_some(Self { kind, all })
    }
}

/// For each kind of condition of one object: its status, and the messages of those that failed.
type Findings = BTreeMap<ConditionKind, (CheckStatus, Vec<String>)>;

pub struct CheckLedger {
    reporter: Rc<Reporter>,
    /// By block, then by object.
    findings: RefCell<BTreeMap<(CheckKind, String), BTreeMap<String, Findings>>>,
}

impl CheckLedger {
    pub fn new(reporter: Rc<Reporter>) -> Self {
        Self { reporter, findings: RefCell::default() }
    }

    /// Lists a block even if it turns out to have no instances.
    pub fn declare(&self, kind: CheckKind, block: String) {
        self.findings.borrow_mut().entry((kind, block)).or_default();
    }

    /// Checks conditions of a resource instance. Failures of `Severity::Warning` are reported and do not fail.
    pub fn require(
        &self,
        scope: &EvalScope,
        conditions: Conditions,
        address: &InstanceAddr,
        severity: Severity,
    ) -> Result<()> {
        if conditions.all.is_empty() {
            return Ok(());
        }
        self.check(scope, conditions, address.resource.block().to_string(), address.to_string(), severity)
    }

    /// Takes back what [`Self::require`] found: it is not known yet.
    pub fn leave_to_the_apply(&self, conditions: Conditions, address: &InstanceAddr) {
        let mut findings = self.findings.borrow_mut();
        let objects = findings.entry((conditions.kind.stored_as(), address.resource.block().to_string())).or_default();
        objects.entry(address.to_string()).or_default().insert(conditions.kind, (CheckStatus::Unknown, Vec::new()));
    }

    /// Evaluates a variable, local, output or `check` block in every instance of its module. Errors are reported.
    pub fn evaluate_node(&self, names: &Namespace, config: &Config, node: &Node, severity: Severity) -> Result<()> {
        let conditions = Conditions::of_node(config, node);
        if let Some(conditions) = conditions {
            self.declare(conditions.kind.stored_as(), node.to_string());
        }
        let mut outcome = Ok(());
        for within in &names.instances_of(node.module())?.known {
            if self.reporter.keep(self.evaluate_in(names, within, node, conditions, severity)).is_err() {
                outcome = Err(Error::Reported);
            }
        }
        outcome
    }

    /// What this walk found, over the results of an earlier one.
    pub fn results(&self, earlier: &[CheckResult]) -> Vec<CheckResult> {
        let mut blocks: BTreeMap<(CheckKind, String), BTreeMap<String, CheckedObject>> = BTreeMap::new();
        for result in earlier {
            let objects = result.objects.iter().map(|object| (object.address.clone(), object.clone()));
            blocks.insert((result.kind, result.config_address.clone()), objects.collect());
        }
        for (block, objects) in self.findings.take() {
            let block = blocks.entry(block).or_default();
            for (address, findings) in objects {
                let status = findings.values().map(|(status, _)| *status).max().unwrap_or(CheckStatus::Pass);
                let failures = findings.into_values().flat_map(|(_, failures)| failures).collect();
                block.insert(address.clone(), CheckedObject { address, status, failures });
            }
        }
        let mut results = Vec::new();
        for ((kind, config_address), objects) in blocks {
            let status = objects.values().map(|object| object.status).max().unwrap_or(CheckStatus::Pass);
            results.push(CheckResult { kind, config_address, status, objects: objects.into_values().collect() });
        }
        results
    }

    fn evaluate_in<'e>(
        &self,
        names: &Namespace<'e>,
        within: &Rc<ModuleInstance<'e>>,
        node: &Node,
        conditions: Option<Conditions>,
        severity: Severity,
    ) -> Result<()> {
        if let Some(conditions) = conditions {
            let severity = match conditions.kind {
                ConditionKind::Assertion => Severity::Warning,
                ConditionKind::Validation => Severity::Error,
                _ => severity,
            };
            let object = object_address(&within.address, node);
            let checked = self.check(&names.scope(within), conditions, node.to_string(), object, severity);
            if let (Err(_), Node::Variable(_, name)) = (&checked, node) {
                names.reject_variable(within, name);
            }
            checked?;
        }
        match node {
            Node::Variable(_, name) => names.accept_variable(within, name),
            Node::Local(_, name) => names.check_local(within, name),
            Node::Output(_, name) => names.output(within, name).map(drop),
            _ => Ok(()),
        }
    }

    fn check(
        &self,
        scope: &EvalScope,
        Conditions { kind, all }: Conditions,
        block: String,
        object: String,
        severity: Severity,
    ) -> Result<()> {
        let mut worst = CheckStatus::Pass;
        let mut failures = Vec::new();
        let mut diagnostics = Diagnostics::default();
        for condition in all {
            let span = &condition.condition.span;
            let status = match test(scope, condition) {
                Ok(Truth::Holds) => CheckStatus::Pass,
                Ok(Truth::Unknown) => {
                    if kind == ConditionKind::Assertion && matches!(scope.phase(), Phase::Plan(_)) {
                        let detail = "The condition depends on values that will be known only after apply.";
                        diagnostics.push(Diagnostic::warning(UNKNOWN_ASSERTION, detail).at(span).about(&object));
                    }
                    CheckStatus::Unknown
                }
                Ok(Truth::Fails(message)) => {
                    let failure = Diagnostic::error(kind.summary(), &message).at(span).about(&object);
                    diagnostics.push(Diagnostic { severity, ..failure });
                    failures.push(message);
                    CheckStatus::Fail
                }
                Err(error) => {
                    diagnostics.extend(error.into_diagnostics());
                    CheckStatus::Error
                }
            };
            worst = worst.max(status);
        }
        let mut findings = self.findings.borrow_mut();
        findings
            .entry((kind.stored_as(), block))
            .or_default()
            .entry(object)
            .or_default()
            .insert(kind, (worst, failures));

        if diagnostics.has_errors() {
            return Err(Error::Failed(diagnostics));
        }
        self.reporter.report(diagnostics);
        if worst == CheckStatus::Error { Err(Error::Reported) } else { Ok(()) }
    }
}

enum Truth {
    Holds,
    Unknown,
    Fails(String),
}

fn test(scope: &EvalScope, Condition { condition, error_message }: &Condition) -> Result<Truth> {
    let invalid = |cause: &str| {
        Diagnostic::error("Invalid condition result", format!("A condition must be true or false: {cause}."))
            .at(&condition.span)
    };
    match scope.evaluate(condition)?.convert(&Type::Bool).map_err(|error| invalid(&error.to_string()))?.data() {
        Data::Bool(true) => return Ok(Truth::Holds),
        Data::Bool(false) => {}
        Data::Unknown(..) => return Ok(Truth::Unknown),
        _ => return Err(invalid("it is null").into()),
    }
    let message = scope.evaluate(error_message)?.convert(&Type::String).map_err(|error| {
        Diagnostic::error("Invalid error message", format!("An error message must be a string: {error}."))
            .at(&error_message.span)
    })?;
    Ok(Truth::Fails(match message.as_str() {
        _ if !message.marks_deep().is_empty() => {
            "The error message is not shown, because it holds a sensitive or ephemeral value.".into()
        }
        Some(text) => text.trim().into(),
        None => "The error message is null or not known yet.".into(),
    }))
}

/// The node's address with the keys of one module instance.
fn object_address(module: &ModuleAddr, node: &Node) -> String {
    node.to_string().replacen(&node.module().to_string(), &module.to_string(), 1)
}
