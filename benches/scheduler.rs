//! The scheduler alone: `cargo bench --bench scheduler`. Only the first figure depends on the machine.

#[path = "../src/scheduler/tests/driver.rs"]
mod driver;
#[path = "../src/scheduler/tests/shapes.rs"]
mod shapes;
#[path = "../src/scheduler/tests/workloads.rs"]
mod workloads;

use std::time::{Duration, Instant};

use settle::scheduler::*;
use shapes::Shape;
use workloads::{Throttle, Times, Workload};

const SEEDS: u64 = 11;
const LAGS: [u64; 5] = [1, 4, 8, 30, 100];

fn main() {
    let began = Instant::now();
    let (report, history) = workloads::tenth_refused(1_000_000);
    assert!(report.converged());
    let attempts = history.starts.len();
    println!("A million operations, a tenth refused once: {attempts} attempts in {:.2?}", began.elapsed());

    println!("\nThe median and the worst over {SEEDS} seeds, of 2,000 operations each.");
    for times in [Times::SLOW, Times::MostlyShort(1.0, 60.0)] {
        for throttle in Throttle::ALL {
            let title = format!("Time over the lower bound: {times:?} s, {throttle:?} of 20 calls a second");
            by_shape(&title, times, |workload| workload.throttled_over_bound(throttle));
        }
    }
    for times in [Times::QUICK, Times::SLOW] {
        by_shape(&format!("Hybrid over strict, with no faults: {times:?} s"), times, Workload::hybrid_over_strict);
        for lag in LAGS.map(Duration::from_secs) {
            let title = format!("Median retry delay in seconds: {times:?} s, a lag of {lag:?}");
            by_shape(&title, times, |workload| workload.median_retry_delay(lag).as_secs_f64());
        }
    }

    println!();
    for lag in LAGS.map(Duration::from_secs) {
        let (delay, attempts) = workloads::lone_retry_delay(lag);
        println!("One operation, a lag of {lag:?}: median retry delay {delay:.2?}, at most {attempts} attempts");
    }
}

fn by_shape(title: &str, times: Times, measure: impl Fn(&Workload) -> f64) {
    println!("\n{title}");
    for shape in Shape::ALL {
        let mut figures: Vec<f64> = (0..SEEDS).map(|seed| measure(&Workload::new(shape, times, seed))).collect();
        figures.sort_by(f64::total_cmp);
        print!("  {shape:?} {:.3} {:.3}", figures[figures.len() / 2], figures[figures.len() - 1]);
    }
    println!();
}
