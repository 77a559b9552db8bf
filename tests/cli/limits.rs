//! `limit` blocks: how many changes are in flight, and rolling replacement.

use crate::retries::sim;
use crate::strategies::{take_log, under_each};
use crate::workspace::{Run, Workspace, read_until};

const ONE_NODE: &str = "limit \"rolling\" {\n address = \"terraform_data.node\"\n at_once = 1\n}";

/// Three nodes that log `+N` when they are made and `-N` when they go. The file `failN` makes a create fail.
fn nodes(arguments: &str) -> String {
    format!(
        r#"variable "v" {{ default = 1 }}
resource "terraform_data" "node" {{
  count = 3
  {arguments}
  provisioner "local-exec" {{ command = "test ! -e fail${{count.index}} && echo +${{count.index}} >> log" }}
  provisioner "local-exec" {{
    when    = destroy
    command = "echo -${{count.index}} >> log"
  }}
}}
"#
    )
}

/// The steps that the nodes finished, in pairs, whatever the order of the pairs.
fn turns(run: &Run) -> String {
    let step = |line: &str| {
        let (index, news) = line.strip_prefix("terraform_data.node[")?.split_once(']')?;
        let signs = [("Creation complete", '+'), ("Destruction complete", '-')];
        signs.into_iter().find(|(words, _)| news.contains(words)).map(|(_, sign)| format!("{sign}{index}"))
    };
    let steps: Vec<String> = run.stdout.lines().filter_map(step).collect();
    let mut turns: Vec<String> = steps.chunks(2).map(<[_]>::concat).collect();
    turns.sort();
    turns.join(" ")
}

#[test]
fn a_replacements_two_steps_count_as_one() {
    under_each(&nodes("triggers_replace = var.v"), |w| {
        w.write("settle.hcl", ONE_NODE).apply("");
        let run = w.apply("-var v=2").never_says("Warning");
        assert_eq!(turns(&run), "-0+0 -1+1 -2+2");
    });
}

#[test]
fn they_roll_also_when_they_create_first_or_follow_a_value_or_another_limited_change() {
    let release = "resource \"terraform_data\" \"release\" { input = var.v }";
    let image = "resource \"terraform_data\" \"image\" { count = var.v - 1 }";
    let all = "limit \"all\" { at_once = 1 }";
    for (arguments, other, limit, expected) in [
        ("triggers_replace = var.v\nlifecycle { create_before_destroy = true }", "", ONE_NODE, "+0-0 +1-1 +2-2"),
        ("triggers_replace = terraform_data.release.output", release, ONE_NODE, "-0+0 -1+1 -2+2"),
        ("triggers_replace = terraform_data.release.output", release, all, "-0+0 -1+1 -2+2"),
        ("triggers_replace = var.v\ninput = terraform_data.image[*].id", image, all, "-0+0 -1+1 -2+2"),
    ] {
        let w = Workspace::with(&(nodes(arguments) + other));
        w.write("settle.hcl", limit).apply("");
        let run = w.apply("-var v=2").never_says("Warning");
        assert_eq!(turns(&run), expected, "{arguments}");
    }
}

#[test]
fn replacements_that_depend_on_each_other_end_under_one_limit() {
    let base = "resource \"terraform_data\" \"base\" { triggers_replace = var.v }";
    under_each(&(nodes("triggers_replace = terraform_data.base.id") + base), |w| {
        w.write("settle.hcl", "limit \"api\" {\n type = \"terraform_*\"\n at_once = 1\n}").apply("");
        let run = w.apply("-var v=2").says("4 added, 0 changed, 4 destroyed");
        run.says("between the two steps of replacing terraform_data.node").never_says("replacing terraform_data.base");
    });
}

#[test]
fn a_failed_replacement_stops_the_rest_and_a_failed_create_does_not() {
    let w = Workspace::with(&nodes("triggers_replace = var.v"));
    w.write("settle.hcl", ONE_NODE).write("fail0", "").fails("apply -auto-approve");
    assert_eq!(take_log(&w), "+1, +2");
    std::fs::rename(w.path("fail0"), w.path("fail1")).unwrap();
    w.apply("");
    take_log(&w);

    w.ok("plan -out=saved -var v=2");
    w.fails("apply saved").says("A limit held changes back");
    assert_eq!(take_log(&w), "-0, +0, -1");
    w.fails("apply -resume saved");
    assert_eq!(take_log(&w), "");
    std::fs::remove_file(w.path("fail1")).unwrap();
    w.ok("apply -resume saved");
    assert_eq!(take_log(&w), "+1, -2, +2");
}

