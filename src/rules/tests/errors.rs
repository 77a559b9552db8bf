//! How the built-in packs and the marker class errors.

use std::time::Duration;

use super::*;

/// Each line is the call, the expected summary and the message.
const CASES: &str = r#"
create aws_subnet.a | propagating suspect | creating EC2 Subnet: operation error EC2: CreateSubnet, https response error StatusCode: 400, RequestID: 1, api error InvalidVpcID.NotFound: no vpc-1
create aws_subnet.a | permanent | creating EC2 Subnet: api error SubnetLimitExceeded: No more subnets fit.
create aws_subnet.a | throttled | RequestLimitExceeded: Too fast. status code: 503, request id: 1
create aws_lambda_function.a | propagating suspect | InvalidParameterValueException: The role given for the function cannot be assumed by Lambda.
create aws_lambda_function.a | unrecognised | InvalidParameterValueException: The visibility timeout is too short
create aws_iam_role.a | permanent exists | creating IAM Role (app): api error EntityAlreadyExists: Role app already exists.
create aws_iam_role.a | permanent | creating IAM Role (app): api error AccessDenied: User: bob is not authorized to perform: iam:CreateRole
delete aws_security_group.a | blocked suspect | deleting Security Group (sg-1): DependencyViolation: sg-1 has a dependent object
update aws_cloudwatch_log_group.a | blocked | setting retention: OperationAbortedException: A conflicting operation is under way.
create aws_vpc.a | transient doubt | creating EC2 VPC: operation error EC2: CreateVpc, https response error StatusCode: 0, RequestID: , request send failed, Post "http://127.0.0.1:5000/": EOF
create aws_vpc.a | transient doubt | creating EC2 VPC: api error InternalError: Something broke
create aws_vpc.a | transient | creating EC2 VPC: request send failed, Post "https://ec2.test/": dial tcp 192.0.2.7:443: connect: connection refused
create aws_vpc.a | transient | creating EC2 VPC: request send failed, Post "https://ec2.test/": dial tcp 192.0.2.7:443: i/o timeout
create aws_vpc.a | transient suspect | creating EC2 VPC: Post "https://ec2.tset/": dial tcp: lookup ec2.tset: no such host
create aws_vpc.a | transient doubt | waiting for EC2 VPC (vpc-1) create: dial tcp 192.0.2.7:443: connect: connection refused
create aws_vpc.a | throttled doubt | reading EC2 VPC (vpc-1): api error Throttling: Rate exceeded
create aws_vpc.a | permanent doubt | reading EC2 VPC (vpc-1): api error UnauthorizedOperation: You may not look
create aws_vpc.a | unrecognised doubt | creating EC2 VPC: operation error EC2: CreateVpc, context canceled
create aws_vpc.a | unrecognised doubt | creating EC2 VPC: timeout while waiting for state to become 'success'
create azurerm_subnet.a | blocked | unexpected status 409 (409 Conflict) with error: AnotherOperationInProgress: Wait your turn.
create azurerm_subnet.a | blocked doubt | creating Subnet: polling after CreateOrUpdate: RetryableError: It did not work.
create azurerm_role_assignment.a | propagating | Status=400 Code="PrincipalNotFound" Message="No such principal yet."
create azurerm_linux_virtual_machine.a | permanent | OperationNotAllowed: This would be exceeding the approved cores quota.
delete azurerm_subnet.a | blocked suspect | InUseSubnetCannotBeDeleted: A card is still in it.
create google_compute_disk.a | throttled | googleapi: Error 403: Quota exceeded for quota metric 'Queries' and limit 'Queries per minute'
create google_compute_disk.a | permanent | googleapi: Error 429: Quota exceeded for quota metric 'Writes' and limit 'Writes per day'
create google_compute_disk.a | propagating suspect | googleapi: Error 403: This API has not been used in project 1 before, accessNotConfigured
update google_project_iam_member.a | blocked | googleapi: Error 409: There were concurrent policy changes., aborted
create helm_release.a | propagating | Internal error occurred: failed calling webhook "check.test": no endpoints available for service "check"
update kubernetes_deployment.a | blocked | Operation cannot be fulfilled on deployments.apps "web": the object has been modified
create kubernetes_secret.a | propagating suspect | namespaces "shop" not found
create postgresql_grant.a | blocked | could not grant: pq: tuple concurrently updated
create postgresql_role.a | permanent exists | error creating role app: pq: role "app" already exists
create acme_widget.a | throttled | POST /widgets: 429 Too Many Requests
create acme_widget.a | transient doubt | POST /widgets: 502 Bad Gateway
create acme_widget.a | transient doubt | rpc error: code = Unavailable desc = going away
create acme_widget.a | unrecognised | the colour must be red or green
create acme_widget.a | transient | waiting for the widget: NotReadyYet(transient): 502 Bad Gateway, timeout
create aws_vpc.a | blocked | VpcLimitExceeded NotReadyYet(soon) NotReadyYet( blocked )
provision terraform_data.a | unrecognised | NotReadyYet(blocked): 429 Too Many Requests
"#;

#[test]
fn errors_get_their_class_and_doubt() {
    let rules = Rules::default();
    let mut wrong = Vec::new();
    for case in CASES.trim().lines() {
        let [call, expected, message] = case.splitn(3, " | ").collect::<Vec<_>>()[..] else { panic!("{case}") };
        let ruling = classify(&rules, call, message);
        if summary(&ruling) != expected {
            wrong.push(format!("{case}\n  got {} by {:?}", summary(&ruling), ruling.rule));
        }
        assert_eq!(classify(&rules, call, &message.replace(' ', " \r\n\t")), ruling, "wrapped: {case}");
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_marker_may_ask_for_a_delay() {
    for (option, millis) in [
        ("retry_after=30s", Some(30_000)),
        ("retry_after = 1m30s", Some(90_000)),
        ("retry_after=1.5s", Some(1_500)),
        ("colour=red, retry_after=250ms", Some(250)),
        ("retry_after=9999999h", Some(86_400_000)),
        ("retry_after=-3s", None),
        ("retry_after=soon", None),
    ] {
        let ruling = classify(&Rules::default(), "create acme_widget.a", &format!("NotReadyYet(throttled, {option})"));
        assert_eq!(summary(&ruling), "throttled", "{option}");
        assert_eq!(ruling.pacing.retry_after, millis.map(Duration::from_millis), "{option}");
    }
}
