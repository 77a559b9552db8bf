# How far an AWS create got, told by the API call that the SDK names in its error. The first block that matches decides.
# The lists of types follow the order of calls in each create of version 6.58 of the provider.
# A call that follows a comma is the SDK's own, for credentials.

failed_call "read" {
  was = "read"
  error_message_regex = [
    "(^|[^,] )operation error [^:]+: (Batch|Admin)?(Get|Describe|List|Head|Search|Lookup|Query|Scan)",
    "couldn't find resource", "empty result", "too many results",
  ]
}

failed_call "write" {
  was                 = "write"
  error_message_regex = "(^|[^,] )operation error "
}

# These types read before their first write, and return the object from that write on.
doubt "check-before-any-write" {
  action  = "create"
  outcome = "not_made"
  type = [
    "aws_account_region", "aws_alb", "aws_alb_target_group", "aws_apigatewayv2_authorizer", "aws_apigatewayv2_stage",
    "aws_bedrock_use_case_for_model_access", "aws_cloudfrontkeyvaluestore_key", "aws_cloudhsm_v2_hsm",
    "aws_cognito_managed_user_pool_client", "aws_connect_phone_number", "aws_default_network_acl",
    "aws_default_route_table", "aws_default_security_group", "aws_default_subnet", "aws_default_vpc",
    "aws_dsql_cluster_peering", "aws_ec2_availability_zone_group", "aws_ec2_managed_prefix_list_entry",
    "aws_ec2_transit_gateway_default_route_table_association",
    "aws_ec2_transit_gateway_default_route_table_propagation", "aws_ec2_transit_gateway_policy_table_association",
    "aws_ec2_transit_gateway_route_table_association", "aws_ecs_express_gateway_service", "aws_elasticsearch_domain",
    "aws_grafana_workspace_saml_configuration", "aws_guardduty_invite_accepter",
    "aws_guardduty_organization_configuration_feature", "aws_instance", "aws_launch_template",
    "aws_macie2_classification_export_configuration", "aws_macie2_invitation_accepter",
    "aws_main_route_table_association", "aws_network_acl_association", "aws_network_acl_rule",
    "aws_network_interface_sg_attachment", "aws_networkmanager_attachment_accepter", "aws_opensearch_domain",
    "aws_pinpointsmsvoicev2_pool", "aws_ram_principal_association", "aws_ram_resource_association",
    "aws_ram_resource_share_accepter", "aws_route53_cidr_location", "aws_route53_record",
    "aws_route53domains_registered_domain", "aws_s3_bucket", "aws_security_group_rule",
    "aws_securityhub_invite_accepter", "aws_servicequotas_service_quota", "aws_signer_signing_profile_permission",
    "aws_spot_instance_request", "aws_ssm_default_patch_baseline", "aws_ssoadmin_account_assignment",
    "aws_ssoadmin_managed_policy_attachment", "aws_volume_attachment", "aws_vpc_endpoint_security_group_association",
    "aws_vpc_ipam_pool", "aws_vpc_peering_connection_accepter", "aws_vpc_peering_connection_options",
    "aws_wafv2_web_acl_rule", "aws_wafv2_web_acl_rule_group_association",
  ]
  error_message_regex = [
    "(^|[^,] )operation error [^:]+: (Batch|Admin)?(Get|Describe|List|Head|Search|Lookup|Query|Scan)",
    "couldn't find resource", "empty result", "too many results",
  ]
  unless_regex = "waiting for"
}

