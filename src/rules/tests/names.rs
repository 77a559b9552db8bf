//! The user's names decide nothing, and neither does a provider's.

use super::*;

/// Each line is the call, the expected summary and the message, in which `@` is the object's name.
const MESSAGES: &str = r#"
create aws_iam_role.a | permanent | creating IAM Role (@): operation error IAM: CreateRole, https response error StatusCode: 403, RequestID: 1, api error AccessDenied: User: arn:aws:iam::1:user/bob may not call this on resource: arn:aws:iam::1:role/@ at all
create aws_iam_role.a | throttled | creating IAM Role (@): operation error IAM: CreateRole, https response error StatusCode: 400, RequestID: 1, api error Throttling: Not so fast
create aws_iam_role.a | permanent exists | creating IAM Role (@): operation error IAM: CreateRole, https response error StatusCode: 409, RequestID: 1, EntityAlreadyExists: Role with name @ already exists.
create aws_iam_role.a | unrecognised | creating IAM Role (@): operation error IAM: CreateRole, https response error StatusCode: 400, RequestID: 1, MalformedPolicyDocument: Bad syntax
create aws_iam_role.a | propagating suspect doubt | creating IAM Role (@): operation error IAM: AttachRolePolicy, https response error StatusCode: 404, RequestID: 1, NoSuchEntity: No role '@'
create kubernetes_pod.a | permanent | pods "@" is forbidden: it may not run as root
create google_compute_disk.a | unrecognised | Error creating Disk: googleapi: Error 400: Invalid size for 'projects/p/disks/@', invalid
create azurerm_subnet.a | unrecognised | creating Subnet (Subscription: "1" Subnet Name: "@"): unexpected status 400 with error: BadRange: No.
create acme_widget.a | transient doubt | POST https://acme.test/widgets/@: 502 Bad Gateway
create acme_widget.a | blocked | widget "@": NotReadyYet(blocked)
"#;

/// Here only the arguments can tell which word is the name.
const BARE_MESSAGES: &str = r#"
create postgresql_role.a | unrecognised | error creating role @: pq: syntax error
create postgresql_role.a | blocked | error creating role @: pq: deadlock detected
create aws_dynamodb_table.a | permanent exists | ResourceInUseException: Table already exists: @
create acme_widget.a | unrecognised | @ is too long
create acme_widget.a | transient doubt | making widget @: read tcp 192.0.2.7:1: i/o timeout
"#;

const NAMES: [&str; 15] = [
    "app",
    "rate-limiter",
    "Throttling",
    "throttled",
    "not-found",
    "NotFound",
    "error",
    "api",
    "role",
    "timeout",
    "deadlock",
    "forbidden",
    "blocked",
    "AccessDenied",
    "café-already-exists",
];

