//! What every backend promises, tried on each of them beside OpenTofu.

use std::process::Child;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::azure_server::Azure;
use crate::google_server::Google;
use crate::kubernetes_server::Namespace;
use crate::moto::Moto;
use crate::postgres::Postgres;
use crate::state_server::StateServer;
use crate::workspace::{Run, Workspace, read_until, signal};

pub enum Server {
    Local(tempfile::TempDir),
    /// With the setting that chooses the lock.
    S3(Moto, &'static str),
    Gcs(Google),
    AzureRm(Azure),
    Kubernetes(Namespace),
    Pg(Postgres),
    Http(StateServer),
}

impl Server {
    fn local() -> Self {
        Self::Local(tempfile::tempdir().unwrap())
    }

    pub fn s3_lock_file() -> Self {
        Self::S3(moto_with_bucket_and_table(), "use_lockfile = true")
    }

    pub fn s3_dynamodb() -> Self {
        Self::S3(moto_with_bucket_and_table(), r#"dynamodb_table = "locks""#)
    }

    pub fn gcs() -> Self {
        Self::Gcs(Google::start())
    }

    pub fn azurerm() -> Self {
        Self::AzureRm(Azure::start())
    }

    pub fn kubernetes() -> Self {
        Self::Kubernetes(Namespace::create())
    }

    pub fn pg() -> Self {
        Self::Pg(Postgres::start())
    }

    pub fn http() -> Self {
        Self::Http(StateServer::start())
    }

    fn kind_and_settings(&self) -> (&str, String) {
        let (kind, lines) = match self {
            Self::Local(dir) => {
                let dir = dir.path().display();
                ("local", format!(r#"path = "{dir}/shop.tfstate"; workspace_dir = "{dir}/others""#))
            }
            Self::S3(_, lock) => {
                ("s3", format!(r#"bucket = "states"; key = "a shop/é.tfstate"; max_retries = 1; {lock}"#))
            }
            Self::Gcs(google) => {
                ("gcs", format!(r#"{}; prefix = "/a shop/é"; access_token = "hunter2""#, google.place()))
            }
            Self::AzureRm(azure) => {
                ("azurerm", format!(r#"{}; key = "a shop/é.tfstate"; access_key = "{}""#, azure.place(), Azure::KEY))
            }
            Self::Kubernetes(namespace) => (
                "kubernetes",
                format!(r#"{}; config_path = "kubeconfig"; labels = {{ team = "shop" }}"#, namespace.place()),
            ),
            Self::Pg(server) => ("pg", format!(r#"conn_str = "{}"; schema_name = "The \"shop\"""#, server.url())),
            Self::Http(StateServer { url, .. }) => (
                "http",
                format!(
                    r#"address = "{url}/state"; lock_address = "{url}/lock"; unlock_address = "{url}/lock"
                    username = "ci"; password = "hunter2"; headers = {{ X-Team = "shop" }}; retry_wait_min = 0"#
                ),
            ),
        };
        (kind, lines.replace(';', "\n"))
    }

    fn directory(&self, main_tf: &str) -> Workspace {
        let workspace = Workspace::with(main_tf);
        match self {
            Self::S3(moto, _) => moto.serve(&workspace),
            Self::Gcs(google) => google.serve(&workspace),
            Self::AzureRm(azure) => azure.front.serve(&workspace),
            Self::Kubernetes(namespace) => namespace.serve(&workspace),
            _ => workspace,
        }
    }

    /// A new directory whose state is on this server.
    pub fn checkout(&self, main_tf: &str) -> Workspace {
        let (kind, settings) = self.kind_and_settings();
        let workspace = self.directory(main_tf);
        workspace.write("backend.tf", format!("terraform {{\nbackend {kind:?} {{\n{settings}\n}}\n}}\n"));
        workspace
    }

    fn set_down(&mut self, down: bool) {
        match self {
            // A directory in the way of the copy fails a save as a full disk would.
            Self::Local(dir) if down => std::fs::create_dir(dir.path().join("shop.tfstate.new")).unwrap(),
            Self::Local(dir) => std::fs::remove_dir(dir.path().join("shop.tfstate.new")).unwrap(),
            Self::S3(moto, _) => moto.set_down(down),
            Self::Gcs(Google { front, .. })
            | Self::AzureRm(Azure { front, .. })
            | Self::Kubernetes(Namespace { front, .. }) => front.set_down(down),
            Self::Pg(server) if down => server.stop(),
            Self::Pg(server) => server.resume(),
            Self::Http(server) => server.set_down(down),
        }
    }

    pub fn lock_outlives_holder(&self) -> bool {
        !matches!(self, Self::Local(_) | Self::Pg(_))
    }
}

pub fn moto_with_bucket_and_table() -> Moto {
    let moto = Moto::start();
    moto.s3("PUT", "/states");
    let table = json!({
        "TableName": "locks",
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{ "AttributeName": "LockID", "KeyType": "HASH" }],
        "AttributeDefinitions": [{ "AttributeName": "LockID", "AttributeType": "S" }],
    });
    moto.dynamodb("CreateTable", &table);
    moto
}

const ITEMS: &str = r#"
variable "size" { default = 1 }
resource "terraform_data" "item" { count = var.size }
output "size" { value = length(terraform_data.item) }
"#;

/// `slow` is created after `first`, and its provisioner lasts until there is a file `finish`. The provisioner of a
/// killed run lives on beside the next run's, so it does nothing once it has waited.
const SLOW: &str = r#"
resource "terraform_data" "first" {
  provisioner "local-exec" { command = "echo first >> made" }
}
resource "terraform_data" "slow" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "touch started; timeout 120 sh -c 'until [ -e finish ]; do sleep 0.05; done'" }
}
"#;

fn start_slow(engine: &Workspace, args: &str) -> Child {
    let running = engine.start(&format!("apply -no-color -auto-approve {args}"));
    engine.wait_for("started");
    running
}

fn finish_slow(engine: &Workspace, running: Child) -> Run {
    engine.write("finish", "");
    Run::finish(running)
}

pub fn id_after(run: &Run, label: &str) -> String {
    let text = run.text();
    let (_, rest) = text.split_once(label).unwrap_or_else(|| panic!("no {label:?} in {run:?}"));
    rest.trim().chars().take_while(|c| c.is_ascii_hexdigit() || *c == '-').collect()
}

fn engines_take_turns_after_either_ones_init(server: Server) {
    let (ours, theirs) = (server.checkout(ITEMS), server.checkout(ITEMS));
    ours.ok("init");
    ours.apply("-var size=1");
    let recorded = ours.read(".terraform/terraform.tfstate");
    ours.tofu().apply("-var size=2");
    assert_eq!(ours.read(".terraform/terraform.tfstate"), recorded, "OpenTofu found another hash");
    theirs.tofu().ok("init");
    theirs.expect_no_changes("-var size=2");
    theirs.apply("-var size=3");
    assert_eq!(ours.tofu().outputs(), json!({ "size": 3 }));

    let (kind, settings) = server.kind_and_settings();
    let reader = server.directory(&format!(
        "data \"terraform_remote_state\" \"shop\" {{\nbackend = {kind:?}\nconfig = {{\n{settings}\n}}\n}}\n\
         output \"seen\" {{ value = data.terraform_remote_state.shop.outputs.size }}\n"
    ));
    reader.apply("");
    assert_eq!(reader.outputs(), json!({ "seen": 3 }));

    if kind == "http" {
        ours.fails("workspace new blue").says("only the default workspace");
        return;
    }
    ours.ok("workspace new blue");
    ours.apply("-var size=4");
    theirs.tofu().ok("workspace new green");
    assert_eq!(ours.ok("workspace list").text(), "default * blue green");
    ours.ok("workspace delete green");
    theirs.tofu().ok("workspace select blue");
    assert_eq!(theirs.tofu().ok("workspace list").text(), "default * blue");
    theirs.tofu().expect_no_changes("-var size=4");
}

fn either_engines_lock_keeps_the_other_out(server: Server) {
    let (ours, theirs) = (server.checkout(SLOW), server.checkout(SLOW).tofu());
    ours.ok("init");
    theirs.ok("init");
    for (holder, other) in [(&ours, &theirs), (&theirs, &ours)] {
        let running = start_slow(holder, "-replace=terraform_data.slow");
        let refused = other.run("plan -no-color");
        finish_slow(holder, running).exits(0);
        refused.exits(1).says("Error acquiring the state lock").never_says("hunter2");
        other.expect_no_changes("");
    }
}

fn a_killed_run_is_recovered(server: Server) {
    let ours = server.checkout(SLOW);
    ours.ok("init");
    let mut running = start_slow(&ours, "");
    running.kill().unwrap();
    finish_slow(&ours, running);
    ours.ok("state list").says("terraform_data.first").says("Recovered");
    if server.lock_outlives_holder() {
        let id = id_after(&ours.fails("plan -no-color"), "force-unlock");
        ours.fails("force-unlock -force not-the-id");
        ours.ok(&format!("force-unlock -force {id}"));
    }
    ours.apply("-lock-timeout=1m").says("Recovered");
    ours.tofu().expect_no_changes("");
    assert_eq!(ours.read("made"), "first\n");
}

fn nothing_is_lost_when_it_goes_down_mid_apply(mut server: Server) {
    let ours = server.checkout(SLOW);
    ours.ok("init");
    let running = start_slow(&ours, "");
    server.set_down(true);
    let failed = finish_slow(&ours, running).exits(1).says("recovers by itself").never_says("hunter2");
    assert!(ours.read("errored.tfstate").contains("\"slow\""));
    server.set_down(false);
    if server.lock_outlives_holder() {
        ours.ok(&format!("force-unlock -force {}", id_after(&failed, "force-unlock")));
    }
    ours.ok("plan -no-color -detailed-exitcode").says("Recovered");
    ours.tofu().expect_no_changes("");
}

/// Each run replaces the one object, so the log shows an overlap or a lost write as a break in the chain.
fn twenty_runs_at_once_never_overlap(server: Server) {
    let shared = Workspace::new();
    let log = shared.path("log").display().to_string();
    let config = format!(
        r#"
        variable "run" {{}}
        resource "terraform_data" "turn" {{
          triggers_replace = var.run
          provisioner "local-exec" {{ command = "sleep 0.02; echo made ${{var.run}} >> {log}" }}
          provisioner "local-exec" {{
            when    = destroy
            command = "echo gone ${{self.triggers_replace}} >> {log}"
          }}
        }}"#
    );
    let checkouts: Vec<_> = (0..20).map(|_| server.checkout(&config)).collect();
    let all = |args: &dyn Fn(usize) -> String| {
        let running: Vec<_> = checkouts.iter().enumerate().map(|(run, checkout)| checkout.start(&args(run))).collect();
        running.into_iter().map(Run::finish).collect::<Vec<_>>().into_iter().for_each(|run| drop(run.exits(0)));
    };
    all(&|_| "init".into());
    all(&|run| format!("apply -auto-approve -lock-timeout=10m -var run={run}"));

    let log = shared.read("log");
    let order: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("made ")).collect();
    let chain: Vec<_> = order.iter().flat_map(|run| [format!("made {run}"), format!("gone {run}")]).take(39).collect();
    assert_eq!(order.len(), 20);
    assert_eq!(log.lines().collect::<Vec<_>>(), chain);
    checkouts[0].tofu().expect_no_changes(&format!("-var run={}", order[19]));
}

#[test]
fn a_run_whose_lock_was_forced_open_overwrites_no_other_run() {
    for server in
        [Server::s3_lock_file(), Server::s3_dynamodb(), Server::gcs(), Server::azurerm(), Server::kubernetes()]
    {
        let (ours, theirs) = (server.checkout(SLOW), server.checkout(ITEMS));
        ours.ok("init");
        theirs.ok("init");
        let lose_lock = || {
            let running = start_slow(&ours, "-replace=terraform_data.slow");
            theirs.ok(&format!("force-unlock -force {}", id_after(&theirs.fails("plan -no-color"), "force-unlock")));
            running
        };
        finish_slow(&ours, lose_lock()).exits(0);
        ["started", "finish"].into_iter().for_each(|name| std::fs::remove_file(ours.path(name)).unwrap());

        let running = lose_lock();
        theirs.apply("");
        finish_slow(&ours, running).exits(1).says("lock was forced open").never_says("state push");
        theirs.write("pushed", ours.read("errored.tfstate")).fails("state push pushed").says("serial");
        ours.ok("plan -no-color").says("settle import terraform_data.slow");
        assert!(ours.read("errored.tfstate").contains("\"slow\""));
        theirs.expect_no_changes("");
    }
}

#[test]
fn either_engine_forces_open_the_lock_that_the_other_left() {
    for server in [Server::gcs(), Server::azurerm(), Server::kubernetes()] {
        let (ours, theirs) = (server.checkout(SLOW), server.checkout(SLOW).tofu());
        ours.ok("init");
        theirs.ok("init");
        for (dying, other) in [(&theirs, &ours), (&ours, &theirs)] {
            let mut running = start_slow(dying, "-replace=terraform_data.slow");
            running.kill().unwrap();
            finish_slow(dying, running);
            other.ok(&format!("force-unlock -force {}", id_after(&other.fails("plan -no-color"), "Lock Info: ID:")));
            other.ok("plan");
        }
    }
}

#[test]
fn workspaces_migrate_in_and_out() {
    for server in [Server::gcs(), Server::azurerm(), Server::kubernetes()] {
        let w = server.checkout(ITEMS);
        let backend = w.read("backend.tf");
        w.write("backend.tf", "").apply("-var size=1");
        w.ok("workspace new blue");
        w.apply("-var size=2");
        for block in [&*backend, ""] {
            w.write("backend.tf", block).ok("init -force-copy");
            let default = w.env("TF_WORKSPACE", "default");
            assert_eq!((default.tofu().outputs(), w.tofu().outputs()), (json!({ "size": 1 }), json!({ "size": 2 })));
        }
    }
}

#[test]
fn a_journal_is_reported_after_the_backend_has_changed() {
    let server = Server::http();
    let w = server.checkout(SLOW);
    w.ok("init");
    let mut running = start_slow(&w, "-lock=false");
    running.kill().unwrap();
    finish_slow(&w, running);
    let backend = w.read("backend.tf");
    w.write("backend.tf", "").ok("init -reconfigure");
    w.ok("plan -no-color").says("the journal of another state");
    w.write("backend.tf", backend).ok("init -reconfigure");
    w.ok("plan -no-color").says("Recovered").never_says("another state");
}

#[test]
fn a_signal_during_a_migration_lets_it_finish_and_then_ends_init() {
    let server = Server::http();
    let Server::Http(http) = &server else { unreachable!() };
    let w = server.checkout(ITEMS);
    let backend = w.read("backend.tf");
    w.write("backend.tf", "").apply("");
    let held = w.clone();
    http.during_next_write(move || held.write("writing", "").wait_for("signalled"));
    let mut init = w.write("backend.tf", backend).start("init -no-color -force-copy");
    w.wait_for("writing");
    signal(&init, Signal::SIGINT);
    read_until(&mut init, "Interrupt received");
    w.write("signalled", "");
    Run::finish(init).exits(1).says("Interrupted").never_says("initialized");
    assert!(!w.read("terraform.tfstate").contains("terraform_data"));
    w.expect_no_changes("");
}

#[test]
fn a_backend_without_workspaces_gets_the_selected_ones_state() {
    for engine in [Workspace::clone, Workspace::tofu] {
        let server = Server::http();
        let w = engine(&server.checkout(ITEMS));
        let backend = w.read("backend.tf");
        w.write("backend.tf", "").apply("-var size=1");
        w.ok("workspace new blue");
        w.apply("-var size=2");
        w.write("backend.tf", backend).ok("init -force-copy");
        assert_eq!((w.ok("workspace show").text(), w.outputs()), ("default".into(), json!({ "size": 2 })));
    }
}

macro_rules! on_each_backend {
    ($($promise:ident),*) => {$(
        mod $promise {
            on_each_backend!($promise: local, s3_lock_file, s3_dynamodb, gcs, azurerm, kubernetes, pg, http);
        }
    )*};
    ($promise:ident: $($server:ident),*) => {$(
        #[test]
        fn $server() {
            super::$promise(super::Server::$server());
        }
    )*};
}

on_each_backend!(
    engines_take_turns_after_either_ones_init,
    either_engines_lock_keeps_the_other_out,
    a_killed_run_is_recovered,
    nothing_is_lost_when_it_goes_down_mid_apply,
    twenty_runs_at_once_never_overlap
);
