//! What an apply of 2,000 slow operations costs through the whole engine, in virtual time.

use std::fmt::Write;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use super::*;
use crate::plan::PlanMode;
use crate::scheduler::Strategy;
use crate::scheduler::tests::shapes::{Group, Shape, lower_bound};
use crate::sim::{Cloud, Ledger, Weather};
use crate::state::State;

/// Calls a second.
const RATE: u32 = 20;
/// Each type with what it needs besides a name. Making them takes one, two and five times as long as a plain call.
const TYPES: [(&str, &str); 3] = [("sim_role", ""), ("sim_bucket", ""), ("sim_load_balancer", "subnet_ids = []")];

/// Each shape with a seed of its own. The scheduler's tests, which are far quicker, try more.
fn cases(shapes: &[Shape]) -> Vec<(Shape, u64)> {
    shapes.iter().copied().zip(0..).collect()
}

/// One block for each group, named for its position. Under `sim` an operation takes 4 to 60 s, and under `sim.quick`
/// 1 to 15 s. The cloud counts the calls of both against one limit.
fn stack(shape: Shape, seed: u64, rate_limit: u32) -> (Vec<Group>, Subject) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let groups = shape.groups(rng);
    let weather = |latency: u32| format!("latency_seconds = {latency}\nlag_seconds = 0\nrate_limit = {rate_limit}");
    let mut blocks = format!("provider \"sim\" {{\nalias = \"quick\"\n{}\n}}\n", weather(2));
    let mut addresses: Vec<String> = Vec::new();
    for (position, Group { size, after }) in groups.iter().enumerate() {
        let (type_name, arguments) = TYPES.choose(rng).unwrap();
        let provider = if rng.random_ratio(1, 4) { "sim.quick" } else { "sim" };
        let after: Vec<&str> = after.iter().map(|&earlier| &*addresses[earlier]).collect();
        let after = after.join(", ");
        writeln!(
            blocks,
            r#"resource "{type_name}" "g{position}" {{
              provider   = {provider}
              count      = {size}
              depends_on = [{after}]
              name       = "g{position}-${{count.index}}"
              {arguments}
            }}"#
        )
        .unwrap();
        addresses.push(format!("{type_name}.g{position}"));
    }
    (groups, subject(&weather(8), &blocks))
}

/// The time that the plan and the apply take, and what the cloud saw.
async fn apply(subject: &Subject, strategy: Strategy, seed: u64) -> Result<(Duration, Ledger)> {
    let cloud = Cloud::in_memory(Weather::default());
    let harness =
        Harness::around(subject, &Conditions { seed, faults: Faults::NONE, lag: true }, cloud.clone()).await?;
    harness.begin(LifeStep::Apply)?;
    let began = Instant::now();
    let engine = harness.engine(&subject.inputs, strategy, &State::default(), Box::new(|_, _| {})).await?;
    let ran = harness.run(&engine, State::default(), PlanMode::Normal).await;
    assert!(ran.converged, "seed {seed}: {:#?}", ran.diagnostics);
    Ok((began.elapsed(), cloud.ledger().unwrap()))
}

/// For each group, the longest of the calls that made its objects.
fn slowest_calls(groups: &[Group], ledger: &Ledger) -> Vec<Duration> {
    let mut slowest = vec![Duration::ZERO; groups.len()];
    for call in ledger.calls.iter().filter(|call| call.took_effect) {
        let (_, rest) = call.address.as_ref().unwrap().split_once(".g").unwrap();
        let position: usize = rest.split_once('[').unwrap().0.parse().unwrap();
        slowest[position] = slowest[position].max(call.takes);
    }
    slowest
}

#[test]
fn a_slow_throttling_cloud_is_used_close_to_its_limit() {
    let cases = cases(&Shape::ALL);
    let over_bound = async |&(shape, seed): &(Shape, u64)| {
        let (groups, subject) = stack(shape, seed, RATE);
        let (took, ledger) = apply(&subject, Strategy::Hybrid, seed).await?;
        let bound = lower_bound(&groups, &slowest_calls(&groups, &ledger), RATE);
        println!(
            "{shape:?}, seed {seed}: {:.3} of {bound:.0?}, {} calls",
            took.div_duration_f64(bound),
            ledger.calls.len()
        );
        Ok(took.div_duration_f64(bound))
    };
    for (case, ratio) in cases.iter().zip(Clock::Virtual.run(&cases, over_bound).unwrap()) {
        assert!((1.0..=1.2).contains(&ratio), "{case:?}: {ratio}");
    }
}

#[test]
fn with_no_faults_the_hybrid_is_no_slower_than_strict_and_makes_no_more_calls() {
    let check = async |&(shape, seed): &(Shape, u64)| {
        let (_, subject) = stack(shape, seed, 0);
        let (hybrid, hybrids) = apply(&subject, Strategy::Hybrid, seed).await?;
        let (strict, stricts) = apply(&subject, Strategy::Strict, seed).await?;
        println!("{shape:?}, seed {seed}: hybrid {hybrid:.0?}, strict {strict:.0?}");
        assert!(hybrid <= strict, "{shape:?}, seed {seed}");
        assert_eq!(hybrids.mutating_calls().count(), stricts.mutating_calls().count(), "{shape:?}, seed {seed}");
        Ok(())
    };
    Clock::Virtual.run(&cases(&[Shape::Stages, Shape::FanOut]), check).unwrap();
}
