//! Denials, grants, and what an error says is missing.

use super::*;

#[test]
fn a_denial_is_told_from_what_no_grant_can_mend() {
    for [call, expected, message] in table(
        r#"
create aws_sqs_queue.q | denial | api error AccessDenied: User: ci is not authorized to perform: sqs:CreateQueue
create aws_instance.i | denial | api error UnauthorizedOperation: You are not authorized to perform this operation.
read azurerm_key_vault_secret.s | denial | StatusCode=403 Code="Forbidden" Message="The caller does not have secrets get permission"
create google_storage_bucket.b | denial | googleapi: Error 403: ci@x does not have storage.buckets.create access to the project
delete kubernetes_config_map_v1.m | denial | configmaps "m" is forbidden: User "ci" cannot delete resource "configmaps"
create vault_kv_secret_v2.s | denial | URL: PUT https://vault.test/v1/secret/data/s Code: 403. Errors: * permission denied
create aws_sqs_queue.q | - | api error AccessDenied: not authorized to perform: sqs:CreateQueue with an explicit deny in a policy
create aws_sqs_queue.q | - | StatusCode: 403, api error ExpiredToken: The security token included in the request is expired
create kubernetes_pod_v1.p | - | pods "p" is forbidden: exceeded quota: compute
create local_file.f | - | open /etc/shop.conf: permission denied
create aws_sqs_queue.q | - | api error InvalidParameterValue: The delay is too long
"#,
    ) {
        assert_eq!(classify(&Rules::default(), call, message).is_denial, expected == "denial", "{message}");
    }
}

#[test]
fn the_user_can_add_denials_and_has_the_last_word() {
    let rules = rules(
        r#"
denial "door" { error_message_regex = "door is shut" }
retry "ours" {
  error_message_regex = "AccessDenied"
  class               = "permanent"
}"#,
    );
    assert!(classify(&rules, "create acme_room.r", "the door is shut").is_denial);
    assert!(!classify(&rules, "create aws_sqs_queue.q", "api error AccessDenied: no").is_denial);
}

#[test]
fn grants_are_known_by_their_type_and_sometimes_their_arguments() {
    let rules =
        rules("type \"acme_key\" { grants_access = self.opens }\ntype \"aws_kms_key\" { grants_access = false }");
    for [type_name, expected, object] in table(
        r#"
aws_iam_role_policy | grant | {}
azurerm_role_assignment | grant | {}
google_project_iam_member | grant | {}
kubernetes_cluster_role_binding_v1 | grant | {}
kubernetes_manifest | grant | { manifest = { kind = "RoleBinding" } }
kubernetes_manifest | - | { manifest = { kind = "ConfigMap" } }
postgresql_grant | grant | {}
vault_policy | grant | {}
aws_network_acl | - | {}
aws_vpc | - | {}
aws_kms_key | - | {}
acme_key | grant | { opens = true }
local_file | - | {}
"#,
    ) {
        let grants = rules.grants_access(&provider_of(type_name), type_name, &value(object));
        assert_eq!(grants, expected == "grant", "{type_name} {object}");
    }
}

#[test]
fn only_what_an_argument_names_is_found_to_be_missing() {
    let arguments =
        value(r#"{ name = "own", role = "biling", policy = "arn:aws:iam::1:policy/read", space = "shpo" }"#);
    for (message, expected) in [
        (
            "attaching Policy (arn:aws:iam::1:policy/read) to Role (biling): NoSuchEntity: Role biling not found",
            "biling",
        ),
        ("NoSuchEntity: The role with name biling cannot be found.", "biling"),
        ("Policy arn:aws:iam::1:policy/read does not exist or is not attachable.", "arn:aws:iam::1:policy/read"),
        ("namespaces \"shpo\" not found", "shpo"),
        ("pq: role \"biling\" does not exist", "biling"),
        ("could not find the role 'biling'", "biling"),
        ("The policy does not exist", ""),
        ("widget own not found", ""),
        ("subnet-123 does not exist", ""),
    ] {
        let provider = &provider_of("aws_x");
        let (activity, arguments) = (Activity::Create, Some(&arguments));
        let failure = Failure { provider, type_name: "aws_x", address: None, activity, message, arguments };
        assert_eq!(Rules::default().missing_names(&failure).join(" "), expected, "{message}");
    }
}
