//! The user's `settle.hcl`.

use std::time::Duration;

use super::*;

pub const VERSION_1: &str = include_str!("settle-v1.hcl");
pub const VERSION_2: &str = include_str!("settle-v2.hcl");

#[test]
fn the_users_rules_come_after_the_marker_and_before_the_packs() {
    let windows = format!("\u{feff}{}", VERSION_1.trim_end().replace('\n', "\r\n"));
    for rules in [rules(VERSION_1), rules(&windows)] {
        for (call, message, expected) in [
            ("create acme_widget.a", "Still WARMING\n  up", "propagating"),
            ("create acme_widget.a", "warming up for good", "unrecognised"),
            ("create acme_widget.a", "warming up: timed out", "propagating doubt"),
            ("create acme_widget.a", "the request was queued", "unrecognised doubt"),
            ("create other_widget.a", "warming up", "unrecognised"),
            ("provision acme_widget.a", "warming up", "unrecognised"),
            ("provision acme_widget.a", "exit status 75", "propagating"),
            ("create acme_widget.a", "exit status 75", "unrecognised"),
            ("create aws_iam_role.a", "Throttling", "permanent"),
            ("delete aws_iam_role.a", "Throttling", "throttled"),
            ("create aws_vpc.a", "Throttling", "throttled"),
            ("create aws_iam_role.a", "Throttling NotReadyYet(throttled)", "throttled"),
            ("create module.edge[1].module.inner.acme_widget.a", "gateway timeout", "transient suspect"),
            ("create module.core.acme_widget.a", "gateway timeout", "transient doubt"),
            ("create module.db[0].acme_migration.all[2]", "NotReadyYet(blocked)", "permanent"),
            ("create module.db.acme_migration.all", "connection reset", "permanent doubt"),
            ("create acme_migration.all", "NotReadyYet(blocked)", "blocked"),
        ] {
            assert_eq!(summary(&classify(&rules, call, message)), expected, "{call}: {message}");
        }
    }
}

#[test]
fn a_rule_gives_its_name_and_pacing() {
    let ruling = classify(&rules(VERSION_1), "update acme_widget.a", "cold start");
    assert_eq!(ruling.rule.as_deref(), Some("warming-up (settle.hcl:4)"));
    let seconds = |seconds| Some(Duration::from_secs_f64(seconds));
    let expected = Pacing {
        retry_after: None,
        max_attempts: Some(5),
        interval: seconds(0.5),
        max_interval: seconds(20.0),
        patience: seconds(600.0),
        grace: seconds(10.0),
    };
    assert_eq!(ruling.pacing, expected);
}

#[test]
fn checks_are_lowered_for_an_address() {
    let rules = rules(VERSION_1);
    let level = |check, address: &str| rules.level(check, &ProviderSource::implied("aws"), &address.parse().unwrap());
    assert_eq!(level(Check::Collision, "aws_sqs_queue.legacy[0]"), Level::Warn);
    assert_eq!(level(Check::Containment, "aws_sqs_queue.legacy"), Level::Off);
    assert_eq!(level(Check::Collision, "aws_sqs_queue.other"), Level::Error);
}

#[test]
fn mistakes_are_refused_with_their_place() {
    let rule = |more: &str| format!("retry \"a\" {{\n error_message_regex = \"x\"\n {more}\n}}");
    for (text, place, words) in [
        ("version = 3\nnovelty {}".into(), "3", "Upgrade settle"),
        ("rerty \"a\" {}".into(), "rerty", "Did you mean \"retry\"?"),
        ("retry {}".into(), "retry", "one label"),
        ("retry \"a\" {}".into(), "retry", "\"error_message_regex\" is required"),
        ("retry \"a\" { error_message_regex = [\"ok\", \"(\"] }".into(), "\"(\"", "unclosed group"),
        ("retry \"a\" { error_message_regex = [] }".into(), "[]", "at least one string"),
        (rule("max_attemps = 3"), "max_attemps", "Did you mean \"max_attempts\"?"),
        (rule("max_attempts = 0"), "0", "at least 1"),
        (rule("interval_seconds = 1e30"), "1e30", "from 0 to 86400"),
        (rule("class = \"blockd\""), "\"blockd\"", "Did you mean \"blocked\"?"),
        (rule("action = [\"destroy\"]"), "\"destroy\"", "create, read, update, delete, provision"),
        (rule("address = \"aws_vpc\""), "\"aws_vpc\"", "not a valid address"),
        (rule("type = \"*_vpc\""), "\"*_vpc\"", "only at the end"),
        (rule("never = true\n max_attempts = 2"), "retry", "never retries"),
        ("type \"a_b\" { takes_over = slef.a }".into(), "slef", "Did you mean \"self\"?"),
        ("type \"a_*\" {\n id = self.a\n takes_over = true\n}".into(), "type", "only marks"),
        ("provider \"aws\" { source = \"a/b/c/d\" }".into(), "\"a/b", "a/b/c/d"),
        ("wait \"a\" {}".into(), "wait", "needs \"address\""),
        ("wait \"a\" { address = \"ephemeral.a_b.c\" }".into(), "\"ephemeral", "ephemeral resource"),
        ("wait \"a\" {\n type = \"a_b\"\n patience = 1\n}".into(), "patience", "not expected"),
        ("limit \"a\" {}".into(), "limit", "\"at_once\" is required"),
        ("limit \"a\" { at_once = 1.5 }".into(), "1.5", "a whole number"),
        ("limit \"a\" {\n at_once = 1\n action = \"read\"\n}".into(), "\"read", "create, update, delete."),
        ("limit \"a\" {\n at_once = 1\n address = \"data.a_b.c\"\n}".into(), "\"data", "only managed"),
        ("grace_seconds = -1".into(), "-1", "from 0 to 86400"),
        ("checks { collision = \"of\" }".into(), "\"of\"", "Did you mean \"off\"?"),
        ("type \"a_b\" {}\ntype \"a_b\" {}".into(), "type", "already speaks of"),
        ("type \"aws_b\" { id = \"${acount}\" }".into(), "acount", "Did you mean \"account\"?"),
        ("type \"a_b\" { id = lowr(self.name) }".into(), "lowr", "Did you mean \"lower\"?"),
        ("type \"a_b\" { uses = self.name }".into(), "uses", "as a block"),
        ("type \"a_b\" {\n uses { id = \"aws:${self.arn}\" }\n}".into(), "\"aws:", "same provider"),
        ("type \"a_b\" {\n uses {\n provider = \"c\"\n id = self.c\n }\n}".into(), "provider", "same provider"),
    ] {
        let text: String = text;
        let Err(problems) = Rules::new(Some(&Source::new("settle.hcl", &*text))) else { panic!("accepted: {text}") };
        let [problem] = &problems[..] else { panic!("{text}: {problems:?}") };
        assert!(problem.detail.contains(words), "{text}: {problem:?}");
        assert!(problem.span.as_ref().unwrap().text().starts_with(place), "{text}: {problem:?}");
    }
}
