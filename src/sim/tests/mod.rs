//! The simulated cloud as an engine meets it: through the `Provider` trait, on a paused clock.

mod hidden_steps;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::*;
use crate::address::Mode;
use crate::provider::{Applied, Call, ImportKey, Provider, Reply};
use crate::rules::{Activity, Class, Failure, Rules};
use crate::scheduler::Reason;
use crate::schema::Schema;
use crate::value::Value;

const LAG: Duration = Duration::from_secs(10);

fn calm() -> Weather {
    Weather { lag: Some(Duration::ZERO), rate_limit: Some(0), ..Weather::default() }
}

fn always(fault: Fault) -> Weather {
    Weather { fault_rates: [(fault, 1.0)].into(), ..calm() }
}

fn call(type_name: &str) -> Call<'_> {
    Call { type_name, address: None, meta: None, may_defer: true }
}

fn config(schema: &Schema, json: Json) -> Value {
    Value::from_json(&json.to_string(), schema.block.ty()).unwrap()
}

fn error<T>(reply: &Reply<T>) -> String {
    reply.problems.iter().map(|problem| format!("{} {}", problem.summary, problem.detail)).collect()
}

/// An object as the state would hold it.
#[derive(Clone)]
struct Held {
    type_name: &'static str,
    value: Value,
}

impl Held {
    fn id(&self) -> &str {
        self.value.get("id").unwrap().as_str().unwrap()
    }
}

struct User {
    cloud: Cloud,
    provider: Arc<dyn Provider>,
}

impl User {
    fn of(cloud: Cloud) -> Self {
        Self { provider: cloud.provider(), cloud }
    }

    fn new(weather: Weather) -> Self {
        Self::of(Cloud::in_memory(weather))
    }

    /// Plans and applies, and checks that the plan keeps its contract.
    async fn write(&self, type_name: &str, prior: Option<&Held>, json: Json) -> Reply<Applied> {
        let schema = schemas().resource(Mode::Managed, type_name).unwrap();
        let config = config(&schema, json);
        let prior = prior.map_or(Value::null(schema.block.ty().clone()), |held| held.value.clone());
        let proposed = schema.block.propose(&prior, &config);
        let planned =
            self.provider.plan(call(type_name), &prior.clone().into(), &proposed, &config).await.value.unwrap();
        assert_eq!(schema.block.check_plan(&prior, &config, &planned.object.value), []);
        assert_eq!(planned.requires_replace, []);
        let reply = self.provider.apply(call(type_name), &prior, &planned.object, &config).await;
        if let Some(applied) = reply.value.as_ref().filter(|_| !reply.has_errors()) {
            let holds = schema.block.check_holds(&planned.object.value, &applied.object.value).is_empty();
            let holds = holds || applied.legacy;
            assert_eq!(holds, !self.cloud.weather(&calm()).bugs.contains(&Bug::BreaksPlanContract));
        }
        reply
    }

    async fn make(&self, type_name: &'static str, json: Json) -> Held {
        let reply = self.write(type_name, None, json).await;
        assert_eq!(error(&reply), "");
        Held { type_name, value: reply.value.unwrap().object.value }
    }

    async fn network(&self) -> Held {
        self.make("sim_network", network()).await
    }

    async fn subnet(&self, network: &Held) -> Held {
        self.make("sim_subnet", subnet(network, "a")).await
    }

    /// Gives the error, if any.
    async fn delete(&self, held: &Held) -> String {
        let null = Value::null(held.value.ty());
        error(&self.provider.apply(call(held.type_name), &held.value, &null.clone().into(), &null).await)
    }

    async fn read(&self, held: &Held) -> Value {
        self.provider.read(call(held.type_name), &held.value.clone().into()).await.value.unwrap().value
    }

    async fn data(&self, type_name: &str, json: Json) -> Reply<Value> {
        self.provider
            .read_data(call(type_name), &config(&schemas().resource(Mode::Data, type_name).unwrap(), json))
            .await
    }

    fn live(&self) -> usize {
        self.cloud.ledger().unwrap().live.len()
    }
}

fn network() -> Json {
    json!({"name": "main", "cidr": "10.0.0.0/16"})
}

fn subnet(network: &Held, name: &str) -> Json {
    json!({"name": name, "network_id": network.id(), "cidr": "10.0.1.0/24"})
}

