//! The code of an error, the rule that would match it, and whether it says that nothing was found.

use super::*;

fn failure<'a>(provider: &'a ProviderSource, message: &'a str) -> Failure<'a> {
    Failure { provider, type_name: "acme_widget", address: None, activity: Activity::Create, message, arguments: None }
}

#[test]
fn a_rule_is_made_from_the_code_or_else_from_plain_words() {
    let cases = r#"
InvalidVpcID.NotFound | InvalidVpcID.NotFound | creating Subnet: operation error EC2: CreateSubnet, https response error StatusCode: 400, RequestID: 1f, api error InvalidVpcID.NotFound: no
OddException | OddException | creating Queue (q): operation error SQS: CreateQueue, https response error StatusCode: 400, RequestID: 1f, OddException: odd
SlotBusy | SlotBusy | creating Widget: unexpected status 409 (409 Conflict) with error: SlotBusy: later
SlotBusy | SlotBusy | Failure sending request: StatusCode=409 -- Original Error: Code="SlotBusy" Message="later"
slotBusy | slotBusy | googleapi: Error 400: The slot is busy, slotBusy
Error 418 | the kettle is cold | Error creating Widget: googleapi: Error 418: the kettle is cold
- | is still being painted | creating widget: "w-17" is still being painted (since 12:00)
- | holds the brush | making "${x}": worker 7 holds the brush \ "really"
"#;
    let provider = provider_of("acme_widget");
    for [code, pattern, message] in table(cases) {
        assert_eq!(error_code(message).unwrap_or("-"), code, "{message}");
        let rule = Rules::default().rule_for(&failure(&provider, message)).unwrap();
        assert!(rule.contains(&format!("error_message_regex = \"{pattern}\"")), "{message}: {rule}");
        assert_eq!(summary(&classify(&rules(&rule), "create acme_widget.a", message)), "propagating", "{rule}");
    }
}

#[test]
fn absence_is_told_from_other_errors() {
    let (rules, provider) = (rules(settings::VERSION_2), provider_of("acme_widget"));
    for (message, expected) in [
        ("open status: no such file or directory", true),
        ("no matching Widget found", true),
        ("Your query returned no results.", true),
        ("reading Widget (w): couldn't find resource", true),
        ("reading Widget: empty result", true),
        ("WidgetNotFoundException: w", true),
        ("unexpected status 404", true),
        ("the slot is vacant", true),
        ("multiple Widgets matched; use more constraints", false),
        ("access denied to widget \"not-found\"", false),
    ] {
        assert_eq!(rules.is_absence(&failure(&provider, message)), expected, "{message}");
    }
}
