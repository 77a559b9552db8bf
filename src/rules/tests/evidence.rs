//! What an error shows of how far a create got.

use super::*;

/// Each line is the type, what the ruling says and the message. `<Call>` is the AWS SDK's report of a refused call.
const CASES: &str = r#"
aws_iam_role | clear | creating IAM Role (r): <CreateRole>
aws_iam_role | made | creating IAM Role (r): attaching policy: <AttachRolePolicy>
aws_iam_role | made | creating IAM Role (r): <PutRolePolicy>
aws_iam_role_policy | clear | putting IAM Role Policy: <PutRolePolicy>
aws_iam_role_policy_attachment | clear | attaching IAM Policy: <AttachRolePolicy>
aws_s3_bucket_notification | clear | creating S3 Bucket (b) Notification: <PutBucketNotificationConfiguration>
aws_ec2_tag | clear | creating tag: <CreateTags>
aws_widget | clear | creating Widget: <CreateWidgetFromTemplate>
aws_widget | clear | creating Widget: <CreateWidget> Failed: unable to fetch the image while waiting for it
aws_widget | clear | creating Widget: <PutWidget>
aws_widget | doubt | creating Widget: <PutWidgetPolicy>
aws_widget | doubt | creating Widget: <TagResource>
aws_widget | doubt read | creating Widget ("<unknown>"): <GetWidget>
aws_widget | doubt read | creating Widget ("<unknown>"): couldn't find resource
aws_widget | made read | waiting for Widget (w-1) create: <DescribeWidgets>
aws_widget | clear | creating Widget: operation error S: CreateWidget, get identity: no role, operation error ec2imds: GetMetadata, refused
aws_instance | clear read | collecting instance settings: <DescribeInstanceTypes>
aws_route53_record | clear read | reading Route 53 Hosted Zone (Z1): couldn't find resource
aws_lambda_function | clear read | reading ZIP file (a.zip): open a.zip: no such file or directory
google_compute_network | clear | Error waiting to create Network: Error waiting for Creating Network: Quota 'NETWORKS' exceeded.
google_compute_instance | clear | Error waiting for instance to create: The zone 'z' does not have enough resources available
google_redis_instance | clear | Error waiting to create Instance: Error waiting for Creating Instance: Error code 13, message: an internal error
google_compute_network | doubt read | Error waiting for Creating Network: error while retrieving operation: googleapi: Error 403: Quota exceeded
google_compute_network | doubt read | Error waiting for Creating Network: timeout while waiting for state to become 'DONE'
google_pubsub_topic | doubt read | Error waiting to create Topic: googleapi: Error 403: No
azurerm_subnet | clear | creating Subnet: polling after CreateOrUpdate: polling failed: the Azure API returned the following error: Status: "Failed" Code: "AllocationFailed"
azurerm_subnet | clear read | waiting for creation of Subnet: Code="QuotaExceeded" Message="No more."
azurerm_subnet | clear | checking for presence of existing Subnet: unexpected status 500
azurerm_subnet | doubt read | creating Subnet: polling after CreateOrUpdate: context deadline exceeded
azurerm_subnet | doubt read | creating Subnet: polling after CreateOrUpdate: unexpected status 429 with error: TooManyRequests: No.
vault_database_secret_backend_connection | clear | Error making API request. URL: PUT https://v.test/v1/db/config/a Code: 400. Errors: * could not read it: i/o timeout
vault_kv_secret | clear read | Error making API request. URL: GET https://v.test/v1/sys/internal/ui/mounts/a Code: 403. Errors: * no
postgresql_grant | clear read | could not get advisory lock for role a: pq: deadlock detected
vault_token | doubt | Error making API request. URL: POST https://v.test/v1/auth/token/create Code: 500. Errors: * internal error
helm_release | made | Helm release error: 1 error occurred: * Internal error occurred: failed calling webhook "a": refused
helm_release | clear | installation failed: it has been uninstalled due to atomic being set: context deadline exceeded
helm_release | clear read | Error locating chart: Get "https://charts.test/index.yaml": unexpected EOF
helm_release | doubt | Error checking release existence: Unauthorized
kubernetes_secret | clear | Internal error occurred: failed calling webhook "a": context deadline exceeded
kubernetes_secret | doubt | Post "https://k.test/api": context deadline exceeded
azuread_group | clear | Could not check for existing group(s): context deadline exceeded
azuread_application_password | doubt read | Waiting for password credential for application: Request_ResourceNotFound
github_branch | clear read | GET https://api.github.com/repos/o/r/git/ref/heads/main: 404 Not Found []
github_issue | doubt read | GET https://api.github.com/repos/o/r/issues/7: 404 Not Found []
cloudflare_ruleset | doubt | failed to deserialize http request: no such field
databricks_cluster | doubt | cannot create cluster: c-1 is not able to transition from PENDING to RUNNING
acme_widget | doubt | the widget did not become ready
acme_widget | doubt | expected the widget to be active but it is pending
acme_widget | doubt | POST https://acme.test/widgets: 503 another operation is in progress
acme_widget | doubt | invalid character '<' looking for beginning of value
acme_widget | doubt | please try again later
acme_widget | clear | status 400: please try again later
acme_widget | doubt | status 400: an internal error, please try again later
acme_widget | doubt read | GET https://acme.test/widgets/7: 404 Not Found
acme_widget | clear | POST https://acme.test/widgets: 404 Not Found
"#;

fn evidence(ruling: &Ruling) -> String {
    let outcome = match (ruling.leaves_doubt, ruling.made_object) {
        (true, true) => "made",
        (true, false) => "doubt",
        (false, false) => "clear",
        (false, true) => "made without doubt",
    };
    format!("{outcome}{}", if ruling.in_read { " read" } else { "" })
}

#[test]
fn a_create_is_in_doubt_only_if_it_may_have_made_something() {
    let call = regex::Regex::new("<([A-Z]\\w+)>").unwrap();
    let refusal =
        "operation error Service: $1, https response error StatusCode: 400, RequestID: 1, api error Refused: No.";
    let (rules, arguments) = (Rules::default(), value(r#"{ name = "r" }"#));
    let mut wrong = Vec::new();
    for [type_name, expected, message] in table(CASES) {
        let message = call.replace(message, refusal);
        let said = evidence(&classify_with(&rules, &format!("create {type_name}.a"), &message, Some(&arguments)));
        if said != expected {
            wrong.push(format!("{type_name}: {message}: {said}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_failed_release_is_not_ours_if_the_create_could_reuse_one() {
    let (rules, message) = (Rules::default(), "Helm release error: etcdserver: leader changed");
    for (upgrade, replace, take, expected) in [
        (false, false, false, "made"),
        (true, false, false, "clear"),
        (false, true, false, "clear"),
        (false, false, true, "clear"),
    ] {
        let text = format!("{{ upgrade_install = {upgrade}, replace = {replace}, take_ownership = {take} }}");
        let ruling = classify_with(&rules, "create helm_release.a", message, Some(&value(&text)));
        assert_eq!(evidence(&ruling), expected, "{text}");
    }
}

#[test]
fn the_users_evidence_comes_before_the_packs() {
    let rules = rules(settings::VERSION_2);
    for (call, message, expected) in [
        ("create acme_widget.a", "waiting for a free slot: 503", "clear read"),
        ("create acme_widget.a", "painting it: no paint", "made"),
        ("create acme_shelf.a", "painting it: no paint", "clear"),
        ("update acme_widget.a", "inspecting it: no light", "clear read"),
    ] {
        assert_eq!(evidence(&classify(&rules, call, message)), expected, "{call}: {message}");
    }
}