#[test]
fn at_once_is_a_cap_for_the_selected_action_alone() {
    // Each create goes on only when two have begun, and each delete only when all four have.
    let meet = |sign: &str, count: usize| {
        format!(
            "echo {sign} >> log; until test $(grep -c {sign} log) -ge {count}; do sleep 0.01; done; echo end >> log"
        )
    };
    let w = Workspace::with(&format!(
        "resource \"terraform_data\" \"a\" {{\n count = 4\n provisioner \"local-exec\" {{ command = \"{}\" }}\n \
         provisioner \"local-exec\" {{\n when = destroy\n command = \"{}\"\n}}\n}}",
        meet("up", 2),
        meet("down", 4)
    ));
    w.write("settle.hcl", "limit \"two\" {\n action = \"create\"\n at_once = 2\n}").apply("");
    let mut running = 0;
    for line in take_log(&w).split(", ") {
        running += if line == "up" { 1 } else { -1 };
        assert!(running <= 2);
    }
    w.destroy("");
}

#[test]
fn a_parked_change_gives_up_its_place_to_what_it_lacks() {
    let stack = "resource \"sim_bucket_object\" \"o\" {\n bucket = \"b\"\n key = \"k\"\n}\n\
        resource \"terraform_data\" \"name\" { input = \"b\" }\n\
        resource \"sim_bucket\" \"b\" { name = terraform_data.name.output }";
    let w = sim("lag_seconds = 0", stack);
    w.write("settle.hcl", "limit \"api\" {\n provider = \"sim\"\n at_once = 1\n}");
    w.apply("-relations=off").says("Not ready yet").says("3 added");
}

#[test]
fn a_parked_replacement_lends_its_place_to_what_it_lacks_but_not_to_a_peer() {
    let stack = r#"variable "to" { default = "a" }
resource "sim_bucket" "a" { name = "a" }
resource "sim_bucket_object" "o" {
  count      = 2
  bucket     = var.to
  key        = "k${count.index}"
  depends_on = [sim_bucket.a]
}
resource "terraform_data" "name" {
  triggers_replace = var.to
  input            = var.to
  provisioner "local-exec" { command = "until test ${var.to} = a -o -e go; do sleep 0.01; done" }
}
resource "sim_bucket" "b" {
  count = var.to == "a" ? 0 : 1
  name  = terraform_data.name.output
}"#;
    let w = sim("lag_seconds = 0", stack);
    w.write("settle.hcl", "limit \"api\" {\n provider = \"sim\"\n at_once = 1\n}").apply("");
    let mut apply = w.start("apply -auto-approve -no-color -relations=off -var to=b");
    read_until(&mut apply, "Not ready yet");
    w.write("go", "");
    let after = Run::finish(apply).exits(0).says("4 added").stdout;
    assert!(
        after.find("sim_bucket.b[0]: Creation complete").unwrap() < after.find("]: Destroying").unwrap(),
        "{after}"
    );
}

#[test]
fn a_failed_postcondition_stops_a_rollout_in_place() {
    let stack = r#"variable "v" { default = 1 }
resource "terraform_data" "node" {
  count = 3
  input = var.v
  lifecycle {
    postcondition {
      condition     = tostring(self.output) == "1"
      error_message = "It is broken."
    }
  }
}"#;
    for (wait, flags) in [("", ""), ("\nwait \"w\" { type = \"terraform_data\" }", "-strategy=strict")] {
        let w = Workspace::with(stack);
        w.write("settle.hcl", ONE_NODE.to_owned() + wait).apply("");
        w.ok("plan -out=saved -var v=2");
        w.fails(&format!("apply {flags} saved")).says("1 changed").says("A limit held changes back");
        w.fails("apply -patience=0 -resume saved").says("0 changed");
    }
}

#[test]
fn a_resumed_rollout_finishes_the_node_that_is_down_before_it_takes_another() {
    let w = Workspace::with(
        &nodes("triggers_replace = var.v").replace("\"echo -", "\"test ! -e keep${count.index} && echo -"),
    );
    w.write("settle.hcl", ONE_NODE).apply("");
    take_log(&w);
    w.write("keep0", "").write("fail1", "").ok("plan -out=saved -var v=2");
    w.fails("apply saved");
    assert_eq!(take_log(&w), "-1");
    std::fs::remove_file(w.path("keep0")).unwrap();
    w.fails("apply -resume saved");
    assert_eq!(take_log(&w), "");
}
