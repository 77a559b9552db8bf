//! Random stacks with hidden dependencies: one apply and `fix` must make them fit for an engine that never retries.

use std::collections::BTreeSet;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::Value as Json;

use crate::dependencies::NO_RULE_FOR_GATEWAYS;
use crate::workspace::Workspace;

const DEFAULT_STACKS: u64 = 20;
/// The runs mostly sleep.
const AT_ONCE: usize = 7;
/// Few enough that objects of different types often share one.
const NAMES: [&str; 4] = ["app", "web", "shop", "jobs"];

#[derive(Default)]
struct Stack {
    root: String,
    /// The module `app`.
    child: String,
    /// Each pair of blocks that the cloud links, dependent first, and those of them that no reference states.
    links: BTreeSet<(String, String)>,
    hidden: usize,
}

impl Stack {
    fn add(&mut self, address: &str, arguments: &[String]) {
        let (file, local) = match address.strip_prefix("module.app.") {
            Some(local) => (&mut self.child, local),
            None => (&mut self.root, address),
        };
        let (kind, name) = local.split_once('.').unwrap();
        *file += &format!("resource \"{kind}\" \"{name}\" {{\n  {}\n}}\n\n", arguments.join("\n  "));
    }

    fn link(&mut self, dependent: &str, dependency: &str, is_hidden: bool) {
        self.links.insert((dependent.into(), dependency.into()));
        self.hidden += usize::from(is_hidden);
    }

    /// The name of `dependency` for an argument of `dependent`: mostly spelt out, and always so across modules.
    fn name(&mut self, rng: &mut ChaCha8Rng, dependent: &str, dependency: &str, name: &str) -> String {
        let is_hidden = dependent.starts_with("module.") || rng.random_bool(0.7);
        self.link(dependent, dependency, is_hidden);
        if is_hidden { format!("{name:?}") } else { format!("{dependency}.name") }
    }

    fn random(seed: u64) -> Self {
        let (mut stack, rng) = (Self::default(), &mut ChaCha8Rng::seed_from_u64(seed));
        let pick = |rng: &mut ChaCha8Rng| rng.random_range(0..NAMES.len());
        let named = |at: usize| format!("name = {:?}", NAMES[at]);
        // Some objects come late, behind something slow that has nothing to do with them.
        let late =
            |rng: &mut ChaCha8Rng| if rng.random_bool(0.5) { "depends_on = [sim_database.slow]" } else { "" }.into();
        stack.add("sim_database.slow", &[named(pick(rng))]);
        for (at, name) in NAMES.iter().enumerate() {
            stack.add(&format!("sim_role.{name}"), &[named(at), late(rng)]);
            stack.add(&format!("sim_bucket.{name}"), &[named(at), late(rng)]);
            let value = format!("value = \"setting-of-{at}\"");
            stack.add(&format!("sim_parameter.{name}"), &[named(at), value, late(rng)]);
        }
        for net in 0..2 {
            let network = format!("network_id = sim_network.n{net}.id");
            stack.add(&format!("sim_network.n{net}"), &[named(net), format!("cidr = \"10.{net}.0.0/16\"")]);
            let cidr = format!("cidr = \"10.{net}.1.0/24\"");
            stack.add(&format!("sim_subnet.n{net}"), &[named(pick(rng)), network.clone(), cidr]);
            stack.add(&format!("sim_gateway.n{net}"), &[named(pick(rng)), network, late(rng)]);
            for kind in ["sim_subnet", "sim_gateway"] {
                stack.link(&format!("{kind}.n{net}"), &format!("sim_network.n{net}"), false);
            }
        }

        for number in 0..rng.random_range(2..5) {
            let (is_in_module, net) = (rng.random_bool(0.25), rng.random_range(0..2));
            let prefix = if is_in_module { "module.app." } else { "" };
            let address = format!("{prefix}sim_instance.i{number}");
            let subnet = if is_in_module { format!("var.subnets[{net}]") } else { format!("sim_subnet.n{net}.id") };
            stack.link(&address, &format!("sim_subnet.n{net}"), false);
            stack.link(&address, &format!("sim_network.n{net}"), false);
            let mut arguments = vec![
                format!("count = {}", rng.random_range(1..3)),
                format!("name = \"i{number}-${{count.index}}\""),
                format!("subnet_id = {subnet}"),
                // These only happen to be the names of other objects.
                format!("size = {:?}", NAMES[pick(rng)]),
                format!("tags = {{ role = {:?} }}", NAMES[pick(rng)]),
            ];
            if rng.random_bool(0.5) {
                arguments.push("public = true".into());
                stack.link(&address, &format!("sim_gateway.n{net}"), true);
            }
            if rng.random_bool(0.6) {
                let name = NAMES[pick(rng)];
                arguments.push(format!("role = {}", stack.name(rng, &address, &format!("sim_role.{name}"), name)));
            }
            if rng.random_bool(0.6) {
                let name = NAMES[pick(rng)];
                let parameter = stack.name(rng, &address, &format!("sim_parameter.{name}"), name);
                arguments.push(format!("parameters = [{parameter}]"));
            }
            stack.add(&address, &arguments);
        }
        for number in 0..rng.random_range(1..3) {
            let (address, name) = (format!("sim_bucket_object.o{number}"), NAMES[pick(rng)]);
            let bucket = format!("bucket = {}", stack.name(rng, &address, &format!("sim_bucket.{name}"), name));
            let content = format!("content = {:?}", NAMES[pick(rng)]);
            stack.add(&address, &[bucket, format!("key = \"o{number}\""), content]);
        }
        stack
    }

