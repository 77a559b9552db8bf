//! Which half-made objects may be finished, and which may not be deleted.

use super::*;

/// Each line is the type, the marks that hold and the arguments.
const CASES: &str = r#"
aws_vpc | finish | { cidr_block = "10.0.0.0/16", ipv6_cidr_block = null }
aws_vpc | - | { assign_generated_ipv6_cidr_block = true }
aws_security_group | - | { name = "web" }
aws_default_security_group | takes | {}
aws_elb | takes | { name = "t" }
aws_elb | - | { name = null, name_prefix = "t" }
aws_ssm_parameter | - | { overwrite = null }
aws_ssm_parameter | takes | { overwrite = tobool(unknown) }
aws_secretsmanager_secret | takes | { recovery_window_in_days = null }
aws_secretsmanager_secret | - | { recovery_window_in_days = 0 }
aws_s3_bucket | - | { bucket = "b", region = "eu-west-1" }
aws_s3_bucket_policy | takes | {}
aws_db_instance | takes | { final_snapshot_identifier = "last" }
google_project_iam_binding | takes | {}
google_compute_network | - | {}
azurerm_key_vault | takes | {}
helm_release | takes | { upgrade_install = true }
vault_policy | takes | {}
vault_mount | - | {}
other_default_network | takes | {}
other_network | - | {}
acme_shelf | takes | {}
acme_widget | finish repeat | { seed = null }
acme_widget | repeat | { seed = 1 }
acme_widget | repeat | { misspelt = null }
"#;

#[test]
fn marks_follow_the_arguments_and_fail_safe() {
    let rules = rules(settings::VERSION_2);
    for [type_name, expected, arguments] in table(CASES) {
        let marks = rules.retry_marks(&provider_of(type_name), type_name, &value(arguments));
        assert_eq!(marks.takes_over, expected.contains("takes"), "{type_name} {arguments}");
        // The other marks of built-in types grow with the evidence.
        if type_name == "aws_vpc" || !type_name.starts_with("aws") {
            assert_eq!(marks.finish_in_place, expected.contains("finish"), "{type_name} {arguments}");
        }
        if !type_name.starts_with("aws") {
            assert_eq!(marks.repeat_update, expected.contains("repeat"), "{type_name} {arguments}");
        }
    }
}

#[test]
fn a_mark_gives_no_entry_and_hides_none() {
    let rules = rules(r#"type "acme_widget" "aws_vpc" { repeat_update = true }"#);
    assert!(!rules.describes(&provider_of("acme_widget"), "acme_widget"));
    assert!(rules.type_entry(&provider_of("aws_vpc"), "aws_vpc").unwrap().has_id());
}
