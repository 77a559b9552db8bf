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
create azurerm_subnet.a | blocked | creating Subnet: polling after CreateOrUpdate: RetryableError: It did not work.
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
create aws_vpc.a | transient doubt | CreateVpc, exceeded maximum number of attempts, 25, request send failed, read: connection reset by peer
read aws_vpc.a | transient | DescribeVpcs, exceeded maximum number of attempts, 25, request send failed, dial tcp 192.0.2.7:443: i/o timeout
update aws_vpc.a | transient doubt | ModifyVpcAttribute, exceeded maximum number of attempts, 25, https response error StatusCode: 502
create aws_vpc.a | transient doubt | CreateVpc, exceeded maximum number of attempts, 25, request send failed, dial tcp 192.0.2.7:443: connect: connection refused
create aws_vpc.a | transient doubt | CreateVpc, exceeded maximum number of attempts, 25, request send failed, dial tcp 192.0.2.7:443: i/o timeout
create aws_vpc.a | transient | CreateVpc, exceeded maximum number of attempts, 1, request send failed, dial tcp 192.0.2.7:443: i/o timeout
create aws_vpc.a | throttled | CreateVpc, exceeded maximum number of attempts, 25, https response error StatusCode: 503, api error RequestLimitExceeded: Too fast
create aws_eip.a | permanent | api error AddressLimitExceeded: The maximum number of addresses is in use.
delete aws_db_instance.a | permanent | InvalidParameterCombination: Cannot delete protected DB Instance. Lift that and try again.
create aws_lambda_function.a | permanent | InvalidParameterValueException: This takes UnreservedConcurrentExecution too low.
create aws_api_gateway_usage_plan.a | permanent | BadRequestException: The throttling burst is above that of the account
create aws_cloudwatch_log_group.a | unrecognised | creating Log Group (api-throttling): InvalidParameterException: The retention is wrong
delete aws_db_subnet_group.a | blocked suspect | InvalidDBSubnetGroupStateFault: Database db-1 has not left it.
delete aws_rds_cluster.a | blocked suspect | InvalidDBClusterStateFault: It still contains instances.
update aws_rds_cluster.a | blocked | InvalidDBClusterStateFault: It is being backed up.
create aws_autoscaling_group.a | blocked | AlreadyExists: Group web already exists and is pending delete.
create aws_opensearch_domain.a | propagating suspect | InvalidTypeException: Error setting policy: [{}]
create aws_s3_bucket_replication_configuration.a | propagating suspect | api error InvalidRequest: Destination bucket must exist.
create azurerm_network_interface.a | blocked | unexpected status 400 with error: PrivateIPAddressIsBeingCleanedUp: 10.0.0.4
create azurerm_storage_container.a | blocked | unexpected status 409 with error: StorageAccountIsNotProvisioned: Too soon.
create azurerm_key_vault_access_policy.a | blocked | unexpected status 409 with error: ConflictError: The vault changed from the point the operation began.
create azurerm_storage_account.a | permanent exists | unexpected status 409 with error: StorageAccountInAnotherResourceGroup: logs
update azurerm_linux_virtual_machine.a | permanent | unexpected status 409 with error: PropertyChangeNotAllowed: osProfile
create azurerm_mssql_server.a | permanent | RegionDoesNotAllowProvisioning: No new servers at this time.
create google_project.a | permanent | googleapi: Error 429: You are past your allotted project quota., rateLimitExceeded
create google_filestore_instance.a | permanent | googleapi: Error 429: Quota limit 'StorageGbPerRegion' has been exceeded.
create google_filestore_instance.a | throttled | googleapi: Error 429: Quota limit 'WritesPerMinute' has been exceeded.
create google_compute_instance.a | permanent | googleapi: Error 403: Quota 'CPUS' exceeded. Limit: 8.0
create google_storage_bucket.a | permanent | googleapi: Error 412: This breaks constraints/storage.retention, conditionNotMet
create google_storage_bucket_iam_member.a | blocked | googleapi: Error 412: Precondition Failed, conditionNotMet
create google_pubsub_topic.a | propagating | googleapi: Error 400: The organization policy has not arrived. Please retry this operation.
create google_app_engine_application.a | propagating | Error creating App: googleapi: Error 404: Unable to retrieve P4SA for project 1
create kubernetes_pod.a | propagating | pods "web" is forbidden: status unknown for quota: compute
create kubernetes_pod.a | permanent | pods "web" is forbidden: exceeded quota: compute
create kubernetes_manifest.a | blocked | widgets "a" is forbidden: create not allowed while custom resource definition is terminating
create kubernetes_secret.a | transient doubt | rpc error: code = Unknown desc = etcdserver: server stopped
create kubernetes_service.a | permanent | Internal error occurred: failed to allocate a serviceIP: range is full
create kubernetes_deployment.a | permanent | Deployment.apps "web" is invalid: spec.volumeMounts[0].name: Not found: "data"
create helm_release.a | permanent | Kubernetes cluster unreachable: exec: executable aws not found
create acme_widget.a | transient doubt | exceeded the maximum number of retries: 502 Bad Gateway
create vault_kv_secret_v2.a | blocked | URL: PUT https://v.test/v1/a/data/b Code: 400. Errors: * Upgrading from non-versioned to versioned data.
create vault_ldap_auth_backend.a | propagating suspect | URL: PUT https://v.test/v1/a/config Code: 400. Errors: * dial tcp 192.0.2.7:389: i/o timeout
create postgresql_grant.a | blocked | could not grant: pq: tuple concurrently updated
create postgresql_role.a | permanent exists | error creating role app: pq: role "app" already exists
create aws_ec2_client_vpn_route.a | blocked | api error ConcurrentMutationLimitExceeded: One change is under way.
create aws_vpn_gateway.a | blocked | api error VpnGatewayLimitExceeded: The maximum number of mutating objects is 5.
create aws_vpn_gateway.a | permanent | api error VpnGatewayLimitExceeded: No more gateways fit.
create aws_ebs_snapshot.a | throttled | api error ConcurrentLimitExceededException: Five is enough.
update aws_iam_user.a | blocked | EntityTemporarilyUnmodifiable: Not now.
create aws_eks_cluster.a | propagating suspect | InvalidParameterException: Error in role params
create aws_glue_crawler.a | propagating suspect | InvalidInputException: Glue lacks the necessary permissions
create aws_organizations_policy_attachment.a | blocked suspect | PolicyTypeNotEnabledException: Not for this root.
create azurerm_kusto_script.a | blocked | Code="ClusterIsInMaintenance" Message="Soon."
create azurerm_cognitive_account.a | permanent exists | unexpected status 409 with error: CustomDomainInUse: Pick another.
create azurerm_subnet.a | blocked suspect | unexpected status 424 with error: FailedDependency: No.
create azuread_group.a | propagating suspect | unexpected status 400 with error: Request_BadRequest: Not a valid reference update
create azuread_group.a | propagating suspect | unexpected status 404 with error: Request_ResourceNotFound: No owner.
create azuread_group.a | permanent | unexpected status 403 with error: Authorization_RequestDenied: No.
create google_compute_disk.a | throttled | googleapi: Error 403: No more, CONCURRENT_OPERATIONS_QUOTA_EXCEEDED
create google_cloud_scheduler_job.a | blocked | googleapi: Error 409: sync mutate calls cannot be queued
create google_sql_database_instance.a | blocked suspect | googleapi: Error 409: It is not in an appropriate state.
update google_sql_database_instance.a | blocked | googleapi: Error 409: It is not in an appropriate state.
delete google_folder.a | blocked suspect | googleapi: Error 400: FOLDER_TO_DELETE_NON_EMPTY_VIOLATION
create kubernetes_service.a | blocked suspect | Service "web" is invalid: spec.ports[0].nodePort: provided port is already allocated
create kubernetes_secret.a | transient suspect | Post "https://k.test/api": tls: x509: certificate signed by unknown authority
create helm_release.a | permanent exists | installation failed: cannot re-use a name that is still in use
create helm_release.a | permanent exists | Helm release error: release: already exists
create helm_release.a | permanent | Error locating chart: failed to download "shop/web" at version "9"
create helm_release.a | transient | Error locating chart: failed to download "shop/web": 502 Bad Gateway
create helm_release.a | transient suspect doubt | Helm release error: timed out waiting for the condition
create vault_policy.a | propagating | URL: PUT https://v.test/v1/sys/policies/acl/a Code: 412. Errors: * required index state not present
create vault_token.a | transient | URL: POST https://v.test/v1/auth/token/create Code: 500. Errors: * local node not active but another is
create vault_pki_secret_backend_cert.a | propagating suspect | URL: PUT https://v.test/v1/pki/issue/a Code: 400. Errors: * unknown role: a
create vault_policy.a | permanent | URL: PUT https://v.test/v1/sys/policies/acl/a Code: 403. Errors: * permission denied
create postgresql_role.a | propagating suspect | pq: cannot execute CREATE ROLE in a read-only transaction
create github_branch.a | propagating suspect | GET https://api.github.com/repos/o/r/git/ref/heads/main: 409 Git Repository is empty. []
create github_issue.a | throttled | POST https://api.github.com/repos/o/r/issues: 403 That is past a secondary rate limit []
create github_issue.a | permanent | POST https://api.github.com/repos/o/r/issues: 403 Not for this token []
create github_issue.a | transient doubt | POST https://api.github.com/repos/o/r/issues: 502 []
delete cloudflare_tunnel.a | blocked suspect | this tunnel has active connections (1022)
update cloudflare_custom_hostname_fallback_origin.a | blocked | 400 Bad Request {"errors":[{"code":1414}]}
create databricks_cluster.a | propagating | cannot create cluster: There is no worker environment with id 7
create databricks_catalog.a | propagating suspect | cannot create catalog: User does not have CREATE CATALOG on Metastore 'm'.
create snowflake_pipe.a | propagating suspect | 003167 (42601): Error assuming AWS_ROLE: that user is not authorized
create snowflake_table.a | propagating suspect | Schema 'S' does not exist or not authorized.
create snowflake_table.a | permanent | SQL access control error: Insufficient privileges to operate on schema 'S'
create acme_widget.a | blocked | only one change of a shelf can run at a time
create acme_widget.a | blocked suspect | the shelf must be in the running state
create acme_widget.a | propagating suspect | 400: unknown team 7
create acme_widget.a | unrecognised | 400: invalid team name
create acme_widget.a | unrecognised | blocked by a rule of the firewall
create acme_widget.a | unrecognised | round widgets are not yet supported
create acme_widget.a | unrecognised | the colour is wrong: choose another and try again
create acme_widget.a | transient suspect doubt | something went wrong
create acme_widget.a | blocked | the shelf is busy with another widget
create acme_widget.a | transient doubt | [POST /widgets][502] no reason
create acme_widget.a | propagating suspect | 403: the shelf does not exist or you are not authorized to see it
create acme_widget.a | unrecognised doubt | unexpected new value: .colour: was present, but now absent
update acme_widget.a | unrecognised | `paint` can only be used in a round widget
read acme_widget.a | propagating suspect | no widget with that name found
delete acme_shelf.a | blocked suspect | detach its widgets first
delete acme_shelf.a | permanent | 403 Forbidden: the right to delete is needed by the caller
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
    for [call, expected, message] in table(CASES) {
        let ruling = classify(&rules, call, message);
        if summary(&ruling) != expected {
            wrong.push(format!("{call}: {message}\n  got {} by {:?}", summary(&ruling), ruling.rule));
        }
        assert_eq!(classify(&rules, call, &message.replace(' ', " \r\n\t")), ruling, "wrapped: {message}");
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
        ("retry_after=999999h", Some(86_400_000)),
        ("retry_after=-3s", None),
        ("retry_after=soon", None),
    ] {
        let ruling = classify(&Rules::default(), "create acme_widget.a", &format!("NotReadyYet(throttled, {option})"));
        assert_eq!(summary(&ruling), "throttled", "{option}");
        assert_eq!(ruling.pacing.retry_after, millis.map(Duration::from_millis), "{option}");
    }
}
