//! SIGKILLs of the binary in the middle of its work on the simulated cloud.

use std::time::Duration;

use crate::workspace::Workspace;
use crate::world::{calls, unheld};

/// `SETTLE_KILLS` overrides it.
const KILLS: usize = 6;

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
        let said = again.text();
        for (id, address) in unheld(&workspace, &workspace.ok("state pull").json()) {
            assert!(said.contains(&format!("in doubt: {address}")), "round {round}: {id} is lost: {said}");
        }
        assert!(again.code == Some(0) || said.contains("in doubt"), "round {round}: {said}");
        if kills == wanted {
            break;
        }
        assert!(round < 10 * wanted, "the runs end before they can be killed");
    }
}
