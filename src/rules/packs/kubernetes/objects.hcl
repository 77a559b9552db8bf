# Kubernetes objects and Helm releases. An object is `namespace/NAMESPACE/KIND.GROUP/NAME`, or `KIND.GROUP/NAME` if it is
# in no namespace, whichever version of the API and whichever resource type manages it.

locals {
  # kubernetes_daemonset and kubernetes_daemon_set_v1 both give "daemonset".
  kind = replace(regex("^kubernetes_(?:default_)?(.+?)(?:_v\\d\\w*)?$", type)[0], "_", "")
  group = lookup({
    apiservice                     = ".apiregistration.k8s.io"
    clusterrole                    = ".rbac.authorization.k8s.io"
    clusterrolebinding             = ".rbac.authorization.k8s.io"
    cronjob                        = ".batch"
    csidriver                      = ".storage.k8s.io"
    daemonset                      = ".apps"
    deployment                     = ".apps"
    endpointslice                  = ".discovery.k8s.io"
    horizontalpodautoscaler        = ".autoscaling"
    ingress                        = ".networking.k8s.io"
    ingressclass                   = ".networking.k8s.io"
    job                            = ".batch"
    mutatingwebhookconfiguration   = ".admissionregistration.k8s.io"
    networkpolicy                  = ".networking.k8s.io"
    poddisruptionbudget            = ".policy"
    priorityclass                  = ".scheduling.k8s.io"
    role                           = ".rbac.authorization.k8s.io"
    rolebinding                    = ".rbac.authorization.k8s.io"
    runtimeclass                   = ".node.k8s.io"
    statefulset                    = ".apps"
    storageclass                   = ".storage.k8s.io"
    validatingwebhookconfiguration = ".admissionregistration.k8s.io"
  }, local.kind, "")

  # The older SDK has "" for the name until generate_name has given one.
  name      = coalesce(self.metadata[0].name)
  namespace = coalesce(self.metadata[0].namespace, "default")
}

type "kubernetes_namespace" "kubernetes_namespace_v1" "kubernetes_api_service" "kubernetes_api_service_v1" "kubernetes_cluster_role" "kubernetes_cluster_role_v1" "kubernetes_cluster_role_binding" "kubernetes_cluster_role_binding_v1" "kubernetes_csi_driver" "kubernetes_csi_driver_v1" "kubernetes_ingress_class" "kubernetes_ingress_class_v1" "kubernetes_mutating_webhook_configuration" "kubernetes_mutating_webhook_configuration_v1" "kubernetes_persistent_volume" "kubernetes_persistent_volume_v1" "kubernetes_priority_class" "kubernetes_priority_class_v1" "kubernetes_runtime_class_v1" "kubernetes_storage_class" "kubernetes_storage_class_v1" "kubernetes_validating_webhook_configuration" "kubernetes_validating_webhook_configuration_v1" {
  id        = "${local.kind}${local.group}/${local.name}"
  named_by  = "metadata.name"
  import_id = local.name
}

type "kubernetes_validating_admission_policy_v1" {
  id       = "validatingadmissionpolicy.admissionregistration.k8s.io/${self.metadata.name}"
  named_by = "metadata.name"
}

