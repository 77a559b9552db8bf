//! Applies a plan, then plans and applies what it deferred, until nothing is left.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use super::applying::{self, Applied};
use super::planning::{self, EarlierRounds};
use super::run::Run;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::plan::Plan;
use crate::store::Recorder;

/// Shows the plan of a later round, with its diagnostics, and says whether to apply it.
pub type Approve<'a> = dyn FnMut(Arc<Plan>, Diagnostics) -> LocalBoxFuture<'a, bool> + 'a;

pub async fn apply(
    run: &Run,
    mut plan: Arc<Plan>,
    recorder: &dyn Recorder,
    approve: Option<&mut Approve<'_>>,
) -> Applied {
    let mut applied = applying::apply(run, &plan, recorder).await;
    // A saved plan is one round: nobody is there to approve another.
    let Some(approve) = approve else { return applied };
    let mut earlier = EarlierRounds::default();
    while !plan.deferred.is_empty() && !applied.diagnostics.has_errors() {
        earlier.add(plan.clone());
        // A provider may remember what it found before this round made it, such as the kinds that a cluster has.
        run.pool.close().await;
        let (next, diagnostics) = planning::plan(run, applied.state.clone(), &plan.request, &earlier).await;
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
        let round = applying::apply(run, &plan, recorder).await;
        applied.state = round.state;
        applied.report.add(round.report);
        applied.diagnostics.extend(round.diagnostics);
    }
    applied
}

fn unresolved(plan: &Plan) -> Diagnostic {
    let names: Vec<String> = plan.deferred.iter().map(|deferral| deferral.target.to_string()).collect();
    let detail = format!("A round was applied, and these still cannot be planned: {}.", names.join(", "));
    Diagnostic::error("A round resolved nothing", detail)
}
