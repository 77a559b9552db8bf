//! The commands that handle the state, its workspaces and its backend.

use crate::workspace::Workspace;

const STACK: &str = r#"
resource "terraform_data" "one" { input = terraform.workspace }
resource "terraform_data" "many" { count = 2 }
"#;

fn applied() -> Workspace {
    let w = Workspace::with(STACK);
    w.apply("");
    w
}

fn local_backend(path: &str) -> String {
    format!("terraform {{\n  backend \"local\" {{\n    {path}\n  }}\n}}\n")
}

#[test]
fn instances_are_listed_and_shown() {
    let w = applied();
    assert_eq!(w.ok("state ls terraform_data.many").stdout, "terraform_data.many[0]\nterraform_data.many[1]\n");
    let id = w.ok("state pull").json()["resources"][1]["instances"][0]["attributes"]["id"].to_string();
    assert_eq!(w.ok(&format!("state list -id={id}")).stdout, "terraform_data.one\n");
    w.ok("state show terraform_data.one").says("input = \"default\"");
    w.fails("state show terraform_data.many").says("nothing at terraform_data.many");
    w.fails("state list module.absent").says("nothing at module.absent");
}

#[test]
fn objects_are_moved_and_removed() {
    let w = applied();
    w.ok("state mv -dry-run terraform_data.one terraform_data.first").says("Would move");
    w.ok("state rm -dry-run terraform_data.many").says("Would remove terraform_data.many[1]");
    w.fails("state rm terraform_data.many terraform_data.absent");
    w.fails("state mv terraform_data.one terraform_data.many[0]").says("already has");
    for files in ["-state-out=terraform.tfstate", "-state=terraform.tfstate -state-out=./terraform.tfstate"] {
        w.fails(&format!("state mv -lock=false {files} terraform_data.one terraform_data.first")).says("very state");
    }
    for command in ["state rm -backup=terraform.tfstate terraform_data.one", "destroy -backup=./terraform.tfstate"] {
        w.fails(command).says("in use");
    }
    w.expect_no_changes("");

    w.ok("state mv terraform_data.one terraform_data.first");
    w.write("main.tf", STACK.replace("\"one\"", "\"first\"")).expect_no_changes("");
    w.ok("state rm -backup=before terraform_data.many[0]");
    w.ok("state mv -state-out=other terraform_data.many module.m");
    assert_eq!(w.instances(), ["terraform_data.first"]);
    assert_eq!(w.ok("state list -state=other").stdout, "module.m.terraform_data.many[1]\n");
    assert_eq!(w.ok("state list -state=before").stdout.lines().count(), 3);
}

#[test]
fn taint_import_and_refresh_change_the_next_plan() {
    let w = applied();
    w.ok("taint terraform_data.one");
    w.ok("plan").says("1 to add, 0 to change, 1 to destroy");
    w.ok("untaint terraform_data.one");
    w.fails("untaint terraform_data.one").says("not tainted");
    w.fails("taint terraform_data.absent");
    w.ok("taint -allow-missing terraform_data.absent");

    w.ok("state rm terraform_data.many[1]");
    w.ok("import terraform_data.many[1] -an-id").says("Import successful!");
    w.fails("import terraform_data.many[1] again");
    w.expect_no_changes("");
    w.write("output.tf", "output \"id\" { value = terraform_data.many[1].id }").ok("refresh").says("id = \"-an-id\"");
}

#[test]
fn a_push_overwrites_only_what_it_succeeds() {
    let (w, stranger) = (applied(), applied());
    w.write("old", w.ok("state pull").stdout).write("foreign", stranger.ok("state pull").stdout).write("cut", "{");
    w.ok("state push old");
    w.ok("state rm terraform_data.one");
    w.fails("state push old").says("serial");
    w.fails("state push foreign").says("lineage");
    w.fails("state push -force cut");
    assert_eq!(w.instances().len(), 2);
    w.run_with_input("state push -force -", &w.read("old")).exits(0);
    w.expect_no_changes("");
}

#[test]
fn a_provider_is_replaced_after_asking() {
    let w = applied();
    let args = "state replace-provider terraform.io/builtin/terraform example.com/acme/data";
    w.run_with_input(args, "no\n").exits(0).says("Cancelled");
    w.ok("state pull").never_says("acme");
    w.run_with_input(args, "yes\n").exits(0).says("2 resources");
    w.ok("state pull").says("example.com/acme/data").never_says("builtin");
}

