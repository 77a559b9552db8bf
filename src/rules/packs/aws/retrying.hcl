# AWS types whose half-made objects may be finished by an update, and those whose updates may be sent twice.
# A mark needs evidence: the provider's source, and a sweep that refuses each write once.

# The create goes on to set attributes that the read sees and the update sets. IPv6 blocks and IPAM pools have waits
# and arguments that only the create handles.
type "aws_vpc" {
  finish_in_place = alltrue([
    self.assign_generated_ipv6_cidr_block != true, self.ipv6_cidr_block == null, self.ipv6_ipam_pool_id == null,
    self.ipv6_netmask_length == null, self.ipv6_cidr_block_network_border_group == null, self.ipv4_ipam_pool_id == null,
  ])
}

# So does a subnet's. Its create alone waits for an IPv6 block.
type "aws_subnet" {
  finish_in_place = self.ipv6_cidr_block == null && self.ipv6_ipam_pool_id == null && self.ipv6_native != true
}

# Not marked, although they take minutes: databases, caches, EKS, instances, NAT gateways and certificates. Only their
# create waits until they are ready, and before that an endpoint or an address may be missing from what a read returns.
# Nor SNS topics: only the create writes a sample rate of 0, which a read cannot tell from none.
# Nor load balancers: a read keeps the planned value of an attribute that the API does not list, so none would be sent.

# One write makes the whole object. At most its tags follow, and every update sets those.
type "aws_ssm_parameter" "aws_secretsmanager_secret_version" "aws_kms_alias" "aws_sqs_queue" "aws_ebs_volume" {
  finish_in_place = true
}
type "aws_iam_user" "aws_iam_group" "aws_iam_policy" "aws_iam_role_policy_attachment" "aws_db_subnet_group" {
  finish_in_place = true
}
type "aws_cloudwatch_event_bus" "aws_cloudwatch_event_rule" "aws_cloudwatch_event_target" "aws_route53_record" {
  finish_in_place = true
}
type "aws_ecr_repository" "aws_ecr_lifecycle_policy" "aws_ecs_cluster" "aws_s3_object" "aws_api_gateway_integration" {
  finish_in_place = true
}
type "aws_cloudfront_distribution" {
  finish_in_place = true
}

# The same, but over HTTP the create also waits for a confirmation.
type "aws_sns_topic_subscription" {
  finish_in_place = !startswith(self.protocol, "http")
}

# The same, but no read sees `publish`, so finishing an adopted one would publish again.
type "aws_sfn_state_machine" {
  finish_in_place = self.publish != true
}

# The create and the update make the same single call.
type "aws_iam_role_policy" "aws_iam_user_policy" "aws_iam_group_policy" "aws_ecr_repository_policy" {
  finish_in_place = true
}
type "aws_sqs_queue_policy" "aws_sns_topic_policy" "aws_cloudwatch_log_metric_filter" {
  finish_in_place = true
}
type "aws_appautoscaling_target" "aws_appautoscaling_policy" {
  finish_in_place = true
}
type "aws_s3_bucket_policy" "aws_s3_bucket_public_access_block" "aws_s3_bucket_ownership_controls" {
  finish_in_place = true
}
type "aws_s3_bucket_versioning" "aws_s3_bucket_notification" "aws_s3_bucket_server_side_encryption_configuration" {
  finish_in_place = true
}
type "aws_s3_bucket_cors_configuration" "aws_s3_bucket_website_configuration" "aws_s3_bucket_lifecycle_configuration" {
  finish_in_place = true
}

# The create ends by running the update, and the read sees all that this sets.
type "aws_s3_bucket" "aws_db_parameter_group" {
  finish_in_place = true
}

# The create first revokes every rule. An update revokes only in a direction for which rules are configured.
type "aws_default_security_group" {
  finish_in_place = length(self.ingress) > 0 && length(self.egress) > 0
}

# Each later step of the create sets an argument that the read sees and the update sets.
type "aws_kms_key" {
  finish_in_place = true # Rotation, and whether it is enabled.
}
type "aws_secretsmanager_secret" {
  finish_in_place = true # The policy.
}
type "aws_cloudwatch_log_group" {
  finish_in_place = true # Retention.
}
type "aws_iam_role" "aws_iam_instance_profile" {
  finish_in_place = true # Inline and managed policies; the role.
}
type "aws_internet_gateway" "aws_route_table" {
  finish_in_place = true # The attachment; routes and propagation.
}
type "aws_route53_zone" {
  finish_in_place = true # Tags, further VPCs and accelerated recovery.
}
type "aws_efs_file_system" {
  finish_in_place = true # Lifecycle policies and protection.
}
type "aws_kinesis_stream" {
  finish_in_place = true # Retention, metrics and encryption.
}
type "aws_lb_listener" "aws_alb_listener" {
  finish_in_place = true # Attributes.
}

# The same for expiry and backups. Replicas, restores and imports have steps and waits that only the create takes.
type "aws_dynamodb_table" {
  finish_in_place = alltrue([
    length(self.replica) == 0, length(self.import_table) == 0, self.restore_source_name == null,
    self.restore_source_table_arn == null, self.restore_backup_arn == null,
  ])
}

# The update publishes a version only if it also changes the code or the settings, so what remains of one may not.
# Each call sets whole values, and Lambda publishes nothing that is the same as the last version.
type "aws_lambda_function" {
  repeat_update = true
}
