//! The scheduler with operations of your own: `cargo run --example scheduler`.
//!
//! A database accepts connections only some time after it has started, and nobody told the graph that the web server
//! needs the migration.

use std::time::{Duration, Instant};

use settle::scheduler::{Graph, Lane, Outcome, Policy, Reason, Refusal, Scheduler, Step};

const WARM_UP: Duration = Duration::from_secs(1);

fn main() {
    let names = ["start the database", "migrate", "start the web server"];
    let mut graph = Graph::new();
    let [database, migrate, web] = names.map(|_| graph.add(Lane::default()));
    graph.order(database, migrate);

    let mut scheduler = Scheduler::new(graph, Policy::default());
    let clock = Instant::now();
    let mut migrated = false;
    let report = loop {
        match scheduler.poll(clock.elapsed()) {
            // Attempts are made in line here. To run them side by side, spawn each and poll again at once.
            Step::Start(op) => {
                let outcome = if op == migrate && clock.elapsed() < WARM_UP {
                    Outcome::NotReadyYet(Refusal::new(Reason::Propagating))
                } else if op == web && !migrated {
                    let mut refusal = Refusal::new(Reason::Blocked);
                    refusal.suspects.push(migrate);
                    Outcome::NotReadyYet(refusal)
                } else {
                    migrated |= op == migrate;
                    Outcome::Done
                };
                let verdict = scheduler.handle(clock.elapsed(), op, outcome);
                println!("{:5.2}s {}: {verdict:.2?}", clock.elapsed().as_secs_f64(), names[op.index()]);
            }
            Step::Wait { until } => std::thread::sleep(until.unwrap_or_default().saturating_sub(clock.elapsed())),
            Step::Stop(report) => break report,
        }
    };
    println!("converged: {}", report.converged());
}
