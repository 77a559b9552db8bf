# AWS types whose half-made objects are never deleted, since the object may not be ours or the delete may do harm.
# `aws_default_*` is in any.hcl. The lists follow the first write of each create in version 6.58 of the provider.

# These calls succeed on a name that is taken. A generated name is nobody else's.
# So does that of an SNS topic, which is left out because its name is looked up before its create.
type "aws_sqs_queue" "aws_cloudwatch_event_rule" "aws_cloudwatch_metric_stream" "aws_iam_role_policy" {
  takes_over = self.name != null
}
type "aws_iam_user_policy" "aws_iam_group_policy" "aws_sfn_state_machine" "aws_elb" {
  takes_over = self.name != null
}

type "aws_cloudwatch_event_target" {
  takes_over = self.target_id != null
}

type "aws_ecs_cluster" "aws_glacier_vault" "aws_iot_thing" "aws_sfn_activity" "aws_sfn_alias" { takes_over = true }
type "aws_sns_topic_subscription" "aws_lb_listener" "aws_alb_listener" "aws_vpn_connection" { takes_over = true }
type "aws_appautoscaling_target" "aws_service_discovery_instance" "aws_iam_account_alias" { takes_over = true }
type "aws_eip_association" "aws_iam_policy_attachment" "aws_iam_*_policy_attachment" { takes_over = true }
type "aws_iam_*group_membership" "aws_ec2_tag" "aws_ecs_tag" "aws_dynamodb_tag" { takes_over = true }
type "aws_autoscaling_group_tag" "aws_organizations_tag" "aws_secretsmanager_tag" { takes_over = true }
type "aws_transfer_tag" { takes_over = true }

# In us-east-1, CreateBucket succeeds on a bucket that the account owns. The provider looks first, but goes on if it may
# not.
type "aws_s3_bucket" {
  takes_over = self.bucket != null && (self.region == null || self.region == "us-east-1")
}

type "aws_ssm_parameter" {
  takes_over = self.overwrite == true
}

type "aws_route53_record" {
  takes_over = self.allow_overwrite == true
}

# A deleted secret keeps its name through its recovery window.
type "aws_secretsmanager_secret" {
  takes_over = self.recovery_window_in_days != 0
}

# The delete only schedules or deprecates, or gives up what was paid for.
type "aws_kms_key" "aws_kms_external_key" "aws_kms_replica_*key" { takes_over = true }
type "aws_acmpca_certificate_authority" "aws_organizations_account" { takes_over = true }
type "aws_organizations_organization" "aws_route53domains_domain" "aws_swf_domain" { takes_over = true }
type "aws_glacier_vault_lock" "aws_dynamodb_global_table" "aws_shield_subscription" { takes_over = true }
type "aws_ec2_capacity_block_reservation" "aws_elasticache_reserved_cache_node" { takes_over = true }
type "aws_rds_reserved_instance" { takes_over = true }

