//! SIGKILLs at random moments on each remote backend, each continued from a fresh checkout. The cloud is simulated.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use crate::backends::{Server, id_after};
use crate::workspace::{Run, Workspace};
use crate::world::{WORLD, calls, live, unheld};

/// On each backend. `SETTLE_KILLS` overrides it.
const KILLS: usize = 2;
/// A lock that ends with its holder may take a moment to.
const FLAGS: &str = "-no-color -auto-approve -lock-timeout=1m";

/// Twelve objects in three layers. The server picks the ids of eight, and the network and the bucket take two calls.
const STACK: &str = r#"
provider "sim" {
  lag_seconds     = 0
  latency_seconds = 0.04
}
resource "sim_network" "main" {
  name          = "main"
  cidr          = "10.0.0.0/16"
  dns_hostnames = true
}
resource "sim_gateway" "main" {
  name       = "main"
  network_id = sim_network.main.id
}
resource "sim_subnet" "app" {
  count      = 2
  name       = "app-${count.index}"
  network_id = sim_network.main.id
  cidr       = "10.0.${count.index}.0/24"
}
resource "sim_instance" "web" {
  count     = 4
  name      = "web-${count.index}"
  subnet_id = sim_subnet.app[count.index % 2].id
  role      = sim_role.web.name
}
resource "sim_role" "web" { name = "web" }
resource "sim_bucket" "assets" {
  name       = "assets"
  versioning = true
}
resource "sim_bucket_object" "page" {
  count  = 2
  bucket = sim_bucket.assets.name
  key    = "page-${count.index}"
}
"#;
const OBJECTS: usize = 12;

#[derive(Debug, Default)]
struct Tally {
    kills: usize,
    /// Of runs that had made a call to the cloud.
    kills_after_a_call: usize,
    doubts: usize,
    /// Those that an apply did not settle by itself.
    doubts_for_a_person: usize,
    /// Of those, the ones whose object `doubts import -all` found, and the ones that had made none.
    found_by_the_command: usize,
    never_made: usize,
}

struct Trial {
    server: Server,
    /// Has the world file that all checkouts share.
    cloud: Workspace,
    tally: Tally,
}

fn doubts(checkout: &Workspace) -> usize {
    let state: Json = serde_json::from_str(&checkout.ok("state pull").stdout).unwrap_or_default();
    state["settle"]["doubts"].as_object().map_or(0, |doubts| doubts.len())
}

impl Trial {
    /// It has nothing of the last one's disk.
    fn checkout(&self) -> Workspace {
        let checkout = self.server.checkout(STACK);
        checkout.ok("init");
        std::fs::create_dir_all(checkout.path(WORLD).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.cloud.path(WORLD), checkout.path(WORLD)).unwrap();
        checkout
    }

    /// Kills the command at some moment of the time that it `usually` takes. Gives the checkout that is to go on.
    fn kill(&mut self, checkout: &Workspace, command: &str, usually: Duration) -> Workspace {
        let calls_before = calls(&self.cloud).len();
        let mut running = checkout.start(&format!("{command} {FLAGS}"));
        std::thread::sleep(usually.mul_f64(rand::random()));
        running.kill().unwrap();
        if Run::finish(running).code.is_none() {
            self.tally.kills += 1;
            self.tally.kills_after_a_call += usize::from(calls(&self.cloud).len() > calls_before);
        }
        let next = self.checkout();
        if self.server.lock_outlives_holder() {
            let probe = next.run("plan -no-color -refresh=false");
            if probe.code != Some(0) {
                next.ok(&format!("force-unlock -force {}", id_after(&probe, "force-unlock")));
            }
        }
        next
    }

    /// Runs the command to its end, with a person's help where it names doubts.
    fn finish(&mut self, checkout: &Workspace, command: &str) {
        self.tally.doubts += doubts(checkout);
        let run = checkout.run(&format!("{command} {FLAGS}"));
        let said = run.text();
        for (id, address) in self.audit(checkout) {
            assert!(said.contains(&format!("in doubt: {address} ")), "{id} of {address} is lost: {said}");
        }
        if run.code != Some(0) {
            run.exits(1).says("in doubt");
            self.settle_doubts(checkout);
            checkout.ok(&format!("{command} {FLAGS}")).never_says("doubt").never_says("journal");
            assert_eq!(self.audit(checkout), []);
        }
        assert_eq!(live(&self.cloud).len(), if command == "apply" { OBJECTS } else { 0 });
    }

    /// The id and the address of each object that the state lacks.
    fn audit(&self, checkout: &Workspace) -> Vec<(String, String)> {
        let live = live(&self.cloud);
        assert_eq!(BTreeSet::from_iter(live.values()).len(), live.len(), "an object was made twice: {live:?}");
        unheld(&self.cloud, &checkout.ok("state pull").json()).into_iter().collect()
    }

    fn settle_doubts(&mut self, checkout: &Workspace) {
        let count = |json: &Json| json.as_array().unwrap().len();
        let outcome = checkout.ok("doubts import -all -auto-approve -json").json();
        self.tally.found_by_the_command += count(&outcome["imported"]);
        self.tally.doubts_for_a_person += count(&outcome["imported"]) + count(&outcome["remaining"]);
        for (id, address) in self.audit(checkout) {
            checkout.ok(&format!("doubts import '{address}' {id}"));
        }
        self.tally.never_made += count(&checkout.ok("doubts clear -all -auto-approve -json").json()["cleared"]);
    }
}

fn no_kill_loses_an_object_or_makes_one_twice(server: Server) {
    let wanted = std::env::var("SETTLE_KILLS").map_or(KILLS, |count| count.parse().unwrap());
    let cloud = Workspace::new();
    cloud.write(WORLD, "{\"simulated_cloud\":1}\n");
    let mut trial = Trial { server, cloud, tally: Tally::default() };
    let mut checkout = trial.checkout();
    let [mut apply_takes, mut destroy_takes] = [Duration::ZERO; 2];
    for life in 0.. {
        // Every fourth life is left in peace, which tells how long its commands take on the machine as it is now.
        // In the others, the run that recovers may be killed too.
        let (apply_kills, destroy_kills) = [(0, 0), (2, 0), (1, 1), (2, 0)][life % 4];
        for (command, kills, takes) in
            [("apply", apply_kills, &mut apply_takes), ("destroy", destroy_kills, &mut destroy_takes)]
        {
            if life % 4 == 0 {
                let began = Instant::now();
                checkout.ok(&format!("{command} {FLAGS}"));
                *takes = began.elapsed();
                continue;
            }
            for _ in 0..kills.min(wanted - trial.tally.kills) {
                checkout = trial.kill(&checkout, command, *takes);
            }
            trial.finish(&checkout, command);
        }
        if trial.tally.kills == wanted {
            break;
        }
        assert!(life < 20 * wanted, "the runs end before they can be killed");
        // An empty cloud needs no history, which every run would have to read.
        trial.cloud.write(WORLD, "{\"simulated_cloud\":1}\n");
    }
    println!("{}: {:?}", std::thread::current().name().unwrap_or_default(), trial.tally);
}

macro_rules! on {
    ($($server:ident),*) => {$(
        #[test]
        fn $server() {
            no_kill_loses_an_object_or_makes_one_twice(Server::$server());
        }
    )*};
}

on!(s3_lock_file, gcs, azurerm, kubernetes, pg, http);
