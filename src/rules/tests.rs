//! The rules, through the text of `settle.hcl` and of errors. Every message here was written for these tests.

mod errors;
mod ids;
mod settings;

use super::*;

fn rules(text: &str) -> Rules {
    Rules::new(Some(&Source::new("settle.hcl", text))).unwrap()
}

/// `call` is an action and an address: `create aws_vpc.main`. The type's prefix is the provider.
fn classify(rules: &Rules, call: &str, message: &str) -> Ruling {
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
    let provider = &ProviderSource::implied(type_name.split('_').next().unwrap());
    rules.classify(&Failure { provider, type_name, address: Some(&address), activity, message, arguments: None })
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
            .chain(&pack.failed_reads)
            .for_each(error_rule::Matcher::compile);
        for (name, entry) in &pack.types {
            let provider = packs::provider_entry(name.split('_').next().unwrap());
            assert_eq!(entry.unknown_names(provider), [], "{name}");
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
        let provider = ProviderSource::implied(type_name.split('_').next().unwrap());
        let traits = rules.traits(&provider, type_name);
        assert_eq!((traits.repeatable, traits.lagging), (repeatable, lagging), "{type_name}");
    }
}
