# Which server a provider configuration reaches, and the types whose create can take an object over.

locals {
  server    = regex("^(?:\\w+://)?(?:[^/@]*@)?(.+?)/*$", coalesce(config.address, env.VAULT_ADDR))[0]
  namespace = try(trim(coalesce(config.namespace, env.VAULT_NAMESPACE), "/"), "")
  login     = { for name, value in config : name => value if name == "token" || startswith(name, "auth_login") }
}

# Nearly every create is a write to a path, which replaces what was there.
provider "vault" {
  takes_over = true

  location = trimsuffix("${local.server}/${local.namespace}", "/")

  # Without a namespace, the provider works in that of its token.
  realm = local.namespace == "" ? sha256(jsonencode(local.login)) : ""
}

# A mount is refused where there is one already, and each token is new.
type "vault_mount" "vault_auth_backend" "vault_token" "vault_database_secrets_mount" { takes_over = false }
type "vault_*_auth_backend" "vault_*_secret_backend" { takes_over = false }
