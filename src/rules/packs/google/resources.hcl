# Google Cloud's objects, each under its relative resource name, which is also its import id unless the entry differs.

locals {
  project  = "projects/${project}"
  global   = "${local.project}/global"
  regional = "${local.project}/regions/${region}"
  zonal    = "${local.project}/zones/${zone}"
  located  = "${local.project}/locations/${self.location}"

  is_abandoned = self.deletion_policy == "ABANDON"

  # An argument may give a link, a relative name, or a name in the object's own project.
  network = try(regex("projects/.+", self.network), "${local.global}/networks/${basename(self.network)}")

  # The API that the type needs, by the word after "google_".
  apis = {
    artifact        = "artifactregistry"
    bigquery        = "bigquery"
    cloudfunctions  = "cloudfunctions"
    cloudfunctions2 = "cloudfunctions"
    compute         = "compute"
    container       = "container"
    dns             = "dns"
    firestore       = "firestore"
    iam             = "iam"
    kms             = "cloudkms"
    logging         = "logging"
    pubsub          = "pubsub"
    redis           = "redis"
    secret          = "secretmanager"
    spanner         = "spanner"
    sql             = "sqladmin"
    vpc             = "vpcaccess"
  }
  api = "${local.project}/services/${local.apis[split("_", type)[1]]}.googleapis.com"
}

type "google_project" {
  id              = "projects/${self.project_id}"
  named_by        = "project_id"
  import_id       = self.project_id
  survives_delete = local.is_abandoned
}

# Modules often enable the same service, which does no harm.
type "google_project_service" {
  id              = "${local.project}/services/${self.service}"
  named_by        = "service"
  import_id       = "${project}/${self.service}"
  survives_delete = self.disable_on_destroy != true || local.is_abandoned
  may_share       = true
  is_in "cascades" { id = local.project }
}

type "google_project_iam_custom_role" {
  id              = "${local.project}/roles/${self.role_id}"
  named_by        = "role_id"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
}

locals {
  # The address of an account in a project such as "example.com:shop" is another, which is not predicted.
  email = "${self.account_id}@${regex("^[^:]+$", project)}.iam.gserviceaccount.com"
}

type "google_service_account" {
  id              = "serviceAccounts/${local.email}"
  named_by        = "account_id"
  import_id       = "${local.project}/${id}"
  survives_delete = local.is_abandoned
  may_share       = self.create_ignore_already_exists
  is_in "cascades" { id = local.project }
}

type "google_service_account_key" {
  id              = self.name
  survives_delete = local.is_abandoned
  is_in "cascades" { id = "serviceAccounts/${basename(self.service_account_id)}" }
}

type "google_iam_workload_identity_pool" {
  id              = "${local.project}/locations/global/workloadIdentityPools/${self.workload_identity_pool_id}"
  named_by        = "workload_identity_pool_id"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_iam_workload_identity_pool_provider" {
  id              = "${local.project}/locations/global/workloadIdentityPools/${self.workload_identity_pool_id}/providers/${self.workload_identity_pool_provider_id}"
  named_by        = "workload_identity_pool_provider_id"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = "${local.project}/locations/global/workloadIdentityPools/${self.workload_identity_pool_id}" }
  needs { id = local.api }
}

