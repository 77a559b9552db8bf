//! The text of plans whose values are written as JSON, in which `"?"` is unknown and `"secret"` is sensitive.

use std::sync::Arc;

use super::*;
use crate::address::{InstanceAddr, ProviderConfigAddr, ProviderInstanceAddr, ProviderSource, Target};
use crate::plan::{Deferral, Postponed, Why};
use crate::schema::{Attribute, Block, Catalog, NestedBlock, Nesting, Schema, Schemas};
use crate::value::{Path, Step, Value};

fn schema() -> Block {
    let mut block = Block::of([
        ("id", Attribute::computed(Type::String)),
        ("text", Attribute::optional(Type::String)),
        ("ports", Attribute::optional(Type::list(Type::Number))),
        ("labels", Attribute::optional(Type::map(Type::String))),
    ]);
    let rule = Block::of([("to", Attribute::optional(Type::String))]);
    block.blocks.insert("rule".into(), NestedBlock { nesting: Nesting::Set, block: rule, min_items: 0, max_items: 0 });
    block
}

fn value(json: &str) -> Value {
    fn special(value: &Value) -> Value {
        match value.as_str().map(|text| &**text) {
            Some("?") => Value::unknown(Type::String),
            Some("secret") => value.clone().marked(Marks::SENSITIVE),
            _ => value.map_children(|_, each| special(each)),
        }
    }
    special(&Value::from_json(&json.replace('\'', "\""), schema().ty()).unwrap())
}

fn address(text: &str) -> InstanceAddr {
    text.parse().unwrap()
}

fn attribute(name: &str) -> Path {
    Path(vec![Step::Attribute(name.into())])
}

fn change(action: Action, before: &str, after: &str) -> Change {
    let config = ProviderConfigAddr { module: Default::default(), source: ProviderSource::sim(), alias: None };
    Change {
        address: address("thing.a"),
        moved_from: None,
        deposed: None,
        provider: ProviderInstanceAddr { config, key: Default::default() },
        action,
        why: None,
        before: value(before),
        after: value(after),
        replace_paths: Vec::new(),
        private: Vec::new(),
        importing: None,
        dependencies: Arc::default(),
        create_before_destroy: false,
        global_ids: Vec::new(),
    }
}

fn text(plan: &Plan) -> String {
    let resources = [((Mode::Managed, "thing".into()), Arc::new(Schema { block: schema(), ..Schema::default() }))];
    let catalog: Arc<dyn Schemas> = Arc::new(Catalog { resources: resources.into(), ..Catalog::default() });
    anstream::adapter::strip_str(&plan_text(plan, &[(ProviderSource::sim(), catalog)].into(), false)).to_string()
}

#[test]
fn a_replacement_shows_its_cause_and_hides_what_is_unchanged() {
    let before = "{'id':'i','text':'a\\nb\\n','ports':[1,2,3,4],'labels':{'k':'v'},'rule':[{'to':'a'},{'to':'b'}]}";
    let after = "{'id':'?','text':'a\\nc\\n','ports':[1,2,3,5],'labels':{'k':'v'},'rule':[{'to':'a'}]}";
    let change = Change { replace_paths: vec![attribute("text")], ..change(Action::DeleteThenCreate, before, after) };
    let expected = r#"
Resource actions are indicated with the following symbols:
-/+ destroy and then create replacement

settle will perform the following actions:

  # thing.a must be replaced
-/+ resource "thing" "a" {
      ~ id     = "i" -> (known after apply)
      ~ ports  = [
            # (2 unchanged elements hidden)
            3,
          - 4,
          + 5,
        ]
      ~ text   = <<-EOT # forces replacement
            a
          - b
          + c
        EOT
        # (1 unchanged attribute hidden)

      - rule {
          - to = "b" -> null
        }

        # (1 unchanged block hidden)
    }

Plan: 1 to add, 0 to change, 1 to destroy.
"#;
    assert_eq!(text(&Plan { changes: vec![change], ..Plan::default() }), expected);
}

