//! Checks custom conditions, and keeps their results for the plan and the state.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::world::{Frame, Phase, Site, World};
use crate::address::{InstanceAddr, ModuleAddr};
use crate::config::Condition;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Severity};
use crate::order::{Node, NodeId};
use crate::state::{CheckKind, CheckResult, CheckStatus, CheckedObject};
use crate::value::{Data, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Precondition,
    Postcondition,
    Output,
    Validation,
    Assertion,
}

impl Stage {
    fn kind(self) -> CheckKind {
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

type Stages = BTreeMap<Stage, (CheckStatus, Vec<String>)>;

/// By block, then by object.
#[derive(Default)]
pub struct Ledger(RefCell<BTreeMap<(CheckKind, String), BTreeMap<String, Stages>>>);

impl Ledger {
    /// Lists a block even if it turns out to have no instances.
    pub fn declare(&self, kind: CheckKind, block: String) {
        self.0.borrow_mut().entry((kind, block)).or_default();
    }

    /// What this walk found, over the results of an earlier one.
    pub fn results(&self, earlier: &[CheckResult]) -> Vec<CheckResult> {
        let by_address =
            |result: &CheckResult| result.objects.iter().map(|it| (it.address.clone(), it.clone())).collect();
        let mut all: BTreeMap<_, BTreeMap<_, _>> =
            earlier.iter().map(|it| ((it.kind, it.config_address.clone()), by_address(it))).collect();
        for (block, objects) in self.0.take() {
            all.entry(block).or_default().extend(objects.into_iter().map(|(address, stages)| {
                let status = stages.values().map(|(status, _)| *status).max().unwrap_or(CheckStatus::Pass);
                let failures = stages.into_values().flat_map(|(_, failures)| failures).collect();
                (address.clone(), CheckedObject { address, status, failures })
            }));
        }
        let result = |((kind, config_address), objects): (_, BTreeMap<_, CheckedObject>)| {
            let status = objects.values().map(|object| object.status).max().unwrap_or(CheckStatus::Pass);
            CheckResult { kind, config_address, status, objects: objects.into_values().collect() }
        };
        all.into_iter().map(result).collect()
    }
}

impl Site<'_, '_> {
    /// Checks the conditions of a resource instance.
    pub fn require(
        &self,
        stage: Stage,
        conditions: &[Condition],
        address: &InstanceAddr,
        severity: Severity,
    ) -> Result<()> {
        if conditions.is_empty() {
            return Ok(());
        }
        self.check(stage, conditions, (address.resource.block().to_string(), address.to_string()), severity)
    }

    /// Failures of `Severity::Warning` are reported and do not fail.
    fn check(
        &self,
        stage: Stage,
        conditions: &[Condition],
        (block, object): (String, String),
        severity: Severity,
    ) -> Result<()> {
        let (mut status, mut failures, mut diagnostics) = (CheckStatus::Pass, Vec::new(), Diagnostics::default());
        for condition in conditions {
            let span = &condition.condition.span;
            status = status.max(match diagnostics.keep(self.judge(condition)) {
                None => CheckStatus::Error,
                Some(Judgement::Holds) => CheckStatus::Pass,
                Some(Judgement::Unknown) => {
                    if stage == Stage::Assertion && self.world.phase == Phase::Plan {
                        let detail = "The condition depends on values that will be known only after apply.";
                        diagnostics
                            .push(Diagnostic::warning("Check block assertion known after apply", detail).at(span));
                    }
                    CheckStatus::Unknown
                }
                Some(Judgement::Fails(message)) => {
                    diagnostics.push(Diagnostic {
                        severity,
                        ..Diagnostic::error(stage.summary(), &message).at(span).about(&object)
                    });
                    failures.push(message);
                    CheckStatus::Fail
                }
            });
        }
        let mut ledger = self.world.ledger.0.borrow_mut();
        ledger.entry((stage.kind(), block)).or_default().entry(object).or_default().insert(stage, (status, failures));
        if status == CheckStatus::Error || diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.world.report(diagnostics);
        Ok(())
    }

    fn judge(&self, Condition { condition, error_message }: &Condition) -> Result<Judgement> {
        let invalid = |cause: &str| {
            Diagnostic::error("Invalid condition result", format!("A condition must be true or false: {cause}."))
                .at(&condition.span)
        };
        match self.evaluate(condition)?.convert(&Type::Bool).map_err(|error| invalid(&error.to_string()))?.data() {
            Data::Bool(true) => return Ok(Judgement::Holds),
            Data::Bool(false) => {}
            Data::Unknown(..) => return Ok(Judgement::Unknown),
            _ => return Err(invalid("it is null").into()),
        }
        let message = self.evaluate(error_message)?.convert(&Type::String).map_err(|error| {
            Diagnostic::error("Invalid error message", format!("An error message must be a string: {error}."))
                .at(&error_message.span)
        })?;
        Ok(Judgement::Fails(match message.as_str() {
            _ if !message.marks_deep().is_empty() => {
                "The error message is not shown, because it holds a sensitive or ephemeral value.".into()
            }
            Some(text) => text.trim().into(),
            None => "The error message is null or not known yet.".into(),
        }))
    }
}

enum Judgement {
    Holds,
    Unknown,
    Fails(String),
}

impl<'e> World<'e> {
    /// The conditions of a variable, an output or a `check` block.
    pub fn conditions_of(&self, node: &Node) -> Option<(Stage, &'e [Condition])> {
        let module = self.config.modules.get(node.module())?;
        let (stage, conditions) = match node {
            Node::Variable(_, name) => (Stage::Validation, &module.variables[name].validations),
            Node::Output(_, name) => (Stage::Output, &module.outputs[name].preconditions),
            Node::Check(_, name) => (Stage::Assertion, &module.checks[name].asserts),
            _ => return None,
        };
        (!conditions.is_empty()).then_some((stage, conditions.as_slice()))
    }

    /// Evaluates a variable, local, output or `check` block in every instance of its module. Errors are reported.
    pub fn evaluate_node(&self, id: NodeId, severity: Severity) -> Result<()> {
        let node = self.references.node(id);
        let conditions = self.conditions_of(node);
        if let Some((stage, _)) = conditions {
            self.ledger.declare(stage.kind(), node.to_string());
        }
        let mut outcome = Ok(());
        for frame in &self.instances_of(node.module())?.frames {
            outcome = self.reported(self.evaluate_in(frame, node, conditions, severity)).and(outcome);
        }
        outcome
    }

    fn evaluate_in(
        &self,
        frame: &Rc<Frame<'e>>,
        node: &Node,
        conditions: Option<(Stage, &[Condition])>,
        severity: Severity,
    ) -> Result<()> {
        let checked = conditions.map_or(Ok(()), |(stage, conditions)| {
            let severity = match stage {
                Stage::Assertion => Severity::Warning,
                Stage::Validation => Severity::Error,
                _ => severity,
            };
            self.site(frame).check(
                stage,
                conditions,
                (node.to_string(), object_address(&frame.address, node)),
                severity,
            )
        });
        match node {
            Node::Variable(_, name) if checked.is_err() => {
                self.reject_variable(frame, name);
                checked
            }
            // Validation looks into blocks that the given value would leave without instances, so they must not see it.
            Node::Variable(_, name) if self.phase == Phase::Validate => {
                self.variable(frame, name).and_then(|_| self.blur_variable(frame, name))
            }
            Node::Variable(_, name) => self.variable(frame, name).map(drop),
            Node::Local(_, name) => self.local(frame, name).map(drop),
            Node::Output(_, name) => checked.and_then(|()| self.output(frame, name)).map(drop),
            _ => checked,
        }
    }
}

/// The node's address with the keys of one module instance.
fn object_address(module: &ModuleAddr, node: &Node) -> String {
    node.to_string().replacen(&node.module().to_string(), &module.to_string(), 1)
}
