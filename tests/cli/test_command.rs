//! `test`: runs, variables, mocks, reports, and what `init` and `validate` make of test files.

use serde_json::json;

use crate::workspace::{Run, Workspace};

const SECRET: &str = "hunter2-is-secret";
pub const SIM: &str = "terraform {\n required_providers {\n sim = { source = \"settle/sim\" }\n }\n}\n";

/// Logs its create and its delete.
const SERVICE: &str = r#"
    variable "name" { default = "plain" }
    variable "size" {
      default = 1
      validation {
        condition     = var.size > 0
        error_message = "Too small."
      }
    }
    resource "terraform_data" "service" {
      input = var.name
      provisioner "local-exec" { command = "echo +${self.input} >> log" }
      provisioner "local-exec" {
        when    = destroy
        command = "echo -${self.input} >> log"
      }
      lifecycle {
        postcondition {
          condition     = self.output != "late"
          error_message = "Found after the apply."
        }
      }
    }
    check "small" {
      assert {
        condition     = var.size < 10
        error_message = "Too large."
      }
    }
    output "id" { value = terraform_data.service.id }
    output "name" { value = var.name }"#;

const MOCKED: &str = r#"
    variable "name" { default = "a" }
    resource "sim_network" "main" {
      name = var.name
      cidr = "10.0.0.0/16"
    }
    resource "sim_instance" "web" {
      count     = 2
      name      = "web"
      subnet_id = sim_network.main.id
    }
    data "sim_subnets" "all" {}
    module "child" {
      source = "./child"
      count  = 2
    }"#;

/// A `run` block with one assertion.
pub fn run(name: &str, body: &str, condition: &str) -> String {
    format!("run \"{name}\" {{\n{body}\nassert {{\ncondition = {condition}\nerror_message = \"Not so.\"\n}}\n}}\n")
}

pub fn tested(main_tf: &str, test: &str) -> Workspace {
    let workspace = Workspace::with(main_tf);
    workspace.write("tests/a.tftest.hcl", test);
    workspace
}

fn mocked(test: &str) -> Workspace {
    let workspace = tested(&format!("{SIM}{MOCKED}"), test);
    let child = "resource \"sim_role\" \"a\" { name = \"a\" }\noutput \"id\" { value = sim_role.a.id }\noutput \"b\" { value = 1 }";
    workspace.write("child/main.tf", format!("{SIM}{child}"));
    workspace
}

