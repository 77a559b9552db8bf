//! The small commands that editors and other tools call, and the console at a terminal.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};

use nix::sys::signal::Signal;
use nix::sys::termios::{LocalFlags, tcgetattr};
use serde_json::json;

use crate::workspace::{GIVE_UP_AFTER, Workspace, signal};

#[test]
fn every_function_that_is_described_can_be_called() {
    let w = Workspace::new();
    w.fails("metadata functions").says("needs -json");
    let document = w.ok("metadata functions -json").json();
    let signatures = document["function_signatures"].as_object().unwrap();
    assert_eq!(signatures["core::lookup"], signatures["lookup"]);
    assert_eq!(
        signatures["lookup"]["variadic_parameter"],
        json!({"name": "default", "is_nullable": true, "type": "dynamic"})
    );
    assert_eq!(signatures["chunklist"]["return_type"], json!(["list", ["list", "dynamic"]]));

    // An unknown function is an error even within `can`.
    let calls: Vec<_> = signatures.keys().map(|name| format!("can({name}(1))")).collect();
    w.run_with_input("console", &format!("length([{}])\n", calls.join(", "))).exits(0).says(&calls.len().to_string());
}

#[test]
fn modules_lists_each_call_before_those_below_it() {
    let w = Workspace::new();
    assert_eq!(w.ok("modules -json").json(), json!({"format_version": "1.0", "modules": null}));
    w.write("main.tf", "variable \"dir\" {}\nmodule \"z\" { source = \"./inner\" }\nmodule \"a\" { source = var.dir }");
    w.write("outer/main.tf", "module \"b\" { source = \"../inner/\" }").write("inner/main.tf", "");
    let entry = |key, source| json!({"key": key, "source": source, "version": ""});
    let expected = json!([entry("a", "./outer"), entry("b", "../inner"), entry("z", "./inner")]);
    assert_eq!(w.ok("modules -json -var dir=./outer").json()["modules"], expected);
    w.ok("modules -var dir=./outer").says(". ├── \"a\"[./outer] │ └── \"b\"[../inner] └── \"z\"[./inner]");
    w.fails("modules -var dir=example.test/a/b/c").says("Module not installed");
}

#[test]
fn state_identities_are_those_of_the_instances_that_are_named() {
    let w = Workspace::new();
    w.fails("state identities -json").says("No state file");
    let instances = r#"[
        {"index_key": 0, "schema_version": 0, "attributes": {"id": "x"}, "identity_schema_version": 0, "identity": {"n": 12345678901234567890123}},
        {"index_key": 1, "schema_version": 0, "attributes": {"id": "y"}, "identity_schema_version": 0, "identity": {"n": 2}},
        {"index_key": 2, "schema_version": 0, "attributes": {"id": "z"}}]"#;
    let resource = format!(
        r#"{{"mode": "managed", "type": "a_b", "name": "c", "provider": "provider[\"example.test/a/a\"]", "instances": {instances}}}"#
    );
    w.write(
        "terraform.tfstate",
        format!(r#"{{"version": 4, "serial": 1, "lineage": "a", "resources": [{resource}]}}"#),
    );
    assert_eq!(w.ok("state identities -json").says("12345678901234567890123").json().as_object().unwrap().len(), 2);
    for args in ["a_b.c[1]", "-id=y"] {
        assert_eq!(w.ok(&format!("state identities -json {args}")).json(), json!({"a_b.c[1]": {"n": 2}}));
    }
    w.fails("state identities -json a_b.other").says("nothing at a_b.other");
    w.fails("state identities").says("needs -json");
}

#[test]
fn show_config_gives_what_a_plan_has_and_needs_no_values() {
    let w = Workspace::new();
    w.fails("show -config -json").says("No configuration files");
    w.write("main.tf", "variable \"size\" {}\nresource \"terraform_data\" \"a\" { input = var.size }");
    let shown = w.ok("show -config -json").json();
    assert_eq!(shown["root_module"]["resources"][0]["expressions"]["input"], json!({"references": ["var.size"]}));
    assert_eq!(shown, w.plan_json("-var size=1")["configuration"]);
    w.fails("show -config").says("needs -json");
    w.fails("show -config -json saved.plan").says("Give only one");
}

/// A console on a pseudo-terminal.
struct Console {
    child: Child,
    keyboard: File,
    screen: Receiver<u8>,
    terminal: File,
}

impl Console {
    fn start(w: &Workspace) -> Self {
        let pair = nix::pty::openpty(None, None).unwrap();
        let (keyboard, terminal) = (File::from(pair.master), File::from(pair.slave));
        let end = || terminal.try_clone().unwrap();
        let child = w.command("console -no-color").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (sender, screen) = channel();
        let mut shown = BufReader::new(keyboard.try_clone().unwrap()).bytes().map_while(Result::ok);
        std::thread::spawn(move || shown.try_for_each(|byte| sender.send(byte)));
        let mut console = Self { child, keyboard, screen, terminal };
        console.press("", "");
        console
    }

    /// Waits for `answer`, and then for a prompt. The keys must not spell the answer.
    fn press(&mut self, keys: &str, answer: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        let mut screen = Vec::new();
        while !String::from_utf8_lossy(&screen).split_once(answer).is_some_and(|(_, after)| after.contains("> ")) {
            let next = self.screen.recv_timeout(GIVE_UP_AFTER);
            screen.push(next.unwrap_or_else(|_| panic!("no {answer:?} in {:?}", String::from_utf8_lossy(&screen))));
        }
    }

    /// Gives the exit code.
    fn end(mut self) -> Option<i32> {
        let code = self.child.wait().unwrap().code();
        assert!(tcgetattr(&self.terminal).unwrap().local_flags.contains(LocalFlags::ECHO | LocalFlags::ICANON));
        code
    }
}

#[test]
fn the_console_edits_lines_and_leaves_the_terminal_as_it_was() {
    const UP: &str = "\x1b[A";
    const LEFT: &str = "\x1b[D";
    let w = Workspace::new();
    let mut console = Console::start(&w);
    console.press(&format!("11 * 3{LEFT}2\r"), "253");
    console.press(&format!("{UP}\x7f\x7f70\x011\r"), "7770");
    console.press("[1,\r2\x03", "[1,");
    console.press("6 * 111\r", "666");
    console.press("nothing.here\r", "Error");
    console.press("upper(\r\"é\"\r)\r9 * 99\r", "891");
    console.keyboard.write_all(b"\x04").unwrap();
    assert_eq!(console.end(), Some(0));

    let console = Console::start(&w);
    signal(&console.child, Signal::SIGTERM);
    assert_eq!(console.end(), Some(1));
}
