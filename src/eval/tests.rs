//! Expressions, expansions and forms, as tables of source text and what it gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use crate::config::{self, Repetition};
use crate::diagnostic::{Diagnostics, Source};
use crate::schema::{Attribute, Block, NestedBlock, Nesting, Parameter};
use crate::value::{Data, Marks, Path, Step, Type};

/// A scope with a few locals, and the function `provider::test::echo`, which refuses "bad".
struct Locals(Environment, BTreeMap<&'static str, Value>);

fn scope() -> Locals {
    let secret = |value: Value| value.marked(Marks::SENSITIVE);
    let many = |name: &str| Value::tuple((0..100_i64).map(|n| Value::object([(name, n.into()), ("b", (-n).into())])));
    let locals = [
        ("text", Value::unknown(Type::String).not_null()),
        ("flag", Value::unknown(Type::Bool)),
        ("any", Value::unknown(Type::Dynamic)),
        ("list", Value::unknown(Type::list(Type::object([("id", Type::String)])))),
        ("set", Value::set(Type::String, ["b".into(), "a".into()])),
        ("secret", secret("hunter2".into())),
        ("secrets", secret(Value::tuple(["hunter2".into(), "hunter2".into()]))),
        ("vault", secret(Value::object([("hunter2", 1_i64.into())]))),
        ("token", Value::from("t").marked(Marks::EPHEMERAL)),
        ("many", many("a")),
        ("thousand", Value::tuple((0..1000_i64).map(Value::from))),
        ("big", Value::from("x".repeat(1 << 20))),
    ];
    Locals(Environment::default(), locals.into())
}

impl Scope for Locals {
    fn environment(&self) -> &Environment {
        &self.0
    }

    fn resolve(&self, subject: &Subject, _: &Span) -> Result<Value> {
        let Subject::Local(name) = subject else { panic!("only locals are declared") };
        self.1.get(&**name).cloned().ok_or_else(Diagnostics::default)
    }

    fn provider_function(&self, _: &Str, _: Option<&Str>, _: &str, _: &Span) -> Result<ProviderFunction> {
        let (summary, description) = (String::new(), String::new());
        let parameter =
            Parameter { name: "x".into(), ty: Type::String, allow_null: false, allow_unknown: false, description };
        let description = String::new();
        Ok(ProviderFunction {
            signature: Signature {
                parameters: vec![parameter],
                variadic: None,
                returns: Type::String,
                summary,
                description,
            },
            call: Box::new(|arguments| match arguments[0].as_str().map(|text| &**text) {
                Some(text @ ("bad" | "hunter2")) => Err((format!("{text} is refused"), Some(0))),
                _ => Ok(arguments[0].clone()),
            }),
        })
    }
}

fn parse(text: &str) -> Expr {
    config::parse_expression(&Source::new("test.tf", text)).unwrap()
}

/// `?` is unknown, and `!` follows what is marked.
fn show(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(",");
    let text = match (value.data(), value.items(), value.fields()) {
        (Data::Unknown(..), ..) => "?".into(),
        (_, Some(items), _) => format!("[{}]", join(items.iter().map(show).collect())),
        (.., Some(fields)) => {
            let set = fields.iter().filter(|(_, field)| !field.is_null());
            format!("{{{}}}", join(set.map(|(name, field)| format!("{name}={}", show(field))).collect()))
        }
        _ => value.to_plain_json().unwrap(),
    };
    if value.marks().is_empty() { text } else { text + "!" }
}

/// What is expected is a value as [`show`] gives it or, after `error: `, a part of the message.
fn check(input: &str, result: Result<String>, expected: &str) {
    match (result, expected.strip_prefix("error: ")) {
        (Ok(value), _) => assert_eq!(value, expected, "{input}"),
        (Err(errors), Some(part)) => {
            let text: String = errors.iter().map(|each| format!("{}: {}\n", each.summary, each.detail)).collect();
            assert!(text.contains(part) && !text.contains("hunter2"), "{input}: {text}");
            assert!(errors.iter().all(|each| each.span.is_some()), "{input}");
        }
        (Err(errors), None) => panic!("{input}: {errors:?}"),
    }
}

fn check_all(cases: &[(&str, &str)]) {
    let scope = scope();
    for (input, expected) in cases {
        check(input, evaluate(&parse(input), &scope).map(|value| show(&value)), expected);
    }
}

#[test]
fn operators_convert_and_short_circuit_from_either_side() {
    check_all(&[
        (r#"1 + "2" * 3"#, "7"),
        ("0 / 0", "error: not a number"),
        ("-null", "error: must not be null"),
        ("false && {}.x", "false"),
        ("{}.x || true", "true"),
        ("local.flag && {}.x", "?"),
        ("{}.x && local.flag", "error: no attribute"),
        ("true && null", "false"),
        ("null || false", "error: must not be null"),
        (r#"false && "x""#, "error: Invalid operand"),
        (r#"true || local.secret == "a""#, "true!"),
        ("(local.flag ? 1 : 2) > 0", "true"),
        ("(local.flag ? 1 : 2) >= 1", "?"),
    ]);
}

#[test]
fn both_arms_give_the_type_but_only_the_taken_one_fails() {
    check_all(&[
        (r#"true ? 1 : "a""#, r#""1""#),
        (r#"true ? 1 : "${{}.x}a""#, r#""1""#),
        ("true ? 1 : [{}.x]", "error: Inconsistent conditional"),
        ("true ? {a = 1} : {a = []}", r#"error: at attribute "a""#),
        ("local.flag ? {}.x : 1", "?"),
        ("local.flag ? 1 : 1", "1"),
        (r#"true ? "a" : local.secret"#, r#""a"!"#),
        ("null ? 1 : 2", "error: must not be null"),
    ]);
}

#[test]
fn traversals_keep_types_and_marks() {
    check_all(&[
        ("{ name = 1 }.nme", r#"error: Did you mean "name"?"#),
        (r#"["a"]["0"]"#, r#""a""#),
        (r#"["a"][1]"#, "error: its last is 0"),
        ("local.set[0]", "error: no index or key"),
        ("local.list[3].nope", "error: no attribute"),
        ("local.list[*].id", "?"),
        ("null[*]", "[]"),
        ("local.text[*]", "[?]"),
        ("local.flag[*]", "?"),
        ("local.secrets[0]", r#""hunter2"!"#),
        ("[(local.many[*].a)[7], (local.many[*].b)[7], (local.many[*].a)[8]]", "[7,-7,8]"),
    ]);
}

#[test]
fn loops_and_templates() {
    check_all(&[
        ("[for k, v in local.set : [k, v]]", r#"[["a","a"],["b","b"]]"#),
        ("{for i, v in [1, 2, 3] : v % 2 => i... if v > 0}", "{0=[1],1=[0,2]}"),
        ("{for v in [1, 1] : v => v}", r#"error: the key "1""#),
        ("[for v in [1] : v if local.flag]", "?"),
        ("[for v in [] : v if {}.x]", "error: no attribute"),
        ("[for v in null : v]", "error: this value is null"),
        ("[for v in local.secrets : 1]", "[1,1]!"),
        (r#""%{for i, v in local.set}%{if v == "a"}-%{else}${i}%{endif}%{endfor}""#, r#""-b""#),
        (r#""arn:${local.text}" == "urn:x""#, "false"),
        (r#""a${null}""#, "error: must not be null"),
        (r#""a${local.secret}""#, r#""ahunter2"!"#),
        (r#"try("%{for v in local.thousand}${local.big}%{endfor}", 1)"#, "error: Template too large"),
    ]);
}

#[test]
fn values_that_multiply_are_refused() {
    let repeated =
        |step: &str, times| (0..times).fold("1".to_owned(), |inner, _| format!("[for v in [{inner}] : {step}][0]"));
    check_all(&[
        (&format!("can({})", repeated("[v, v]", 60)), "error: at most 1 GiB"),
        (&repeated("[v]", 101), "error: at most 100 levels"),
        (&repeated("true ? null : [v]", 101), "error: at most 100 levels"),
        ("[for a in local.thousand : [local.big, local.big]]", "error: at most 1 GiB"),
        ("{for a in local.thousand : a => [local.big, local.big]}", "error: at most 1 GiB"),
        ("length([for a in local.thousand : local.big])", "1000"),
    ]);
}

#[test]
fn what_is_remembered_is_shared_and_never_shows() {
    let (scope, call) = (scope(), parse("flatten([local.thousand, [1]])"));
    let [first, again] = [(); 2].map(|()| evaluate(&call, &scope).unwrap());
    assert!(std::ptr::eq(first.items().unwrap(), again.items().unwrap()));
    check_all(&[
        ("[for v in [1, 2, sensitive(2), 2] : concat(local.thousand, [v])[1000]]", "[1,2,2!,2]"),
        (r#"[for v in [0, -0] : "${concat(local.thousand, [v])[1000]}x"]"#, r#"["0x","-0x"]"#),
        ("[for v in [{ a = 1 }, { b = 1 }] : concat(local.thousand, [v])[1000]]", "[{a=1},{b=1}]"),
        (r#"[for v in [999, 1000, "1", local.text] : contains(local.thousand, v)]"#, "[true,false,false,?]"),
        ("index(concat(local.thousand, local.thousand), 7)", "7"),
        ("index(local.many, { a = 5, b = -5 })", "5"),
        ("index(local.thousand, -1)", "error: no such element"),
    ]);
}

#[test]
fn calls() {
    check_all(&[
        ("try({}.x, nosuch(), 3)", "3"),
        ("try({}.x, [][0])", "error: The collection is empty"),
        ("try([local.text], 1)", "?"),
        ("core::can({}.x)", "false"),
        ("cam(1)", r#"error: Did you mean "can"?"#),
        ("provider::test::echo([1]...)", r#""1""#),
        ("provider::test::echo(local.any...)", "?"),
        ("provider::test::echo(1...)", "error: Invalid expanding"),
        ("provider::test::echo(local.text)", "?"),
        ("provider::test::echo(local.token)", r#""t"!"#),
        ("provider::test::echo()", "error: takes 1 argument"),
        (r#"provider::test::other::echo("bad")"#, "error: bad is refused"),
    ]);
}

#[test]
fn errors_keep_secrets() {
    check_all(&[
        ("{ a = 1 }[local.secret]", "error: of that name"),
        ("local.vault.hunter3", "error: no attribute"),
        ("{for v in local.secrets : v => 1}", "error: the same key"),
        ("[for v in local.secrets : {}[v]]", "error: of that name"),
        ("[for v in local.secrets : provider::test::echo(v)]", "error: not shown"),
        ("provider::test::echo(local.secret)", "error: not shown"),
    ]);
}

#[test]
fn nothing_catches_a_failure_that_was_reported_elsewhere() {
    for input in ["try(local.failed, 1)", "true ? 1 : local.failed", "false && local.failed"] {
        assert_eq!(evaluate(&parse(input), &scope()), Err(Diagnostics::default()), "{input}");
    }
}

#[test]
fn expansions() {
    type Argument = fn(Arc<Expr>) -> Repetition;
    let cases: [(Argument, _, _); 11] = [
        (Repetition::Count, r#""2""#, "[0][1]"),
        (Repetition::Count, "1e12", "error: limit"),
        (Repetition::Count, "1.5", "error: whole number"),
        (Repetition::Count, "local.any", "?"),
        (Repetition::Count, r#"local.secret == "" ? 0 : 1"#, "[0]"),
        (Repetition::ForEach, "local.set", r#"["a"]["b"]"#),
        (Repetition::ForEach, "{ a = local.secret }", r#"["a"]"#),
        (Repetition::ForEach, "local.vault", "error: sensitive"),
        (Repetition::ForEach, r#"["a"]"#, "error: toset()"),
        (Repetition::Enabled, r#"local.token == """#, "error: ephemeral"),
        (Repetition::Enabled, "null", "error: null"),
    ];
    for (argument, input, expected) in cases {
        let keys = Expansion::of(&argument(parse(input).into()), &scope()).map(|expansion| match expansion {
            Expansion::Unknown => "?".into(),
            _ => expansion.keys().iter().filter(|key| expansion.contains(key)).map(ToString::to_string).collect(),
        });
        check(input, keys, expected);
    }
}

fn schema() -> Block {
    let port = || Block::of([("port", Attribute::required(Type::Number))]);
    let nested = |nesting, max_items| NestedBlock { nesting, block: port(), min_items: 0, max_items };
    let routes = Type::set(Type::object([("to", Type::String), ("via", Type::String)]));
    let mut block = Block::of([
        ("name", Attribute::optional(Type::String)),
        ("arn", Attribute::computed(Type::String)),
        ("route", Attribute::optional(routes)),
    ]);
    block.blocks.insert("rule".into(), nested(Nesting::List, 2));
    block.blocks.insert("one".into(), nested(Nesting::Single, 0));
    block.blocks.insert("by".into(), nested(Nesting::Map, 0));
    block
}

fn form(text: &str) -> Result<CheckedBody> {
    let name = if text.starts_with('{') { "test.tf.json" } else { "test.tf" };
    CheckedBody::new(&config::parse_body(&Source::new(name, text.replace(';', "\n"))).unwrap(), &schema())
}

#[test]
fn forms() {
    for (input, expected) in [
        ("name = 1; arn = null", r#"{by={},name="1",rule=[]}"#),
        ("nam = 1", r#"error: Did you mean "name"?"#),
        ("name = []", "error: Incorrect attribute value type"),
        ("name = nosuch()", "error: no function named"),
        (r#"arn = "a""#, "error: cannot be set"),
        ("rule = []", "error: without the equals sign"),
        ("rule {}", r#"error: "port" is required"#),
        ("one { port = 1 }; one { port = 2 }", "error: Too many one blocks"),
        (r#"by "a" { port = 1 }; route { to = "x" }"#, r#"{by={a={port=1}},route=[{to="x"}],rule=[]}"#),
        (r#"by "a" { port = 1 }; by "a" { port = 1 }"#, "error: Duplicate block"),
        (r#"dynamic "route" {; for_each = []; content {}; }"#, "{by={},rule=[]}"),
        (r#"dynamic "rule" {; for_each = []; content { prot = 1 }; }"#, "{by={},rule=[]}"),
        (r#"dynamic "rule" {; for_each = local.any; content { prot = 1 }; }"#, r#"error: Did you mean "port"?"#),
        (r#"dynamic "rule" {; for_each = var.none; content { prot = 1 }; }"#, r#"error: Did you mean "port"?"#),
        (r#"dynamic "rule" {; for_each = [1, 2, 3]; content { port = 1 }; }"#, "error: at most 2"),
        (r#"dynamic "rule" {; for_each = local.any; content { port = 1 }; }"#, "{by={},rule=?}"),
        (r#"dynamic "rule" {; for_each = local.vault; content { port = rule.value }; }"#, "{by={},rule=[{port=1!}!]}"),
        (
            r#"dynamic "by" {; for_each = { a = 5 }; iterator = i; labels = [i.key]; content { port = i.value }; }"#,
            "{by={a={port=5}},rule=[]}",
        ),
        (
            r#"{"one": {"port": 1}, "dynamic": {"rule": {"for_each": [7], "content": {"port": "${rule.value}"}}}}"#,
            "{by={},one={port=1},rule=[{port=7}]}",
        ),
    ] {
        let value = form(input).and_then(|form| form.evaluate(&scope()));
        check(input, value.inspect(|value| assert_eq!(&value.ty(), schema().ty())).map(|value| show(&value)), expected);
    }
}

#[test]
fn a_path_leads_to_its_place_in_the_source() {
    let form = form("rule { port = 10 }; rule { port = 20 }").unwrap();
    let path = Path(vec![Step::Attribute("rule".into()), Step::Index(1), Step::Attribute("port".into())]);
    assert_eq!(form.span_of(&path).text(), "20");
}
