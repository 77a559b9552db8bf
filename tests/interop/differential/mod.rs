//! Runs seeded sequences of configurations through settle and a peer, and compares plans, states and order.
//!
//! `SETTLE_SEQUENCES=1000 scripts/interop differential` runs more of them, and `A..B` a range of seeds.

mod stack;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use regex::Regex;
use serde_json::Value as Json;

use self::stack::Stack;
use crate::workspace::Workspace;

/// Sequences that share one configuration, so that the peer starts less often.
const BATCH: usize = 10;
const EDITS: usize = 3;

/// An address, and whether it is being deleted.
type Operation = (String, bool);

#[test]
fn opentofu_agrees_on_plans_states_and_order() {
    agrees_with("opentofu", Workspace::tofu, "30");
}

#[test]
fn terraform_agrees_on_plans_states_and_order() {
    agrees_with("terraform", Workspace::terraform, "10");
}

fn agrees_with(dialect: &str, peer: fn(&Workspace) -> Workspace, sequences: &str) {
    let asked = std::env::var("SETTLE_SEQUENCES").unwrap_or(sequences.into());
    let (first, end) = asked.split_once("..").unwrap_or(("0", &asked));
    let seeds: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap()).collect();
    let mut tally = Tally::default();
    for batch in seeds.chunks(BATCH) {
        run(batch, &Workspace::new().env("SETTLE_DIALECT", dialect), &peer(&Workspace::new()), &mut tally);
    }
    println!("{} sequences: {tally:?}", seeds.len());
    assert!(tally.changes > 0 && tally.constraints > 0);
}

#[derive(Debug, Default)]
struct Tally {
    changes: usize,
    constraints: usize,
    /// Edits that the peer answers with a cycle. settle must apply them, but there is nothing to compare.
    refused_by_peer: usize,
}

fn run(seeds: &[u64], ours: &Workspace, theirs: &Workspace, tally: &mut Tally) {
    let mut rng: Vec<_> = seeds.iter().map(|&seed| ChaCha8Rng::seed_from_u64(seed)).collect();
    let mut stacks: Vec<Stack> = seeds.iter().zip(&mut rng).map(|(&seed, rng)| Stack::new(seed, rng)).collect();
    let mut applied = stacks.clone();
    for step in 0..=EDITS {
        let text = loop {
            let text: String = stacks.iter().map(Stack::text).collect();
            let planned = theirs.write("main.tf", &text).run("plan -no-color -out=saved.plan");
            if planned.code == Some(0) {
                break text;
            }
            let cycle = planned.says("Cycle").stderr;
            applies_anyway(ours, &text);
            let offender = stacks.iter().position(|stack| cycle.contains(&stack.prefix)).unwrap();
            stacks[offender] = applied[offender].clone();
            tally.refused_by_peer += 1;
        };
        let context = |address: &str| {
            let at = stacks.iter().position(|stack| address.contains(&stack.prefix)).unwrap();
            format!("{address} in step {step}, from\n{}\nto\n{}", applied[at].text(), stacks[at].text())
        };
        let options = format!(
            "-strategy={} -seed={}",
            ["random", "hybrid", "strict"][(seeds[0] as usize / BATCH + step) % 3],
            seeds[0]
        );

        let wanted = theirs.ok("show -json saved.plan").json();
        let planned = ours.write("main.tf", &text).plan_json(&options);
        let address = |change: &Json| change["address"].as_str().unwrap().to_owned();
        tally.changes += compare(&planned["resource_changes"], &wanted["resource_changes"], address, context);

        let order = constraints(&theirs.ok("graph -plan=saved.plan").stdout);
        theirs.ok("apply -no-color saved.plan");
        let events = ours.ok(&format!("apply -json {options} saved.plan")).messages();
        let (starts, ends) = (times(&events, "apply_start"), times(&events, "apply_complete"));
        for (first, then) in order {
            if let Some((end, start)) = ends.get(&first).zip(starts.get(&then)) {
                assert!(end < start, "{first:?} must end before {then:?} starts: {}", context(&first.0));
                tally.constraints += 1;
            }
        }

        let state = |engine: &Workspace| {
            let mut resources =
                serde_json::from_str::<Json>(&engine.read("terraform.tfstate")).unwrap()["resources"].take();
            // Terraform writes this even for an object without an identity.
            for resource in resources.as_array_mut().unwrap() {
                for instance in resource["instances"].as_array_mut().unwrap() {
                    instance.as_object_mut().unwrap().remove("identity_schema_version");
                }
            }
            resources
        };
        // OpenTofu leaves an inherited flag out when it writes only the dependency, and stores it at its next refresh.
        let flags = |engine: &Workspace| engine.read("terraform.tfstate").matches("create_before_destroy").count();
        if flags(ours) > flags(theirs) {
            theirs.apply("").says("0 added, 0 changed, 0 destroyed");
        }
        compare(&state(ours), &state(theirs), |resource| resource["name"].as_str().unwrap().to_owned(), context);
        applied = stacks.clone();
        stacks = stacks.iter().zip(&mut rng).map(|(stack, rng)| stack.edited(rng)).collect();
    }
    ours.destroy("");
    assert_eq!(ours.instances(), [""; 0]);
}

