//! SIGKILLs of the binary in the middle of its work on the simulated cloud.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value as Json;

use crate::workspace::Workspace;

/// `SETTLE_KILLS` overrides it.
const KILLS: usize = 6;
const WORLD: &str = ".terraform/settle/sim.json";

/// The calls in the cloud's file, without a last line that was cut short.
fn calls(workspace: &Workspace) -> Vec<Json> {
    let text = std::fs::read_to_string(workspace.path(WORLD)).unwrap_or_default();
    text.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// The id and the address of each object that exists.
fn live(workspace: &Workspace) -> BTreeMap<String, String> {
    let mut live = BTreeMap::new();
    for write in calls(workspace).iter().flat_map(|call| call["writes"].as_array().unwrap()) {
        let id = write[0]["id"].as_str().unwrap().to_owned();
        match write[1]["address"].as_str() {
            Some(address) => live.insert(id, address.to_owned()),
            None => live.remove(&id),
        };
    }
    live
}

/// Kills `command` once it has made so many calls. False if it ended first.
fn kill_after(workspace: &Workspace, command: &str, count: usize, delay: Duration) -> bool {
    let wanted = calls(workspace).len() + count;
    let mut child = workspace.start(command);
    while calls(workspace).len() < wanted && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    std::thread::sleep(delay);
    child.kill().unwrap();
    child.wait().unwrap().code().is_none()
}

#[test]
fn a_killed_run_loses_no_object_and_makes_none_twice() {
    let wanted = std::env::var("SETTLE_KILLS").map_or(KILLS, |count| count.parse().unwrap());
    let quickstart = include_str!("../../examples/quickstart/main.tf");
    let main_tf = quickstart.replace("lag_seconds = 0.8", "lag_seconds = 0\nlatency_seconds = 0.01");
    let mut kills = 0;
    for round in 0.. {
        let workspace = Workspace::with(&main_tf);
        let (mut command, mut count) = ("apply -auto-approve -no-color", 1 + round * 7 % 12);
        if round % 3 == 2 {
            workspace.apply("");
            // It reads each object before it deletes any.
            (command, count) = ("destroy -auto-approve -no-color", count + 8);
        }
        kills += usize::from(kill_after(&workspace, command, count, Duration::from_millis(round as u64 * 3 % 20)));

        let again = workspace.run(command);
        let state = workspace.ok("state pull").json();
        let instances =
            state["resources"].as_array().unwrap().iter().flat_map(|it| it["instances"].as_array().unwrap());
        let mut unheld = live(&workspace);
        for id in instances.map(|instance| instance["attributes"]["id"].as_str().unwrap()) {
            assert!(unheld.remove(id).is_some(), "round {round}: {id} is a ghost");
        }
        let said = again.text();
        for (id, address) in unheld {
            assert!(said.contains(&format!("in doubt: {address}")), "round {round}: {id} is lost: {said}");
        }
        assert!(again.code == Some(0) || said.contains("in doubt"), "round {round}: {said}");
        if kills == wanted {
            break;
        }
        assert!(round < 10 * wanted, "the runs end before they can be killed");
    }
}
