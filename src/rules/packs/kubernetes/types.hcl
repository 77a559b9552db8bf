# Kubernetes objects and Helm releases.

provider "kubernetes" "helm" "kubectl" {
  name_attributes = "metadata.name"
}

# These patch an object that is somebody else's, or apply over whatever is there.
type "kubernetes_annotations" "kubernetes_labels" "kubernetes_env" "kubernetes_node_taint" { takes_over = true }
type "kubernetes_config_map_v1_data" "kubernetes_secret_v1_data" "kubectl_manifest" { takes_over = true }

type "helm_release" {
  takes_over = self.upgrade_install == true || self.take_ownership == true || self.replace == true
}
