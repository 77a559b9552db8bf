# Google Cloud's providers, and the types whose create can take an object over.

provider "google" "google-beta" {
  name_attributes = "self_link"
  label_arguments = ["effective_labels", "terraform_labels"]
  code_places     = "(?:[Qq]uota|limit|metric) '([^']*)'"

  id_prefix = "google"
  location  = ""

  # Another endpoint may be an emulator, and another universe is another cloud.
  realm = join(",", compact([
    for name, value in config : value if endswith(name, "_custom_endpoint") || name == "universe_domain"
  ]))

  fact "project" {
    attribute = "project"
    value = coalesce(
      config.project, env.GOOGLE_PROJECT, env.GOOGLE_CLOUD_PROJECT, env.GCLOUD_PROJECT, env.CLOUDSDK_CORE_PROJECT,
    )
  }

  fact "region" {
    attribute = "region"
    value     = coalesce(config.region, env.GOOGLE_REGION, env.GCLOUD_REGION, env.CLOUDSDK_COMPUTE_REGION)
  }

  fact "zone" {
    attribute = "zone"
    value     = coalesce(config.zone, env.GOOGLE_ZONE, env.GCLOUD_ZONE, env.CLOUDSDK_COMPUTE_ZONE)
  }
}

# These edit a policy or a list that was there before.
type "google_*_iam_policy" "google_*_iam_binding" "google_*_iam_member" { takes_over = true }
type "google_*_iam_audit_config" "google_*_organization_policy" "google_*_acl" { takes_over = true }
type "google_*_access_control" "google_bigquery_dataset_access" { takes_over = true }
type "google_access_context_manager_*gress_policy" { takes_over = true }
type "google_access_context_manager_service_perimeter_*resource" { takes_over = true }
type "google_compute_project_metadata*" "google_compute_router_nat*" "google_compute_router_peer" { takes_over = true }

# Settings, and objects that a create overwrites or takes as it finds them.
type "google_*_settings" "google_project_service" "google_billing_project_info" { takes_over = true }
type "google_binary_authorization_policy" "google_bigquery_bi_reservation" { takes_over = true }
type "google_app_engine_application*" "google_app_engine_service_split_traffic" { takes_over = true }
type "google_artifact_registry_project_config" "google_compute_network_peering_routes_config" { takes_over = true }
type "google_firebase_app_check_*_config" "google_firestore_field" "google_kms_*autokey_config" { takes_over = true }
type "google_logging_*_bucket_config" "google_storage_control_*_config" { takes_over = true }
type "google_storage_bucket_object" "google_dns_record_set" "google_gke_hub_feature" { takes_over = true }
type "google_sql_user" { takes_over = true }

type "google_service_account" "google_sourcerepo_repository" "google_cloud_identity_group_membership" {
  takes_over = self.create_ignore_already_exists == true
}

type "google_logging_project_sink" {
  takes_over = self.name == "_Default" || self.name == "_Required"
}

type "google_service_networking_connection" {
  takes_over = self.update_on_creation_fail == true
}

# The delete keeps the name, or cannot be taken back.
type "google_project" "google_kms_key_ring" "google_kms_crypto_key*" "google_*_iam_custom_role" { takes_over = true }
type "google_iam_workload_identity_pool*" "google_iam_workforce_pool*" { takes_over = true }
type "google_vmwareengine_private_cloud" { takes_over = true }
