# Vault's errors: `Error making API request. URL: PUT https://... Code: 400. Errors: * text`.
# Sources: the messages in Vault 2.0, and sdk/logical/error.go and the router of OpenBao.

# The text is often of a system behind Vault, which it could not read or reach. The write was refused all the same.
doubt "write-refused" {
  action              = "create"
  outcome             = "not_made"
  error_message_regex = "URL: (PUT|POST|PATCH) \\S+ Code: (4(0[0-79]|[12]\\d)\\.|503\\. .{0,20}Vault is sealed)"
}

# The node turned the request away before any backend saw it.
doubt "not-served" {
  action  = "create"
  outcome = "not_made"
  error_message_regex = [
    "URL: (PUT|POST|PATCH) \\S+ Code: 50[03]\\. .*(local node not active|node is not active|Vault is in standby mode)",
  ]
}

# A check before the write, such as for the version of a mount. Were it the read after it, writing to the same path again
# would still do no harm.
doubt "read-refused" {
  action              = "create"
  outcome             = "not_made"
  error_message_regex = "URL: GET \\S+ Code: 4\\d\\d\\."
  condition           = type != "vault_token" && !endswith(type, "_secret_id")
}

failed_call "write" {
  was                 = "write"
  error_message_regex = "URL: (PUT|POST|PATCH|DELETE) "
}

retry "mount-starting" {
  class = "blocked"
  error_message_regex = [
    "Upgrading from non-versioned to versioned data", "unavailable for a brief period",
    "cannot write to storage during setup",
  ]
}

# A standby has not yet seen the write that the request must follow.
retry "replica-behind" {
  class               = "propagating"
  error_message_regex = ["required index state not present", "not yet reached specified storage index"]
}

# An election, or an unseal that is under way.
retry "no-leader" {
  class = "transient"
  error_message_regex = [
    "local node not active", "node is not active", "Vault is in standby mode", "Vault is sealed",
    "cannot write to readonly storage",
  ]
}

# Vault answered. What it cannot reach is at an address from the configuration, which may simply be wrong.
retry "backend-unreachable" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "Code: 400\\. .*(dial tcp|connection refused|i/o timeout|no such host)", "error verifying connection",
    "error checking oidc discovery URL",
  ]
}

# A path is usually given as text, so nothing orders it after its mount, issuer or role.
retry "not-mounted" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "no handler for route", "unsupported path", "no default issuer", "unable to find PKI issuer",
    "could not load backend configuration", "failed to find entry for connection", "unknown role",
    "invalid (mount accessor|entity ID|member group ID|canonical ID)",
  ]
}

# A namespace goes in the background, some time after its delete.
retry "in-use" {
  class               = "blocked"
  needs_suspect       = true
  action              = "delete"
  error_message_regex = "child namespaces"
}