/// The status of each run, in the order in which they ended.
fn statuses(ran: &Run) -> String {
    let messages = ran.messages();
    messages.iter().filter_map(|it| it["test_run"]["status"].as_str()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn expect(workspace: &Workspace, wanted: &str) -> Run {
    let ran = workspace.run("test -json");
    assert_eq!(statuses(&ran), wanted, "{}", ran.stdout);
    ran.exits(i32::from(wanted.split(' ').any(|status| status != "pass")))
}

pub fn log(workspace: &Workspace) -> String {
    workspace.read("log").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn states_are_the_tests_own_and_go_in_reverse() {
    let test = [
        run("helper", "module { source = \"./helper\" }\nvariables { name = \"h\" }", "path.module == \"helper\""),
        run("plans", "command = plan\nvariables { name = \"p\" }", "terraform_data.service.input == \"p\""),
        run("creates", "variables { name = \"${run.helper.name}${run.plans.name}\" }", "output.name == \"hp\""),
        run("again", "variables { name = \"hp\" }", "output.id == run.creates.id"),
        run("apart", "state_key = \"b\"", "output.id != run.creates.id"),
    ];
    let workspace = tested(SERVICE, &test.concat());
    workspace.write("helper/main.tf", SERVICE).write("terraform.tfstate", "not a state");
    expect(&workspace, "pass pass pass pass pass");
    assert_eq!(log(&workspace), "+h +hp +plain -plain -hp -h");
    assert_eq!(workspace.read("terraform.tfstate"), "not a state");
    assert_eq!(workspace.path(".terraform/settle/tests").read_dir().unwrap().count(), 0);
}

#[test]
fn each_kind_of_failure_has_its_status() {
    for (body, condition, wanted, words) in [
        ("", "var.size == 2", "fail pass", "var.size is 1"),
        ("", "var.size", "error skip", "must be true or false"),
        ("", "var.name.x == 1", "error skip", "attribute"),
        ("command = plan", "output.id != \"\"", "error skip", "Unknown condition value"),
        ("variables { size = 0 }", "var.size == 0", "error skip", "Too small."),
        ("variables { size = 0 }\nexpect_failures = [var.size]", "var.size == 0", "error skip", "while planning"),
        ("command = plan\nvariables { size = 0 }\nexpect_failures = [var.size]", "var.size == 0", "pass pass", ""),
        ("command = plan\nexpect_failures = [var.size]", "var.size == 1", "error skip", "Missing expected failure"),
        ("variables { size = 10 }", "var.size == 10", "error skip", "Too large."),
        ("variables { size = 10 }\nexpect_failures = [check.small]", "var.size == 10", "pass pass", ""),
        (
            "variables { name = \"late\" }\nexpect_failures = [resource.terraform_data.service]",
            "var.size == 1",
            "pass pass",
            "",
        ),
        ("variables { name = var.absent }", "var.size == 1", "error skip", "has no value here"),
    ] {
        let workspace = tested(SERVICE, &(run("first", body, condition) + "run \"next\" {}"));
        expect(&workspace, wanted).says(words);
        let log = if workspace.exists("log") { log(&workspace) } else { String::new() };
        assert_eq!(log.matches('+').count(), log.matches('-').count(), "{body}: {log}");
    }
}

#[test]
fn variables_come_from_every_source_in_order() {
    let names = ["env", "root", "dir", "flag", "file", "own"];
    let main_tf: String = names.iter().map(|name| format!("variable \"{name}\" {{}}\n")).collect();
    let from = |at: usize| names[at..].iter().map(|name| format!("{name} = \"{}\"\n", names[at])).collect::<String>();
    let all_right = names.map(|name| format!("var.{name} == \"{name}\"")).join(" && ");
    let test = format!(
        "variable \"typed\" {{ type = list(number) }}\nvariables {{\n{}once = uuid()\nlonger = \"${{var.longer}}${{var.file}}\"\n}}\n{}{}",
        from(4),
        run("a", &format!("variables {{\n{}}}", from(5)), &all_right),
        run("b", "variables { own = var.once }", "var.own == var.once && var.typed[1] == 2 && var.longer == \"xfile\""),
    );
    let workspace = tested(&main_tf, &test);
    workspace.write("terraform.tfvars", from(1)).write("tests/terraform.tfvars", from(2));
    let workspace = names.iter().fold(workspace, |it, name| it.env(&format!("TF_VAR_{name}"), "env"));
    let flags = "-var flag=flag -var file=flag -var own=flag -var longer=x -var unused=1";
    workspace.ok(&format!("test {flags} -var typed=[1,2]")).says("2 passed");
    workspace.fails(&format!("test {flags}")).says("No value for required variable");
}

#[test]
fn a_broken_file_gets_every_error_and_nothing_is_created() {
    let workspace = tested(SERVICE, "run \"fine\" {}");
    let broken = "run \"a\" {\n command = destroy\n expect_failures = [local.x]\n}\nrun \"a\" {}\nmock_provider \"x\" {\n mock_resourc \"y\" {}\n}\n";
    workspace.write("tests/b.tftest.hcl", broken);
    for command in ["test", "validate"] {
        let ran = workspace.fails(command).says("Did you mean \"mock_resource\"?");
        [2, 3, 5, 7].iter().fold(ran, |ran, line| ran.says(&format!("on tests/b.tftest.hcl line {line}:")));
    }
    workspace.ok("validate -no-tests");
    workspace.ok("init").says("The tests were left out");

    let misspelt = run("a", "variables { name = run.b.id }\nexpect_failures = [var.siz]", "output.nam == local.x");
    workspace.write("tests/b.tftest.hcl", misspelt + "run \"b\" {}");
    let ran = workspace.fails("test").says("no earlier run named \"b\"").says("no local value named \"x\"");
    ran.says("Did you mean \"size\"?").says("Did you mean \"name\"?");
    assert!(!workspace.exists("log"));
    workspace
        .ok("test -filter=./tests/a.tftest.hcl -filter=tests/c.tftest.hcl")
        .says("1 passed")
        .says("Unknown test file");
}

#[test]
fn a_failed_assertion_shows_what_it_compared_but_no_secret() {
    let main_tf = r#"
        variable "password" { sensitive = true }
        variable "passed_on" { default = "" }
        locals { login = { user = "ann", password = var.password } }
        output "password" {
          value     = var.password
          sensitive = true
        }"#;
    let test = [
        run("a", "", "local.login == { user = \"bob\" } || upper(var.password) == local.login.user"),
        run("b", "variables { passed_on = run.a.password }", "startswith(var.passed_on, local.login.user)"),
        run("c", "", "nonsensitive(output.password) == \"\""),
    ];
    let workspace = tested(main_tf, &test.concat()).env("TF_VAR_password", SECRET);
    let ran =
        workspace.fails("test -verbose -junit-xml=report.xml").never_says(SECRET).never_says(&SECRET.to_uppercase());
    let ran = ran.says(r#"local.login is { "password" = (sensitive value) "user" = "ann" }"#);
    ran.says("upper(var.password) is (sensitive value)").says("var.passed_on is \"(sensitive value)\"");
    workspace.fails("test -json").never_says(SECRET);
    workspace.expect_nowhere(SECRET);
}

#[test]
fn mocks_and_overrides_fill_what_is_computed() {
    let shared = r#"
        mock_provider "sim" {
          source = "./mocks"
          mock_resource "sim_network" { defaults = { id = "inline", name = "ignored", idd = 1 } }
          override_resource {
            target = sim_instance.web[1]
            values = { private_ip = "mock" }
          }
        }
        override_module {
          target  = module.child[0]
          outputs = { id = upper("file") }
        }
    "#;
    let overrides =
        "override_resource {\ntarget = sim_instance.web[*]\nvalues = { private_ip = \"run\" }\n}\nstate_key = \"b\"";
    let test = [
        shared.into(),
        run("a", "", "sim_network.main.id == \"inline\" && sim_network.main.name == \"a\""),
        run(
            "b",
            "",
            "sim_instance.web[*].private_ip == [\"default\", \"mock\"] && length(data.sim_subnets.all.ids) == 0",
        ),
        run("c", "", "sim_instance.web[0].id != sim_instance.web[1].id && sim_instance.web[0].role == null"),
        run("d", "", "module.child[0] == { id = \"FILE\", b = null } && length(module.child[1].id) == 8"),
        run("e", overrides, "sim_instance.web[*].private_ip == [\"run\", \"run\"]"),
    ];
    let workspace = mocked(&test.concat());
    let file = "mock_resource \"sim_network\" { defaults = { id = \"file\" } }\nmock_resource \"sim_instance\" { defaults = { private_ip = \"default\" } }";
    workspace.write("mocks/sim.tfmock.hcl", file);
    expect(&workspace, "pass pass pass pass pass").says("Did you mean \\\"id\\\"?");
    assert!(crate::world::calls(&workspace).is_empty() && !workspace.exists(".terraform/settle/tests"));

    let wrong = "mock_provider \"sim\" {\nmock_data \"sim_subnets\" { defaults = { ids = \"one\" } }\n}\nrun \"a\" {}";
    expect(&mocked(wrong), "error").says("tests/a.tftest.hcl:2, ids must be of the type");
}

#[test]
fn an_overridden_resource_never_reaches_the_real_provider() {
    let main_tf = format!(
        "{SIM}resource \"sim_role\" \"real\" {{ name = \"a\" }}\nresource \"sim_role\" \"fake\" {{ name = \"b\" }}"
    );
    let test = run("a", "override_resource { target = sim_role.fake }", "sim_role.real.id == \"a\"");
    let workspace = tested(&main_tf, &test);
    expect(&workspace, "pass");
    let calls = crate::world::calls(&workspace);
    assert!(!calls.is_empty() && calls.iter().all(|call| !call.to_string().contains("sim_role.fake")), "{calls:?}");
    assert!(crate::world::live(&workspace).is_empty());
}

#[test]
fn an_object_that_an_override_names_is_never_deleted() {
    let workspace = Workspace::with(&format!(
        "{SIM}provider \"sim\" {{ lag_seconds = 0 }}\nresource \"sim_role\" \"a\" {{ name = \"theirs\" }}"
    ));
    workspace.apply("");
    let overridden = "run \"a\" {\noverride_resource {\ntarget = sim_role.a\nvalues = { id = \"theirs\" }\n}\n}\n";
    workspace.write("tests/a.tftest.hcl", format!("{overridden}run \"b\" {{}}"));
    expect(&workspace, "pass pass");
    assert_eq!(crate::world::live(&workspace).len(), 1);
}

#[test]
fn the_dialect_decides_where_the_peers_conflict() {
    let planned = run("a", "command = plan", "length(sim_network.main.id) > 0");
    for (during, dialect, wanted) in [
        ("", None, "pass"),
        ("", Some("opentofu"), "pass"),
        ("", Some("terraform"), "error"),
        ("override_during = plan", Some("terraform"), "pass"),
        ("override_during = apply", None, "error"),
    ] {
        let workspace = mocked(&format!("mock_provider \"sim\" {{\n{during}\n}}\n{planned}"));
        expect(&dialect.map_or(workspace.clone(), |name| workspace.env("SETTLE_DIALECT", name)), wanted);
    }

    // A made-up string is no address.
    let workspace = mocked("mock_provider \"sim\" {}\nrun \"a\" { command = plan }");
    workspace.write("more.tf", "output \"host\" { value = cidrhost(\"${sim_instance.web[0].private_ip}/32\", 0) }");
    expect(&workspace, "pass").says("Planned as Terraform does");
    expect(&workspace.env("SETTLE_DIALECT", "opentofu"), "error");

    let workspace =
        tested("resource \"terraform_data\" \"a\" {\nlifecycle { prevent_destroy = true }\n}", "run \"a\" {}");
    workspace.write("tests/a.tofutest.json", json!({"run": {"own": {}, "second": {"command": "plan"}}}).to_string());
    workspace.write("tests/a.tftest.json", json!({"run": {"common": {}}}).to_string());
    workspace.env("SETTLE_DIALECT", "terraform").ok("test").says("\"common\"").never_says("\"own\"");
    workspace.fails("test").says("Instance cannot be destroyed").says("\"own\"... pass").never_says("\"common\"");
}

#[test]
fn a_run_gets_the_providers_that_it_names() {
    let main_tf = r#"
        terraform {
          required_providers {
            sim = { source = "settle/sim", configuration_aliases = [sim.far] }
          }
        }
        provider "sim" {
          alias    = "each"
          for_each = toset(["x"])
        }
        resource "sim_role" "far" {
          provider = sim.far
          name     = "far"
        }
        resource "sim_role" "each" {
          provider = sim.each["x"]
          name     = "each"
        }"#;
    let mock = |alias: &str, more: &str| {
        format!(
            "mock_provider \"sim\" {{\nalias = \"{alias}\"\n{more}\nmock_resource \"sim_role\" {{ defaults = {{ id = \"<{alias}>\" }} }}\n}}\n"
        )
    };
    let passed = "command = plan\nproviders = { sim.far = sim.other, sim.each = sim.each }";
    let test = [
        mock("other", ""),
        mock("each", "for_each = toset([\"x\"])"),
        run("a", passed, "sim_role.far.id == \"<other>\" && sim_role.each.id == \"<each>\""),
        "run \"b\" {}".into(),
    ];
    expect(&tested(main_tf, &test.concat()), "pass error").says("The module needs sim.far.");
}

#[test]
fn parallel_runs_overlap_unless_one_needs_the_other() {
    // Each of the first two ends only once the other has begun.
    let main_tf = r#"
        variable "name" {}
        variable "awaits" {}
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "touch ${var.name}; timeout 100 sh -c 'until [ -e ${var.awaits} ]; do sleep 0.01; done'" }
        }
        output "name" { value = var.name }"#;
    let run = |name: &str, awaits: &str| {
        format!(
            "run \"{name}\" {{\nstate_key = \"{name}\"\nvariables {{\nname = \"{name}\"\nawaits = {awaits}\n}}\n}}\n"
        )
    };
    let test = ["test { parallel = true }\n".into(), run("a", "\"b\""), run("b", "\"a\""), run("c", "run.a.name")];
    expect(&tested(main_tf, &test.concat()), "pass pass pass");
}

#[test]
fn the_reports_have_the_peers_shapes() {
    let test = [
        run("good", "command = plan", "var.size == 1"),
        run("bad", "", "var.name == \"<&>\""),
        run("odd", "", "var.name"),
    ];
    let workspace = tested(SERVICE, &(test.concat() + "run \"never\" {}"));
    let messages = workspace.fails("test -json -verbose -junit-xml=report.xml").messages();
    let of = |kind: &str| messages.iter().rfind(|it| it["type"] == kind).unwrap_or_else(|| panic!("no {kind}"));
    assert_eq!(of("test_abstract")["test_abstract"], json!({"tests/a.tftest.hcl": ["good", "bad", "odd", "never"]}));
    assert_eq!(of("test_plan")["test_plan"]["resource_changes"][0]["address"], "terraform_data.service");
    assert_eq!(of("test_state")["test_state"]["values"]["outputs"]["name"]["value"], "plain");
    assert_eq!(of("diagnostic")["@testrun"], "odd");
    assert_eq!(
        of("test_file")["test_file"],
        json!({"path": "tests/a.tftest.hcl", "progress": "complete", "status": "error"})
    );
    let summary = json!({"status": "error", "passed": 1, "failed": 1, "errored": 1, "skipped": 1});
    assert_eq!(of("test_summary")["test_summary"], summary);
    let junit = workspace.read("report.xml");
    assert!(junit.contains(r#"tests="4" skipped="1" failures="1" errors="1""#) && !junit.contains("<&>"), "{junit}");
}

#[test]
fn init_fetches_a_helper_and_validate_checks_it() {
    let workspace = Workspace::with("");
    let far = workspace.path("far");
    workspace.write("far/main.tf", "module \"inner\" { source = \"./inner\" }").write("far/inner/main.tf", SERVICE);
    let call = format!("module {{ source = \"{}\" }}", far.display());
    workspace.write(
        "tests/a.tftest.hcl",
        run("a", &call, "module.inner.name == \"plain\"") + &run("b", &call, "module.inner.id != \"\""),
    );
    workspace.fails("test").says("Module not installed");
    workspace.ok("init");
    let manifest = workspace.read(".terraform/modules/modules.json");
    assert!(["test.tests.a.a", "test.tests.a.b.inner"].iter().all(|key| manifest.contains(key)), "{manifest}");
    expect(&workspace, "pass pass");

    workspace.write("tests/b.tftest.hcl", "run \"a\" {\nmodule { source = \"./near\" }\n}");
    workspace.write("near/main.tf", "resource \"sim_role\" \"a\" { name = \"a\" }");
    workspace.ok("providers").says("only by tests: provider[registry.opentofu.org/settle/sim]");
    workspace.ok("providers -test-directory=other").never_says("by tests");
    workspace.write("near/main.tf", "resource \"terraform_data\" \"a\" { colour = 1 }");
    workspace.fails("validate").says("on near/main.tf line 1");
}

#[test]
fn seeds_find_an_assertion_that_depends_on_order() {
    let main_tf = r#"
        resource "terraform_data" "a" {
          count = 2
          provisioner "local-exec" { command = "echo ${count.index} > last" }
        }"#;
    let test = run("steady", "", "length(terraform_data.a) == 2")
        + &run("racy", "", "file(\"last\") == \"${length(terraform_data.a) - 1}\\n\"");
    let workspace = tested(main_tf, &test);
    let ran = workspace.fails("test -strategy=random -seeds=12 -parallelism=1").says("1 passed, 1 failed");
    let ran = ran.says("This run depends on the order of operations").says("of 12 seeds");
    let again = ran.stderr.lines().find_map(|line| line.trim().strip_prefix("settle ")).unwrap();
    workspace.fails(again).says("\"racy\"... fail");
    workspace.fails("test -seeds=2").says("-seeds needs -strategy=random");
}

#[test]
fn the_guide_works_as_written() {
    let workspace = Workspace::new();
    let (mut commands, mut output) = (0, String::new());
    for block in include_str!("../../docs/testing.md").split("```").skip(1).step_by(2) {
        if let Some(file) = block.strip_prefix("hcl\n# ") {
            let (name, text) = file.split_once('\n').unwrap();
            workspace.write(name, text);
        } else if let Some(shown) = block.strip_prefix("text\n") {
            assert!(shown.lines().all(|line| output.contains(line)), "{output}");
        }
        for line in block.lines().filter_map(|line| line.strip_prefix("settle ")) {
            output = workspace.run(line).exits(i32::from(line.ends_with("# fails"))).stdout;
            commands += 1;
        }
    }
    assert!(commands > 5);
    workspace.ok("fmt -check -recursive");
}
