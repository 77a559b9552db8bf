//! Global IDs and relations, from values.

use super::*;
use crate::address::{InstanceKey, ModulePath, ProviderConfigAddr, ProviderInstanceAddr};

fn provider(name: &str, alias: Option<&str>) -> ProviderInstanceAddr {
    let (module, source) = (ModulePath::default(), ProviderSource::implied(name));
    ProviderInstanceAddr {
        config: ProviderConfigAddr { module, source, alias: alias.map(Str::from) },
        key: InstanceKey::None,
    }
}

fn aws<'a>(rules: &'a Rules, alias: Option<&str>, stored: &[Value]) -> ProviderLocation<'a> {
    let mut location = rules.location(&provider("aws", alias), Some(&value("{ endpoints = [] }")));
    location.recall(stored);
    location
}

fn ids(rules: &Rules, location: &ProviderLocation<'_>, type_name: &str, object: &str) -> String {
    let entry = rules.type_entry(&provider_of(type_name), type_name).unwrap();
    let show = |id: &GlobalId| id.shown().map_or_else(|| format!("hidden {}", id.text.trim()), String::from);
    location.view(entry, &value(object)).ids().iter().map(show).collect::<Vec<_>>().join(" ")
}

#[test]
fn aws_ids_are_predicted_only_from_what_is_known() {
    let rules = Rules::default();
    let location = aws(&rules, None, &[value(r#"{ arn = "arn:aws:sns:us-east-1:111122223333:t" }"#)]);
    for (type_name, object, expected) in [
        ("aws_sqs_queue", r#"{ name = "q", url = unknown }"#, "aws:arn:aws:sqs:us-east-1:111122223333:q"),
        ("aws_sqs_queue", r#"{ name = "q", region = "eu-west-1" }"#, "aws:arn:aws:sqs:eu-west-1:111122223333:q"),
        ("aws_sqs_queue", r#"{ name = "q", region = unknown }"#, ""),
        ("aws_sqs_queue", "{ name = unknown }", ""),
        ("aws_sqs_queue", r#"{ name = "" }"#, ""),
        ("aws_sqs_queue", r#"{ name = sensitive("q") }"#, "hidden aws:arn:aws:sqs:us-east-1:111122223333:q"),
        ("aws_iam_role", r#"{ name = "App" }"#, "aws:iam:111122223333:role/app"),
        ("aws_s3_object", r#"{ bucket = "b", key = "//a//b" }"#, "aws:arn:aws:s3:::b/a/b"),
        ("aws_vpc", "{ id = unknown }", ""),
    ] {
        assert_eq!(ids(&rules, &location, type_name, object), expected, "{type_name} {object}");
    }
}

#[test]
fn configurations_of_unknown_account_never_share_an_id() {
    let rules = Rules::default();
    let disagreeing =
        ["111122223333", "444455556666"].map(|id| value(&format!("{{ arn = \"arn:aws:sns:r:{id}:t\" }}")));
    let [one, other] = [None, Some("b")].map(|alias| aws(&rules, alias, &disagreeing));
    let id = |location| ids(&rules, location, "aws_sns_topic", r#"{ name = "t" }"#);
    assert!(id(&one).starts_with("hidden"));
    assert_ne!(id(&one), id(&other));
    let entry = rules.type_entry(&ProviderSource::implied("aws"), "aws_sns_topic").unwrap();
    assert_eq!(one.view(entry, &value(r#"{ name = "t" }"#)).import_id(), None);
}

#[test]
fn a_logical_location_outlives_the_host() {
    let rules = rules(settings::VERSION_1);
    for (alias, username, expected) in [
        (None, "app", "postgresql:orders/role/r"),
        (Some("admin"), "root", "postgresql:orders/role/r"),
        (Some("other"), "app", "postgresql:db.test:5432/role/r"),
        (Some("other"), "app.tenant", "postgresql:app.tenant@db.test:5432/role/r"),
    ] {
        let config = value(&format!("{{ host = \"db.test\", port = null, username = {username:?} }}"));
        let location = rules.location(&provider("postgresql", alias), Some(&config));
        assert_eq!(ids(&rules, &location, "postgresql_role", r#"{ name = "r" }"#), expected);
    }
}

#[test]
fn a_borrowed_arn_is_no_id() {
    let rules = Rules::default();
    let location = aws(&rules, None, &[]);
    let fallback = |id: &str, identity| {
        let object = value(&format!("{{ arn = \"arn:aws:x:r:111122223333:thing/a\", id = {id:?} }}"));
        location
            .fallback_ids("aws_x", &object, identity)
            .iter()
            .map(|id| id.shown().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(fallback("a", None), ["aws:aws_x/arn:aws:x:r:111122223333:thing/a"]);
    assert_eq!(fallback("a,b", Some(r#"{"name": null}"#)), [""; 0]);
    assert_eq!(fallback("a,b", Some(r#"{"name": "a", "account": "1"}"#)), [r#"aws:aws_x/account="1",name="a""#]);
}

#[test]
fn the_users_entry_keeps_what_it_does_not_override() {
    let rules = rules(r#"type "aws_cloudwatch_log_stream" { id = null }"#);
    let location = aws(&rules, None, &[value(r#"{ arn = "arn:aws:sns:r:111122223333:t" }"#)]);
    let entry = rules.type_entry(&ProviderSource::implied("aws"), "aws_cloudwatch_log_stream").unwrap();
    let view = location.view(entry, &value(r#"{ name = "s", log_group_name = "g" }"#));
    assert!(view.ids().is_empty());
    let [link] = &view.links()[..] else { panic!("{:?}", view.links()) };
    assert_eq!(link.kind, RelationKind::Cascades);
    assert_eq!(link.other.as_ref().unwrap().shown().unwrap(), "aws:arn:aws:logs:r:111122223333:log-group:g");
}

#[test]
fn an_import_id_names_the_objects_own_region() {
    let rules = Rules::default();
    let location = aws(&rules, None, &[value(r#"{ arn = "arn:aws:sns:us-east-1:111122223333:t" }"#)]);
    let entry = rules.type_entry(&provider_of("aws"), "aws_cloudwatch_log_group").unwrap();
    for (region, expected) in [("\"eu-west-1\"", "g@eu-west-1"), ("\"us-east-1\"", "g"), ("null", "g")] {
        let view = location.view(entry, &value(&format!("{{ name = \"g\", region = {region} }}")));
        assert_eq!(view.import_id().as_deref(), Some(expected));
    }
}

#[test]
fn a_file_has_one_id_however_it_is_spelt() {
    let rules = Rules::default();
    let id = |alias, type_name, path: &str| {
        let object = format!("{{ filename = {path:?}, output_path = {path:?} }}");
        ids(&rules, &rules.location(&provider("local", alias), None), type_name, &object)
    };
    let absolute = format!("{}/out/a.txt", std::env::current_dir().unwrap().display());
    for path in ["out/a.txt", "./out//a.txt", "out/b/../a.txt", &absolute] {
        for (alias, type_name) in [(None, "local_file"), (Some("b"), "local_sensitive_file"), (None, "archive_file")] {
            assert_eq!(id(alias, type_name, path), "file:out/a.txt", "{type_name} {path}");
        }
    }
    #[cfg(unix)]
    {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("real")).unwrap();
        std::os::unix::fs::symlink("real", dir.path().join("link")).unwrap();
        let through = |name: &str| id(None, "local_file", &format!("{}/{name}/a.txt", dir.path().display()));
        assert_eq!(through("link"), through("real"));
    }
}
