//! What the state remembers of actions. `tests/interop/actions.rs` runs them.

use serde_json::Value as Json;

use crate::workspace::Workspace;

const STORED: &str = include_str!("../fixtures/state-invocations.json");

#[test]
fn stored_invocations_are_read_and_written_back_until_each_is_removed() {
    let w = Workspace::with("");
    w.write("terraform.tfstate", STORED);
    let own = |text: &str| serde_json::from_str::<Json>(text).unwrap()["settle"].take();
    let mut remembered = own(STORED);
    for action in ["action.a_run.by_hand", "module.m[0].action.a_run.first"] {
        w.ok(&format!("state rm {action}"));
        remembered["invocations"].as_array_mut().unwrap().remove(0);
        assert_eq!(own(&w.read("terraform.tfstate")), remembered);
    }
    w.fails("state rm action.a_run.by_hand").says("has nothing at");
    w.ok("state rm module.m[0].action.a_run.second");
    assert_eq!(own(&w.read("terraform.tfstate")), Json::Null);
}
