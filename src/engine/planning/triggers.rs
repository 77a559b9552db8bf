//! Decides `replace_triggered_by`. The walk has planned every instance of a trigger before it asks.

use super::{Desired, Planner};
use crate::address::InstanceKey;
use crate::config::syntax::{Access, Expr, ExprKind};
use crate::config::{Repetition, Subject};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::world::Site;
use crate::lifecycle::same;
use crate::plan::{Action, Change};
use crate::value::{Path, Step, Type};

impl<'e> Planner<'_, 'e> {
    pub(super) fn is_triggered(&self, desired: &Desired<'e>, site: &Site) -> Result<bool> {
        desired
            .resource
            .replace_triggered_by
            .iter()
            .try_fold(false, |fired, trigger| Ok(self.fires(trigger, desired, site)? || fired))
    }

    fn fires(&self, trigger: &Expr, desired: &Desired<'e>, site: &Site) -> Result<bool> {
        let invalid = |detail: String| {
            Diagnostics::from(Diagnostic::error("Invalid replace_triggered_by expression", detail).at(&trigger.span))
        };
        let not_a_resource =
            || invalid("It must name a managed resource, one of its instances, or an attribute of one.".into());
        let ExprKind::Traverse(root, steps) = &trigger.kind else { return Err(not_a_resource()) };
        let ExprKind::Name(root) = &root.kind else { return Err(not_a_resource()) };
        let (Subject::Resource(name), used) = Subject::parse(root, steps, &trigger.span)? else {
            return Err(not_a_resource());
        };
        let source = desired.frame.module.resources.get(&name).ok_or_else(not_a_resource)?;
        let resource = desired.frame.address.resource(&name);
        let mut path = steps[used..]
            .iter()
            .map(|access| step(access, site)?.ok_or_else(not_a_resource))
            .collect::<Result<Vec<_>>>()?;
        if path.is_empty() {
            let earlier = self.brief.earlier.changed.range(resource.instance(InstanceKey::None)..).next();
            return Ok(self.altered.borrow().contains(&resource)
                || earlier.is_some_and(|(address, _)| address.resource == resource));
        }

        let repeats = matches!(source.repetition, Repetition::Count(_) | Repetition::ForEach(_));
        let key = match repeats.then(|| path.remove(0)) {
            Some(Step::Index(index)) => InstanceKey::Int(index),
            Some(Step::Key(key) | Step::Attribute(key)) => InstanceKey::Str(key),
            None => InstanceKey::None,
        };
        let address = resource.instance(key);
        if repeats && !self.world.expansion(&desired.frame, source)?.contains(&address.key) {
            return Err(invalid(format!("There is no instance {address}.")));
        }
        let path = Path(path);
        let alters = |change: &Change| {
            let differs = match (change.before.at(&path), change.after.at(&path)) {
                (Some(before), Some(after)) => path.0.is_empty() || !same(before, after),
                (before, after) => before.is_some() || after.is_some() || !change.after.is_wholly_known(),
            };
            (change.action == Action::Update || change.action.is_replace()) && differs
        };
        Ok(self.brief.earlier.changed.get(&address).is_some_and(alters)
            || self.changes.borrow().get(&(address, None)).is_some_and(alters))
    }
}

fn step(access: &Access, site: &Site) -> Result<Option<Step>> {
    Ok(match access {
        Access::Attribute(name, _) => Some(Step::Attribute(name.clone())),
        Access::Index(key) => {
            let key = site.evaluate(key)?;
            let index = key.as_number().and_then(|number| u64::try_from(number.to_i64()?).ok());
            index.map(Step::Index).or_else(|| key.convert(&Type::String).ok()?.as_str().cloned().map(Step::Key))
        }
        Access::Splat(..) => None,
    })
}
