//! The everyday commands, as a person or a pipeline uses them.

use serde_json::json;

use crate::workspace::Workspace;

const STACK: &str = r#"
variable "size" { default = 2 }
resource "terraform_data" "node" {
  count = var.size
  input = "node-${count.index}"
}
output "names" { value = terraform_data.node[*].output }
output "size" { value = var.size }
output "token" {
  value     = "hunter2"
  sensitive = true
}
"#;

#[test]
fn a_stack_is_planned_applied_and_destroyed() {
    let w = Workspace::with(STACK);
    w.ok("init").says("successfully initialized");
    w.run("plan -detailed-exitcode -seed=7")
        .exits(2)
        .says("Plan: 2 to add, 0 to change, 0 to destroy.")
        .says("-seed=7");
    w.apply("")
        .says("terraform_data.node[0]: Creating...")
        .says("terraform_data.node[1]: Creation complete after")
        .says("Apply complete! Resources: 2 added, 0 changed, 0 destroyed.")
        .says("token = <sensitive>")
        .never_says("hunter2");
    w.ok("plan -detailed-exitcode")
        .says("No changes. Your infrastructure matches the configuration.")
        .never_says("\x1b");
    w.ok("show").says("resource \"terraform_data\" \"node\"").never_says("hunter2");
    w.destroy("").says("Destroy complete! Resources: 2 destroyed.");
    assert!(w.instances().is_empty());
}

#[test]
fn an_apply_ends_as_an_apply_even_if_it_only_destroys() {
    let w = Workspace::with(STACK);
    w.apply("");
    w.apply("-destroy").says("Apply complete! Resources: 0 added, 0 changed, 2 destroyed.");
    w.apply("");
    w.ok("plan -destroy -out=saved");
    let messages = w.ok("apply -json saved").messages();
    let [.., summary, outputs] = &messages[..] else { panic!("{messages:?}") };
    assert_eq!((&summary["changes"]["operation"], &summary["changes"]["remove"]), (&json!("apply"), &json!(2)));
    assert_eq!(outputs["outputs"], json!({}));
}

#[test]
fn a_failed_plan_shows_the_part_that_was_made() {
    let w = Workspace::with(
        r#"
        variable "release" { default = "one" }
        resource "terraform_data" "kept" {
          triggers_replace = var.release
          lifecycle { prevent_destroy = true }
        }
        resource "terraform_data" "other" { input = var.release }
        "#,
    );
    w.apply("");
    for (args, shown) in [
        ("plan -var release=two", "~ triggers_replace = \"one\" -> \"two\""),
        ("apply -auto-approve -var release=two", "Plan: 1 to add, 1 to change, 1 to destroy."),
        ("destroy -auto-approve", "Plan: 0 to add, 0 to change, 2 to destroy."),
    ] {
        w.fails(args).says("but then encountered a problem").says(shown).says("Instance cannot be destroyed");
    }
    w.fails("plan -json -var release=two").says("terraform_data.kept: Plan to replace");
    w.expect_no_changes("");
    w.write("more.tf", "output \"bad\" { value = [][var.release] }").fails("plan").says("Planning failed.");
    w.write("more.tf", "output \"bad\" { value = [][var.release] }\noutput \"good\" { value = 1 }");
    w.fails("plan").says("+ good = 1").never_says("Applying this plan");
}

#[test]
fn only_a_yes_approves() {
    let w = Workspace::with(STACK);
    for answer in ["no\n", "y\n", "\n", ""] {
        w.run_with_input("apply", answer).exits(1).says("Apply cancelled.").never_says("Creating...");
    }
    for (w, args) in [(w.clone(), "apply -input=false"), (w.env("TF_INPUT", "0"), "apply"), (w.clone(), "apply -json")]
    {
        w.run_with_input(args, "yes\n").exits(1).says("-auto-approve").never_says("Creating...");
    }
    w.run_with_input("apply", "yes\r\n").exits(0).says("2 added");
    w.ok("apply -input=false").says("0 added");
}

#[test]
fn each_round_is_approved_on_its_own() {
    let w = Workspace::with(
        r#"
        resource "terraform_data" "first" {}
        resource "terraform_data" "second" { for_each = toset([terraform_data.first.id]) }
        "#,
    );
    w.run_with_input("apply", "yes\nno\n").exits(1).says("Round 2").says("not approved");
    assert_eq!(w.instances(), ["terraform_data.first"]);
    w.destroy("");
    w.run_with_input("apply", "yes\nyes\n").exits(0).says("2 added");
    w.destroy("");
    let messages = w.ok("plan -json -out=one-round").messages();
    let deferral = messages.iter().find(|each| each["type"] == "deferred_change").unwrap();
    assert_eq!(deferral["deferred"]["reason"], "instance_count_unknown");
    w.ok("apply one-round").says("1 added").says("More remains").never_says("Apply complete");
}

