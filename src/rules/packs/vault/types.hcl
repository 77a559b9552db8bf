# Vault's mounts, and what they hold.

# Nearly every create is a write to a path, which replaces what was there.
provider "vault" {
  takes_over = true
}

# A mount is refused where there is one already, and each token is new.
type "vault_mount" "vault_auth_backend" "vault_token" "vault_database_secrets_mount" { takes_over = false }
type "vault_*_auth_backend" "vault_*_secret_backend" { takes_over = false }
