# Cloudflare's errors, which version 4 of the provider gives as `text (code)` and version 5 as JSON. Sources: the
# retries under internal/sdkv2provider in version 4.52, the resources of version 5, and public bug reports.

# Version 5 says this of the reply to a request that worked.
doubt "reply-unread" {
  action              = "create"
  error_message_regex = "^failed to deserialize http request"
}

# The last change has not reached the edge. 1414 is a fallback origin that is pending.
retry "still-deploying" {
  class = "blocked"
  error_message_regex = [
    "pending deployment state", "\\(1414\\)|\"code\": ?1414\\b", "ready for modification but is still pending",
    "has not yet propagated",
  ]
}

# A tunnel keeps its connections for a while after its connectors stop. 12132 is a certificate that hostnames still use.
retry "in-use" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "has active connections", "routing configured", "\\(12132\\)|\"code\": ?12132\\b",
    "associations are not yet removed", "referenced by",
  ]
}

# Many types are settings of a zone or an account, and a record may overwrite another.
provider "cloudflare" {
  takes_over = true
}
