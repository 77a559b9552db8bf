//! Small runs as tables.
//!
//! A script is `name: clause, clause; name: ...`. Calls take 1 s and refusals none, unless a clause says otherwise.
//! The result lists what was done, in order, then the other fates. `a*3` means three attempts.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::driver::{History, play};
use super::*;

struct Scripted {
    takes: Duration,
    fails: bool,
    unexplained: bool,
    refusal: Refusal,
    /// Refused until this time, and until these are done.
    until: Time,
    needs: Vec<OpId>,
    /// Waits inside the call for what it needs, as stock providers do.
    hangs: bool,
}

impl Scripted {
    fn attempt(&self, history: &History) -> (Duration, Outcome) {
        let ready = history.now >= self.until && self.needs.iter().all(|&op| history.shows(op, Duration::ZERO));
        let takes = if self.hangs { self.takes } else { Duration::ZERO };
        match (ready, self.fails, self.unexplained) {
            (true, false, _) => (self.takes, Outcome::Done),
            (true, true, _) => (self.takes, Outcome::Failed),
            (false, _, true) => (takes, Outcome::Unexplained(self.refusal.suspects.clone())),
            (false, _, false) => (takes, Outcome::NotReadyYet(self.refusal.clone())),
        }
    }
}

fn secs(text: &str) -> Duration {
    if text == "ever" { Duration::MAX } else { Duration::from_secs(text.parse().unwrap()) }
}

fn parse(script: &str) -> (Graph, Vec<&str>, Vec<Scripted>) {
    let lines: Vec<_> = script.split("; ").map(|line| line.split_once(": ").unwrap()).collect();
    let names: Vec<_> = lines.iter().map(|line| line.0).collect();
    let mut graph = Graph::new();
    let ids: Vec<_> =
        names.iter().map(|&name| if name == "|" { graph.barrier() } else { graph.add(Lane(0)) }).collect();
    let id = |name| ids[names.iter().position(|&known| known == name).unwrap()];
    let mut ops = Vec::new();
    for (name, clauses) in lines {
        let mut op = Scripted {
            takes: secs("1"),
            fails: false,
            unexplained: false,
            refusal: Refusal::new(Reason::Propagating),
            until: Time::ZERO,
            needs: Vec::new(),
            hangs: false,
        };
        for clause in clauses.split(", ") {
            match clause.split_once(' ').unwrap_or((clause, "")) {
                ("ok", _) => {}
                ("fails", _) => op.fails = true,
                ("unexplained", _) => op.unexplained = true,
                ("blocked", _) => op.refusal.reason = Reason::Blocked,
                ("transient", _) => op.refusal.reason = Reason::Transient,
                ("doubtful", _) => op.refusal.needs_suspect = true,
                ("outside", _) => op.refusal.outside_suspect = true,
                ("hangs", time) => (op.hangs, op.takes) = (true, secs(time)),
                ("takes", time) => op.takes = secs(time),
                ("for", time) => op.until = secs(time),
                ("needs", other) => op.needs.push(id(other)),
                ("suspects", other) => op.refusal.suspects.push(id(other)),
                ("after", other) => graph.order(id(other), id(name)),
                ("yields", other) => graph.order_unless_blocked(id(other), id(name)),
                ("hinted", other) => graph.hint(id(other), id(name)),
                ("retry_after", time) => op.refusal.pacing.retry_after = Some(secs(time)),
                ("interval", time) => op.refusal.pacing.interval = Some(secs(time)),
                ("max_interval", time) => op.refusal.pacing.max_interval = Some(secs(time)),
                ("patience", time) => op.refusal.pacing.patience = Some(secs(time)),
                ("max_attempts", count) => op.refusal.pacing.max_attempts = count.parse().ok(),
                _ => panic!("unknown clause {clause}"),
            }
        }
        ops.push(op);
    }
    (graph, names, ops)
}