type "google_compute_network" {
  id              = "${local.global}/networks/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_compute_subnetwork" {
  id              = "${local.regional}/subnetworks/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  is_in "blocks" { id = local.network }
  needs { id = local.api }
}

type "google_compute_firewall" {
  id              = "${local.global}/firewalls/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.network }
  needs { id = local.api }
}

type "google_compute_route" {
  id              = "${local.global}/routes/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  is_in "blocks" { id = local.network }
  needs { id = local.api }
}

type "google_compute_router" {
  id              = "${local.regional}/routers/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  is_in "blocks" { id = local.network }
  needs { id = local.api }
}

type "google_compute_router_nat" {
  id              = "${local.regional}/routers/${self.router}/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = "${local.regional}/routers/${self.router}" }
  needs { id = local.api }
}

type "google_compute_network_peering" {
  id              = "${regex("projects/.+", self.network)}/peerings/${self.name}"
  named_by        = "name"
  import_id       = "${regex("projects/([^/]+)/", self.network)[0]}/${basename(self.network)}/${self.name}"
  survives_delete = local.is_abandoned
  needs { id = [regex("projects/.+", self.network), regex("projects/.+", self.peer_network)] }
}

type "google_compute_address" {
  id              = "${local.regional}/addresses/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = regex("projects/.+", self.subnetwork) }
  needs { id = local.api }
}

type "google_compute_global_address" {
  id              = "${local.global}/addresses/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.network }
  needs { id = local.api }
}

type "google_compute_instance" {
  id              = "${local.zonal}/instances/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = [for it in self.network_interface : regex("projects/.+", it.subnetwork)] }
  needs { id = local.api }
}

type "google_compute_disk" {
  id              = "${local.zonal}/disks/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_compute_instance_template" {
  id        = "${local.global}/instanceTemplates/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_compute_instance_group_manager" {
  id              = "${local.zonal}/instanceGroupManagers/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs {
    id            = [for it in self.version : regex("projects/[^?]+", it.instance_template)]
    blocks_delete = true
  }
  needs { id = local.api }
}

type "google_compute_region_instance_group_manager" {
  id              = "${local.regional}/instanceGroupManagers/${self.name}"
  named_by        = "name"
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs {
    id            = [for it in self.version : regex("projects/[^?]+", it.instance_template)]
    blocks_delete = true
  }
  needs { id = local.api }
}

type "google_compute_autoscaler" {
  id              = "${local.zonal}/autoscalers/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = regex("projects/.+", self.target) }
  needs { id = local.api }
}

type "google_compute_health_check" {
  id              = "${local.global}/healthChecks/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_compute_region_health_check" {
  id              = "${local.regional}/healthChecks/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_compute_backend_service" {
  id              = "${local.global}/backendServices/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs {
    id            = [for link in self.health_checks : regex("projects/.+", link)]
    blocks_delete = true
  }
  needs { id = local.api }
}

type "google_compute_region_backend_service" {
  id              = "${local.regional}/backendServices/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs {
    id            = [for link in self.health_checks : regex("projects/.+", link)]
    blocks_delete = true
  }
  needs { id = local.api }
}

type "google_compute_backend_bucket" {
  id              = "${local.global}/backendBuckets/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = "buckets/${self.bucket_name}" }
  needs { id = local.api }
}

type "google_compute_region_network_endpoint_group" {
  id              = "${local.regional}/networkEndpointGroups/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_compute_url_map" {
  id              = "${local.global}/urlMaps/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs {
    id            = regex("projects/.+", self.default_service)
    blocks_delete = true
  }
  needs { id = local.api }
}

type "google_compute_target_http_proxy" {
  id              = "${local.global}/targetHttpProxies/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs {
    id            = regex("projects/.+", self.url_map)
    blocks_delete = true
  }
  needs { id = local.api }
}

type "google_compute_target_https_proxy" {
  id              = "${local.global}/targetHttpsProxies/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs {
    id            = [regex("projects/.+", self.url_map), [for link in self.ssl_certificates : regex("projects/.+", link)]]
    blocks_delete = true
  }
  needs { id = local.api }
}

type "google_compute_ssl_certificate" "google_compute_managed_ssl_certificate" {
  id              = "${local.global}/sslCertificates/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_compute_forwarding_rule" {
  id              = "${local.regional}/forwardingRules/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_timestamp
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = [regex("projects/.+", self.target), regex("projects/.+", self.backend_service)] }
  needs { id = local.api }
}

type "google_compute_global_forwarding_rule" {
  id              = "${local.global}/forwardingRules/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = regex("projects/.+", self.target) }
  needs { id = local.api }
}

type "google_compute_security_policy" {
  id              = "${local.global}/securityPolicies/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_vpc_access_connector" {
  id              = "${local.project}/locations/${region}/connectors/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.network }
  needs { id = local.api }
}

type "google_container_cluster" {
  id              = "${local.located}/clusters/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = [local.network, regex("projects/.+", self.subnetwork)] }
  needs { id = local.api }
}

locals {
  cluster = try(regex("^projects/[^/]+/locations/[^/]+/clusters/[^/]+$", self.cluster), "${local.located}/clusters/${self.cluster}")
}

type "google_container_node_pool" {
  id              = "${local.cluster}/nodePools/${self.name}"
  named_by        = "name"
  import_id       = join("/", regex("^projects/([^/]+)/locations/([^/]+)/clusters/([^/]+)/nodePools/([^/]+)$", id))
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.cluster }
}

type "google_storage_bucket" {
  id              = "buckets/${self.name}"
  named_by        = "name"
  import_id       = "${project}/${self.name}"
  created_at      = self.time_created
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
}

type "google_storage_bucket_object" {
  id              = "buckets/${self.bucket}/objects/${self.name}"
  named_by        = "name"
  survives_delete = local.is_abandoned
  is_in "blocks" { id = "buckets/${self.bucket}" }
}

# Spanner has instances too, so this is not the relative name.
type "google_sql_database_instance" {
  id              = "${local.project}/sql/${self.name}"
  named_by        = "name"
  import_id       = "${local.project}/instances/${self.name}"
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_sql_database" {
  id              = "${local.project}/sql/${self.instance}/databases/${self.name}"
  named_by        = "name"
  import_id       = "${local.project}/instances/${self.instance}/databases/${self.name}"
  survives_delete = local.is_abandoned
  is_in "cascades" { id = "${local.project}/sql/${self.instance}" }
  needs { id = local.api }
}

