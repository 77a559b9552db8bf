# A custom resource definition, and an object of the kind that it defines.
#
# The provider needs a kind's schema from the cluster to plan an object. settle makes the definition in a first round and
# plans the object in a second, within one apply.

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

locals {
  group = "backups.example"
}

resource "kubernetes_manifest" "definition" {
  manifest = {
    apiVersion = "apiextensions.k8s.io/v1"
    kind       = "CustomResourceDefinition"
    metadata   = { name = "schedules.${local.group}" }
    spec = {
      group = local.group
      scope = "Namespaced"
      names = { kind = "Schedule", plural = "schedules", singular = "schedule" }
      versions = [{
        name    = "v1"
        served  = true
        storage = true
        schema = {
          openAPIV3Schema = {
            type = "object"
            properties = {
              spec = {
                type = "object"
                properties = {
                  cron     = { type = "string" }
                  keepDays = { type = "integer" }
                  target   = { type = "string" }
                }
              }
            }
          }
        }
      }]
    }
  }
}

resource "kubernetes_config_map_v1" "target" {
  metadata {
    name = "backup-target"
  }
  data = { bucket = "shop-backups" }
}

resource "kubernetes_manifest" "nightly" {
  manifest = {
    apiVersion = "${local.group}/v1"
    kind       = "Schedule"
    metadata   = { name = "nightly", namespace = "default" }
    spec = {
      cron     = "0 3 * * *"
      keepDays = 14
      target   = kubernetes_config_map_v1.target.metadata[0].name
    }
  }

  depends_on = [kubernetes_manifest.definition]
}