/// Attempts are compared only for the operations whose count `expect` gives.
fn check(policy: &Policy, cases: &[(&str, &str, RangeInclusive<u64>)]) {
    for ((script, expect, seconds), seed) in cases.iter().flat_map(|case| (0..8).map(move |seed| (case, seed))) {
        let (graph, names, ops) = parse(script);
        let policy = Policy { seed, ..policy.clone() };
        let (report, history) = play(graph, policy, |op, history| ops[op.index()].attempt(history));
        let mut fates: Vec<_> = report.fates().collect();
        fates.sort_by_key(|(op, _)| history.done.get(op).copied().unwrap_or(Time::MAX));
        let describe = |&(op, fate): &(OpId, Fate)| {
            let mut name = names[op.index()].to_owned();
            if expect.contains(&format!("{name}*")) {
                name = format!("{name}*{}", report.attempts(op));
            }
            match fate {
                Fate::Done => name,
                Fate::Skipped { behind } => format!("{name} behind {}", names[behind.index()]),
                other => format!("{name} {other:?}").to_lowercase(),
            }
        };
        assert_eq!(fates.iter().map(describe).collect::<Vec<_>>().join(", "), *expect, "{script} (seed {seed})");
        assert!(seconds.contains(&history.now.as_secs()), "{script} (seed {seed}) took {:?}", history.now);
    }
}

#[test]
fn retries_end_in_success_or_a_clear_stop() {
    check(
        &Policy::default(),
        &[
            ("a: for 30", "a", 31..=38),
            ("a: transient, for 3", "a", 4..=9),
            ("a: for ever; b: after a; c: after b", "a stuck, b behind a, c behind a", 120..=120),
            ("a: fails; b: ok; |: after a; c: after |", "b, a*1 failed, c behind a", 1..=1),
            ("a: blocked, needs b; b: takes 20", "b, a", 21..=21),
            ("a: for 200; b: takes 100", "b, a", 201..=221),
            ("a: doubtful, for ever", "a stuck", 5..=5),
            ("a: doubtful, for ever; b: takes 60", "b, a stuck", 65..=65),
            ("a: doubtful, outside, for 30", "a", 31..=38),
            ("a: doubtful, suspects a, for 30", "a", 31..=38),
        ],
    );
}

#[test]
fn a_suspect_wakes_revives_and_earns_patience() {
    check(
        &Policy::default(),
        &[
            ("a: needs b, suspects b; b: takes 2", "b, a*2", 3..=3),
            ("a: needs b, suspects b; b: takes 10", "b, a*4", 11..=11),
            ("a: needs b, suspects b; b: takes 900; c: takes 1000", "b, a, c", 1000..=1000),
            ("a: needs b, suspects b, suspects c; b: takes 2; c: takes 50", "b, a*2, c", 50..=50),
            ("a: ok; b: after a, doubtful, suspects a, for 60", "a, b", 61..=75),
            ("a: doubtful, for ever, suspects b; |: after a; b: after |", "a stuck, b behind a", 5..=5),
            ("a: doubtful, needs b, suspects b; b: fails", "a stuck, b failed", 5..=5),
            ("a: doubtful, needs b, suspects b; b: doubtful, for ever", "a stuck, b stuck", 5..=21),
            ("a: doubtful, needs c, suspects c; b: takes 60; c: after b", "b, c, a", 62..=62),
        ],
    );
}

#[test]
fn an_unexplained_error_is_retried_only_for_a_suspect() {
    check(
        &Policy::default(),
        &[
            ("a: unexplained, for ever", "a*1 failed", 0..=0),
            ("a: unexplained, needs b, suspects b; b: takes 300", "b, a*2", 301..=301),
            ("a: unexplained, hangs 5, needs b, suspects b; b: ok", "b, a*2", 10..=10),
            ("a: unexplained, for ever, suspects b, suspects c; b: ok; c: takes 2", "b, c, a*3 failed", 2..=2),
            ("a: ok; b: after a, unexplained, for ever, suspects a", "a, b*1 failed", 1..=1),
            ("a: unexplained, needs b, suspects b; b: fails; c: after a", "a*1 failed, b failed, c behind a", 1..=1),
            (
                "a: unexplained, needs b, suspects b; b: unexplained, needs a, suspects a",
                "a*1 failed, b*1 failed",
                0..=0,
            ),
            ("a: unexplained, needs b, suspects b; b: after a; c: ok", "c, a*1 failed, b behind a", 1..=1),
        ],
    );
}

