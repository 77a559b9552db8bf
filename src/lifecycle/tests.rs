//! The pure decisions of an attempt, as tables. Values are JSON, in which `"?"` is unknown.

use super::likeness::differs;
use super::remainder::{Update, progress_of_object};
use super::*;
use crate::address::{Mode, ProviderSource};
use crate::plan::Action;
use crate::provider::{Applied, Moved, Planned};
use crate::schema::{Attribute, Block};
use crate::state::Object;
use crate::value::Type;

fn block() -> Block {
    Block::of([
        ("id", Attribute::computed(Type::String)),
        ("version", Attribute::computed(Type::String)),
        ("name", Attribute::optional(Type::String)),
        ("size", Attribute::optional(Type::Number)),
        ("ports", Attribute::optional(Type::list(Type::Number))),
        ("tags", Attribute::optional(Type::map(Type::String))),
    ])
}

fn value(json: &str) -> Value {
    fn with_unknowns(value: &Value) -> Value {
        if *value == "?".into() { Value::unknown(Type::String) } else { value.map_children(|_, it| with_unknowns(it)) }
    }
    with_unknowns(&Value::from_json(&json.replace('\'', "\""), block().ty()).unwrap())
}

fn update(before: &str, planned: &str) -> Update {
    Update { before: value(before).into(), planned: value(planned), legacy: true }
}

fn diff(action: Action, planned: &str) -> Diff {
    Diff { action, planned: value(planned).into(), config: value("{}"), replace_paths: Vec::new(), legacy: true }
}

#[test]
fn an_update_changes_what_its_plan_gives_a_new_known_value() {
    for (before, planned, changed) in [
        ("{'name':'a','size':1}", "{'name':'a','size':2}", "size"),
        ("{'name':'a','version':'1'}", "{'version':'?'}", "name"),
        ("{'id':'a','name':'a'}", "{'id':'b','name':'b'}", "name"),
        ("{'tags':{'k':'1'}}", "{'tags':{'k':'1'}}", ""),
    ] {
        assert_eq!(update(before, planned).changed().join(" "), changed, "{before} to {planned}");
    }
}

#[test]
fn a_retry_starts_from_what_was_found_only_where_the_plan_changes_something() {
    for (before, planned, found, expected) in [
        // The first step was accepted, and the second not.
        ("{'name':'a','size':1}", "{'name':'b','size':2}", "{'name':'b','size':1}", "{'name':'b','size':1}"),
        // Drift that came after the plan is not undone.
        ("{'name':'a','size':1}", "{'name':'b','size':1}", "{'name':'a','size':9}", "{'name':'a','size':1}"),
        ("{'tags':{'k':'1'}}", "{'tags':{'k':'2'}}", "{'tags':{'k':'2','theirs':'x'}}", "{'tags':{'k':'2'}}"),
        ("{'tags':{'k':'1','j':'1'}}", "{'tags':{'k':'2'}}", "{'tags':{'k':'1'}}", "{'tags':{'k':'1'}}"),
        // What is the provider's own is always taken as found, such as the id after a rename.
        ("{'id':'a','name':'a'}", "{'id':'a','name':'b'}", "{'id':'b','name':'b'}", "{'id':'b','name':'b'}"),
    ] {
        let prior = progress_of_object(&block(), &value(before), &value(planned), &value(found));
        assert_eq!(prior, value(expected), "{before} to {planned}, found {found}");
    }
}

#[test]
fn a_retry_may_not_change_what_the_approved_update_left_alone() {
    let approved = update("{'name':'a','size':1,'version':'1'}", "{'name':'b','size':1,'version':'1'}");
    for (prior, planned, excess) in [
        ("{'name':'a','size':1}", "{'name':'b','size':1}", ""),
        ("{'name':'a','size':9}", "{'name':'b','size':1}", "size"),
        ("{'name':'b','size':1,'version':'1'}", "{'name':'b','size':1,'version':'2'}", ""),
    ] {
        let found = approved.exceeded_by(&block(), &value(prior), &diff(Action::Update, planned));
        assert_eq!(found.join(" "), excess, "{prior} to {planned}");
    }
}