#[tokio::test(start_paused = true)]
async fn an_object_is_made_read_changed_imported_found_and_deleted() {
    let user = User::new(calm());
    let bucket = user.make("sim_bucket", json!({"name": "assets", "versioning": true})).await;
    assert_eq!(user.read(&bucket).await, bucket.value);

    let changed = user.write("sim_bucket", Some(&bucket), json!({"name": "assets", "tags": {"team": "web"}})).await;
    let changed = changed.value.unwrap().object.value;
    assert_eq!(changed.get("versioning"), Some(&false.into()));
    assert_eq!(user.read(&bucket).await, changed);
    let imported = user.provider.import(call("sim_bucket"), &ImportKey::Id("assets".into())).await;
    assert_eq!(imported.value.unwrap(), [changed.clone().into()]);
    assert_eq!(user.data("sim_bucket", json!({"name": "assets"})).await.value, Some(changed));
    for (team, count) in [("web", 1), ("data", 0)] {
        let listed = user.data("sim_buckets", json!({"tags": {"team": team}})).await.value.unwrap();
        assert_eq!(listed.get("ids").unwrap().items().unwrap().len(), count);
    }

    assert_eq!((user.delete(&bucket).await, user.delete(&bucket).await), (String::new(), String::new()));
    assert!(user.read(&bucket).await.is_null());
    assert!(error(&user.data("sim_bucket", json!({"id": "assets"})).await).contains("NotFound: bucket assets"));
    assert_eq!(user.cloud.ledger().unwrap().mutating_calls().count(), 5);
}

#[tokio::test(start_paused = true)]
async fn only_a_fixed_setting_forces_replacement() {
    let user = User::new(calm());
    let prior = user.network().await.value;
    let schema = schemas().resource(Mode::Managed, "sim_network").unwrap();
    let config = config(&schema, json!({"name": "main", "cidr": "10.1.0.0/16", "dns_hostnames": true}));
    let planned = user.provider.plan(call("sim_network"), &prior.into(), &config, &config).await.value.unwrap();
    assert_eq!(planned.requires_replace, [schema::path_to("cidr")]);
}

#[tokio::test(start_paused = true)]
async fn lag_refuses_children_and_leaves_objects_half_made_but_never_fools_a_read() {
    let (mut refused, mut half_made) = (0, 0);
    for seed in 0..30 {
        let user = User::new(Weather { seed: Some(seed), lag: Some(LAG), ..calm() });
        let network = user.network().await;
        assert_eq!(user.read(&network).await, network.value);
        let early = user.write("sim_subnet", None, subnet(&network, "early")).await;
        refused += usize::from(error(&early).contains(&format!("NotFound: network {}", network.id())));

        let bucket = user.write("sim_bucket", None, json!({"name": "b", "versioning": true})).await;
        half_made += usize::from(bucket.has_errors());
        let finished = Value::from(!bucket.has_errors());
        assert_eq!(bucket.value.unwrap().object.value.get("versioning"), Some(&finished));

        tokio::time::sleep(LAG).await;
        user.subnet(&network).await;
    }
    assert!((10..30).contains(&refused) && (10..30).contains(&half_made), "{refused} and {half_made} of 30");
}

#[tokio::test(start_paused = true)]
async fn a_public_address_and_a_gateway_depend_on_each_other_unseen() {
    let user = User::new(calm());
    let network = user.network().await;
    let subnet = user.subnet(&network).await;
    let web = json!({"name": "web", "subnet_id": subnet.id(), "public": true});
    assert!(error(&user.write("sim_instance", None, web.clone()).await).contains("GatewayNotAttached"));
    let gateway = user.make("sim_gateway", json!({"name": "main", "network_id": network.id()})).await;
    let web = user.make("sim_instance", web).await;
    assert!(web.value.get("private_ip").unwrap().as_str().unwrap().starts_with("10.0.1."));

    for held in [&gateway, &subnet] {
        let refusal = user.delete(held).await;
        assert!(refusal.contains("DependencyViolation") && refusal.contains(web.id()), "{refusal}");
    }
    for held in [&web, &gateway, &subnet, &network] {
        assert_eq!(user.delete(held).await, "");
    }
    assert_eq!(user.live(), 0);
}

