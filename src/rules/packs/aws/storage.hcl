# Buckets, databases, file systems and registries. What holds data only `needs` other things, so that no relation
# replaces it.

type "aws_s3_bucket" {
  id            = "arn:${partition}:s3:::${self.bucket}"
  named_by      = "bucket"
  import_id     = self.bucket
  force_destroy = self.force_destroy
  lagging       = true

  lookup "aws_s3_objects" {
    arguments = { region = region, bucket = self.bucket }
    found     = result.keys
    id        = "arn:${partition}:s3:::${self.bucket}/${each}"
  }
}

# The provider drops a key's leading slashes and collapses the others.
type "aws_s3_object" "aws_s3_bucket_object" {
  id       = "arn:${partition}:s3:::${self.bucket}/${trimprefix(replace(trimprefix(self.key, "./"), "//+/", "/"), "/")}"
  named_by = "key"
  is_in "blocks" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_policy" {
  id         = "arn:${partition}:s3:::${self.bucket}#policy"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_acl" {
  id              = "arn:${partition}:s3:::${self.bucket}#acl"
  named_by        = "bucket"
  repeatable      = true
  lagging         = true
  survives_delete = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
  needs { id = "arn:${partition}:s3:::${self.bucket}#ownership-controls" }
}

type "aws_s3_bucket_versioning" {
  id         = "arn:${partition}:s3:::${self.bucket}#versioning"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_public_access_block" {
  id         = "arn:${partition}:s3:::${self.bucket}#public-access-block"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_ownership_controls" {
  id         = "arn:${partition}:s3:::${self.bucket}#ownership-controls"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_server_side_encryption_configuration" {
  id         = "arn:${partition}:s3:::${self.bucket}#encryption"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_lifecycle_configuration" {
  id         = "arn:${partition}:s3:::${self.bucket}#lifecycle"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_cors_configuration" {
  id         = "arn:${partition}:s3:::${self.bucket}#cors"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_website_configuration" {
  id         = "arn:${partition}:s3:::${self.bucket}#website"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_logging" {
  id         = "arn:${partition}:s3:::${self.bucket}#logging"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
  needs { id = "arn:${partition}:s3:::${self.target_bucket}" }
}

type "aws_s3_bucket_notification" {
  id         = "arn:${partition}:s3:::${self.bucket}#notification"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
  needs { id = [self.queue[*].queue_arn, self.topic[*].topic_arn, self.lambda_function[*].lambda_function_arn] }
}

type "aws_s3_bucket_replication_configuration" {
  id         = "arn:${partition}:s3:::${self.bucket}#replication"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
  needs { id = [self.role, "arn:${partition}:s3:::${self.bucket}#versioning"] }
}

type "aws_s3_bucket_accelerate_configuration" {
  id         = "arn:${partition}:s3:::${self.bucket}#accelerate"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_request_payment_configuration" {
  id         = "arn:${partition}:s3:::${self.bucket}#request-payment"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_object_lock_configuration" {
  id         = "arn:${partition}:s3:::${self.bucket}#object-lock"
  named_by   = "bucket"
  repeatable = true
  lagging    = true
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_metric" {
  id        = "arn:${partition}:s3:::${self.bucket}#metrics/${self.name}"
  named_by  = "name"
  import_id = "${self.bucket}:${self.name}"
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_inventory" {
  id        = "arn:${partition}:s3:::${self.bucket}#inventory/${self.name}"
  named_by  = "name"
  import_id = "${self.bucket}:${self.name}"
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_analytics_configuration" {
  id        = "arn:${partition}:s3:::${self.bucket}#analytics/${self.name}"
  named_by  = "name"
  import_id = "${self.bucket}:${self.name}"
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_s3_bucket_intelligent_tiering_configuration" {
  id        = "arn:${partition}:s3:::${self.bucket}#intelligent-tiering/${self.name}"
  named_by  = "name"
  import_id = "${self.bucket}:${self.name}"
  is_in "cascades" { id = "arn:${partition}:s3:::${self.bucket}" }
}