#[test]
fn a_final_plan_departs_from_the_approved_one_only_in_what_that_knew() {
    for (approved, action, planned, departure) in [
        ("{'name':'?','size':1}", Action::Update, "{'name':'b','size':1}", None),
        ("{'name':'a'}", Action::Create, "{'name':'b'}", Some("name")),
        ("{'tags':{'k':'?'}}", Action::Update, "{'tags':{'k':'1','j':'2'}}", Some("tags")),
        ("{'name':'?'}", Action::DeleteThenCreate, "{'name':'b'}", Some("replacement")),
    ] {
        let found = diff(action, planned).departures_from(&block(), &value(approved)).join("\n");
        assert!(departure.map_or(found.is_empty(), |word| found.contains(word)), "{approved} to {planned}: {found}");
    }
}

#[test]
fn an_object_that_was_found_differs_only_in_what_a_read_can_show() {
    for (name, config, found, is_different) in [
        ("name", "{'name':'a'}", "{'name':'a'}", false),
        ("name", "{'name':'a'}", "{'name':'b'}", true),
        // As with a password, which no read returns.
        ("name", "{'name':'a'}", "{'name':''}", false),
        ("name", "{}", "{'name':'theirs'}", true),
        ("size", "{}", "{'size':0}", false),
        ("ports", "{'ports':[80]}", "{'ports':[]}", true),
    ] {
        let (wanted, found_value) = (value(config), value(found));
        assert_eq!(differs(name, &found_value, &wanted, &wanted), is_different, "{config}, found {found}");
    }
}

/// Takes an object over by giving it a name that says what identity came with it. It can do nothing else.
struct Mover;

#[async_trait::async_trait]
impl Provider for Mover {
    async fn move_from(&self, _: &str, source: Moved<'_>) -> Reply<Remote> {
        let name = source.identity.map(|(version, json)| format!("{version} {}", json.replace('"', "")));
        Reply::ok(value(&format!("{{'name':'{}'}}", name.unwrap_or_default())).into())
    }

    async fn validate_config(&self, _: &Value) -> Reply<Value> {
        unreachable!()
    }
    async fn configure(&self, _: &Value) -> Reply<()> {
        unreachable!()
    }
    async fn validate(&self, _: Mode, _: &str, _: &Value) -> Reply<()> {
        unreachable!()
    }
    async fn upgrade(&self, _: &str, _: u64, _: &str) -> Reply<Value> {
        unreachable!()
    }
    async fn read(&self, _: Call<'_>, _: &Remote) -> Reply<Remote> {
        unreachable!()
    }
    async fn plan(&self, _: Call<'_>, _: &Remote, _: &Value, _: &Value) -> Reply<Planned> {
        unreachable!()
    }
    async fn apply(&self, _: Call<'_>, _: &Value, _: &Remote, _: &Value) -> Reply<Applied> {
        unreachable!()
    }
    async fn import(&self, _: Call<'_>, _: &ImportKey) -> Reply<Vec<Remote>> {
        unreachable!()
    }
    async fn read_data(&self, _: Call<'_>, _: &Value) -> Reply<Value> {
        unreachable!()
    }
}

#[tokio::test]
async fn a_move_between_types_passes_the_identity_on() {
    let client = Client {
        provider: Arc::new(Mover),
        schema: Arc::new(Schema { block: block(), ..Schema::default() }),
        address: &"new_type.a".parse().unwrap(),
        meta: None,
        may_defer: false.into(),
        warnings: RefCell::default(),
    };
    let object = Object { identity: Some((3, r#"{"id":"x"}"#.into())), ..Object::default() };
    let moved = client.take_over(&object, &ProviderSource::sim(), "old_type").await.unwrap();
    assert_eq!(moved.value.get("name"), Some(&"3 {id:x}".into()));
}
