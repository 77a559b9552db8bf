//! Takes the runs of a file in order or, where they allow it, side by side, and does so for each seed.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::file_run::{FileRun, Stage};
use super::outcome::{FileOutcome, Left, Outcome, Status};
use super::stand_ins::Hosts;
use super::suite::Case;
use crate::Str;
use crate::config::{Reference, TestFile, TestRun};
use crate::diagnostic::Diagnostic;

/// Runs the file and cleans up, once for each of `seeds`. `ended` hears of each run, with its worst outcome.
pub async fn run_file(
    stage: &dyn Stage,
    case: &Case,
    hosts: &Arc<Hosts>,
    seeds: std::ops::Range<u64>,
    ended: &dyn Fn(&TestRun, &Outcome),
) -> FileOutcome {
    if seeds.end - seeds.start == 1 {
        return once(FileRun::new(stage, case, hosts, seeds.start), ended).await;
    }

    let runs = &case.file.runs;
    let mut worst: Vec<(Outcome, u64)> = runs.iter().map(|_| Default::default()).collect();
    let (mut passes, mut tried, mut left) = (vec![0; runs.len()], 0, Vec::new());
    for seed in seeds {
        let outcome = once(FileRun::new(stage, case, hosts, seed), &|_, _| {}).await;
        tried += 1;
        for (at, run) in outcome.runs.into_iter().enumerate() {
            passes[at] += u64::from(run.status == Status::Pass);
            if run.status > worst[at].0.status {
                worst[at] = (run, seed);
            }
        }
        left = outcome.left;
        // What is left would be in the way of the next seed.
        if stage.is_interrupted() || left.iter().any(Left::is_failure) {
            break;
        }
    }
    for ((run, (outcome, seed)), passed) in runs.iter().zip(&mut worst).zip(passes) {
        if outcome.status > Status::Pass && passed > 0 && !stage.is_interrupted() {
            let again = [
                "settle",
                "test",
                &format!("-filter={}", case.file.name),
                "-strategy=random",
                &format!("-seed={seed}"),
            ];
            let detail =
                format!("It passed with {passed} of {tried} seeds. To run it again:\n  {}", shell_words::join(again));
            outcome
                .diagnostics
                .push(Diagnostic::error("This run depends on the order of operations", detail).at(&run.span));
        }
        ended(run, outcome);
    }
    FileOutcome { runs: worst.into_iter().map(|(outcome, _)| outcome).collect(), left }
}

async fn once(file_run: FileRun<'_>, ended: &dyn Fn(&TestRun, &Outcome)) -> FileOutcome {
    let file = &file_run.case.file;
    let awaited = awaited(file);
    let mut outcomes: Vec<Option<Outcome>> = file.runs.iter().map(|_| None).collect();
    let mut waiting: BTreeSet<usize> = (0..file.runs.len()).collect();
    let mut running = FuturesUnordered::new();
    let mut has_error = false;
    loop {
        if !has_error && !file_run.stage.is_interrupted() {
            let is_ready = |at: &usize| awaited[*at].iter().all(|&earlier| outcomes[earlier].is_some());
            for at in waiting.extract_if(.., is_ready) {
                let file_run = &file_run;
                running.push(async move { (at, file_run.run(at).await) });
            }
        }
        let Some((at, outcome)) = running.next().await else { break };
        has_error |= outcome.status == Status::Error;
        ended(&file.runs[at], &outcome);
        outcomes[at] = Some(outcome);
    }
    for at in waiting {
        ended(&file.runs[at], &Outcome::default());
    }
    let mut left = file_run.clean_up().await;
    // What was in the way may have been in a state that came later.
    if left.iter().any(Left::is_failure) && file_run.states().len() > 1 {
        left.retain(|each| !each.is_failure());
        left.extend(file_run.clean_up().await);
    }
    left.extend(file_run.close().await);
    FileOutcome { runs: outcomes.into_iter().map(Option::unwrap_or_default).collect(), left }
}

/// For each run, the earlier ones that must have ended.
fn awaited(file: &TestFile) -> Vec<Vec<usize>> {
    let runs_in = |references: Vec<Reference>| -> BTreeSet<Str> {
        references.iter().filter_map(|reference| reference.subject.named_under("run").cloned()).collect()
    };
    let shared = runs_in(file.shared_references());
    let of_run = |(at, run): (usize, &TestRun)| {
        let own = runs_in([run.input_references(), run.assert_references()].concat());
        let holds_up = |earlier: &usize| {
            let earlier = &file.runs[*earlier];
            let is_read = shared.contains(&earlier.name) || own.contains(&earlier.name);
            !run.parallel || !earlier.parallel || earlier.state_key == run.state_key || is_read
        };
        (0..at).rev().filter(holds_up).collect()
    };
    file.runs.iter().enumerate().map(of_run).collect()
}
