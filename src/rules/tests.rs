//! The rules, through the text of `settle.hcl` and of errors. Every message here was written for these tests.

mod access;
mod clouds;
mod errors;
mod evidence;
mod gist;
mod ids;
mod marks;
mod names;
mod settings;

use super::*;

fn rules(text: &str) -> Rules {
    Rules::new(Some(&Source::new("settle.hcl", text))).unwrap()
}

/// An HCL expression, in which `unknown` is an unknown string.
fn value(text: &str) -> Value {
    let expr = crate::config::parse_expression(&Source::new("test", text)).unwrap();
    let unknown = [("unknown".into(), Value::unknown(crate::value::Type::String))];
    crate::eval::evaluate_with(&expr, &crate::eval::Environment::default(), &unknown).unwrap()
}

fn provider_of(type_name: &str) -> ProviderSource {
    ProviderSource::implied(type_name.split('_').next().unwrap())
}

/// The three columns of each line.
fn table(text: &str) -> impl Iterator<Item = [&str; 3]> {
    text.trim().lines().map(|line| line.splitn(3, " | ").collect::<Vec<_>>().try_into().unwrap())
}

fn classify(rules: &Rules, call: &str, message: &str) -> Ruling {
    classify_with(rules, call, message, None)
}

/// `call` is an action and an address: `create aws_vpc.main`. The type's prefix is the provider.
fn classify_with(rules: &Rules, call: &str, message: &str, arguments: Option<&Value>) -> Ruling {
    let (action, address) = call.split_once(' ').unwrap();
    let activity = match action {
        "create" => Activity::Create,
        "read" => Activity::Read,
        "update" => Activity::Update,
        "delete" => Activity::Delete,
        _ => Activity::Provision,
    };
    let address: InstanceAddr = address.parse().unwrap();
    let type_name = address.type_name();
    let provider = &provider_of(type_name);
    rules.classify(&Failure { provider, type_name, address: Some(&address), activity, message, arguments })
}

/// The class, then whichever of `suspect`, `doubt` and `exists` hold.
fn summary(ruling: &Ruling) -> String {
    let class = match ruling.class {
        Class::Retry(reason) => reason.to_string(),
        Class::Permanent => "permanent".into(),
        Class::Unrecognised => "unrecognised".into(),
    };
    let flags =
        [(ruling.needs_suspect, " suspect"), (ruling.leaves_doubt, " doubt"), (ruling.already_exists, " exists")];
    flags.iter().filter(|(set, _)| *set).fold(class, |text, (_, word)| text + word)
}

#[test]
fn every_built_in_pack_reads_and_compiles() {
    for pack in packs::all() {
        pack.rules
            .iter()
            .map(|rule| &rule.matcher)
            .chain(pack.doubts.iter().map(|doubt| &doubt.matcher))
            .chain(pack.failed_calls.iter().map(|call| &call.matcher))
            .for_each(error_rule::Matcher::compile);
        for (name, entry) in &pack.types {
            let provider = packs::provider_entry(name.split('_').next().unwrap());
            assert_eq!(entry.unknown_names(provider), [], "{name}");
        }
        for entry in pack.providers.values() {
            for patterns in [&entry.fixed_phrases, &entry.name_places, &entry.code_places] {
                assert!(!patterns.match_in(""));
            }
        }
        assert!(pack.providers.values().all(|entry| entry.unknown_names().is_empty()));
    }
}

#[test]
fn traits_come_from_the_type_then_the_provider() {
    let rules = rules(r#"type "null_resource" { repeatable = false }"#);
    for (type_name, repeatable, lagging) in [
        ("terraform_data", true, false),
        ("random_password", true, false),
        ("null_resource", false, false),
        ("aws_vpc", false, true),
        ("aws_s3_bucket_policy", true, true),
        ("acme_widget", false, false),
    ] {
        let provider = provider_of(type_name);
        let traits = rules.traits(&provider, type_name);
        assert_eq!((traits.repeatable, traits.lagging), (repeatable, lagging), "{type_name}");
    }
}
