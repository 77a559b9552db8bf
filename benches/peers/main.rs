//! Times settle beside OpenTofu and Terraform on the same work. `scripts/bench` installs them and runs this.
//!
//! Arguments are workloads, as `NAME` or `NAME=INSTANCES`, and `growth`, `runs=N` and `peers=tofu,terraform`.

mod bare;
#[path = "../../tests/interop/moto.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod moto;
mod suite;
#[path = "../../tests/interop/web_server.rs"]
#[allow(dead_code, reason = "moto needs only its client")]
mod web_server;
mod workloads;
#[path = "../../tests/cli/workspace.rs"]
mod workspace;

use std::process::Stdio;
use std::time::Instant;

use moto::Moto;
use nix::libc;
use workspace::{Workspace, peers};

/// The providers' logs. settle turns them off by itself, so the peers and the bare calls get the same.
const LOGS: [&str; 7] = [
    "TF_LOG_SDK",
    "TF_LOG_SDK_PROTO",
    "TF_LOG_SDK_FRAMEWORK",
    "TF_LOG_SDK_HELPER_SCHEMA",
    "TF_LOG_SDK_MUX",
    "TF_LOG_PROVIDER_NULL",
    "TF_LOG_PROVIDER_AWS",
];

/// The workload for `test`, and its usual number of runs.
const SUITE: &str = "suite";
const SUITE_SIZE: usize = 50;

const STEPS: [(&str, &str); 3] =
    [("apply", "apply -auto-approve"), ("no-op plan", "plan -detailed-exitcode"), ("destroy", "destroy -auto-approve")];

struct Figure {
    seconds: f64,
    /// Of the largest process, which may be a provider.
    mib: f64,
}

/// The runs of one step.
#[derive(Default)]
struct Sample(Vec<Figure>);

impl Sample {
    /// The least, the median and the greatest.
    fn spread(&self, of: fn(&Figure) -> f64) -> [f64; 3] {
        let mut all: Vec<f64> = self.0.iter().map(of).collect();
        all.sort_by(f64::total_cmp);
        [all[0], all[all.len() / 2], all[all.len() - 1]]
    }

    fn seconds(&self) -> f64 {
        self.spread(|figure| figure.seconds)[1]
    }

    fn mib(&self) -> f64 {
        self.spread(|figure| figure.mib)[2]
    }

    fn times(&self) -> String {
        let [least, median, most] = self.spread(|figure| figure.seconds);
        let digits = if median < 1.0 { 3 } else { 2 };
        format!("{median:.digits$} s ({least:.digits$}-{most:.digits$})")
    }

    fn cell(&self) -> String {
        format!("{}, {:.0} MiB", self.times(), self.mib())
    }
}

#[expect(clippy::zombie_processes, reason = "wait4 reaps the child, and unlike std it tells its memory")]
fn time(workspace: &Workspace, args: &str) -> Figure {
    let mut command = workspace.command(&format!("{args} -no-color"));
    let began = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::inherit()).spawn().unwrap();
    let (mut status, mut usage) = (0, std::mem::MaybeUninit::<libc::rusage>::zeroed());
    // SAFETY: both pointers are valid for writes, and all zeroes is a valid `rusage`.
    let usage = unsafe {
        assert!(libc::wait4(child.id().cast_signed(), &raw mut status, 0, usage.as_mut_ptr()) > 0);
        usage.assume_init()
    };
    assert_eq!(status, 0, "{args} failed");
    Figure { seconds: began.elapsed().as_secs_f64(), mib: usage.ru_maxrss as f64 / 1024.0 }
}

fn workspace_of(engine: &str) -> Workspace {
    let workspace = LOGS.iter().fold(Workspace::new(), |workspace, log| workspace.env(log, "off"));
    if engine == "settle" { workspace } else { workspace.with_program(peers().join("env/bin").join(engine)) }
}

/// One engine on one workload. Its runs share a directory and a home, as a user's would.
struct Entrant {
    workspace: Workspace,
    size: usize,
    steps: [Sample; STEPS.len()],
    _moto: Option<Moto>,
}

impl Entrant {
    fn new(engine: &str, name: &str, size: usize) -> Self {
        let workspace = workspace_of(engine);
        let moto = (name == "aws").then(Moto::start);
        let workspace = moto.as_ref().map_or(workspace.clone(), |moto| moto.serve(&workspace));
        workloads::write(&workspace, name, size);
        workspace.init_from_mirror("");
        Self { workspace, size, steps: Default::default(), _moto: moto }
    }

    fn run(&mut self) {
        for ((step, args), sample) in STEPS.iter().zip(&mut self.steps) {
            sample.0.push(time(&self.workspace, args));
            assert_eq!(self.workspace.instances().len(), if *step == "destroy" { 0 } else { self.size });
        }
    }
}