type "aws_dynamodb_table" {
  id        = "arn:${partition}:dynamodb:${region}:${account}:table/${self.name}"
  named_by  = "name"
  import_id = self.name
  lagging   = true
}

type "aws_dynamodb_table_item" {
  id = null
  is_in "cascades" { id = "arn:${partition}:dynamodb:${region}:${account}:table/${self.table_name}" }
}

type "aws_dynamodb_resource_policy" {
  id        = "${self.resource_arn}#policy"
  named_by  = "resource_arn"
  import_id = self.resource_arn
  is_in "cascades" { id = self.resource_arn }
}

type "aws_db_instance" {
  id        = "arn:${partition}:rds:${region}:${account}:db:${lower(self.identifier)}"
  named_by  = "identifier"
  import_id = self.identifier
  needs {
    id = [
      "arn:${partition}:rds:${region}:${account}:subgrp:${self.db_subnet_group_name}",
      "arn:${partition}:rds:${region}:${account}:pg:${self.parameter_group_name}",
      "arn:${partition}:rds:${region}:${account}:og:${self.option_group_name}",
      self.monitoring_role_arn,
    ]
  }
  needs {
    id            = [for id in self.vpc_security_group_ids : "ec2:${region}:${id}"]
    blocks_delete = true
  }
}

type "aws_rds_cluster" {
  id        = "arn:${partition}:rds:${region}:${account}:cluster:${lower(self.cluster_identifier)}"
  named_by  = "cluster_identifier"
  import_id = self.cluster_identifier
  needs {
    id = [
      "arn:${partition}:rds:${region}:${account}:subgrp:${self.db_subnet_group_name}",
      "arn:${partition}:rds:${region}:${account}:cluster-pg:${self.db_cluster_parameter_group_name}",
    ]
  }
  needs {
    id            = [for id in self.vpc_security_group_ids : "ec2:${region}:${id}"]
    blocks_delete = true
  }
}

type "aws_rds_cluster_instance" {
  id        = "arn:${partition}:rds:${region}:${account}:db:${lower(self.identifier)}"
  named_by  = "identifier"
  import_id = self.identifier
  is_in "blocks" { id = "arn:${partition}:rds:${region}:${account}:cluster:${lower(self.cluster_identifier)}" }
  needs {
    id = [
      "arn:${partition}:rds:${region}:${account}:pg:${self.db_parameter_group_name}",
      self.monitoring_role_arn,
    ]
  }
}

type "aws_db_subnet_group" {
  id        = "arn:${partition}:rds:${region}:${account}:subgrp:${self.name}"
  named_by  = "name"
  import_id = self.name
  needs { id = [for id in self.subnet_ids : "ec2:${region}:${id}"] }
}

type "aws_db_parameter_group" {
  id              = "arn:${partition}:rds:${region}:${account}:pg:${self.name}"
  named_by        = "name"
  import_id       = self.name
  survives_delete = self.skip_destroy
}

type "aws_rds_cluster_parameter_group" {
  id        = "arn:${partition}:rds:${region}:${account}:cluster-pg:${self.name}"
  named_by  = "name"
  import_id = self.name
}

type "aws_db_option_group" {
  id              = "arn:${partition}:rds:${region}:${account}:og:${self.name}"
  named_by        = "name"
  import_id       = self.name
  survives_delete = self.skip_destroy
}

type "aws_db_proxy" {
  id        = "rds:${region}:${account}:proxy/${self.name}"
  named_by  = "name"
  import_id = self.name
  needs { id = [self.role_arn, [for id in self.vpc_security_group_ids : "ec2:${region}:${id}"]] }
}

type "aws_elasticache_cluster" {
  id        = "arn:${partition}:elasticache:${region}:${account}:cluster:${lower(self.cluster_id)}"
  named_by  = "cluster_id"
  import_id = self.cluster_id
  needs {
    id = [
      "arn:${partition}:elasticache:${region}:${account}:subnetgroup:${self.subnet_group_name}",
      "arn:${partition}:elasticache:${region}:${account}:parametergroup:${self.parameter_group_name}",
    ]
  }
  needs {
    id            = [for id in self.security_group_ids : "ec2:${region}:${id}"]
    blocks_delete = true
  }
}

