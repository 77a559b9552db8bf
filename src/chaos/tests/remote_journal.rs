//! What the journal in a remote backend adds to an apply of 1,000 creates through the whole engine, in virtual time.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::time::Instant;

use super::*;
use crate::plan::PlanMode;
use crate::scheduler::Strategy;
use crate::state::{Record, State};
use crate::store::{Locking, Recorder, Simulated, SimulatedServer, Store};

const CREATES: usize = 1000;
const ROUND_TRIP: Duration = Duration::from_millis(50);
/// The most that the journal may add.
const ALLOWANCE: f64 = 0.15;

#[derive(Clone, Copy, PartialEq)]
enum Journal {
    None,
    InSegments,
    InState,
}

/// Saves as often as ever, and records nothing in between, as OpenTofu does.
struct OnlySaves<'a>(&'a Store);

impl Recorder for OnlySaves<'_> {
    fn save(&self, state: &State) -> LocalBoxFuture<'_, Result<()>> {
        self.0.save(state)
    }

    fn append(&self, _: &Record) {}

    fn sync(&self) -> LocalBoxFuture<'_, Result<()>> {
        async { Ok(()) }.boxed_local()
    }

    fn save_interval(&self) -> Option<Duration> {
        self.0.save_interval()
    }
}

/// Each stage waits for the one before. `seconds` is the mean time of a create.
fn stack(stages: usize, seconds: f64) -> Subject {
    let block = |stage: usize| {
        let before = stage.checked_sub(1).map(|before| format!("sim_role.s{before}")).unwrap_or_default();
        let count = CREATES / stages;
        format!(
            "resource \"sim_role\" \"s{stage}\" {{\ncount = {count}\ndepends_on = [{before}]\n\
             name = \"s{stage}-${{count.index}}\"\n}}\n"
        )
    };
    let weather = format!("latency_seconds = {seconds}\nlag_seconds = 0\nrate_limit = 0");
    subject(&weather, &(0..stages).map(block).collect::<String>())
}

/// From reading the state to removing the journal.
async fn apply(subject: &Subject, journal: Journal) -> Result<Duration> {
    let server = SimulatedServer::new(0);
    server.contents().round_trip = Some(ROUND_TRIP);
    server.contents().has_segments = journal != Journal::InState;
    let harness = Harness::new(subject, &Conditions { seed: 0, faults: Faults::NONE, lag: true }).await?;
    harness.begin(LifeStep::Apply)?;

    let began = Instant::now();
    let locking = Locking { operation: "OperationTypeApply", enabled: true, wait: None };
    let (store, state, _) = server.open(&Simulated::default(), &locking).await?;
    let engine = harness.engine(&subject.inputs, Strategy::Hybrid, &state, Box::new(|_, _| {})).await?;
    let only_saves = OnlySaves(&store);
    let recorder: &dyn Recorder = if journal == Journal::None { &only_saves } else { &store };
    let ran = Ran::by(&engine, state, PlanMode::Normal, recorder).await;
    store.close().await?;

    let contents = server.contents();
    assert!(ran.converged, "{:#?}", ran.diagnostics);
    assert_eq!(State::decode(&contents.state).unwrap().instances().count(), CREATES);
    assert_eq!((contents.puts > 0, contents.segments.len()), (journal == Journal::InSegments, 0));
    Ok(began.elapsed())
}

/// `SETTLE_CREATE_SECONDS` lists other times of a create, with commas, for which the figures are only printed.
#[test]
fn the_remote_journal_adds_little_to_creates_that_take_a_second() {
    let given = std::env::var("SETTLE_CREATE_SECONDS").unwrap_or_default();
    let others = given.split_terminator(',').map(|seconds| seconds.parse().unwrap());
    let cases: Vec<(f64, usize)> = others.chain([1.0]).flat_map(|seconds| [(seconds, 1), (seconds, 10)]).collect();
    let measure = async |&(seconds, stages): &(f64, usize)| {
        let subject = stack(stages, seconds);
        let without = apply(&subject, Journal::None).await?;
        let added = async |journal| Result::<f64>::Ok(apply(&subject, journal).await?.div_duration_f64(without) - 1.0);
        let in_segments = added(Journal::InSegments).await?;
        println!("{seconds} s, {stages} stages: {without:.1?}, and in segments {:+.1}%", in_segments * 100.0);
        if !given.is_empty() {
            println!("{seconds} s, {stages} stages: in the state {:+.1}%", added(Journal::InState).await? * 100.0);
        }
        Ok(in_segments)
    };
    let added = Clock::Virtual.run(&cases, measure).unwrap();
    assert!(added.iter().rev().take(2).all(|added| *added <= ALLOWANCE), "{added:?}");
}
