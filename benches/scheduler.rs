//! The scheduler alone: `cargo bench --bench scheduler`. Only the first figure depends on the machine.

#[path = "../src/scheduler/tests/driver.rs"]
mod driver;
#[path = "../src/scheduler/tests/workloads.rs"]
mod workloads;

use std::time::{Duration, Instant};

use settle::scheduler::*;

fn main() {
    let began = Instant::now();
    let (report, history) = workloads::tenth_refused(1_000_000);
    assert!(report.converged());
    println!(
        "a million operations, a tenth refused once: {} attempts in {:.2?}",
        history.starts.len(),
        began.elapsed()
    );

    let mut ratios: Vec<f64> = (0..21).map(|seed| workloads::slow_cloud_ratio(seed, 60)).collect();
    ratios.sort_by(f64::total_cmp);
    println!("slow cloud, time over the lower bound: median {:.3}, worst of 21 seeds {:.3}", ratios[10], ratios[20]);

    for lag in [1, 4, 8, 30, 100].map(Duration::from_secs) {
        let (delay, attempts) = workloads::retry_delay(lag);
        println!("lag of {lag:?}: median retry delay {delay:.2?}, at most {attempts} attempts");
    }
}