/// Takes the engines in turn, so that a slow minute of the machine falls on all of them.
fn race(engines: &[&str], name: &str, size: usize, runs: usize) {
    let mut entrants: Vec<_> = engines.iter().map(|engine| Entrant::new(engine, name, size)).collect();
    let mut floors: [Sample; STEPS.len()] = Default::default();
    for _ in 0..runs {
        for ((step, _), floor) in STEPS.iter().zip(&mut floors).filter(|_| name == "plugin") {
            floor.0.push(Figure { seconds: bare::time(&peers().join("mirror"), step, size), mib: 0.0 });
        }
        entrants.iter_mut().for_each(Entrant::run);
    }
    for (at, (step, _)) in STEPS.iter().enumerate() {
        let own = entrants[0].steps[at].seconds();
        let mut cells: Vec<String> = entrants.iter().map(|entrant| entrant.steps[at].cell()).collect();
        let best_peer = entrants[1..].iter().map(|peer| peer.steps[at].seconds()).min_by(f64::total_cmp);
        cells.push(best_peer.map(|peer| format!("{:.1}x", peer / own)).unwrap_or_default());
        let floor = Some(&floors[at]).filter(|floor| !floor.0.is_empty());
        cells
            .push(floor.map(|floor| format!("{:.2}x of {}", own / floor.seconds(), floor.times())).unwrap_or_default());
        println!("| `{name}`, {size} | {step} | {} |", cells.join(" | "));
    }
}

/// `test` on a suite of `size` runs.
fn race_suite(engines: &[&str], size: usize, runs: usize) {
    let mut entrants: Vec<_> = engines.iter().map(|engine| (workspace_of(engine), Sample::default())).collect();
    for (workspace, _) in &entrants {
        suite::write(workspace, size);
        workspace.init_from_mirror("");
    }
    for _ in 0..runs {
        entrants.iter_mut().for_each(|(workspace, sample)| sample.0.push(time(workspace, "test")));
    }
    let cells: Vec<String> = entrants.iter().map(|(_, sample)| sample.cell()).collect();
    let best_peer = entrants[1..].iter().map(|(_, sample)| sample.seconds()).min_by(f64::total_cmp);
    let ratio = best_peer.map(|peer| format!("{:.1}x", peer / entrants[0].1.seconds())).unwrap_or_default();
    println!("| `{SUITE}`, {size} | test | {} | {ratio} | |", cells.join(" | "));
}

/// Smallest sizes first: a child's peak memory counts ours at its start, and ours grows with the states that we list.
fn growth(runs: usize) {
    const NAMES: [&str; 3] = ["flat", "paired", "modules"];
    let measure = |name, size| {
        let mut entrant = Entrant::new("settle", name, size);
        (0..runs).for_each(|_| entrant.run());
        entrant.steps
    };
    let sizes = [1_000, 10_000, 100_000].map(|size| NAMES.map(|name| measure(name, size)));
    println!("\n| Workload | Step | 1,000 | 10,000 | 100,000 | Time grows | Memory grows |\n{}|", "|---".repeat(7));
    for (row, name) in NAMES.iter().enumerate() {
        for (at, (step, _)) in STEPS.iter().enumerate() {
            let samples @ [small, middle, large] = sizes.each_ref().map(|size| &size[row][at]);
            let grows =
                |of: fn(&Sample) -> f64| format!("{:.1}x, {:.1}x", of(middle) / of(small), of(large) / of(middle));
            let cells = samples.map(Sample::cell).join(" | ");
            println!("| `{name}` | {step} | {cells} | {} | {} |", grows(Sample::seconds), grows(Sample::mib));
        }
    }
}

fn main() {
    let (mut runs, mut peers, mut races, mut grows) = (5, "tofu,terraform".to_owned(), Vec::new(), false);
    for argument in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        match argument.split_once('=') {
            Some(("runs", count)) => runs = count.parse().expect("runs is a number"),
            Some(("peers", names)) => peers = names.to_owned(),
            Some((name, size)) => races.push((name.to_owned(), size.parse().expect("a size is a number"))),
            None if argument == "growth" => grows = true,
            None if argument == SUITE => races.push((argument, SUITE_SIZE)),
            None => {
                let (_, size) = workloads::ALL.iter().find(|(name, _)| *name == argument).expect("a known workload");
                races.push((argument, *size));
            }
        }
    }
    if races.is_empty() && !grows {
        (races, grows) = (workloads::ALL.map(|(name, size)| (name.to_owned(), size)).into(), true);
        races.push((SUITE.into(), SUITE_SIZE));
    }
    let engines: Vec<&str> = ["settle"].into_iter().chain(peers.split(',').filter(|name| !name.is_empty())).collect();
    if !races.is_empty() {
        let rule = "|---".repeat(engines.len() + 4);
        println!("| Workload | Step | {} | Ratio | Against bare calls |\n{rule}|", engines.join(" | "));
    }
    for (name, size) in &races {
        if name == SUITE { race_suite(&engines, *size, runs) } else { race(&engines, name, *size, runs) }
    }
    if grows {
        growth(runs);
    }
}