#[tokio::test(start_paused = true)]
async fn some_containers_refuse_and_others_cascade() {
    for force_destroy in [false, true] {
        let user = User::new(calm());
        let bucket = user.make("sim_bucket", json!({"name": "b", "force_destroy": force_destroy})).await;
        assert_eq!(user.make("sim_bucket_object", json!({"bucket": "b", "key": "k"})).await.id(), "b/k");
        assert_eq!(user.delete(&bucket).await.contains("BucketNotEmpty"), !force_destroy);
        assert_eq!(user.live(), if force_destroy { 0 } else { 2 });
    }

    let user = User::new(calm());
    let network = user.network().await;
    let balancer = json!({"name": "lb", "subnet_ids": [user.subnet(&network).await.id()]});
    let balancer = user.make("sim_load_balancer", balancer).await;
    let group = user.make("sim_target_group", json!({"name": "g", "network_id": network.id(), "port": 80})).await;
    let listener = json!({"load_balancer_id": balancer.id(), "port": 80, "target_group_id": group.id()});
    let listener = user.make("sim_listener", listener).await;
    let rule = json!({"listener_id": listener.id(), "priority": 1, "path": "/", "target_group_id": group.id()});
    let rule = user.make("sim_listener_rule", rule).await;
    assert!(user.delete(&group).await.contains("DependencyViolation"));
    assert_eq!(user.delete(&balancer).await, "");
    assert!(user.read(&rule).await.is_null());
    assert_eq!(user.delete(&group).await, "");
}

#[tokio::test(start_paused = true)]
async fn names_are_unique_but_assigned_ids_let_an_object_be_made_twice() {
    let user = User::new(calm());
    let role = user.make("sim_role", json!({"name": "web"})).await;
    assert!(error(&user.write("sim_role", None, json!({"name": "web"})).await).contains("AlreadyExists: role web"));
    user.delete(&role).await;
    user.make("sim_role", json!({"name": "web"})).await;
    assert_ne!(user.network().await.id(), user.network().await.id());
    assert_eq!(user.cloud.ledger().unwrap().creates.into_values().collect::<Vec<_>>(), [2, 2]);
    assert!(error(&user.data("sim_network", json!({"name": "main"})).await).contains("2 objects match"));
}

#[tokio::test(start_paused = true)]
async fn calls_over_the_rate_limit_are_throttled_with_the_marker() {
    let user = User::new(Weather { rate_limit: Some(5), ..calm() });
    let burst = (0..8).map(|n| user.write("sim_role", None, json!({"name": format!("r{n}")})));
    let replies = futures_util::future::join_all(burst).await;
    assert_eq!(replies.iter().filter(|reply| error(reply).contains("NotReadyYet(throttled)")).count(), 3);
    tokio::time::sleep(Duration::from_secs(1)).await;
    user.network().await;
    assert_eq!(user.live(), 6);
}

#[tokio::test(start_paused = true)]
async fn weather_depends_on_the_seed_and_not_on_arrival_and_can_be_scripted() {
    async fn play(weather: Weather, order: impl Iterator<Item = u32>) -> (Vec<(CallKey, Duration)>, Ledger) {
        let user = User::new(weather);
        for n in order {
            while user.write("sim_role", None, json!({"name": format!("r{n}")})).await.has_errors() {}
        }
        let ledger = user.cloud.ledger().unwrap();
        let mut calls: Vec<_> = ledger.calls.iter().map(|call| (call.key.clone(), call.takes)).collect();
        calls.sort();
        (calls, ledger)
    }
    let stormy = |seed| Weather { seed: Some(seed), fault_rates: [(Fault::Unavailable, 0.5)].into(), ..calm() };
    let (calls, ledger) = play(stormy(1), 0..20).await;
    assert!(calls.len() > 25);
    assert_eq!(play(stormy(1), (0..20).rev()).await.0, calls);
    assert_ne!(play(stormy(2), 0..20).await.0, calls);
    let scripted = Weather { seed: Some(1), script: Some(Arc::new(ledger.faults())), ..calm() };
    assert_eq!(play(scripted, 0..20).await.0, calls);
}

#[tokio::test(start_paused = true)]
async fn each_planted_bug_does_harm_that_the_sound_provider_does_not() {
    use Bug::*;
    for bug in [DuplicateOnRetry, DropsHalfMade, ForgetsOnStaleRead, DeleteLeaks, PerpetualDiff, Ghost, Crash] {
        for planted in [false, true] {
            let user = User::new(calm());
            let role = user.make("sim_role", json!({"name": "web"})).await;
            let fault = match bug {
                DuplicateOnRetry => Fault::LostReply,
                DeleteLeaks | Ghost | Crash => Fault::Unavailable,
                _ => Fault::Stale,
            };
            user.cloud.set_weather(Weather { bugs: planted.then_some(bug).into_iter().collect(), ..always(fault) });
            let create = || user.write("sim_network", None, network());
            let harmed = match bug {
                DuplicateOnRetry => create().await.has_errors() && user.live() == 3,
                DropsHalfMade => {
                    let reply = user.write("sim_bucket", None, json!({"name": "b", "versioning": true})).await;
                    reply.value.is_none() && user.live() == 2
                }
                ForgetsOnStaleRead | PerpetualDiff => user.read(&role).await != role.value,
                DeleteLeaks => user.delete(&role).await.is_empty() && user.live() == 1,
                Ghost => !create().await.has_errors() && user.live() == 1,
                Crash | BreaksPlanContract => create().await.crashed,
            };
            assert_eq!(harmed, planted, "{bug:?}");
        }
    }
    // `write` checks that this one breaks the contract, and that nothing else does.
    User::new(Weather { bugs: [BreaksPlanContract].into(), ..calm() }).network().await;
}