type "google_sql_user" {
  id              = "${local.project}/sql/${self.instance}/users/${self.name}${self.host == null ? "" : "@${self.host}"}"
  named_by        = ["name", "host"]
  survives_delete = local.is_abandoned
  is_in "cascades" { id = "${local.project}/sql/${self.instance}" }
  needs { id = local.api }
}

type "google_spanner_instance" {
  id              = "${local.project}/instances/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_spanner_database" {
  id              = "${local.project}/instances/${self.instance}/databases/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = "${local.project}/instances/${self.instance}" }
  needs { id = local.api }
}

type "google_firestore_database" {
  id              = "${local.project}/databases/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.create_time
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_redis_instance" {
  id              = "${local.project}/locations/${region}/instances/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.create_time
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_bigquery_dataset" {
  id              = "${local.project}/datasets/${self.dataset_id}"
  named_by        = "dataset_id"
  import_id       = id
  created_at      = self.creation_time / 1000
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_bigquery_table" {
  id              = "${local.project}/datasets/${self.dataset_id}/tables/${self.table_id}"
  named_by        = "table_id"
  import_id       = id
  created_at      = self.creation_time / 1000
  survives_delete = local.is_abandoned
  is_in "blocks" { id = "${local.project}/datasets/${self.dataset_id}" }
  needs { id = local.api }
}

type "google_pubsub_topic" {
  id              = "${local.project}/topics/${basename(self.name)}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_pubsub_subscription" {
  id              = "${local.project}/subscriptions/${basename(self.name)}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = try(regex("projects/.+", self.topic), "${local.project}/topics/${self.topic}") }
  needs { id = local.api }
}

type "google_secret_manager_secret" {
  id              = "${local.project}/secrets/${self.secret_id}"
  named_by        = "secret_id"
  import_id       = id
  created_at      = self.create_time
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_secret_manager_secret_version" {
  id = self.name
  is_in "cascades" { id = try(regex("projects/.+", self.secret), "${local.project}/secrets/${self.secret}") }
}

# A key ring cannot be deleted.
type "google_kms_key_ring" {
  id              = "${local.located}/keyRings/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = true
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_kms_crypto_key" {
  id              = "${regex("^projects/.+", self.key_ring)}/cryptoKeys/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  needs { id = self.key_ring }
}

type "google_dns_managed_zone" {
  id              = "${local.project}/managedZones/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.creation_time
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_dns_record_set" {
  id              = "${local.project}/managedZones/${basename(self.managed_zone)}/rrsets/${self.name}/${self.type}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "blocks" { id = "${local.project}/managedZones/${basename(self.managed_zone)}" }
  needs { id = local.api }
}

type "google_cloud_run_service" {
  id              = "${local.located}/services/${self.name}"
  named_by        = "name"
  import_id       = "locations/${self.location}/namespaces/${project}/services/${self.name}"
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = "${local.project}/services/run.googleapis.com" }
}

type "google_cloud_run_v2_service" {
  id              = "${local.located}/services/${self.name}"
  named_by        = "name"
  import_id       = id
  created_at      = self.create_time
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = "${local.project}/services/run.googleapis.com" }
}

# Cloud Scheduler has jobs too.
type "google_cloud_run_v2_job" {
  id              = "${local.located}/run/jobs/${self.name}"
  named_by        = "name"
  import_id       = "${local.located}/jobs/${self.name}"
  created_at      = self.create_time
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = "${local.project}/services/run.googleapis.com" }
}

type "google_cloud_scheduler_job" {
  id              = "${local.project}/locations/${region}/jobs/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = "${local.project}/services/cloudscheduler.googleapis.com" }
}

type "google_cloud_tasks_queue" {
  id              = "${local.located}/queues/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = "${local.project}/services/cloudtasks.googleapis.com" }
}