# These types write again before they return the object.
doubt "later-write" {
  action  = "create"
  outcome = "made"
  type = [
    "aws_arczonalshift_zonal_autoshift_configuration", "aws_bedrockagent_agent*", "aws_cloudfront_connection_function",
    "aws_cloudfront_distribution_tenant", "aws_dataexchange_revision_assets", "aws_datapipeline_pipeline_definition",
    "aws_iam_role", "aws_lakeformation_lf_tag", "aws_lb_cookie_stickiness_policy", "aws_lb_ssl_negotiation_policy",
    "aws_m2_deployment", "aws_notificationscontacts_email_contact", "aws_pinpointsmsvoicev2_event_destination",
    "aws_rds_cluster_snapshot_copy", "aws_resourceexplorer2_index", "aws_resourceexplorer2_view", "aws_s3tables_table",
    "aws_s3tables_table_bucket", "aws_workmail_group", "aws_workmail_user",
  ]
  error_message_regex = [
    "operation error [^:]+: (AttachRolePolicy|PrepareAgent|PublishConnectionFunction|ActivatePipeline|SendActivationCode),",
    "operation error [^:]+: (CreateJob|StartJob|StartApplication|AssociateDefaultView|RegisterToWorkMail|Update\\w+),",
    "operation error [^:]+: (SetLoadBalancerPoliciesOfListener|ModifyDBClusterSnapshotAttribute|PutTable\\w+),",
    "inline policy failed",
  ]
}

# The provider deletes the role again when an inline policy is refused. Older versions do not, so a role that has a name
# is looked for.
doubt "role-taken-back" {
  action              = "create"
  type                = "aws_iam_role"
  outcome             = "not_made"
  error_message_regex = "operation error [^:]+: PutRolePolicy,"
  condition           = self.name == null
}

doubt "role-with-inline-policy" {
  action              = "create"
  type                = "aws_iam_role"
  outcome             = "made"
  error_message_regex = "operation error [^:]+: PutRolePolicy,"
}

doubt "read-back" {
  action              = "create"
  error_message_regex = "(^|[^,] )operation error [^:]+: (Batch|Admin)?(Get|Describe|List|Head|Search|Lookup|Query|Scan)"
}

doubt "tagging" {
  action              = "create"
  error_message_regex = "operation error [^:]+: (Tag\\w+|(Create|Add)Tags\\w*),"
  condition           = !endswith(type, "_tag")
}

# For any other type: a call that changes a part of the object, as PutWidgetPolicy does of an aws_widget, comes after the
# one that made it. The types that are listed begin with such a call.
doubt "part-of-the-object" {
  action              = "create"
  error_message_regex = "operation error "
  condition = can(regex(
    "operation error [^:]+: (Put|Attach|Modify|Update|Set|Add|Associate|Enable|Start|Publish|Prepare|Activate)\\w*(?i:${regex("[^_]*$", type)})[A-Z]",
    message,
  )) && !contains([
    "aws_account_primary_contact", "aws_autoscaling_notification", "aws_chime_voice_connector_logging",
    "aws_chime_voice_connector_streaming", "aws_cloudwatch_log_s3_table_integration_source",
    "aws_cognito_identity_pool_provider_principal_tag", "aws_ebs_default_kms_key", "aws_lakeformation_resource_lf_tags",
    "aws_lightsail_bucket_resource_access", "aws_notifications_organizations_access",
    "aws_route53domains_registered_domain", "aws_s3_bucket_inventory", "aws_s3_bucket_notification",
    "aws_s3control_object_lambda_access_point_policy", "aws_ses_domain_mail_from", "aws_shield_proactive_engagement",
    "aws_ssoadmin_permission_set_inline_policy",
  ], type)
}

# Only the last of the SDK's own attempts is told of. An earlier one may have got through before the network went down.
doubt "earlier-attempts" {
  action              = "create"
  error_message_regex = "exceeded maximum number of attempts.{0,200}request send failed"
  unless_regex        = "attempts, 1,"
}

# What is left is the first write. The service's reason for refusing it may well speak of reading or waiting.
doubt "first-write-refused" {
  action              = "create"
  outcome             = "not_made"
  error_message_regex = "operation error [^:]+: \\w+, https response error StatusCode: 4(0[0-79]|[12]\\d)"
  unless_regex = [
    "^(error )?(waiting for|reading) ", "(Internal|Timeout|Unavailable|Serv(er|ice)(Exception|Failure))\\w*:",
  ]
}
