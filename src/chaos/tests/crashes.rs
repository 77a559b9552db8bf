//! Cuts applies short at seeded points, on a disk that can lose power, and checks what the next run makes of it.

use std::task::Poll;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::plan::PlanMode;
use crate::scheduler::Strategy;
use crate::store::Simulated;

/// `SETTLE_CRASH_POINTS` overrides it.
const CRASH_POINTS: u64 = 200;

/// A whole command, from opening the state to closing it. `None` if the disk failed first.
async fn command(harness: &Harness<'_>, disk: &Simulated, step: LifeStep) -> Option<Ran> {
    let (store, state, _) = disk.open().await.ok()?;
    let inputs =
        harness.subject.changed.as_ref().filter(|_| step != LifeStep::Apply).unwrap_or(&harness.subject.inputs);
    let engine = harness.engine(inputs, Strategy::Hybrid, &state, Box::new(|_, _| {})).await.unwrap();
    let mode = if step == LifeStep::Destroy { PlanMode::Destroy } else { PlanMode::Normal };
    let ran = Ran::by(&engine, state, mode, &store).await;
    store.close().await.ok().map(|()| ran)
}

/// Whether the crash cut a command short, and whether it left a create in doubt.
async fn crash_and_recover(subject: &Subject, seed: u64) -> (bool, bool) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let harness = Harness::new(subject, &Conditions { seed, faults: Faults::NONE, lag: true }).await.unwrap();
    let disk = Simulated::default();
    harness.begin(LifeStep::Apply).unwrap();
    let step = [LifeStep::Apply, LifeStep::Change, LifeStep::Destroy][random.random_range(0..3)];
    if step != LifeStep::Apply {
        assert!(command(&harness, &disk, LifeStep::Apply).await.unwrap().converged, "seed {seed}");
    }

    // The process ends either while it waits, or at one of its writes to the disk.
    let mut waits = random.random_range(0..8);
    if random.random() {
        disk.fail_after(random.random_range(0..30));
        waits = u32::MAX;
    }
    let mut doomed = Box::pin(command(&harness, &disk, step));
    let survived = std::future::poll_fn(|context| match doomed.as_mut().poll(context) {
        Poll::Pending if waits == 0 => Poll::Ready(false),
        Poll::Pending => {
            waits -= 1;
            Poll::Pending
        }
        Poll::Ready(ran) => Poll::Ready(ran.is_some_and(|ran| ran.converged)),
    });
    let survived = survived.await;
    disk.crash(seed);
    drop(doomed);

    harness.calm().await.unwrap();
    let ran = command(&harness, &disk, step).await.unwrap_or_else(|| panic!("seed {seed}: the state cannot be opened"));
    let violation = harness.audit(&ran).unwrap().violation(ran.converged, step == LifeStep::Destroy);
    assert!(violation.is_none(), "seed {seed}: {violation:?}");
    let doubts = ran.named_doubts();
    assert_eq!(doubts.len(), ran.state.doubts.len(), "seed {seed}: a doubt is not reported");
    assert!(ran.converged || !doubts.is_empty(), "seed {seed}: {:#?}", ran.diagnostics);
    (!survived, !doubts.is_empty())
}

#[test]
fn no_crash_loses_an_object_or_makes_one_twice() {
    let wanted = std::env::var("SETTLE_CRASH_POINTS").map_or(CRASH_POINTS, |count| count.parse().unwrap());
    let subject = subject("", SMALL);
    let (mut seeds, mut crashes, mut doubtful) = (0.., 0, 0);
    while crashes < wanted {
        let batch = Clock::Virtual.batch(&mut seeds).unwrap();
        let ends = Clock::Virtual.run(&batch, async |&seed| Ok(crash_and_recover(&subject, seed).await)).unwrap();
        let cut_short = ends.iter().filter(|(crashed, _)| *crashed).count();
        assert!(cut_short > 0, "no command is cut short");
        crashes += cut_short as u64;
        doubtful += ends.iter().filter(|(_, doubtful)| *doubtful).count();
    }
    println!("{crashes} crashes, {doubtful} with a create in doubt");
    assert!(doubtful > 0, "no crash came during a create");
}
