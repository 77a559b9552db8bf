//! The rules that follow from a schema, on values written as JSON, in which `"?"` is unknown.

use super::*;
use crate::value::Marks;

fn schema() -> Block {
    let rule = || {
        Block::of([
            ("port", Attribute::optional(Type::Number)),
            ("id", Attribute::computed(Type::String)),
            ("key", Attribute { sensitive: true, write_only: true, ..Attribute::optional(Type::String) }),
        ])
    };
    let mut block = Block::of([
        ("id", Attribute::computed(Type::String)),
        ("name", Attribute::optional(Type::String)),
        ("tags", Attribute::optional(Type::map(Type::String))),
        ("vault", Attribute { sensitive: true, ..Attribute::optional(Type::map(Type::String)) }),
    ]);
    for (name, nesting) in [("list", Nesting::List), ("set", Nesting::Set)] {
        block.blocks.insert(name.into(), NestedBlock { nesting, block: rule(), min_items: 0, max_items: 0 });
    }
    block
}

fn value(json: &str) -> Value {
    fn with_unknowns(value: &Value) -> Value {
        if *value == "?".into() {
            Value::unknown(Type::String)
        } else {
            value.map_children(|_, each| with_unknowns(each))
        }
    }
    with_unknowns(&Value::from_json(&json.replace('\'', "\""), schema().ty()).unwrap())
}

fn path(name: &str, rest: impl IntoIterator<Item = Step>) -> Path {
    Path([Step::Attribute(name.into())].into_iter().chain(rest).collect())
}

#[test]
fn computed_attributes_are_proposed_from_the_prior_object() {
    for (prior, config, proposed) in [
        ("null", "{'name':'a'}", "{'name':'a'}"),
        ("{'id':'i','name':'a'}", "{}", "{'id':'i'}"),
        ("{'list':[{'id':'i'}]}", "{'list':[{'port':1},{}]}", "{'list':[{'id':'i','port':1},{}]}"),
        (
            "{'set':[{'id':'i','port':1},{'id':'j','port':2}]}",
            "{'set':[{'port':2},{'port':3}]}",
            "{'set':[{'id':'j','port':2},{'port':3}]}",
        ),
    ] {
        assert_eq!(schema().propose(&value(prior), &value(config)), value(proposed), "{prior} {config}");
    }
    assert_eq!(schema().propose_read(&value("{'list':[{}]}")), value("{'id':'?','list':[{'id':'?'}]}"));
}

#[test]
fn ignored_changes_take_the_prior_value() {
    let tag = |key: &str| path("tags", [Step::Key(key.into())]);
    let prior = value("{'id':'i','name':'a','tags':{'kept':'1','other':'1'}}");
    for (paths, config, expected) in [
        (Some(vec![path("name", [])]), "{'name':'b'}", "{'name':'a'}"),
        (Some(vec![tag("kept"), tag("new")]), "{'tags':{'new':'2','other':'2'}}", "{'tags':{'kept':'1','other':'2'}}"),
        (Some(vec![tag("kept")]), "{}", "{'tags':{'kept':'1'}}"),
        (Some(vec![tag("new"), path("list", [Step::Index(0)])]), "{'list':[{}]}", "{'list':[{}]}"),
        (None, "{'name':'b'}", "{'name':'a','tags':{'kept':'1','other':'1'}}"),
    ] {
        assert_eq!(schema().ignore_changes(&prior, &value(config), paths.as_deref()), value(expected), "{paths:?}");
    }
}

fn places(findings: &[crate::value::ValueError]) -> String {
    findings.iter().map(|finding| finding.path.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_plan_must_keep_to_the_configuration() {
    for (config, planned, expected) in [
        ("{'name':'b'}", "{'name':'b','id':'?'}", ""),
        ("{'name':'b'}", "{'name':'a'}", ""),
        ("{'name':'b'}", "{'name':'c'}", ".name"),
        ("{}", "{'name':'a'}", ".name"),
        ("{'list':[{'key':'k'}]}", "{'list':[{'port':1}]}", ".list[0].port"),
        ("{'list':[{}]}", "{'list':[]}", ".list"),
    ] {
        let findings = schema().check_plan(&value("{'name':'a'}"), &value(config), &value(planned));
        assert_eq!(places(&findings), expected, "{config} {planned}");
    }
}

#[test]
fn what_was_known_must_hold() {
    for (earlier, later, expected) in [
        ("{'id':'?','name':'?'}", "{'id':'i'}", ""),
        ("{'name':'a'}", "{'name':'?'}", ".name"),
        ("{'tags':{'a':'1'}}", "{'tags':{'b':'1'}}", r#".tags["a"] .tags["b"]"#),
        ("{'vault':{'a':'1'}}", "{'vault':{'a':'2'}}", ".vault"),
        ("{'set':[{'id':'?'},{'id':'a'}]}", "{'set':[{'id':'a'}]}", ""),
        ("{'set':[{'id':'?','port':1}]}", "{'set':[{'id':'a','port':2}]}", ".set"),
    ] {
        assert_eq!(places(&schema().check_holds(&value(earlier), &value(later))), expected, "{earlier} {later}");
    }
}

#[test]
fn legacy_null_blocks_become_empty() {
    assert_eq!(schema().normalise_legacy(&value("{}")), schema().empty());
}

#[test]
fn secrets_are_found_in_nested_blocks() {
    let key = path("list", [Step::Index(0), Step::Attribute("key".into())]);
    let config = value("{'name':'a','list':[{'key':'k'}],'set':[{}]}");
    let sensitive = schema().mark_sensitive(&config).paths_marked(Marks::SENSITIVE);
    assert_eq!(sensitive, [key.clone(), path("set", []), path("vault", [])]);
    let config = config.marked_at(&[key, path("name", [])], Marks::EPHEMERAL);
    assert_eq!(schema().misplaced_ephemeral(&config), [path("name", [])]);
    assert_eq!(schema().without_write_only(&config).unmarked_deep(), value("{'name':'a','list':[{}],'set':[{}]}"));
}