# The first write is a Put, Update, Set, Modify, Enable or Accept, which works on whatever is there.
type "aws_*_accepter" "aws_*_access_point_policy" "aws_*_account_setting*" "aws_*_admin_account" { takes_over = true }
type "aws_*_exclusive" "aws_*_organization_configuration" "aws_*_resource_policy" "aws_account_*" { takes_over = true }
type "aws_chime_voice_connector_*ion" "aws_cloudwatch_log_delivery_*" "aws_config_organization_*" { takes_over = true }
type "aws_guardduty_*_feature" "aws_lambda_function_*_config" "aws_lex_*" { takes_over = true }
type "aws_pinpoint_*_channel" "aws_s3_bucket_*" "aws_s3tables_*_policy" { takes_over = true }
type "aws_s3tables_*_replication" "aws_ses_identity_*" "aws_sesv2_*_attributes" { takes_over = true }
type "aws_xray_*_config" "aws_acmpca_policy" "aws_ami_launch_permission" { takes_over = true }
type "aws_api_gateway_account" "aws_api_gateway_gateway_response" "aws_api_gateway_integration" { takes_over = true }
type "aws_api_gateway_integration_response" "aws_api_gateway_method_response" { takes_over = true }
type "aws_api_gateway_method_settings" "aws_api_gateway_rest_api_policy" { takes_over = true }
type "aws_api_gateway_rest_api_put" "aws_appautoscaling_policy" { takes_over = true }
type "aws_appautoscaling_scheduled_action" { takes_over = true }
type "aws_arczonalshift_autoshift_observer_notification_status" "aws_autoscaling_lifecycle_hook" { takes_over = true }
type "aws_autoscaling_notification" "aws_autoscaling_policy" "aws_autoscaling_schedule" { takes_over = true }
type "aws_backup_global_settings" "aws_backup_region_settings" { takes_over = true }
type "aws_backup_vault_lock_configuration" "aws_backup_vault_notifications" { takes_over = true }
type "aws_backup_vault_policy" "aws_bedrock_model_invocation_logging_configuration" { takes_over = true }
type "aws_bedrock_use_case_for_model_access" "aws_bedrockagentcore_token_vault_cmk" { takes_over = true }
type "aws_ce_cost_allocation_tag" "aws_chime_voice_connector_logging" { takes_over = true }
type "aws_chime_voice_connector_streaming" "aws_chime_voice_connector_termination_credentials" { takes_over = true }
type "aws_chimesdkvoice_global_settings" "aws_cloudfrontkeyvaluestore_key" { takes_over = true }
type "aws_cloudsearch_domain_service_access_policy" "aws_cloudwatch_alarm_mute_rule" { takes_over = true }
type "aws_cloudwatch_composite_alarm" "aws_cloudwatch_contributor_insight_rule" { takes_over = true }
type "aws_cloudwatch_contributor_managed_insight_rule" "aws_cloudwatch_dashboard" { takes_over = true }
type "aws_cloudwatch_event_bus_policy" "aws_cloudwatch_event_permission" { takes_over = true }
type "aws_cloudwatch_log_account_policy" "aws_cloudwatch_log_data_protection_policy" { takes_over = true }
type "aws_cloudwatch_log_destination" "aws_cloudwatch_log_destination_policy" { takes_over = true }
type "aws_cloudwatch_log_index_policy" "aws_cloudwatch_log_metric_filter" { takes_over = true }
type "aws_cloudwatch_log_storage_tier_policy" "aws_cloudwatch_log_subscription_filter" { takes_over = true }
type "aws_cloudwatch_log_transformer" "aws_cloudwatch_metric_alarm" { takes_over = true }
type "aws_codeartifact_domain_permissions_policy" { takes_over = true }
type "aws_codeartifact_repository_permissions_policy" "aws_codecommit_trigger" { takes_over = true }
type "aws_codepipeline_webhook" "aws_cognito_identity_pool_provider_principal_tag" { takes_over = true }
type "aws_cognito_identity_pool_roles_attachment" "aws_cognito_log_delivery_configuration" { takes_over = true }
type "aws_cognito_managed_user_pool_client" "aws_cognito_risk_configuration" { takes_over = true }
type "aws_cognito_user_pool_ui_customization" "aws_computeoptimizer_enrollment_status" { takes_over = true }
type "aws_computeoptimizer_recommendation_preferences" "aws_config_aggregate_authorization" { takes_over = true }
type "aws_config_config_rule" "aws_config_configuration_aggregator" { takes_over = true }
type "aws_config_configuration_recorder" "aws_config_configuration_recorder_status" { takes_over = true }
type "aws_config_conformance_pack" "aws_config_delivery_channel" { takes_over = true }
type "aws_config_remediation_configuration" "aws_config_retention_configuration" { takes_over = true }
type "aws_connect_user_hierarchy_structure" "aws_controltower_baseline" { takes_over = true }
type "aws_controltower_control" "aws_costoptimizationhub_enrollment_status" { takes_over = true }
type "aws_costoptimizationhub_preferences" "aws_cur_report_definition" { takes_over = true }
type "aws_datapipeline_pipeline_definition" "aws_datazone_environment_blueprint_configuration" { takes_over = true }
type "aws_devopsguru_event_sources_config" "aws_devopsguru_resource_collection" { takes_over = true }
type "aws_devopsguru_service_integration" "aws_directory_service_radius_settings" { takes_over = true }
type "aws_dsql_cluster_peering" "aws_dx_connection_confirmation" "aws_dx_gateway_association" { takes_over = true }
type "aws_dynamodb_contributor_insights" "aws_dynamodb_kinesis_streaming_destination" { takes_over = true }
type "aws_ebs_encryption_by_default" "aws_ebs_fast_snapshot_restore" { takes_over = true }
type "aws_ebs_snapshot_block_public_access" "aws_ec2_allowed_images_settings" { takes_over = true }
type "aws_ec2_availability_zone_group" "aws_ec2_image_block_public_access" { takes_over = true }
type "aws_ec2_instance_metadata_defaults" "aws_ec2_instance_state" { takes_over = true }
type "aws_ec2_managed_prefix_list_entry" "aws_ec2_serial_console_access" { takes_over = true }
type "aws_ec2_transit_gateway_route_table_propagation" "aws_ecr_lifecycle_policy" { takes_over = true }
type "aws_ecr_registry_policy" "aws_ecr_registry_scanning_configuration" { takes_over = true }
type "aws_ecr_replication_configuration" "aws_ecr_repository_policy" { takes_over = true }
type "aws_ecrpublic_repository_policy" "aws_ecs_cluster_capacity_providers" { takes_over = true }
type "aws_efs_backup_policy" "aws_efs_file_system_policy" "aws_eip_domain_name" { takes_over = true }
type "aws_elasticache_user_group_association" "aws_elasticsearch_domain_policy" { takes_over = true }
type "aws_elasticsearch_domain_saml_options" "aws_emr_block_public_access_configuration" { takes_over = true }
type "aws_emr_managed_scaling_policy" "aws_glue_data_catalog_encryption_settings" { takes_over = true }
type "aws_grafana_role_association" "aws_grafana_workspace_saml_configuration" { takes_over = true }
type "aws_iam_account_password_policy" "aws_iam_organizations_features" { takes_over = true }
type "aws_iam_outbound_web_identity_federation" "aws_iam_security_token_service_preferences" { takes_over = true }
type "aws_inspector2_enabler" "aws_iot_event_configurations" "aws_iot_indexing_configuration" { takes_over = true }
type "aws_iot_logging_options" "aws_kms_key_policy" "aws_lakeformation_data_lake_settings" { takes_over = true }
type "aws_lambda_provisioned_concurrency_config" "aws_lambda_runtime_management_config" { takes_over = true }
type "aws_licensemanager_association" "aws_lightsail_bucket_resource_access" { takes_over = true }
type "aws_lightsail_instance_public_ports" "aws_lightsail_lb_https_redirection_policy" { takes_over = true }
type "aws_lightsail_lb_stickiness_policy" "aws_load_balancer_backend_server_policy" { takes_over = true }
type "aws_load_balancer_listener_policy" "aws_macie2_account" { takes_over = true }
type "aws_macie2_classification_export_configuration" "aws_main_route_table_association" { takes_over = true }
type "aws_media_store_container_policy" "aws_msk_cluster_policy" "aws_network_acl_association" { takes_over = true }
type "aws_network_interface_sg_attachment" "aws_networkfirewall_logging_configuration" { takes_over = true }
type "aws_networkmanager_attachment_routing_policy_label" { takes_over = true }
type "aws_networkmanager_core_network_policy_attachment" "aws_notifications_organizations_access" { takes_over = true }
type "aws_oam_sink_policy" "aws_opensearch_domain_policy" "aws_opensearch_domain_saml_options" { takes_over = true }
type "aws_organizations_aws_service_access" "aws_pinpoint_event_stream" { takes_over = true }
type "aws_prometheus_scraper_logging_configuration" "aws_prometheus_workspace_configuration" { takes_over = true }
type "aws_quicksight_ip_restriction" "aws_quicksight_key_registration" { takes_over = true }
type "aws_quicksight_role_custom_permission" "aws_quicksight_user_custom_permission" { takes_over = true }
type "aws_ram_sharing_with_organization" "aws_rds_certificate" "aws_rds_instance_state" { takes_over = true }
type "aws_redshift_cluster_iam_roles" "aws_redshift_logging" "aws_redshift_snapshot_copy" { takes_over = true }
type "aws_redshift_snapshot_schedule_association" "aws_route53_hosted_zone_dnssec" { takes_over = true }
type "aws_route53_resolver_config" "aws_route53_resolver_dnssec_config" { takes_over = true }
type "aws_route53_resolver_firewall_config" "aws_route53domains_registered_domain" { takes_over = true }
type "aws_rum_metrics_destination" "aws_s3_account_public_access_block" "aws_s3_object" { takes_over = true }
type "aws_s3_object_copy" "aws_s3control_bucket_lifecycle_configuration" { takes_over = true }
type "aws_s3control_bucket_policy" "aws_s3control_directory_bucket_access_point_scope" { takes_over = true }
type "aws_s3control_storage_lens_configuration" "aws_s3files_file_system_policy" { takes_over = true }
type "aws_s3files_synchronization_configuration" "aws_s3vectors_vector_bucket_policy" { takes_over = true }
type "aws_sagemaker_model_package_group_policy" "aws_sagemaker_servicecatalog_portfolio_status" { takes_over = true }
type "aws_schemas_registry_policy" "aws_secretsmanager_secret_policy" { takes_over = true }
type "aws_secretsmanager_secret_rotation" "aws_secretsmanager_secret_version" { takes_over = true }
type "aws_securityhub_account" "aws_securityhub_account_v2" { takes_over = true }
type "aws_securityhub_product_subscription" "aws_securityhub_standards_control" { takes_over = true }
type "aws_securityhub_standards_control_association" "aws_securityhub_standards_subscription" { takes_over = true }
type "aws_servicecatalog_organizations_access" "aws_servicequotas_template" { takes_over = true }
type "aws_ses_active_receipt_rule_set" "aws_ses_domain_dkim" "aws_ses_domain_identity" { takes_over = true }
type "aws_ses_domain_mail_from" "aws_ses_email_identity" "aws_sesv2_dedicated_ip_assignment" { takes_over = true }
type "aws_shield_application_layer_automatic_response" "aws_snapshot_create_volume_permission" { takes_over = true }
type "aws_sns_sms_preferences" "aws_sns_topic_data_protection_policy" "aws_sns_topic_policy" { takes_over = true }
type "aws_sqs_queue_policy" "aws_sqs_queue_redrive_allow_policy" "aws_sqs_queue_redrive_policy" { takes_over = true }
type "aws_ssm_service_setting" "aws_ssmcontacts_plan" "aws_ssoadmin_application_access_scope" { takes_over = true }
type "aws_ssoadmin_application_assignment_configuration" { takes_over = true }
type "aws_ssoadmin_permission_set_inline_policy" "aws_ssoadmin_permissions_boundary_attachment" { takes_over = true }
type "aws_transfer_web_app_customization" "aws_uxc_account_customizations" { takes_over = true }
type "aws_verifiedaccess_instance_logging_configuration" "aws_verifiedpermissions_schema" { takes_over = true }
type "aws_vpc_block_public_access_options" "aws_vpc_endpoint_policy" { takes_over = true }
type "aws_vpc_endpoint_private_dns" "aws_vpc_endpoint_route_table_association" { takes_over = true }
type "aws_vpc_endpoint_security_group_association" "aws_vpc_endpoint_service_allowed_principal" { takes_over = true }
type "aws_vpc_endpoint_subnet_association" "aws_vpc_network_performance_metric_subscription" { takes_over = true }
type "aws_vpc_peering_connection_options" "aws_vpc_route_server_propagation" { takes_over = true }
type "aws_vpclattice_auth_policy" "aws_vpn_gateway_route_propagation" { takes_over = true }
type "aws_wafv2_web_acl_logging_configuration" "aws_wafv2_web_acl_rule" { takes_over = true }
type "aws_wafv2_web_acl_rule_group_association" "aws_xray_indexing_rule" { takes_over = true }
type "aws_xray_trace_segment_destination" { takes_over = true }