type "kubernetes_config_map" "kubernetes_config_map_v1" "kubernetes_cron_job" "kubernetes_cron_job_v1" "kubernetes_daemonset" "kubernetes_daemon_set_v1" "kubernetes_deployment" "kubernetes_deployment_v1" "kubernetes_endpoints" "kubernetes_endpoints_v1" "kubernetes_horizontal_pod_autoscaler" "kubernetes_horizontal_pod_autoscaler_v1" "kubernetes_horizontal_pod_autoscaler_v2" "kubernetes_horizontal_pod_autoscaler_v2beta2" "kubernetes_ingress" "kubernetes_ingress_v1" "kubernetes_job" "kubernetes_job_v1" "kubernetes_limit_range" "kubernetes_limit_range_v1" "kubernetes_network_policy" "kubernetes_network_policy_v1" "kubernetes_persistent_volume_claim" "kubernetes_persistent_volume_claim_v1" "kubernetes_pod" "kubernetes_pod_v1" "kubernetes_pod_disruption_budget" "kubernetes_pod_disruption_budget_v1" "kubernetes_replication_controller" "kubernetes_replication_controller_v1" "kubernetes_resource_quota" "kubernetes_resource_quota_v1" "kubernetes_role" "kubernetes_role_v1" "kubernetes_role_binding" "kubernetes_role_binding_v1" "kubernetes_secret" "kubernetes_secret_v1" "kubernetes_service" "kubernetes_service_v1" "kubernetes_service_account" "kubernetes_service_account_v1" "kubernetes_default_service_account" "kubernetes_default_service_account_v1" "kubernetes_stateful_set" "kubernetes_stateful_set_v1" {
  id        = "namespace/${local.namespace}/${local.kind}${local.group}/${local.name}"
  named_by  = "metadata.name"
  import_id = "${local.namespace}/${local.name}"
  is_in "cascades" { id = "namespace/${local.namespace}" }
}

# The provider cannot import it.
type "kubernetes_endpoint_slice_v1" {
  id       = "namespace/${local.namespace}/${local.kind}${local.group}/${local.name}"
  named_by = "metadata.name"
  is_in "cascades" { id = "namespace/${local.namespace}" }
}

# These own some fields of another object, and several may share it.
type "kubernetes_config_map_v1_data" "kubernetes_secret_v1_data" {
  id = null
  is_in "cascades" {
    id = ["namespace/${local.namespace}/${local.kind}/${local.name}", "namespace/${local.namespace}"]
  }
}

locals {
  patched = "${lower(self.kind)}${try(".${regex("^(.+)/", self.api_version)[0]}", "")}/${local.name}"
}

# Without a namespace, the object is in none or in "default", as its kind has it.
type "kubernetes_labels" "kubernetes_annotations" "kubernetes_env" {
  id = null
  is_in "cascades" {
    id = [
      local.patched,
      "namespace/${local.namespace}/${local.patched}",
      "namespace/${coalesce(self.metadata[0].namespace)}",
    ]
  }
}

locals {
  # An imported manifest is null until its first apply, and the state keeps each as a value beside its type.
  given    = [self.manifest, self.object][self.manifest == null ? 1 : 0]
  manifest = [local.given, try(local.given.value, null)][can(local.given.kind) ? 0 : 1]

  # The provider refuses a namespace where the kind has none.
  manifest_kind      = "${lower(local.manifest.kind)}${try(".${regex("^(.+)/", local.manifest.apiVersion)[0]}", "")}"
  manifest_namespace = try(coalesce(local.manifest.metadata.namespace), "")
  is_definition      = local.manifest_kind == "customresourcedefinition.apiextensions.k8s.io"
}

type "kubernetes_manifest" {
  id = [
    "${local.manifest_namespace == "" ? "" : "namespace/${local.manifest_namespace}/"}${local.manifest_kind}/${local.manifest.metadata.name}",
    local.is_definition ? "kind/${lower(local.manifest.spec.names.kind)}.${local.manifest.spec.group}" : null,
  ]
  named_by = "manifest.metadata.name"
  import_id = join(",", compact([
    "apiVersion=${local.manifest.apiVersion}",
    "kind=${local.manifest.kind}",
    local.manifest_namespace == "" ? "" : "namespace=${local.manifest_namespace}",
    "name=${regex("^[^,=]+$", local.manifest.metadata.name)}",
  ]))
  is_in "cascades" { id = ["namespace/${coalesce(local.manifest_namespace)}", "kind/${local.manifest_kind}"] }
}

type "helm_release" {
  id         = "namespace/${self.namespace}/helm-release/${self.name}"
  named_by   = "name"
  import_id  = "${self.namespace}/${self.name}"
  created_at = try(self.metadata.first_deployed, self.metadata[0].first_deployed)
  is_in "cascades" { id = "namespace/${self.namespace}" }
}