#[test]
fn outputs_come_in_every_form() {
    let w = Workspace::with(STACK);
    assert_eq!(w.ok("output -json").json(), json!({}));
    assert_eq!(w.ok("output -raw size").says("No outputs found").stdout, "");
    w.apply("");
    assert_eq!(w.outputs(), json!({"names": ["node-0", "node-1"], "size": 2, "token": "hunter2"}));
    for (args, printed) in [
        ("-raw token", "hunter2"),
        ("-raw size", "2"),
        ("token", "\"hunter2\"\n"),
        ("-json names", "[\"node-0\",\"node-1\"]\n"),
    ] {
        assert_eq!(w.ok(&format!("output {args}")).stdout, printed);
    }
    w.ok("output").never_says("hunter2");
    w.ok("output -show-sensitive").says("hunter2");
    w.fails("output -raw names").says("-json");
    w.fails("output nmes").says("Did you mean \"names\"?");
}

#[test]
fn targets_come_from_flags_and_files() {
    let w = Workspace::with(STACK);
    w.write("some", "\u{feff}# the first\r\n\r\n  terraform_data.node[0]")
        .write("none", "# nothing\n")
        .write("bad", "\n\na.b[");
    w.ok("plan -target-file=some").says("1 to add");
    w.ok("plan -exclude-file=some").says("1 to add");
    w.fails("plan -target-file=none").says("names nothing");
    w.fails("plan -target-file=bad").says("on bad line 3");
    w.fails("plan -target=a.b -exclude=a.c").says("cannot be used together");
    w.apply("");
    w.apply("'-replace=terraform_data.node[1]'").says("1 added, 0 changed, 1 destroyed");
}

#[test]
fn an_empty_directory_is_never_taken_for_an_empty_configuration() {
    let w = Workspace::with(STACK);
    w.apply("");
    std::fs::remove_file(w.path("main.tf")).unwrap();
    w.fails("apply -auto-approve").says("No configuration files");
    w.ok("init").says("no .tf files");
    w.destroy("").says("2 destroyed");
}

#[test]
fn validate_reports_to_people_and_to_editors() {
    let w = Workspace::with("variable \"unset\" {}\noutput \"o\" { value = var.unset }\n");
    w.ok("validate").says("The configuration is valid.");
    assert_eq!(w.ok("validate -json").json()["valid"], true);
    w.write("more.tf", "\nresource \"terraform_data\" \"a\" { inpt = 1 }\n");
    w.fails("validate").says("on more.tf line 2: 2: resource").says("Did you mean \"input\"?");
    let result = w.fails("validate -json").json();
    assert_eq!((&result["valid"], &result["error_count"]), (&json!(false), &json!(1)));
    assert_eq!(result["diagnostics"][0]["range"]["start"], json!({"line": 2, "column": 33, "byte": 33}));
}

#[test]
fn validate_takes_a_directory_where_other_commands_ask_for_chdir() {
    let w = Workspace::with("module \"app\" { source = \"./app\" }");
    w.write("app/main.tf", "output \"o\" { value = file(\"${path.module}/note\") }");
    w.write("app/note", "").write("broken/main.tf", "output \"o\" { value = var.absent }");
    w.ok("validate .");
    w.ok("validate app");
    w.fails("validate broken").says("absent");
    w.fails("validate missing").says("missing");
    for command in ["init", "plan", "apply", "destroy", "providers"] {
        w.fails(&format!("{command} app")).says("-chdir=DIR");
    }
}

#[test]
fn the_console_evaluates_against_the_state() {
    let w = Workspace::with(STACK);
    w.apply("");
    let answers =
        w.run_with_input("console -var size=2", "terraform_data.node[1].output\n\nmax(\n1, 5)\r\nvar.size").exits(0);
    assert_eq!(answers.stdout, "\"node-1\"\n5\n\"2\"\n");
    assert_eq!(w.run_with_input("console", "type([1])").exits(0).stdout, "tuple([\n    number,\n])\n");
    w.run_with_input("console", "var.sise\n1 + 41\n").exits(1).says("sise").never_says("42");
}