    fn workspace(&self, seed: u64) -> Workspace {
        let w = Workspace::with(&format!(
            "variable \"lag\" {{ default = 0 }}\nprovider \"sim\" {{\n  seed = {seed}\n  lag_seconds = var.lag\n}}\n\
             module \"app\" {{\n  source = \"./app\"\n  subnets = [sim_subnet.n0.id, sim_subnet.n1.id]\n}}\n{}",
            self.root
        ));
        w.write("app/main.tf", format!("variable \"subnets\" {{}}\n{}", self.child));
        w
    }

    #[track_caller]
    fn expect_linked(&self, seed: u64, dependent: &Json, dependency: &Json) {
        let block = |address: &Json| address.as_str().unwrap().split('[').next().unwrap().to_owned();
        let pair = (block(dependent), block(dependency));
        assert!(
            self.links.contains(&pair),
            "seed {seed}: the cloud does not link {pair:?}\n{}{}",
            self.root,
            self.child
        );
    }
}

/// Whether the stack converges under `strict` after one apply and `fix`.
fn is_mended(seed: u64) -> bool {
    let stack = Stack::random(seed);
    let (w, fresh) = (stack.workspace(seed), stack.workspace(seed));
    let lag = if seed.is_multiple_of(2) { "-var lag=0" } else { "-var lag=0.5" };
    // For a measurement only: whether a refusal shows a gateway depends on a race.
    if std::env::var_os("SETTLE_ONLY_REFUSALS").is_some() {
        w.write("settle.hcl", NO_RULE_FOR_GATEWAYS);
    }
    for message in w.apply(&format!("-json -seed={seed} {lag}")).messages() {
        if let Some(missing) = message.get("missing_dependency") {
            stack.expect_linked(seed, &missing["dependent"], &missing["dependency"]);
        }
        for retried in message["retried"].as_array().into_iter().flatten() {
            for finding in retried["findings"].as_array().unwrap() {
                stack.expect_linked(seed, &retried["resource"]["addr"], &finding["other"]["resource"]["addr"]);
            }
        }
    }

    let plans = || [w.plan_json("-refresh=false"), fresh.plan_json("")].map(|plan| plan["resource_changes"].clone());
    let before = plans();
    let fixed = w.ok("fix -json").json();
    assert_eq!(fixed["left"], serde_json::json!([]), "seed {seed}");
    assert!(stack.hidden > 0 || fixed["written"] == false, "seed {seed}: {fixed}");
    for fix in fixed["fixes"].as_array().unwrap() {
        stack.expect_linked(seed, &fix["dependent"], &fix["dependency"]);
    }
    fresh.write("main.tf", w.read("main.tf")).write("app/main.tf", w.read("app/main.tf"));
    assert!(plans() == before, "seed {seed}: an edit changed the plan\n{}", w.read("main.tf"));

    let strict = fresh.run(&format!("apply -no-color -auto-approve -strategy=strict -seed={seed}"));
    if strict.code != Some(0) {
        println!("seed {seed} does not converge: {}", strict.stderr);
    }
    strict.code == Some(0)
}

#[test]
fn after_one_apply_and_fix_a_stack_needs_no_retry() {
    let stacks = std::env::var("SETTLE_STACKS").map_or(DEFAULT_STACKS, |count| count.parse().unwrap());
    let mended: usize = std::thread::scope(|scope| {
        let share = |first| move || (first..stacks).step_by(AT_ONCE).filter(|&seed| is_mended(seed)).count();
        let workers: Vec<_> = (0..AT_ONCE as u64).map(|first| scope.spawn(share(first))).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    println!("{mended} of {stacks} stacks converge under strict");
    assert!(mended as u64 * 100 >= stacks * 95, "only {mended} of {stacks} stacks converge under strict");
}
