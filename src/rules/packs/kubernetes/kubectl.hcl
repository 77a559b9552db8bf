# kubectl_manifest, under the IDs of objects.hcl.

locals {
  group = try(regex("^(.+)/", self.api_version)[0], "")
  kind  = trimsuffix("${lower(self.kind)}.${local.group}", ".")

  # The provider ignores a namespace where the kind has none, and takes "default" where it has one and none is given.
  # But for these kinds, only the object's address, its id, tells which.
  is_clusterwide = contains([
    "apiservice.apiregistration.k8s.io", "clusterrole.rbac.authorization.k8s.io",
    "clusterrolebinding.rbac.authorization.k8s.io", "csidriver.storage.k8s.io",
    "customresourcedefinition.apiextensions.k8s.io", "ingressclass.networking.k8s.io",
    "mutatingwebhookconfiguration.admissionregistration.k8s.io", "namespace", "persistentvolume",
    "priorityclass.scheduling.k8s.io", "runtimeclass.node.k8s.io", "storageclass.storage.k8s.io",
    "validatingwebhookconfiguration.admissionregistration.k8s.io",
  ], local.kind)
  is_namespaced = contains(["apps", "autoscaling", "batch"], local.group) || contains([
    "configmap", "endpoints", "ingress.networking.k8s.io", "limitrange", "networkpolicy.networking.k8s.io",
    "persistentvolumeclaim", "pod", "poddisruptionbudget.policy", "resourcequota", "role.rbac.authorization.k8s.io",
    "rolebinding.rbac.authorization.k8s.io", "secret", "service", "serviceaccount",
  ], local.kind)

  # A definition is large, so the text is parsed only where it has to be.
  documents = [for text in [self.yaml_body_parsed] : yamldecode(text) if !local.is_clusterwide]
  definitions = [
    for text in [self.yaml_body_parsed] : yamldecode(text).spec
    if local.kind == "customresourcedefinition.apiextensions.k8s.io"
  ]

  # The namespace as it is written and as the server has it, each empty for none. Where the two differ, the ID that is
  # made of the first can be no other object's.
  written   = join("", compact([for it in local.documents : lookup(it.metadata, "namespace", "")]))
  namespace = local.is_namespaced ? coalesce(local.written, "default") : local.written
  served    = join("", flatten(regexall("/namespaces/([^/]+)/[^/]+/[^/]+$", self.id)))
}

type "kubectl_manifest" {
  id = [
    "${local.namespace == "" ? "" : "namespace/${local.namespace}/"}${local.kind}/${self.name}",
    "${local.served == "" ? "" : "namespace/${local.served}/"}${local.kind}/${self.name}",
    [for spec in local.definitions : "kind/${lower(spec.names.kind)}.${spec.group}"],
  ]
  named_by        = "name"
  import_id       = trimsuffix("${self.api_version}//${self.kind}//${self.name}//${local.namespace}", "//")
  survives_delete = self.apply_only
  may_share       = self.apply_only == true || self.server_side_apply == true
  is_in "cascades" {
    id = ["namespace/${coalesce(local.is_namespaced ? local.namespace : local.served)}", "kind/${local.kind}"]
  }
}
