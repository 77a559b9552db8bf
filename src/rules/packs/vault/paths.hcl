# Vault's objects, each under its path. The ID of a mount, an auth backend or a namespace ends with "/", and it holds
# whatever has a path below it.

locals {
  namespace = self.namespace == null ? "" : "${trim(self.namespace, "/")}/"
  backend   = trim(self.backend, "/")
  mount     = trim(self.mount, "/")
  path      = trim(self.path, "/")

  # "a/b/c" gives "a/" and "a/b/".
  steps   = split("/", trimsuffix(id, "/"))
  holders = [for count in range(1, length(local.steps), 1) : "${join("/", slice(local.steps, 0, count))}/"]

  # An import cannot name a namespace.
  import_id = self.namespace == null ? trimsuffix(id, "/") : null
}

type "vault_mount" {
  id        = "${local.namespace}${local.path}/"
  named_by  = "path"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

# The types that also configure their mount have no import id: some crash the provider if the mount is not there.
type "vault_namespace" "vault_database_secrets_mount" "vault_aws_secret_backend" "vault_azure_secret_backend" "vault_consul_secret_backend" "vault_gcp_secret_backend" "vault_kmip_secret_backend" "vault_kubernetes_secret_backend" "vault_ldap_secret_backend" "vault_rabbitmq_secret_backend" {
  id       = "${local.namespace}${local.path}/"
  named_by = "path"
  is_in "cascades" { id = local.holders }
}

type "vault_ad_secret_backend" "vault_nomad_secret_backend" "vault_terraform_cloud_secret_backend" {
  id       = "${local.namespace}${local.backend}/"
  named_by = "backend"
  is_in "cascades" { id = local.holders }
}

type "vault_auth_backend" {
  id        = "${local.namespace}auth/${trim(coalesce(self.path, self.type), "/")}/"
  named_by  = "path"
  import_id = trimprefix(local.import_id, "auth/")
  is_in "cascades" { id = local.holders }
}

type "vault_gcp_auth_backend" "vault_github_auth_backend" "vault_jwt_auth_backend" "vault_ldap_auth_backend" "vault_okta_auth_backend" "vault_saml_auth_backend" {
  id       = "${local.namespace}auth/${local.path}/"
  named_by = "path"
  is_in "cascades" { id = local.holders }
}

# A secret has one ID whichever type writes it, so the "data/" of version 2 is left out.
type "vault_kv_secret_v2" {
  id        = "${local.namespace}${local.mount}/${trim(self.name, "/")}"
  named_by  = "name"
  import_id = self.namespace == null ? "${local.mount}/data/${trim(self.name, "/")}" : null
  is_in "cascades" { id = local.holders }
}

type "vault_kv_secret" {
  id        = "${local.namespace}${local.path}"
  named_by  = "path"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

# No secret can have this name.
type "vault_kv_secret_backend_v2" {
  id        = "${local.namespace}${local.mount}//config"
  named_by  = "mount"
  import_id = self.namespace == null ? "${local.mount}/config" : null
  is_in "cascades" { id = local.holders }
}

locals {
  path_steps   = split("/", "${local.namespace}${local.path}")
  path_holders = [for count in range(1, length(local.path_steps), 1) : "${join("/", slice(local.path_steps, 0, count))}/"]
}

# A path that cannot be read may be an action, such as issuing a certificate, and each write to it makes something new.
type "vault_generic_secret" {
  id        = self.disable_read == true ? null : "${local.namespace}${local.path}"
  named_by  = "path"
  import_id = local.import_id
  is_in "cascades" { id = local.path_holders }
}

type "vault_generic_endpoint" {
  id = null
  is_in "cascades" { id = local.path_holders }
}

type "vault_approle_auth_backend_role" "vault_jwt_auth_backend_role" "vault_kubernetes_auth_backend_role" {
  id        = "${local.namespace}auth/${local.backend}/role/${self.role_name}"
  named_by  = "role_name"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_aws_auth_backend_role" "vault_azure_auth_backend_role" "vault_gcp_auth_backend_role" {
  id        = "${local.namespace}auth/${local.backend}/role/${self.role}"
  named_by  = "role"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_azure_auth_backend_config" "vault_kubernetes_auth_backend_config" {
  id        = "${local.namespace}auth/${local.backend}/config"
  named_by  = "backend"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_aws_auth_backend_client" {
  id        = "${local.namespace}auth/${local.backend}/config/client"
  named_by  = "backend"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_aws_auth_backend_sts_role" {
  id        = "${local.namespace}auth/${local.backend}/config/sts/${self.account_id}"
  named_by  = "account_id"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_cert_auth_backend_role" {
  id       = "${local.namespace}auth/${local.backend}/certs/${self.name}"
  named_by = "name"
  is_in "cascades" { id = local.holders }
}

type "vault_github_team" {
  id        = "${local.namespace}auth/${local.backend}/map/teams/${self.team}"
  named_by  = "team"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_github_user" {
  id        = "${local.namespace}auth/${local.backend}/map/users/${self.user}"
  named_by  = "user"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_ldap_auth_backend_group" {
  id        = "${local.namespace}auth/${local.backend}/groups/${self.groupname}"
  named_by  = "groupname"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_ldap_auth_backend_user" {
  id        = "${local.namespace}auth/${local.backend}/users/${self.username}"
  named_by  = "username"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_token_auth_backend_role" {
  id        = "${local.namespace}auth/token/roles/${self.role_name}"
  named_by  = "role_name"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

# Each is new, so it has no name. It goes with its role.
type "vault_approle_auth_backend_role_secret_id" {
  id = null
  is_in "cascades" {
    id = ["${local.namespace}auth/${local.backend}/", "${local.namespace}auth/${local.backend}/role/${self.role_name}"]
  }
}

type "vault_aws_secret_backend_role" "vault_consul_secret_backend_role" "vault_database_secret_backend_role" "vault_kubernetes_secret_backend_role" "vault_pki_secret_backend_role" "vault_rabbitmq_secret_backend_role" "vault_ssh_secret_backend_role" {
  id        = "${local.namespace}${local.backend}/roles/${self.name}"
  named_by  = "name"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_aws_secret_backend_static_role" "vault_database_secret_backend_static_role" {
  id        = "${local.namespace}${local.backend}/static-roles/${self.name}"
  named_by  = "name"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_azure_secret_backend_role" {
  id       = "${local.namespace}${local.backend}/roles/${self.role}"
  named_by = "role"
  is_in "cascades" { id = local.holders }
}

type "vault_database_secret_backend_connection" {
  id        = "${local.namespace}${local.backend}/config/${self.name}"
  named_by  = "name"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_gcp_secret_roleset" {
  id        = "${local.namespace}${local.backend}/roleset/${self.roleset}"
  named_by  = "roleset"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_transit_secret_backend_key" {
  id        = "${local.namespace}${local.backend}/keys/${self.name}"
  named_by  = "name"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_pki_secret_backend_config_urls" {
  id        = "${local.namespace}${local.backend}/config/urls"
  named_by  = "backend"
  import_id = local.import_id
  is_in "cascades" { id = local.holders }
}

type "vault_pki_secret_backend_crl_config" {
  id       = "${local.namespace}${local.backend}/config/crl"
  named_by = "backend"
  is_in "cascades" { id = local.holders }
}

type "vault_ssh_secret_backend_ca" {
  id        = "${local.namespace}${local.backend}/config/ca"
  named_by  = "backend"
  import_id = self.namespace == null ? local.backend : null
  is_in "cascades" { id = local.holders }
}

# What these make is kept in the mount, under ids of its choice.
type "vault_pki_secret_backend_root_cert" "vault_pki_secret_backend_config_ca" "vault_pki_secret_backend_intermediate_cert_request" "vault_pki_secret_backend_intermediate_set_signed" "vault_pki_secret_backend_key" {
  id = null
  is_in "cascades" { id = "${local.namespace}${local.backend}/" }
}

type "vault_policy" {
  id        = "${local.namespace}sys/policies/acl/${lower(self.name)}"
  named_by  = "name"
  import_id = self.namespace == null ? self.name : null
  is_in "cascades" { id = local.holders }
}

type "vault_password_policy" {
  id        = "${local.namespace}sys/policies/password/${self.name}"
  named_by  = "name"
  import_id = self.namespace == null ? self.name : null
  is_in "cascades" { id = local.holders }
}

type "vault_quota_rate_limit" {
  id        = "${local.namespace}sys/quotas/rate-limit/${self.name}"
  named_by  = "name"
  import_id = self.namespace == null ? self.name : null
  is_in "cascades" { id = local.holders }
}

type "vault_audit" {
  id        = "${local.namespace}sys/audit/${trim(coalesce(self.path, self.type), "/")}"
  named_by  = "path"
  import_id = trimprefix(local.import_id, "sys/audit/")
  is_in "cascades" { id = local.holders }
}

type "vault_identity_oidc_key" {
  id        = "${local.namespace}identity/oidc/key/${self.name}"
  named_by  = "name"
  import_id = self.namespace == null ? self.name : null
  is_in "cascades" { id = local.holders }
}

type "vault_identity_oidc_role" {
  id        = "${local.namespace}identity/oidc/role/${self.name}"
  named_by  = "name"
  import_id = self.namespace == null ? self.name : null
  is_in "cascades" { id = local.holders }
}

type "vault_identity_entity" {
  id       = "${local.namespace}identity/entity/name/${self.name}"
  named_by = "name"
  is_in "cascades" { id = local.holders }
}

type "vault_identity_group" {
  id       = "${local.namespace}identity/group/name/${self.name}"
  named_by = "name"
  is_in "cascades" { id = local.holders }
}