#[test]
fn fmt_lists_checks_and_rewrites() {
    let (messy, tidy) = ("locals {\na=1\n  long=2\n}\n", "locals {\n  a    = 1\n  long = 2\n}\n");
    let w = Workspace::with(messy);
    w.write("sub/x.tfvars", "a=1\n").write(".terraform/y.tf", messy).write("notes.txt", "a=1");
    assert_eq!(w.run("fmt -check -recursive").exits(3).stdout, "main.tf\nsub/x.tfvars\n");
    w.ok("fmt -diff -write=false").says("--- old/main.tf").says("+ long = 2");
    assert_eq!(w.read("main.tf"), messy);
    assert_eq!(w.run_with_input("fmt -", messy).exits(0).stdout, tidy);
    assert_eq!(w.ok("fmt").stdout, "main.tf\n");
    assert_eq!((w.read("main.tf"), w.read("sub/x.tfvars")), (tidy.into(), "a=1\n".into()));
    w.ok("fmt -check");
    w.run("fmt absent").exits(2).says("No such file");
    w.run("fmt notes.txt").exits(2).says("Only .tf");
    w.write("broken.tf", "locals {").run("fmt").exits(2).says("broken.tf");
}

#[test]
fn the_example_converges_where_the_strict_order_does_not() {
    let w = Workspace::new();
    w.ok("example demo");
    w.fails("example demo").says("not empty");
    w.ok("-chdir=demo apply -auto-approve").says("Not ready yet").says("Retried").says("Apply complete!");
    w.ok("example strict");
    w.fails("-chdir=strict apply -auto-approve -strategy=strict").says("Failed:").says("Apply incomplete.");
}

#[test]
fn rules_check_answers_people_and_scripts() {
    let w = Workspace::new();
    w.write("settle.hcl", "retry \"warming\" {\n  type = \"acme_*\"\n  error_message_regex = \"warming up\"\n}\n");
    w.ok("rules check -type=acme_db 'still warming up'").says("Class: propagating").says("warming");
    let asked = [
        json!({"provider": "acme", "resource_type": "acme_db", "action": "delete", "message": "NotReadyYet(blocked)"}),
        json!({"resource_type": "other_db", "message": "still warming up"}),
    ];
    let answers = w.run_with_input("rules check -json", &format!("{}\r\n\n{}", asked[0], asked[1])).exits(0).messages();
    assert_eq!(answers.iter().map(|each| &each["class"]).collect::<Vec<_>>(), ["blocked", "unrecognised"]);
    w.run_with_input("rules check -json", "\n{").exits(1).says("line 2");
}

#[test]
fn the_version_is_what_tools_expect() {
    let w = Workspace::new().env("TF_CLI_ARGS", "-input=false");
    for args in ["-version", "--version", "-v", "version"] {
        assert!(w.ok(args).stdout.starts_with("Settle v1.11.5 (settle "));
    }
    assert!(w.env("SETTLE_VERSION_NAME", "OpenTofu").ok("version").stdout.starts_with("OpenTofu v1.11.5 (settle "));
    assert_eq!(w.ok("version -json").json()["terraform_version"], "1.11.5");
}

#[test]
fn help_and_completions_spell_flags_with_one_dash() {
    let w = Workspace::new();
    for args in ["apply -help", "help apply", "-h apply", "completions bash", "completions zsh"] {
        w.ok(args).says("-auto-approve").never_says("--auto-approve");
    }
    w.fails("").says("Commands:");
    w.fails("env").says("\"env\" is not supported");
}

#[test]
fn the_providers_tree_follows_the_modules() {
    let w = Workspace::with("module \"app\" { source = \"./app\" }\nresource \"terraform_data\" \"a\" {}");
    w.write("app/main.tf", "resource \"sim_role\" \"a\" { name = \"a\" }");
    w.ok("providers").says(". ├── provider[terraform.io/builtin/terraform] └── module.app └── provider[");
    let schemas = w.ok("providers schema -json").json();
    assert!(
        schemas["provider_schemas"]["terraform.io/builtin/terraform"]["resource_schemas"]["terraform_data"].is_object()
    );
}

#[test]
fn a_log_goes_where_it_is_asked_to() {
    let w = Workspace::with(STACK);
    w.env("TF_LOG", "debug").apply("").says("DEBUG");
    w.env("TF_LOG", "DEBUG").env("TF_LOG_PATH", "run.log").ok("plan").never_says("DEBUG");
    assert!(w.read("run.log").contains("DEBUG"));
}