fn applies_anyway(ours: &Workspace, text: &str) {
    let copy = Workspace::with(text);
    copy.write("terraform.tfstate", ours.read("terraform.tfstate")).apply("");
    copy.expect_no_changes("");
}

/// Two lists hold the same entries, random ids apart. Gives their number.
fn compare(ours: &Json, theirs: &Json, key: impl Fn(&Json) -> String, context: impl Fn(&str) -> String) -> usize {
    static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9a-f]{8}-[0-9a-f-]{27}").unwrap());
    let entries = |list: &Json| -> BTreeMap<String, Json> {
        let list: Option<Vec<Json>> = serde_json::from_str(&ID.replace_all(&list.to_string(), "ID")).unwrap();
        list.into_iter().flatten().map(|entry| (key(&entry), entry)).collect()
    };
    let (ours, theirs) = (entries(ours), entries(theirs));
    for key in ours.keys().chain(theirs.keys()) {
        let show = |entry: Option<&Json>| entry.map(Json::to_string).unwrap_or_default();
        assert!(
            ours.get(key) == theirs.get(key),
            "\nours   {}\ntheirs {}\n{}",
            show(ours.get(key)),
            show(theirs.get(key)),
            context(key)
        );
    }
    ours.len()
}

/// Each pair of operations of which the peer's apply graph puts the first before the second.
fn constraints(dot: &str) -> BTreeSet<(Operation, Operation)> {
    let mut needs: HashMap<String, Vec<String>> = HashMap::new();
    for (then, first) in dot.lines().filter_map(|line| line.trim().split_once(" -> ")) {
        let name = |quoted: &str| quoted.trim_matches('"').trim_start_matches("[root] ").replace('\\', "");
        needs.entry(name(then)).or_default().push(name(first));
    }
    let operation = |node: &str| {
        let (address, kind) = node.split_once(' ').unwrap_or((node, ""));
        (address.starts_with("terraform_data.") && kind != "(expand)")
            .then(|| (address.to_owned(), kind.starts_with("(destroy")))
    };
    let mut pairs = BTreeSet::new();
    for (node, then) in needs.keys().filter_map(|node| Some((node, operation(node)?))) {
        let (mut seen, mut queue) = (BTreeSet::new(), vec![node]);
        while let Some(node) = queue.pop() {
            queue.extend(needs.get(node).into_iter().flatten().filter(|&first| seen.insert(first)));
        }
        pairs.extend(seen.into_iter().filter_map(|first| Some((operation(first)?, then.clone()))));
    }
    pairs
}

/// Where in the stream each operation has its event of this type.
fn times(events: &[Json], kind: &str) -> HashMap<Operation, usize> {
    let operation = |hook: &Json| (hook["resource"]["addr"].as_str().unwrap().to_owned(), hook["action"] == "delete");
    events
        .iter()
        .enumerate()
        .filter(|(_, event)| event["type"] == kind)
        .map(|(at, event)| (operation(&event["hook"]), at))
        .collect()
}