type "google_cloudfunctions_function" {
  id              = "${local.project}/locations/${region}/functions/${self.name}"
  named_by        = "name"
  import_id       = "${project}/${region}/${self.name}"
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_cloudfunctions2_function" {
  id              = "${local.located}/functions/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_artifact_registry_repository" {
  id              = "${local.located}/repositories/${self.repository_id}"
  named_by        = "repository_id"
  import_id       = id
  created_at      = self.create_time
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_logging_project_sink" {
  id              = "${local.project}/sinks/${self.name}"
  named_by        = "name"
  import_id       = id
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

type "google_logging_metric" {
  id              = "${local.project}/metrics/${self.name}"
  named_by        = "name"
  import_id       = "${project} ${self.name}"
  survives_delete = local.is_abandoned
  is_in "cascades" { id = local.project }
  needs { id = local.api }
}

# Three types edit each object's policy: the whole of it, all members of one role, or one member.
locals {
  iam_level = regex("_iam_(policy|binding|member)$", type)[0]

  # A binding is known by its role and its condition.
  iam_role = "${self.role}${join("", [for it in self.condition : "?${it.title}&${it.expression}"])}"
  iam_part = (
    local.iam_level == "policy" ? "" :
    local.iam_level == "binding" ? "/${local.iam_role}" :
    "/${local.iam_role}/${lower(self.member)}"
  )

  # The ID of the object whose policy it is.
  iam_owner = split("#iam", id)[0]

  iam_lists = (
    local.iam_level == "policy" ? flatten([
      for binding in jsondecode(self.policy_data).bindings : [
        for role in ["${id}/${binding.role}${try("?${binding.condition.title}&${binding.condition.expression}", "")}"] :
        concat([role], [for member in binding.members : "${role}/${lower(member)}"])
      ]
    ]) : [for member in self.members : "${id}/${lower(member)}"]
  )
  iam_listed_in = (
    local.iam_level == "policy" ? [] :
    local.iam_level == "binding" ? ["${local.iam_owner}#iam"] :
    ["${local.iam_owner}#iam", "${local.iam_owner}#iam/${local.iam_role}"]
  )
}

locals {
  iam_owners = {
    project                      = try("projects/${trimprefix(self.project, "projects/")}", null)
    folder                       = try("folders/${trimprefix(self.folder, "folders/")}", null)
    organization                 = try("organizations/${self.org_id}", null)
    service_account              = try("serviceAccounts/${basename(self.service_account_id)}", null)
    storage_bucket               = try("buckets/${trimprefix(self.bucket, "b/")}", null)
    pubsub_topic                 = try(regex("^projects/.+", self.topic), "${local.project}/topics/${self.topic}", null)
    pubsub_subscription          = try(regex("^projects/.+", self.subscription), "${local.project}/subscriptions/${self.subscription}", null)
    secret_manager_secret        = try(regex("^projects/.+", self.secret_id), "${local.project}/secrets/${self.secret_id}", null)
    bigquery_dataset             = try(regex("^projects/.+", self.dataset_id), "${local.project}/datasets/${self.dataset_id}", null)
    kms_crypto_key               = try(regex("^projects/.+", self.crypto_key_id), null)
    cloud_run_service            = try(regex("projects/.+", self.service), "${local.located}/services/${self.service}", null)
    cloud_run_v2_service         = try(regex("^projects/.+", self.name), "${local.located}/services/${self.name}", null)
    artifact_registry_repository = try(regex("^projects/.+", self.repository), "${local.located}/repositories/${self.repository}", null)
  }
  iam_id = "${local.iam_owners[regex("^google_(.+)_iam_", type)[0]]}#iam${local.iam_part}"
}

type "google_project_iam_policy" "google_project_iam_binding" "google_folder_iam_policy" "google_folder_iam_binding" "google_organization_iam_policy" "google_organization_iam_binding" "google_service_account_iam_policy" "google_service_account_iam_binding" "google_storage_bucket_iam_policy" "google_storage_bucket_iam_binding" "google_pubsub_topic_iam_policy" "google_pubsub_topic_iam_binding" "google_pubsub_subscription_iam_policy" "google_pubsub_subscription_iam_binding" "google_secret_manager_secret_iam_policy" "google_secret_manager_secret_iam_binding" "google_bigquery_dataset_iam_policy" "google_bigquery_dataset_iam_binding" "google_kms_crypto_key_iam_policy" "google_kms_crypto_key_iam_binding" "google_cloud_run_service_iam_policy" "google_cloud_run_service_iam_binding" "google_cloud_run_v2_service_iam_policy" "google_cloud_run_v2_service_iam_binding" "google_artifact_registry_repository_iam_policy" "google_artifact_registry_repository_iam_binding" {
  id        = local.iam_id
  lists     = local.iam_lists
  listed_in = local.iam_listed_in
  is_in "cascades" { id = local.iam_owner }
}

# Modules often grant the same role. It is kept until the last block that grants it is removed.
type "google_project_iam_member" "google_folder_iam_member" "google_organization_iam_member" "google_service_account_iam_member" "google_storage_bucket_iam_member" "google_pubsub_topic_iam_member" "google_pubsub_subscription_iam_member" "google_secret_manager_secret_iam_member" "google_bigquery_dataset_iam_member" "google_kms_crypto_key_iam_member" "google_cloud_run_service_iam_member" "google_cloud_run_v2_service_iam_member" "google_artifact_registry_repository_iam_member" {
  id        = local.iam_id
  named_by  = ["role", "member"]
  listed_in = local.iam_listed_in
  may_share = true
  is_in "cascades" {
    id = [local.iam_owner, "serviceAccounts/${regex("^serviceAccount:(.+)", self.member)[0]}"]
  }
}
