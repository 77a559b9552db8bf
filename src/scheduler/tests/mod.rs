//! The scheduler's promises, all checked in virtual time through its public face.

mod bounds;
mod driver;
mod far_cloud;
mod properties;
mod scripts;
pub mod shapes;
mod workloads;

use super::*;

#[test]
fn a_cycle_is_given_in_order_and_hints_make_none() {
    let mut graph = Graph::new();
    let [behind, a, b, c, ahead] = [(); 5].map(|()| graph.add(Lane(0)));
    for (first, then) in [(ahead, a), (a, b), (b, c), (c, behind)] {
        graph.order(first, then);
    }
    graph.hint(c, a);
    assert_eq!(graph.cycle(), None);
    graph.order_unless_blocked(c, a);
    assert_eq!(graph.cycle(), Some(vec![a, b, c]));

    let (report, _) = driver::play(graph, Policy::default(), |_, _| (Time::ZERO, Outcome::Done));
    assert_eq!(report.ending(), Ending::NoProgress);
    assert_eq!(report.fates().filter(|&(_, fate)| fate == Fate::Unstarted).count(), 4);
}

#[test]
fn added_work_holds_its_follower_back() {
    let mut graph = Graph::new();
    let (finder, follower) = (graph.add(Lane(0)), graph.add(Lane(0)));
    graph.order(finder, follower);
    let mut scheduler = Scheduler::new(graph, Policy::default());
    assert!(matches!(scheduler.poll(Time::ZERO), Step::Start(op) if op == finder));
    let found = scheduler.add_before(Lane(0), follower);
    scheduler.handle(Time::ZERO, finder, Outcome::Done);
    assert!(matches!(scheduler.poll(Time::ZERO), Step::Start(op) if op == found));
    assert!(matches!(scheduler.poll(Time::ZERO), Step::Wait { .. }));
    assert_eq!(scheduler.handle(Time::ZERO, found, Outcome::Unexplained(vec![follower])), Verdict::Failed);
    let Step::Stop(report) = scheduler.poll(Time::ZERO) else { panic!("nothing is left to run") };
    assert!(report.fates().any(|fate| fate == (follower, Fate::Skipped { behind: found })));
}

#[test]
fn the_slowest_family_starts_first_once_it_has_been_timed() {
    let seconds = [2, 60, 10, 1];
    let mut graph = Graph::new();
    let mut add = |family: u32| {
        let op = graph.add(Lane(0));
        graph.set_family(op, Family(family));
        op
    };
    let timed = [0, 1, 2].map(&mut add);
    let [quick, slow, middling, untimed] = [0, 1, 2, 3].map(&mut add);
    for first in timed {
        [quick, slow, middling, untimed].into_iter().for_each(|then| graph.order(first, then));
    }
    for seed in 0..8 {
        let (_, history) = driver::play(graph.clone(), workloads::seeded(seed), |op, _| {
            let family = op.index().checked_sub(timed.len()).unwrap_or(op.index());
            (Time::from_secs(seconds[family]), Outcome::Done)
        });
        let second_stage: Vec<OpId> = history.starts[timed.len()..].iter().map(|&(_, op)| op).collect();
        assert_eq!(second_stage, [untimed, slow, middling, quick]);
    }
}

#[test]
fn an_operation_put_behind_a_prerequisite_shares_its_fate_and_loses_no_attempt() {
    for (outcome, fate) in [(Outcome::Done, Some(Fate::Done)), (Outcome::Failed, None)] {
        let mut graph = Graph::new();
        let user = graph.add(Lane(0));
        let mut scheduler = Scheduler::new(graph, Policy::default());
        assert!(matches!(scheduler.poll(Time::ZERO), Step::Start(op) if op == user));
        let first = scheduler.add_prerequisite(user);
        scheduler.put_behind(user, first);
        assert!(matches!(scheduler.poll(Time::ZERO), Step::Start(op) if op == first));
        assert!(matches!(scheduler.poll(Time::ZERO), Step::Wait { .. }));
        scheduler.handle(Time::ZERO, first, outcome);
        if fate.is_some() {
            assert!(matches!(scheduler.poll(Time::ZERO), Step::Start(op) if op == user));
            scheduler.handle(Time::ZERO, user, Outcome::Done);
        }
        let Step::Stop(report) = scheduler.poll(Time::ZERO) else { panic!("nothing is left to run") };
        assert_eq!(report.fates().next(), Some((user, fate.unwrap_or(Fate::Skipped { behind: first }))));
        assert_eq!(report.attempts(user), u32::from(fate.is_some()));
    }
}

#[test]
fn a_new_suspect_revives_a_spent_operation_while_other_work_goes_on() {
    let mut graph = Graph::new();
    let (waiter, _unrelated) = (graph.add(Lane(0)), graph.add(Lane(0)));
    let mut scheduler = Scheduler::new(graph, Policy { patience: Time::ZERO, ..Policy::default() });
    while let Step::Start(_) = scheduler.poll(Time::ZERO) {}
    let refusal = Outcome::NotReadyYet(Refusal::new(Reason::Propagating));
    assert_eq!(scheduler.handle(Time::ZERO, waiter, refusal), Verdict::Spent);
    assert!(matches!(scheduler.poll(Time::from_secs(1)), Step::Wait { .. }));
    scheduler.wake_for_new_suspect(waiter);
    assert!(matches!(scheduler.poll(Time::from_secs(1)), Step::Start(op) if op == waiter));
}

#[test]
fn a_halt_waits_for_attempts_in_flight() {
    let mut graph = Graph::new();
    let (running, next) = (graph.add(Lane(0)), graph.add(Lane(0)));
    graph.order(running, next);
    let mut scheduler = Scheduler::new(graph, Policy::default());
    assert!(matches!(scheduler.poll(Time::ZERO), Step::Start(_)));
    scheduler.halt();
    assert!(matches!(scheduler.poll(Time::ZERO), Step::Wait { until: None }));
    scheduler.handle(Time::ZERO, running, Outcome::Done);
    let Step::Stop(report) = scheduler.poll(Time::ZERO) else { panic!("the run was halted") };
    assert_eq!(report.ending(), Ending::Halted);
    assert_eq!(report.fates().collect::<Vec<_>>(), [(running, Fate::Done), (next, Fate::Unstarted)]);
}
