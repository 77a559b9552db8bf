# Helm's own errors. The Kubernetes pack is asked next. Source: helm/resource_helm_release.go in versions 2.17 and 3.1
# of the provider.

# With these arguments the release, or what is in it, may be older than this create, so it must not be deleted. A second
# create upgrades or replaces it, or is refused for its name.
doubt "failed-release-reused" {
  action              = "create"
  outcome             = "not_made"
  condition           = self.upgrade_install == true || self.replace == true || self.take_ownership == true
  error_message_regex = "^Helm release error"
}

# Version 3 says this when the install has left a failed release, but does not return it as version 2 does.
doubt "failed-release" {
  action              = "create"
  outcome             = "made"
  error_message_regex = "^Helm release error"
}

# The install failed, and so did the look at what it left.
doubt "release-unknown" {
  action              = "create"
  error_message_regex = "^Error checking release existence"
}

# The install had not begun, or the provider has seen that it left no release.
doubt "no-release" {
  action  = "create"
  outcome = "not_made"
  error_message_regex = [
    "^installation failed", "^Error (locating|loading) chart", "^Error checking installed release",
    "^could not download chart",
  ]
}

# Each attempt waits for the whole `timeout`, and pods that crash never become ready.
retry "pods-late" {
  class         = "transient"
  needs_suspect = true
  max_attempts  = 2
  error_message_regex = [
    "(^|: )timed out waiting for the condition",
    "^(Helm release error|Error upgrading chart: Upgrade failed): context deadline exceeded",
  ]
}

# Helm also says this when the repository could not be reached.
retry "no-such-chart" {
  class               = "permanent"
  error_message_regex = "failed to download"
  unless_regex        = ["\\b(429|50[0234])\\b", "dial tcp", "timeout", "deadline", "connection reset", "\\bEOF\\b"]
}