#[test]
fn explicit_pacing_is_honoured() {
    check(
        &Policy::default(),
        &[
            ("a: for 1, retry_after 300", "a*2", 301..=301),
            ("a: for ever, retry_after 300", "a*2 stuck", 300..=300),
            ("a: for 1, retry_after 9, patience 0", "a*2", 10..=10),
            ("a: needs b, suspects b, retry_after 9; b: ok", "b, a*2", 10..=10),
            ("a: for ever, max_attempts 3; b: after a", "a*3 stuck, b behind a", 0..=1),
            ("a: doubtful, for ever, max_attempts 9, interval 60, max_interval 60", "a*9 stuck", 480..=480),
            ("a: for 100, max_interval 1", "a", 101..=102),
            ("a: for ever, interval 0, patience 1", "a stuck", 1..=1),
            ("a: for 1, interval ever, retry_after ever, patience ever", "a*2", 86_401..=86_401),
        ],
    );
}

#[test]
fn weak_edges_hold_until_they_are_in_the_way() {
    check(
        &Policy::default(),
        &[
            ("a: takes 5; b: hinted a, needs a", "a, b*1", 6..=6),
            ("a: fails; b: hinted a", "b, a failed", 2..=2),
            ("a: fails; b: after a; c: hinted b", "c, a failed, b behind a", 2..=2),
            ("a: needs b; b: hinted a", "b, a", 2..=3),
            ("a: needs c; b: after a; c: hinted b", "c, a, b", 3..=4),
            ("a: takes 100; b: hinted a", "b, a", 100..=100),
            ("a: hinted b; b: after a; c: hinted b", "a, b, c", 3..=3),
            ("a: ok; b: yields a", "a, b", 2..=2),
            ("a: fails; b: yields a", "a failed, b behind a", 1..=1),
            ("a: for 5; b: yields a", "a, b", 7..=9),
            ("a: blocked, needs c, suspects c; b: after a; c: yields b", "c, a*2, b", 3..=3),
        ],
    );
}

#[test]
fn strict_never_retries_or_gives_way() {
    check(
        &Policy { strategy: Strategy::Strict, ..Policy::default() },
        &[
            ("a: for 1", "a*1 failed", 0..=0),
            ("a: unexplained, needs b, suspects b; b: ok", "b, a*1 failed", 1..=1),
            ("a: blocked, needs b; b: yields a", "a failed, b behind a", 0..=0),
            ("a: takes 5; b: hinted a", "b, a", 5..=5),
        ],
    );
}

#[test]
fn random_makes_no_attempt_before_its_prerequisites() {
    check(
        &Policy { strategy: Strategy::Random, ..Policy::default() },
        &[
            ("c: after b; b: after a; a: ok", "a*1, b*1, c*1", 3..=3),
            ("a: needs b, suspects b; b: ok", "b, a*2", 2..=2),
        ],
    );
}

#[test]
fn no_patience_means_one_pass_with_no_progress() {
    check(
        &Policy { patience: Duration::ZERO, ..Policy::default() },
        &[
            ("a: doubtful, for 1", "a*1 stuck", 0..=0),
            ("a: needs b; b: needs c; c: ok", "c, b*2, a*3", 3..=3),
            ("a: for ever; b: ok", "b, a*2 stuck", 1..=1),
        ],
    );
}

#[test]
fn nothing_starts_after_the_deadline() {
    check(
        &Policy { deadline: Some(secs("10")), ..Policy::default() },
        &[
            ("a: takes 20; b: after a", "a, b unstarted", 20..=20),
            ("a: for 30; b: after a", "a stuck, b behind a", 7..=9),
        ],
    );
}

#[test]
fn the_longest_path_goes_first_and_retries_neither_jump_nor_starve() {
    check(
        &Policy { parallelism: NonZeroUsize::new(1), ..Policy::default() },
        &[
            ("x: hinted b, fails; a: ok; b: after a", "a, b, x failed", 3..=3),
            (
                "x: fails; y: after x; a: ok; b: after a, fails; c: after b",
                "a, x failed, y behind x, b failed, c behind b",
                3..=3,
            ),
            (
                "r: for 1; s: after r, fails; t: after s; u: after t; v: after u; a: takes 0; b: after a; c: after b",
                "a, b, r*2, c, s failed, t behind s, u behind s, v behind s",
                4..=4,
            ),
        ],
    );
}
