//! Times settle beside OpenTofu and Terraform on the same work. `scripts/bench` installs them and runs this.
//!
//! Arguments are workloads, as `NAME` or `NAME=INSTANCES`, and `runs=N` and `peers=tofu,terraform`.

#[path = "../tests/interop/moto.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod moto;
#[path = "../tests/cli/workspace.rs"]
mod workspace;

use std::process::Stdio;
use std::time::Instant;

use moto::Moto;
use nix::libc;
use workspace::{Workspace, peers};

const WORKLOADS: [(&str, usize); 6] =
    [("flat", 1000), ("modules", 1000), ("chain", 200), ("paired", 1000), ("plugin", 1000), ("aws", 10)];

const STEPS: [(&str, &str); 3] =
    [("apply", "apply -auto-approve"), ("no-op plan", "plan -detailed-exitcode"), ("destroy", "destroy -auto-approve")];

/// Seconds, and the MiB of the largest process, which may be a provider.
type Figure = (f64, i64);

fn resource(kind: &str, name: &str, body: &str) -> String {
    format!("resource \"{kind}\" \"{name}\" {{\n{body}\n}}\n")
}

fn write_workload(workspace: &Workspace, name: &str, size: usize) {
    let data = |name: &str, body: &str| resource("terraform_data", name, body);
    let main_tf = match name {
        "flat" => data("a", &format!("count = {size}\ninput = count.index")),
        "plugin" => resource("null_resource", "a", &format!("count = {size}\ntriggers = {{ n = count.index }}")),
        "paired" => {
            let count = format!("count = {}", size / 2);
            data("a", &count) + &data("b", &format!("{count}\ninput = terraform_data.a[count.index].id"))
        }
        "chain" => {
            let links = (1..size).map(|at| data(&format!("r{at}"), &format!("input = terraform_data.r{}.id", at - 1)));
            [data("r0", "")].into_iter().chain(links).collect()
        }
        "modules" => {
            let ends = "variable \"name\" {}\noutput \"ids\" { value = terraform_data.b[*].id }\n";
            let (first, rest) =
                (data("a", "input = upper(var.name)"), data("b", "count = 4\ninput = terraform_data.a.output"));
            workspace.write("m/main.tf", [ends, &first, &rest].concat());
            let call =
                format!("module \"m\" {{\nsource = \"./m\"\ncount = {}\nname = \"m${{count.index}}\"\n}}\n", size / 5);
            call + "output \"all\" { value = length(flatten(module.m[*].ids)) }\n"
        }
        "aws" => {
            let subnet = "vpc_id = aws_vpc.a.id\ncidr_block = cidrsubnet(aws_vpc.a.cidr_block, 8, count.index)";
            resource("aws_vpc", "a", "cidr_block = \"10.0.0.0/16\"")
                + &resource("aws_subnet", "b", &format!("count = {}\n{subnet}", size - 1))
        }
        _ => panic!("no workload is named {name}"),
    };
    workspace.write("main.tf", main_tf);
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
    (began.elapsed().as_secs_f64(), usage.ru_maxrss / 1024)
}

/// For each step, the figures of all runs, fastest first. The runs share a directory, as a user's would.
fn measure(engine: &str, name: &str, size: usize, runs: usize) -> Vec<Vec<Figure>> {
    let mut workspace = Workspace::new().env("TF_LOG_SDK", "off").env("TF_LOG_PROVIDER_AWS", "off");
    if engine != "settle" {
        workspace = workspace.with_program(peers().join("env/bin").join(engine));
    }
    let moto = (name == "aws").then(Moto::start);
    let workspace = moto.as_ref().map_or(workspace.clone(), |moto| moto.serve(&workspace));
    write_workload(&workspace, name, size);
    workspace.init_from_mirror("");
    let mut figures = vec![Vec::new(); STEPS.len()];
    for _ in 0..runs {
        for ((step, args), figures) in STEPS.iter().zip(&mut figures) {
            figures.push(time(&workspace, args));
            assert_eq!(workspace.instances().len(), if *step == "destroy" { 0 } else { size });
        }
    }
    figures.iter_mut().for_each(|step| step.sort_by(|a: &Figure, b| a.0.total_cmp(&b.0)));
    figures
}

fn main() {
    let (mut runs, mut engines, mut workloads) = (5, "tofu,terraform".to_owned(), Vec::new());
    for argument in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        match argument.split_once('=') {
            Some(("runs", count)) => runs = count.parse().unwrap(),
            Some(("peers", names)) => engines = names.to_owned(),
            Some((name, size)) => workloads.push((name.to_owned(), size.parse().unwrap())),
            None => {
                let (_, size) = WORKLOADS.iter().find(|(name, _)| *name == argument).expect("a known workload");
                workloads.push((argument, *size));
            }
        }
    }
    if workloads.is_empty() {
        workloads = WORKLOADS.map(|(name, size)| (name.to_owned(), size)).into();
    }
    let engines: Vec<&str> = ["settle"].into_iter().chain(engines.split(',').filter(|name| !name.is_empty())).collect();
    println!("| Workload | Step | {} | Ratio |\n|---|---|{}---|", engines.join(" | "), "---|".repeat(engines.len()));
    for (name, size) in workloads {
        let measured: Vec<_> = engines.iter().map(|engine| measure(engine, &name, size, runs)).collect();
        for (at, (step, _)) in STEPS.iter().enumerate() {
            let median = |engine: &Vec<Vec<Figure>>| engine[at][runs / 2].0;
            let cell = |engine: &Vec<Vec<Figure>>| {
                let memory = engine[at].iter().map(|(_, memory)| memory).max().unwrap();
                format!("{:.3} s ({:.3}-{:.3}), {memory} MiB", median(engine), engine[at][0].0, engine[at][runs - 1].0)
            };
            let ratio = measured[1..]
                .iter()
                .map(median)
                .min_by(f64::total_cmp)
                .map(|peer| format!("{:.1}x", peer / median(&measured[0])));
            let cells: Vec<String> = measured.iter().map(cell).collect();
            println!("| `{name}`, {size} | {step} | {} | {} |", cells.join(" | "), ratio.unwrap_or_default());
        }
    }
}