#[tokio::test(start_paused = true)]
async fn the_owner_overrides_the_provider_block() {
    let user = User::new(calm());
    assert_eq!(error(&user.provider.configure(&config(&schemas().provider(), json!({"throttle_rate": 1}))).await), "");
    assert!(error(&user.write("sim_network", None, network()).await).contains("Throttling"));
    user.cloud.set_weather(Weather { fault_rates: [(Fault::Throttle, 0.0)].into(), ..calm() });
    user.network().await;
}

#[tokio::test(start_paused = true)]
async fn the_rule_pack_classes_each_error() {
    use Class::{Permanent, Retry};
    use Reason::*;
    let user = User::new(calm());
    let network = user.network().await;
    let subnet = user.subnet(&network).await;
    let bucket = user.make("sim_bucket", json!({"name": "b"})).await;
    user.make("sim_bucket_object", json!({"bucket": "b", "key": "k"})).await;
    let create = async |weather, type_name, json| {
        user.cloud.set_weather(weather);
        (Activity::Create, error(&user.write(type_name, None, json).await))
    };
    let public = json!({"name": "web", "subnet_id": subnet.id(), "public": true});
    let outside = json!({"name": "s", "network_id": network.id(), "cidr": "10.9.0.0/24"});
    let role = || json!({"name": "r"});

    let rules = Rules::new(None).unwrap();
    // The class, whether it needs a suspect, and whether it leaves doubt.
    for ((activity, message), expect) in [
        ((Activity::Delete, user.delete(&network).await), (Retry(Blocked), true, false)),
        ((Activity::Delete, user.delete(&bucket).await), (Retry(Blocked), true, false)),
        (
            create(calm(), "sim_bucket_object", json!({"bucket": "x", "key": "k"})).await,
            (Retry(Propagating), true, false),
        ),
        (create(calm(), "sim_instance", public).await, (Retry(Propagating), true, false)),
        (create(calm(), "sim_bucket", json!({"name": "b"})).await, (Permanent, false, false)),
        (create(calm(), "sim_subnet", outside).await, (Permanent, false, false)),
        (create(always(Fault::Throttle), "sim_role", role()).await, (Retry(Throttled), false, false)),
        (create(always(Fault::Unavailable), "sim_role", role()).await, (Retry(Transient), false, false)),
        (create(always(Fault::LostReply), "sim_role", role()).await, (Retry(Transient), false, true)),
    ] {
        let provider = &crate::address::ProviderSource::sim();
        let failure =
            Failure { provider, arguments: None, type_name: "sim_role", address: None, activity, message: &message };
        let ruling = rules.classify(&failure);
        assert_eq!((ruling.class, ruling.needs_suspect, ruling.leaves_doubt), expect, "{message}");
    }
}

#[tokio::test]
async fn bad_arguments_are_refused_by_name() {
    let provider = Cloud::in_memory(calm()).provider();
    for (json, expect) in [
        (json!({"lag_seconds": -1}), "lag_seconds must be from 0 to 3600"),
        (json!({"latency_seconds": 1e30}), "latency_seconds must be"),
        (json!({"stale_rate": 2}), "stale_rate must be from 0 to 1"),
        (json!({"seed": 0.5}), "seed must be a whole number"),
        (json!({"faults": {"sim_role": "throttle"}}), "is not TYPE.CALL"),
        (json!({"faults": {"sim_rol.create": "throttle"}}), "names no type"),
        (json!({"faults": {"sim_role.make": "throttle"}}), "`make`, expected one of `create`"),
        (json!({"faults": {"sim_role.rename": "throttle"}}), "a call that this type does not have"),
        (json!({"faults": {"sim_role.create#0": "throttle"}}), "a number from 1"),
        (json!({"faults": {"sim_role.create": "slow"}}), "`slow`, expected one of `throttle`"),
        (json!({"faults": {"sim_role.delete": "lag_error"}}), "lag_error cannot strike sim_role.delete"),
        (json!({"bugs": ["gost"]}), "`gost`, expected one of `duplicate_on_retry`"),
    ] {
        let message = error(&provider.validate_config(&config(&schemas().provider(), json)).await);
        assert!(message.contains(expect), "{message}");
    }
    for (mode, type_name, json, expect) in [
        (Mode::Managed, "sim_network", json!({"cidr": "10.0.0.0"}), "cidr must be an IPv4 range"),
        (Mode::Managed, "sim_listener", json!({"port": 70000}), "port must be a whole number"),
        (Mode::Managed, "sim_role", json!({"tags": {"a": null}}), "none of them null"),
        (Mode::Data, "sim_role", json!({}), "Give the id or the name"),
    ] {
        let config = config(&schemas().resource(mode, type_name).unwrap(), json);
        let message = error(&provider.validate(mode, type_name, &config).await);
        assert!(message.contains(expect), "{message}");
    }
}

