# Which cluster a provider configuration reaches, and the types whose create can take an object over.

locals {
  # Helm's provider has the same settings one level down: in a block until version 3, and in an object since.
  settings = {
    for name, value in try(config.kubernetes[0], config.kubernetes, config) : name => value
    if value != null && value != ""
  }

  # Providers with load_config_file follow kubectl in where they look for a kubeconfig.
  default_file = (
    can(config.load_config_file)
    ? coalesce(env.KUBE_CONFIG, env.KUBECONFIG, env.KUBE_CONFIG_PATH, "~/.kube/config")
    : env.KUBE_CONFIG_PATH
  )

  # The providers merge several files in different ways, so only a single one is read.
  file = one(distinct(compact(flatten([
    try(local.settings.config_path, local.default_file),
    try(local.settings.config_paths, []),
    try(split(":", env.KUBE_CONFIG_PATHS), []),
  ]))))
  kubeconfig = yamldecode(file(pathexpand(local.file)))

  context_name = try(local.settings.config_context, coalesce(env.KUBE_CTX, local.kubeconfig["current-context"]))
  cluster_name = try(
    local.settings.config_context_cluster,
    coalesce(env.KUBE_CTX_CLUSTER),
    one([for it in local.kubeconfig.contexts : it.context.cluster if it.name == local.context_name]),
  )
  cluster = [for it in local.kubeconfig.clusters : it.cluster if it.name == local.cluster_name][0]

  server      = try(local.settings.host, coalesce(env.KUBE_HOST), local.cluster.server)
  proxy       = try(local.settings.proxy_url, coalesce(env.KUBE_PROXY_URL), local.cluster["proxy-url"], "")
  server_name = try(local.settings.tls_server_name, coalesce(env.KUBE_TLS_SERVER_NAME), local.cluster["tls-server-name"], "")
}

provider "kubernetes" "helm" "kubectl" {
  # Its check of the API server is made once for each process.
  remembered_errors = ["Invalid configuration for API client", "not accepted by the API server"]

  name_attributes = "metadata.name"

  id_prefix = "kubernetes"
  location  = regex("^(?:\\w+://)?(?:[^/@]*@)?(.+?)(?::443)?/*$", local.server)[0]

  # A private address is another cluster behind each proxy. A gateway that serves many clusters at one address asks for
  # a server name, and picks the cluster by the login.
  realm = local.server_name == "" ? local.proxy : null
}

# These patch an object that is somebody else's, or apply over whatever is there.
type "kubernetes_annotations" "kubernetes_labels" "kubernetes_env" "kubernetes_node_taint" { takes_over = true }
type "kubernetes_config_map_v1_data" "kubernetes_secret_v1_data" "kubectl_manifest" { takes_over = true }

type "helm_release" {
  takes_over = self.upgrade_install == true || self.take_ownership == true || self.replace == true
}
