# Vault's errors: `Error making API request. URL: PUT https://... Code: 400. Errors: * text`.

# The text is often of a system behind Vault, which it could not read or reach. The write was refused all the same.
doubt "write-refused" {
  action              = "create"
  outcome             = "not_made"
  error_message_regex = "URL: (PUT|POST|PATCH) \\S+ Code: (4(0[0-79]|[12]\\d)\\.|503\\. .{0,20}Vault is sealed)"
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
  class               = "blocked"
  error_message_regex = "Upgrading from non-versioned to versioned data"
}

# Vault answered. What it cannot reach is at an address from the configuration, which may simply be wrong.
retry "backend-unreachable" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = "Code: 400\\. .*(dial tcp|connection refused|i/o timeout|no such host)"
}
