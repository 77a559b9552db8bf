//! Runs one story under every strategy, and under the random one with many seeds.

use crate::workspace::Workspace;

const RANDOM_SEEDS: u64 = 8;

/// Gives `story` a new directory with this `main.tf`, whose `plan`, `apply` and `destroy` use one strategy and seed.
pub fn under_each(main_tf: &str, story: impl Fn(&Workspace)) {
    let seeds = std::env::var("SETTLE_SEEDS").map_or(RANDOM_SEEDS, |seeds| seeds.parse().unwrap());
    for (strategy, seed) in [("hybrid", 0), ("strict", 0)].into_iter().chain((0..seeds).map(|seed| ("random", seed))) {
        let flags = format!("-strategy={strategy} -seed={seed}");
        println!("{flags}");
        let with_flags = |it: Workspace, command| it.env(&format!("TF_CLI_ARGS_{command}"), &flags);
        story(&["plan", "apply", "destroy"].into_iter().fold(Workspace::with(main_tf), with_flags));
    }
}

/// The lines that provisioners have added to `log` since the last call, joined by commas.
pub fn take_log(workspace: &Workspace) -> String {
    let log = if workspace.exists("log") { workspace.read("log") } else { String::new() };
    workspace.write("log", "");
    log.lines().collect::<Vec<_>>().join(", ")
}

/// Each change of the plan as `address actions`, no-ops left out, joined by commas.
pub fn planned(workspace: &Workspace, args: &str) -> String {
    let plan = workspace.plan_json(args);
    let changes =
        plan["resource_changes"].as_array().into_iter().flatten().filter(|it| it["change"]["actions"][0] != "no-op");
    let line = |change: &serde_json::Value| {
        let actions: Vec<_> =
            change["change"]["actions"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
        format!("{} {}", change["address"].as_str().unwrap().replace("terraform_data.", ""), actions.join("+"))
    };
    changes.map(line).collect::<Vec<_>>().join(", ")
}