type "aws_elasticache_replication_group" {
  id        = "arn:${partition}:elasticache:${region}:${account}:replicationgroup:${lower(self.replication_group_id)}"
  named_by  = "replication_group_id"
  import_id = self.replication_group_id
  needs {
    id = [
      "arn:${partition}:elasticache:${region}:${account}:subnetgroup:${self.subnet_group_name}",
      "arn:${partition}:elasticache:${region}:${account}:parametergroup:${self.parameter_group_name}",
    ]
  }
  needs {
    id            = [for id in self.security_group_ids : "ec2:${region}:${id}"]
    blocks_delete = true
  }
}

type "aws_elasticache_subnet_group" {
  id        = "arn:${partition}:elasticache:${region}:${account}:subnetgroup:${lower(self.name)}"
  named_by  = "name"
  import_id = self.name
  needs { id = [for id in self.subnet_ids : "ec2:${region}:${id}"] }
}

type "aws_elasticache_parameter_group" {
  id        = "arn:${partition}:elasticache:${region}:${account}:parametergroup:${lower(self.name)}"
  named_by  = "name"
  import_id = self.name
}

type "aws_redshift_subnet_group" {
  id        = "arn:${partition}:redshift:${region}:${account}:subnetgroup:${self.name}"
  named_by  = "name"
  import_id = self.name
  needs { id = [for id in self.subnet_ids : "ec2:${region}:${id}"] }
}

type "aws_opensearch_domain" "aws_elasticsearch_domain" {
  id        = "arn:${partition}:es:${region}:${account}:domain/${self.domain_name}"
  named_by  = "domain_name"
  import_id = self.domain_name
}

type "aws_efs_file_system" {
  id = "efs:${region}:${self.id}"
}

type "aws_efs_mount_target" {
  id       = ["efs:${region}:${self.id}", "efs:${region}:${self.file_system_id}/${self.subnet_id}"]
  named_by = "subnet_id"
  is_in "blocks" { id = ["efs:${region}:${self.file_system_id}", "ec2:${region}:${self.subnet_id}"] }
  needs {
    id            = [for id in self.security_groups : "ec2:${region}:${id}"]
    blocks_delete = true
  }
}

type "aws_efs_access_point" {
  id = "efs:${region}:${self.id}"
  is_in "cascades" { id = "efs:${region}:${self.file_system_id}" }
}

type "aws_ecr_repository" {
  id            = "arn:${partition}:ecr:${region}:${account}:repository/${self.name}"
  named_by      = "name"
  import_id     = self.name
  force_destroy = self.force_delete
  lagging       = true

  lookup "aws_ecr_images" {
    arguments = { region = region, repository_name = self.name }
    found     = result.image_ids[*].image_digest
    id        = "arn:${partition}:ecr:${region}:${account}:repository/${self.name}@${each}"
  }
}

type "aws_ecr_repository_policy" {
  id        = "arn:${partition}:ecr:${region}:${account}:repository/${self.repository}#policy"
  named_by  = "repository"
  import_id = self.repository
  is_in "cascades" { id = "arn:${partition}:ecr:${region}:${account}:repository/${self.repository}" }
}

type "aws_ecr_lifecycle_policy" {
  id        = "arn:${partition}:ecr:${region}:${account}:repository/${self.repository}#lifecycle"
  named_by  = "repository"
  import_id = self.repository
  is_in "cascades" { id = "arn:${partition}:ecr:${region}:${account}:repository/${self.repository}" }
}

type "aws_glue_catalog_database" {
  id       = "glue:${region}:${coalesce(self.catalog_id, account)}:database/${self.name}"
  named_by = "name"
}

type "aws_glue_catalog_table" {
  id       = "glue:${region}:${coalesce(self.catalog_id, account)}:table/${self.database_name}/${self.name}"
  named_by = "name"
  is_in "cascades" { id = "glue:${region}:${coalesce(self.catalog_id, account)}:database/${self.database_name}" }
}