#[test]
fn an_error_means_the_same_whatever_the_object_is_called() {
    let rules = Rules::default();
    let mut wrong = Vec::new();
    for (cases, knows_arguments) in [(MESSAGES, true), (MESSAGES, false), (BARE_MESSAGES, true)] {
        for [call, expected, message] in table(cases) {
            for name in NAMES {
                let arguments = value(&format!("{{ name = {name:?} }}"));
                let message = message.replace('@', name);
                let ruling = classify_with(&rules, call, &message, knows_arguments.then_some(&arguments));
                if summary(&ruling) != expected {
                    wrong.push(format!("{message} ({knows_arguments}): {} by {:?}", summary(&ruling), ruling.rule));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn any_argument_may_be_echoed() {
    for (arguments, message) in [
        (r#"{ note = "NotReadyYet(blocked)" }"#, "bad note: NotReadyYet(blocked)"),
        (r#"{ name_prefix = "rate-limit-" }"#, "no room for rate-limit-2031 here"),
        (r#"{ tags = tomap({ "rate-limit" = "5" }) }"#, "bad tag rate-limit"),
        (r#"{ rule = [{ text = "tell us of\n too many requests" }] }"#, "too long: tell us of too many requests"),
    ] {
        let ruling = classify_with(&Rules::default(), "create acme_widget.a", message, Some(&value(arguments)));
        assert_eq!(summary(&ruling), "unrecognised", "{message}");
    }
}

#[test]
fn the_users_rules_see_the_names() {
    let rules = rules(r#"retry "ours" { error_message_regex = "Role \\(slow-one\\)" }"#);
    let arguments = value(r#"{ name = "slow-one" }"#);
    let ruling = classify_with(&rules, "create aws_iam_role.a", "creating IAM Role (slow-one): no", Some(&arguments));
    assert_eq!(summary(&ruling), "propagating");
}

#[test]
fn fixed_phrases_mention_nothing() {
    let message = "operation error Lambda: CreateFunction, https response error StatusCode: 400, RequestID: 1, \
                   api error Invalid: The role arn:aws:iam::1:role/app cannot be used";
    let mut mentioned = Vec::new();
    Rules::default().mentioned_in_error(&ProviderSource::implied("aws"), message, &mut |it| mentioned.push(it));
    for name in ["api", "error", "role", "iam", "Lambda", "api error"] {
        assert!(!mentioned.contains(&token(name).unwrap()), "{name}");
    }
    for name in ["app", "arn:aws:iam::1:role/app"] {
        assert!(mentioned.contains(&token(name).unwrap()), "{name}");
    }
}

#[test]
fn names_and_labels_come_from_the_packs() {
    let rules = Rules::default();
    let object = value(r#"{ arn = "a", self_link = "b", metadata = [{ name = "c" }] }"#);
    for (provider, name) in [("aws", "a"), ("google", "b"), ("kubernetes", "c")] {
        assert_eq!(rules.names_of(&ProviderSource::implied(provider), "x_y", &object), [token(name).unwrap()]);
    }
    let is_label = |argument| rules.is_label(&ProviderSource::implied("aws"), argument);
    assert_eq!(["tags", "tags_all", "role"].map(is_label), [true, true, false]);
}

#[test]
fn a_pack_is_chosen_by_the_providers_source() {
    let rules = rules(r#"provider "http" { location = "" }"#);
    for (source, type_name, expected) in [
        ("hashicorp/time", "time_sleep", true),
        ("registry.terraform.io/hashicorp/http", "http_request", true),
        ("terraform.io/builtin/terraform", "terraform_data", true),
        ("cyrilgdn/postgresql", "postgresql_grant", true),
        ("hashicorp/postgresql", "postgresql_grant", true),
        ("anybody/time", "time_sleep", false),
        ("anybody/http", "http_request", false),
        ("registry.acme.test/hashicorp/time", "time_sleep", false),
    ] {
        assert_eq!(rules.traits(&source.parse().unwrap(), type_name).repeatable, expected, "{source}");
    }
}

#[test]
fn a_vendors_pack_serves_its_own_publisher() {
    let rules = Rules::default();
    for (source, type_name, message) in [
        ("integrations/github", "github_branch", "Git Repository is empty"),
        ("cloudflare/cloudflare", "cloudflare_zone", "it is in pending deployment state"),
        ("databricks/databricks", "databricks_job", "Unknown worker environment"),
        ("snowflakedb/snowflake", "snowflake_pipe", "Error assuming AWS_ROLE"),
        ("Snowflake-Labs/snowflake", "snowflake_pipe", "Error assuming AWS_ROLE"),
    ] {
        let name = source.split_once('/').unwrap().1;
        for (source, is_served) in [(source.to_owned(), true), (format!("anybody/{name}"), false)] {
            let (provider, activity) = (&source.parse().unwrap(), Activity::Create);
            let failure = Failure { provider, type_name, address: None, activity, message, arguments: None };
            let rule = rules.classify(&failure).rule.unwrap_or_default();
            assert_eq!(rule.contains(name), is_served, "{source}: {rule}");
        }
    }
}

#[test]
fn a_vendors_create_that_may_take_over_is_marked() {
    for (type_name, arguments, expected) in [
        ("github_membership", "{}", true),
        ("github_team", "{}", false),
        ("github_repository", "{}", false),
        ("github_repository", r#"{ source_repo = "r" }"#, true),
        ("cloudflare_record", "{}", true),
        ("databricks_user", "{}", true),
        ("databricks_job", "{}", false),
        ("snowflake_grant_account_role", "{}", true),
        ("snowflake_table", "{}", false),
        ("azuread_service_principal", "{ use_existing = true }", true),
    ] {
        let marks = Rules::default().retry_marks(&provider_of(type_name), type_name, &value(arguments));
        assert_eq!(marks.takes_over, expected, "{type_name} {arguments}");
    }
}

#[test]
fn a_fork_keeps_the_cautions_and_gets_the_rest_once_vouched_for() {
    let provider = &"registry.acme.test/acme/aws".parse().unwrap();
    let message = "operation error IAM: AttachRolePolicy, https response error StatusCode: 404, NoSuchEntity: No.";
    let (type_name, activity) = ("aws_iam_role", Activity::Create);
    let failure = Failure { provider, type_name, address: None, activity, message, arguments: None };
    for (rules, is_vouched) in [(Rules::default(), false), (rules(settings::VERSION_2), true)] {
        let ruling = rules.classify(&failure);
        assert_eq!((ruling.leaves_doubt, ruling.made_object), (true, is_vouched));
        assert_eq!(rules.describes(provider, type_name), is_vouched);
        assert_eq!(rules.retry_marks(provider, "aws_vpc", &value("{}")).finish_in_place, is_vouched);
        assert!(rules.retry_marks(provider, "aws_ecs_cluster", &value("{}")).takes_over);
    }
}