#[test]
fn differences_are_worded_by_their_kind() {
    for (before, after, shown) in [
        ("{'text':''}", "{'text':'a'}", r#"+ text = "a""#),
        ("{'text':'{}'}", "{'text':'{ }'}", "~ text = jsonencode({}) # whitespace changes"),
        ("{'text':'[1]'}", "{'text':'[2]'}", "jsonencode(\n          ~ [\n              - 1,\n              + 2,"),
        ("{'text':'a'}", "{'text':'\\u001b[2J'}", r#""a" -> "\x1b[2J""#),
        ("{'labels':{'k':'secret'}}", "{'labels':{'k':'v'}}", "will no longer be marked as sensitive"),
        ("{}", "{'rule':[{'to':'secret'}]}", "its contents will not be displayed"),
    ] {
        let text = text(&Plan { changes: vec![change(Action::Update, before, after)], ..Plan::default() });
        assert!(text.contains(shown) && !text.contains("secret"), "{before} {after}: {text}");
    }
}

#[test]
fn drift_shows_only_where_it_bears_on_a_change() {
    let mut plan = Plan {
        drift: vec![change(Action::Update, "{'text':'old','ports':[1]}", "{'text':'new','ports':[2]}")],
        relevant: vec![(address("thing.a").resource, attribute("text"))],
        ..Plan::default()
    };
    assert!(text(&plan).starts_with("\nNo changes. Your infrastructure matches the configuration.\n"));
    plan.changes.push(change(Action::Create, "null", "{}"));
    let text = text(&plan);
    assert!(text.contains(r#"~ text  = "old" -> "new""#) && !text.contains("ports"), "{text}");
}

#[test]
fn our_own_reasons_are_explained() {
    let why = Some(Why::ContainerReplaced(address("box.b")));
    let deferral =
        Deferral { target: Target::Resource(address("thing.c")), why: Postponed::InstancesUnknown("count".into()) };
    let mut plan = Plan { deferred: vec![deferral], ..Plan::default() };
    let deferred = text(&plan);
    assert!(deferred.contains("# thing.c is deferred\n  # (because its count depends"), "{deferred}");
    assert!(!deferred.contains("No changes."));
    plan.changes.push(Change { why, ..change(Action::DeleteThenCreate, "{}", "{}") });
    assert!(text(&plan).contains("must be replaced\n  # (because box.b, which holds it, is replaced)"));
}

#[test]
fn a_value_that_becomes_unknown_forces_replacement_once() {
    for before in ["{'text':'a'}", "{'text':'a\\nb'}", "{'text':'[1]'}"] {
        let replace = change(Action::DeleteThenCreate, before, "{'text':'?'}");
        let changes = vec![Change { replace_paths: vec![attribute("text")], ..replace }];
        let text = text(&Plan { changes, ..Plan::default() });
        assert_eq!(text.matches("# forces replacement").count(), 1, "{text}");
        assert!(text.contains("-> (known after apply) # forces replacement"), "{text}");
    }
}

#[test]
fn a_long_text_list_or_document_marks_only_what_changed() {
    let numbers = |changed: u32| (0..2_100).map(move |n| if n == 5 || n == 2_095 { n + changed } else { n });
    let joined = |changed, separator| numbers(changed).map(|n| n.to_string()).collect::<Vec<_>>().join(separator);
    for (start, separator, end) in [("{'text':'", "\\n", "'}"), ("{'ports':[", ",", "]}"), ("{'text':'[", ",", "]'}")] {
        let [before, after] = [0, 5_000].map(|changed| [start, &joined(changed, separator), end].concat());
        let text = text(&Plan { changes: vec![change(Action::Update, &before, &after)], ..Plan::default() });
        let marked =
            text.lines().map(|line| line.trim().trim_end_matches(',')).filter(|line| line.starts_with(['-', '+']));
        assert_eq!(marked.collect::<Vec<_>>(), ["- 5", "+ 5005", "- 2095", "+ 7095"], "{start}");
    }
}
