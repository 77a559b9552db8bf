//! What the simulated cloud of a directory really holds. The interop tests include this file too.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::workspace::Workspace;

pub const WORLD: &str = ".terraform/settle/sim.json";

/// The calls in the cloud's file, without a last line that was cut short.
pub fn calls(workspace: &Workspace) -> Vec<Json> {
    let text = std::fs::read_to_string(workspace.path(WORLD)).unwrap_or_default();
    text.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// The id and the address of each object that exists.
pub fn live(workspace: &Workspace) -> BTreeMap<String, String> {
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

/// The same for the objects that `state` lacks. It must have none that does not exist.
#[track_caller]
pub fn unheld(workspace: &Workspace, state: &Json) -> BTreeMap<String, String> {
    let instances = state["resources"].as_array().unwrap().iter().flat_map(|it| it["instances"].as_array().unwrap());
    let mut unheld = live(workspace);
    for id in instances.map(|instance| instance["attributes"]["id"].as_str().unwrap()) {
        assert!(unheld.remove(id).is_some(), "{id} is a ghost");
    }
    unheld
}