#[tokio::test]
async fn handles_on_one_file_see_one_cloud_even_after_a_kill() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new/world.jsonl");
    let open = || {
        let user = User::of(Cloud::on_disk(&path));
        user.cloud.set_weather(Weather { latency: Some(Duration::ZERO), ..calm() });
        user
    };
    let (one, other) = (open(), open());
    let network = one.network().await;
    std::fs::File::options().append(true).open(&path).unwrap().write_all(b"{\"call\":{\"ke").unwrap();
    other.subnet(&network).await;
    assert!(one.delete(&network).await.contains("DependencyViolation"));

    let text = std::fs::read_to_string(&path).unwrap();
    let ledger = one.cloud.ledger().unwrap();
    std::fs::write(&path, text.trim_end()).unwrap();
    assert_eq!(open().cloud.ledger().unwrap(), ledger);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), text);

    for (content, expect) in
        [("{\"simulated_cloud\":3}\n", "format 3"), ("{\"simulated_cloud\":1}\n?\n", "line 2"), ("", "line 1")]
    {
        std::fs::write(&path, content).unwrap();
        let message = error(&open().write("sim_role", None, json!({"name": "r"})).await);
        assert!(message.contains(expect) && message.contains("world.jsonl"), "{message}");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), content);
    }
    std::fs::remove_file(&path).unwrap();
    assert_eq!(one.live(), 0);
}

#[test]
fn a_world_file_of_format_2_still_opens() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, include_str!("../../../tests/fixtures/world-v2.json")).unwrap();
    let ledger = Cloud::on_disk(file.path()).ledger().unwrap();
    assert_eq!(Vec::from_iter(ledger.faults().into_values()), [Fault::LagError]);
    assert_eq!(
        ledger.live.iter().map(|object| json!(object.settings)).collect::<Vec<_>>(),
        [
            json!({"name": "shop", "password": "new-password", "size": "small"}),
            json!({"allows_all_egress": false, "ingress": ["443"], "name": "web"}),
            json!({"name": "ci-new"}),
        ]
    );
}

#[tokio::test]
async fn a_world_file_of_format_1_still_opens() {
    let stored = include_str!("../../../tests/fixtures/world-v1.json");
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("sim.json");
    std::fs::write(&path, stored).unwrap();
    let user = User::of(Cloud::on_disk(&path));
    user.cloud.set_weather(Weather { latency: Some(Duration::ZERO), ..calm() });

    let ledger = user.cloud.ledger().unwrap();
    assert_eq!((ledger.calls.len(), ledger.faults().len(), ledger.creates.len()), (9, 3, 3));
    let live: Vec<Json> = ledger.live.iter().map(|object| json!([object.id, object.settings])).collect();
    let network = json!({"cidr": "10.0.0.0/16", "dns_hostnames": true, "name": "main", "tags": {"team": "shop"}});
    let group = json!({"instance_ids": [], "name": "web", "network_id": "net-d0f72296", "port": 8080});
    assert_eq!(live, [json!(["net-d0f72296", network]), json!(["tg-f79dc382", group])]);

    // The cloud goes on from there: references hold, and a deleted object's name is free.
    let network = Held { type_name: "sim_network", value: Value::object([("id", Value::from("net-d0f72296"))]) };
    assert!(user.delete(&network).await.contains("in use by target group tg-f79dc382"));
    user.make("sim_role", json!({"name": "old"})).await;
    assert_eq!(user.cloud.ledger().unwrap().creates["sim_role old#7d4ce542"], 2);
    assert!(std::fs::read_to_string(&path).unwrap().starts_with(stored));

    // What format 1 cannot say raises the header, and leaves the rest.
    user.make("sim_user", json!({"name": "new"})).await;
    let raised = stored.replacen("\"simulated_cloud\":1", "\"simulated_cloud\":2", 1);
    assert!(std::fs::read_to_string(&path).unwrap().starts_with(&raised));
    assert_eq!(Cloud::on_disk(&path).ledger().unwrap(), user.cloud.ledger().unwrap());
}
