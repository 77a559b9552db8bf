//! Decides `replace_triggered_by`. The walk has planned every instance of a trigger before it asks.

use super::context::PlanContext;
use super::jobs::Desired;
use crate::address::InstanceKey;
use crate::config::syntax::{Access, Expr, ExprKind};
use crate::config::{Repetition, Subject};
use crate::diagnostic::Diagnostic;
use crate::engine::error::{Error, Result};
use crate::engine::scope::EvalScope;
use crate::lifecycle::same;
use crate::plan::{Action, Change};
use crate::value::{Path, Step, Type};

pub fn is_triggered<'e>(context: &PlanContext<'_, 'e>, desired: &Desired<'e>, scope: &EvalScope) -> Result<bool> {
    // All are looked at, so that a wrong one is reported even when another fires.
    let mut any_fires = false;
    for trigger in &desired.resource.replace_triggered_by {
        any_fires |= fires(context, desired, scope, trigger)?;
    }
    Ok(any_fires)
}

fn fires<'e>(context: &PlanContext<'_, 'e>, desired: &Desired<'e>, scope: &EvalScope, trigger: &Expr) -> Result<bool> {
    let invalid = |detail: String| {
        Error::from(Diagnostic::error("Invalid replace_triggered_by expression", detail).at(&trigger.span))
    };
    let not_a_resource =
        || invalid("It must name a managed resource, one of its instances, or an attribute of one.".into());
    let ExprKind::Traverse(root, accesses) = &trigger.kind else { return Err(not_a_resource()) };
    let ExprKind::Name(root) = &root.kind else { return Err(not_a_resource()) };
    let (Subject::Resource(name), used) = Subject::parse(root, accesses, &trigger.span)? else {
        return Err(not_a_resource());
    };
    let source = desired.module.module.resources.get(&name).ok_or_else(not_a_resource)?;
    let resource = desired.module.address.resource(&name);
    let mut steps = Vec::new();
    for access in &accesses[used..] {
        steps.push(step(scope, access)?.ok_or_else(not_a_resource)?);
    }

    // A whole resource fires when any of its instances is updated or replaced, in this round or an earlier one. An
    // instance that an earlier round has dealt with has had those triggers.
    let earlier = Some(context.inputs.earlier).filter(|earlier| !earlier.has_carried_out(&desired.address));
    if steps.is_empty() {
        return Ok(context.draft.alters(&resource) || earlier.is_some_and(|earlier| earlier.has_altered(&resource)));
    }

    let mut key = InstanceKey::None;
    if matches!(source.repetition, Repetition::Count(_) | Repetition::ForEach(_)) {
        key = match steps.remove(0) {
            Step::Index(index) => InstanceKey::Int(index),
            Step::Key(key) | Step::Attribute(key) => InstanceKey::Str(key),
        };
        if !context.walk.names.expansion(&desired.module, source)?.contains(&key) {
            return Err(invalid(format!("There is no instance {}.", resource.instance(key))));
        }
    }
    let (address, path) = (resource.instance(key), Path(steps));
    let fired_earlier = earlier.and_then(|it| it.alteration_of(&address)).is_some_and(|change| alters(change, &path));
    Ok(fired_earlier || context.draft.has_change(address, |change| alters(change, &path)))
}

/// Whether an update or a replacement changes what is at `path`. The empty path stands for the instance itself.
fn alters(change: &Change, path: &Path) -> bool {
    if change.action != Action::Update && !change.action.is_replace() {
        return false;
    }
    match (change.before.at(path), change.after.at(path)) {
        (Some(before), Some(after)) => path.0.is_empty() || !same(before, after),
        (Some(_), None) | (None, Some(_)) => true,
        // It may lie inside something that is not known yet.
        (None, None) => !change.after.is_wholly_known(),
    }
}

fn step(scope: &EvalScope, access: &Access) -> Result<Option<Step>> {
    Ok(match access {
        Access::Attribute(name, _) => Some(Step::Attribute(name.clone())),
        Access::Index(key) => {
            let key = scope.evaluate(key)?;
            let index = key.as_number().and_then(|number| u64::try_from(number.to_i64()?).ok());
            index.map(Step::Index).or_else(|| key.convert(&Type::String).ok()?.as_str().cloned().map(Step::Key))
        }
        Access::Splat(..) => None,
    })
}
