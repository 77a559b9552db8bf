//! Applies a plan, then plans and applies what it deferred or left over, until nothing is left.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use tokio::time::Instant;

use super::applying::{self, Applied, NextRound};
use super::event::{Event, GivingUp, Task, Verb};
use super::planning::{self, EarlierRounds};
use super::run::Run;
use super::watchdog::signalled;
use crate::address::{InstanceAddr, Target};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::plan::{Plan, Postponed};
use crate::scheduler::{Policy, Reason, Strategy};
use crate::state::State;
use crate::store::Recorder;

/// How long a provider may go on deferring after a round, as while an operator registers its kinds. A misspelt kind
/// looks the same, so this is short of the default patience.
const ROUND_PATIENCE: Duration = Duration::from_secs(30);
/// The first wait between two plans, and the longest. Each plan starts its providers anew.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(8);

/// Shows the plan of a later round, with its diagnostics, and says whether to apply it.
pub type Approve<'a> = dyn FnMut(Arc<Plan>, Diagnostics) -> LocalBoxFuture<'a, bool> + 'a;

pub async fn apply(
    run: &Run,
    mut plan: Arc<Plan>,
    recorder: &dyn Recorder,
    approve: Option<&mut Approve<'_>>,
) -> Applied {
    // A saved plan is one round: nobody is there to approve another.
    let Some(approve) = approve else { return applying::apply(run, &plan, recorder, NextRound::Never).await.0 };

    let mut earlier = EarlierRounds::default();
    let (mut applied, mut leftovers) =
        applying::apply(run, &plan, recorder, NextRound::UnlessAmong(earlier.outdated())).await;
    while (!plan.deferred.is_empty() || !leftovers.is_empty()) && !applied.diagnostics.has_errors() {
        let (has_leftovers, is_finished) = (!leftovers.is_empty(), leftovers.outdated.is_empty());
        earlier.add(plan.clone(), leftovers);
        let (next, diagnostics) = if has_leftovers {
            plan_afresh(run, &applied.state, &plan, &earlier).await
        } else {
            plan_until_something_resolves(run, &applied.state, &plan, &earlier).await
        };
        if next.errored {
            applied.diagnostics.extend(diagnostics);
            break;
        }
        // A value came out other than planned, but that has made no difference to what reads it.
        if is_finished && plan.deferred.is_empty() && !next.has_changes() {
            break;
        }

        plan = Arc::new(next);
        if !approve(plan.clone(), diagnostics).await {
            applied.declined = true;
            break;
        }
        let round;
        (round, leftovers) = applying::apply(run, &plan, recorder, NextRound::UnlessAmong(earlier.outdated())).await;
        applied.state = round.state;
        applied.report.add(round.report);
        applied.diagnostics.extend(round.diagnostics);
    }
    applied
}

async fn plan_afresh(run: &Run, state: &State, last: &Plan, earlier: &EarlierRounds) -> (Plan, Diagnostics) {
    // A provider may remember what it found before the last round made it, such as the kinds that a cluster has.
    run.pool.close().await;
    planning::plan(run, state.clone(), &last.request, earlier).await
}

/// The plan is `errored` if it defers just what the last one did, and waiting has not helped.
async fn plan_until_something_resolves(
    run: &Run,
    state: &State,
    last: &Plan,
    earlier: &EarlierRounds,
) -> (Plan, Diagnostics) {
    let began = Instant::now();
    let give_up_at = began.checked_add(patience(&run.setup.policy, run.recent.has_written()));
    let give_up_at = give_up_at.into_iter().chain(run.deadline()).min();
    let mut wait = FIRST_WAIT;
    loop {
        let (mut next, mut diagnostics) = plan_afresh(run, state, last, earlier).await;
        if next.errored || next.deferred != last.deferred {
            return (next, diagnostics);
        }

        // Only what a provider has deferred can change by itself.
        let awaited: Vec<&InstanceAddr> = deferred_by_providers(&next).collect();
        let time_left = give_up_at.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
        if awaited.is_empty() || time_left.is_zero() || run.is_interrupted() {
            diagnostics.push(unresolved(&next, !awaited.is_empty(), began.elapsed()));
            next.errored = true;
            return (next, diagnostics);
        }
        wait = wait.min(time_left);
        for address in awaited {
            run.emit(Event::Parked {
                task: Task::new(address, Verb::Refresh),
                reason: Some(Reason::Propagating),
                code: None,
                message: "its provider cannot plan it yet".into(),
                gives_up: give_up_at.map(|at| GivingUp::At { time: at - run.began, after_progress: Duration::ZERO }),
                retry_at: Some(run.began.elapsed() + wait),
                waits_for: None,
            });
        }
        let _ = tokio::time::timeout(wait, signalled(&run.setup.interrupt)).await;
        wait = (wait * 2).min(LONGEST_WAIT);
    }
}

fn patience(policy: &Policy, has_written: bool) -> Duration {
    if policy.strategy == Strategy::Strict {
        return Duration::ZERO;
    }
    let grace = policy.grace.min(policy.patience);
    if !has_written {
        return grace;
    }
    // Whoever has raised the patience means to wait.
    if policy.patience > Policy::default().patience {
        return policy.patience;
    }
    policy.patience.min(ROUND_PATIENCE).max(grace)
}

fn deferred_by_providers(plan: &Plan) -> impl Iterator<Item = &InstanceAddr> {
    plan.deferred.iter().filter_map(|deferral| match (&deferral.target, &deferral.why) {
        (Target::Resource(address), Postponed::AbsentPrerequisite) => Some(address),
        _ => None,
    })
}

fn unresolved(plan: &Plan, has_waited: bool, took: Duration) -> Diagnostic {
    let names: Vec<String> = plan.deferred.iter().map(|deferral| deferral.target.to_string()).collect();
    let mut detail = format!("A round was applied, and these still cannot be planned: {}.", names.join(", "));
    if has_waited {
        detail += &format!(
            "\n\nsettle has asked their providers for {}s. Look for a misspelt name in what they said. If the server is \
             only slow, run it again, or allow more with -grace.",
            took.as_secs()
        );
    }
    Diagnostic::error("A round resolved nothing", detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_waits_well_over_the_grace_once_something_was_written() {
        for (seconds, grace, has_written, expected) in [
            (120, 5, true, 30),
            (120, 5, false, 5),
            (10, 5, true, 10),
            (600, 5, true, 600),
            (120, 90, true, 90),
            (120, 90, false, 90),
            (0, 5, true, 0),
        ] {
            let (patience_given, grace) = (Duration::from_secs(seconds), Duration::from_secs(grace));
            let policy = Policy { patience: patience_given, grace, ..Policy::default() };
            assert_eq!(patience(&policy, has_written).as_secs(), expected, "{policy:?}, written: {has_written}");
        }
    }
}