#[test]
fn workspaces_keep_states_apart() {
    let w = applied();
    w.ok("workspace new staging");
    w.fails("workspace new staging").says("already exists");
    w.fails("workspace new ../outside").says("Invalid workspace name");
    w.fails("workspace select stagin").says("Did you mean \"staging\"?");
    w.apply("").says("3 added");
    w.ok("state show terraform_data.one").says("\"staging\"");
    assert_eq!(w.ok("workspace list").stdout, "  default\n* staging\n\n");
    assert_eq!(w.env("TF_WORKSPACE", "default").ok("workspace show").stdout, "default\n");
    w.env("TF_WORKSPACE", "default").fails("workspace select staging").says("TF_WORKSPACE");
    w.fails("workspace delete staging").says("selected");
    w.ok("workspace select -or-create third");
    w.fails("workspace delete staging").says("3 objects");
    w.ok("workspace delete -force staging");
    w.ok("workspace new -state=terraform.tfstate copy");
    assert_eq!(w.instances().len(), 3);
}

#[test]
fn a_changed_backend_needs_init_and_a_choice() {
    let w = applied();
    w.write("backend.tf", local_backend("path = \"first.tfstate\""));
    w.fails("plan").says("Backend initialization required");
    w.fails("init -input=false").says("-force-copy");
    w.ok("init -backend=false");
    w.ok("validate");
    w.run_with_input("init", "yes\n").exits(0).says("Copied the state");
    w.expect_no_changes("");
    assert_eq!(w.ok("state list -state=terraform.tfstate").stdout, "");

    w.write("backend.tf", local_backend("")).write("second.hcl", "path = \"second.tfstate\"");
    w.fails("plan").says("configuration has changed");
    w.fails("init -backend-config=second.hcl").says("-migrate-state");
    w.ok("init -backend-config=second.hcl -force-copy");
    w.ok("init");
    w.expect_no_changes("");
    assert!(w.exists("second.tfstate"));

    w.ok("init -reconfigure -backend-config=path=third.tfstate");
    w.ok("plan").says("3 to add");
    w.fails("init -reconfigure -backend-config=pth=x").says("pth");
    w.ok("init -reconfigure -backend-config=second.hcl");
    std::fs::remove_file(w.path("backend.tf")).unwrap();
    w.fails("plan").says("no longer configured");
    w.ok("init -migrate-state -force-copy");
    w.expect_no_changes("");
}

#[test]
fn a_migration_that_fails_halfway_leaves_every_old_state() {
    let w = applied();
    w.ok("workspace new other");
    w.apply("");
    w.ok("workspace select default");
    w.write("backend.tf", local_backend("path = \"new.tfstate\"\nworkspace_dir = \"new\""));
    w.write("new/other/terraform.tfstate", "damaged").fails("init -force-copy").says("Copied the state");
    std::fs::remove_file(w.path("backend.tf")).unwrap();
    w.expect_no_changes("");
}

#[test]
fn the_data_directory_can_be_elsewhere() {
    let w = Workspace::with(STACK).env("TF_DATA_DIR", "data");
    w.write("backend.tf", local_backend("path = \"kept.tfstate\"")).ok("init");
    w.apply("");
    assert!(w.exists("data/terraform.tfstate") && w.exists("kept.tfstate") && !w.exists(".terraform"));
}

#[test]
fn enforced_encryption_without_a_method_is_refused_before_anything_is_written() {
    let w = Workspace::with(STACK).env("TF_ENCRYPTION", "state { enforced = true }");
    for command in ["apply -auto-approve", "plan -out=saved.plan", "state pull"] {
        w.fails(command).says("has no method");
    }
    assert!(!w.exists("terraform.tfstate") && !w.exists("saved.plan"));
}

#[test]
fn init_refuses_a_workspace_that_the_backend_lacks() {
    let backend = |dir| format!("terraform {{\nbackend \"local\" {{ workspace_dir = \"{dir}\" }}\n}}");
    let w = Workspace::with(&backend("first"));
    w.ok("init");
    w.ok("workspace new production");
    w.env("TF_WORKSPACE", "prodution").fails("init").says("Did you mean \"production\"?");
    w.write("main.tf", backend("second")).ok("init -reconfigure");
    assert_eq!(w.ok("workspace show").text(), "default");
    w.write(".terraform/environment", "\u{feff}default").fails("plan").says(".terraform/environment");
}

#[test]
fn a_null_in_a_backend_config_file_unsets_the_blocks_setting() {
    let w = Workspace::with("terraform {\nbackend \"local\" { path = \"other\" }\n}\noutput \"o\" { value = 1 }");
    w.write("unset.tfbackend", "path = null").ok("init -backend-config=unset.tfbackend");
    w.apply("");
    assert!(w.exists("terraform.tfstate") && !w.exists("other"));
}
