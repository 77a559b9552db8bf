//! Applies a plan, then plans and applies what it deferred, until nothing is left.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::event::Report;
use super::{Applied, Approve, Engine, applying, planning};
use crate::address::{InstanceAddr, InstanceKey, Target};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::plan::{Action, Change, Plan};
use crate::store::Recorder;

/// What the rounds so far mean for the next.
#[derive(Default)]
pub struct Earlier {
    /// The last round that was applied.
    pub last: Option<Arc<Plan>>,
    /// What they updated or replaced, which may trigger the replacement of something deferred.
    pub changed: BTreeMap<InstanceAddr, Change>,
    /// The instances that they planned. Planned again, one would be replaced again for the same `-replace` or trigger.
    planned: HashSet<InstanceAddr>,
}

impl Earlier {
    pub fn has_planned(&self, address: &InstanceAddr) -> bool {
        self.planned.contains(address)
    }

    /// Whether the next round plans this instance. All others stay as the last round left them.
    pub fn leaves(&self, address: &InstanceAddr) -> bool {
        let Some(last) = &self.last else { return true };
        let block = address.resource.block();
        last.deferred.iter().any(|deferral| match &deferral.target {
            Target::Resource(instance) if instance.key != InstanceKey::None => instance == address,
            whole => whole.touches(&block),
        })
    }
}

pub async fn apply(
    engine: &Engine,
    mut plan: Arc<Plan>,
    recorder: &dyn Recorder,
    mut approve: Option<&mut Approve<'_>>,
) -> Applied {
    let mut applied = applying::apply(engine, &plan, recorder).await;
    let mut earlier = Earlier::default();
    while let Some(approve) =
        approve.as_mut().filter(|_| !plan.deferred.is_empty() && !applied.diagnostics.has_errors())
    {
        let changed =
            plan.changes.iter().filter(|change| change.action == Action::Update || change.action.is_replace());
        earlier.changed.extend(changed.map(|change| (change.address.clone(), change.clone())));
        let current = plan.changes.iter().filter(|change| change.deposed.is_none());
        earlier.planned.extend(current.map(|change| change.address.clone()));
        earlier.last = Some(plan.clone());
        // A provider may remember what it found before this round made it, such as the kinds that a cluster has.
        engine.connections.close().await;
        let (next, diagnostics) = planning::plan(engine, applied.state.clone(), &plan.request, &earlier).await;
        if next.errored {
            applied.diagnostics.extend(diagnostics);
            break;
        }
        if next.deferred == plan.deferred {
            applied.diagnostics.push(unresolved(&next));
            break;
        }
        plan = Arc::new(next);
        if !approve(plan.clone(), diagnostics).await {
            applied.declined = true;
            break;
        }
        let Applied { state, report, diagnostics, .. } = applying::apply(engine, &plan, recorder).await;
        applied.state = state;
        applied.report.add(report);
        applied.diagnostics = applied.diagnostics.into_iter().chain(diagnostics).collect::<Diagnostics>();
    }
    applied
}

fn unresolved(plan: &Plan) -> Diagnostic {
    let names: Vec<String> = plan.deferred.iter().map(|deferral| deferral.target.to_string()).collect();
    let detail = format!("A round was applied, and these still cannot be planned: {}.", names.join(", "));
    Diagnostic::error("A round resolved nothing", detail)
}

impl Report {
    fn add(&mut self, round: Self) {
        self.ending = round.ending;
        self.added += round.added;
        self.changed += round.changed;
        self.destroyed += round.destroyed;
        self.imported += round.imported;
        self.forgotten += round.forgotten;
        self.retried.extend(round.retried);
        self.failed.extend(round.failed);
        self.stuck.extend(round.stuck);
        self.skipped.extend(round.skipped);
    }
}
