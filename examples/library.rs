//! Plans and applies a directory from Rust, unless that would delete something:
//! `cargo run --example library -- examples/quickstart [NAME=VALUE]...`

use settle::{Action, Directory, EventKind};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let mut directory = Directory::open(args.next().ok_or("name a directory")?)?;
    for pair in args {
        let (name, value) = pair.split_once('=').ok_or("a variable is given as NAME=VALUE")?;
        directory = directory.var(name, value);
    }

    // A plan is one round. What it defers is planned once it has been applied.
    loop {
        let plan = directory.plan(|_| {})?;
        if !plan.is_complete() && !plan.is_applyable() {
            return Err(format!("nothing can resolve {}", plan.deferred().join(", ")).into());
        }
        for change in plan.changes() {
            println!("{:?} {}", change.action, change.address);
            if matches!(change.action, Action::Delete | Action::Replace) {
                return Err(format!("this would delete {}", change.address).into());
            }
        }

        let applied = directory.apply(&plan, |event| {
            if event.kind != EventKind::Started {
                println!("{event}");
            }
        })?;
        if plan.is_complete() {
            println!("Outputs: {:#?}", applied.outputs);
            return Ok(());
        }
    }
}
