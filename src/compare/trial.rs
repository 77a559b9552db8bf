//! One contender's apply and destroy under one seed.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Contender, Runner, Timeline};
use crate::chaos::{Conditions, Harness, LifeStep, Ran, Subject};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::PlanMode;
use crate::scheduler::Strategy;
use crate::state::State;

pub struct Trial {
    pub apply: Leg,
    pub destroy: Leg,
    pub calls: usize,
    pub wasted: usize,
    pub duplicates: usize,
    /// Live objects that the state has no record of after the destroy.
    pub leaks: usize,
    pub doubts: usize,
    pub timeline: Timeline,
}

/// One command and its reruns.
pub struct Leg {
    pub converged: bool,
    pub took: Duration,
    pub commands: usize,
}

/// A timeline that is being drawn.
#[derive(Clone)]
pub struct Drawing {
    pub timeline: Rc<RefCell<Timeline>>,
    pub began: Instant,
}

impl Drawing {
    fn new() -> Self {
        Self { timeline: Rc::default(), began: Instant::now() }
    }
}

impl Trial {
    pub async fn run(subject: &Subject, contender: &Contender<'_>, conditions: &Conditions) -> Result<Self> {
        let harness = match contender.runner {
            Runner::Own(_) => Harness::new(subject, conditions).await?,
            Runner::Peer(peer) => Harness::around(subject, conditions, peer.start_afresh()?).await?,
        };
        if let Runner::Peer(peer) = contender.runner {
            peer.route_through(&harness).await?;
        }
        harness.begin(LifeStep::Apply)?;
        let drawing = Drawing::new();
        let (apply, applied) = leg(&harness, contender, State::default(), PlanMode::Normal, &drawing).await?;
        let calls = harness.api_calls()?;
        let trouble = harness.trouble().filter(|_| !apply.converged && conditions.faults.is_none());
        harness.calm().await?;
        let (duplicates, doubts) = (harness.audit(&applied)?.duplicates.len(), applied.named_doubts().len());

        harness.begin(LifeStep::Destroy)?;
        let (destroy, mut last) = leg(&harness, contender, applied.state, PlanMode::Destroy, &Drawing::new()).await?;
        harness.calm().await?;
        let left = harness.audit(&last)?;
        let leaks = left.lost.len() + left.duplicates.len();
        if let Some(trouble) = trouble {
            return Err(trouble.into());
        }
        if harness.shares_an_api() {
            if !last.converged {
                last = command(&harness, Strategy::Hybrid, last.state, PlanMode::Destroy, &Drawing::new()).await?;
            }
            if leaks + doubts > 0 || !last.converged {
                let detail = format!(
                    "The run of {} with seed {} left objects that would be in the way of the next. Remove them, and \
                     give -reset or -reset-command a way to empty the API.",
                    contender.name, conditions.seed
                );
                return Err(Diagnostic::error("Objects were left in the API", detail).into());
            }
        }
        harness.check_permitted()?;
        let needs_calls = harness.has_proxy() || !conditions.faults.is_none();
        if matches!(contender.runner, Runner::Peer(_)) && apply.converged && calls == 0 && needs_calls {
            let detail = "It made no call to the simulated cloud or through the proxy, so it met no fault. For a server \
                          that does not speak HTTP, add -faults=none.";
            return Err(Diagnostic::error(format!("{} cannot be compared", contender.name), detail).into());
        }
        let timeline = drawing.timeline.take();
        Ok(Self { apply, destroy, calls, wasted: timeline.wasted(), duplicates, leaks, doubts, timeline })
    }
}

async fn leg(
    harness: &Harness<'_>,
    contender: &Contender<'_>,
    mut state: State,
    mode: PlanMode,
    drawing: &Drawing,
) -> Result<(Leg, Ran)> {
    let mut commands = 0;
    loop {
        let ran = match contender.runner {
            Runner::Own(strategy) => command(harness, strategy, state, mode, drawing).await?,
            Runner::Peer(peer) => peer.command(harness, mode, drawing).await?,
        };
        commands += 1;
        let took = drawing.began.elapsed();
        drawing.timeline.borrow_mut().end_command(took, &ran.diagnostics);
        match contender.reruns.filter(|reruns| !ran.converged && commands < reruns.most_commands) {
            Some(reruns) => tokio::time::sleep(reruns.pause).await,
            None => return Ok((Leg { converged: ran.converged, took, commands }, ran)),
        }
        state = ran.state;
    }
}

/// With an engine and providers of its own, as a new process would have.
async fn command(
    harness: &Harness<'_>,
    strategy: Strategy,
    state: State,
    mode: PlanMode,
    drawing: &Drawing,
) -> Result<Ran> {
    let Drawing { timeline, began } = drawing.clone();
    let observer = Box::new(move |_, event| timeline.borrow_mut().note(began.elapsed(), &event));
    let engine = harness.engine(&harness.subject.inputs, strategy, &state, observer).await?;
    let ran = harness.run(&engine, state, mode).await;
    engine.close().await;
    if ran.planned || !ran.state.resources.is_empty() {
        return Ok(ran);
    }
    harness.check_permitted()?;
    if !harness.conditions().faults.is_none() {
        return Ok(ran);
    }
    // With nothing made and no faults, it is the configuration or the way to the API that is wrong.
    Err(harness.trouble().map_or(ran.diagnostics, Into::into))
}
