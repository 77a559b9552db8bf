# Errors of the Kubernetes API server, of its Go client and of Helm.

retry "no-cluster-configured" {
  class = "permanent"
  error_message_regex = [
    "https?://localhost(:80|:8080)?/", "no configuration has been provided", "no client config",
  ]
}

# The API server refuses the request when an admission webhook cannot be reached, so nothing was stored.
retry "webhook-starting" {
  class = "propagating"
  error_message_regex = [
    "failed calling (admission )?webhook", "no endpoints available for service", "conversion webhook .{0,200}failed",
  ]
}

# A new quota lets nothing in until its controller has counted what is in use.
retry "admission-starting" {
  class               = "propagating"
  error_message_regex = ["status unknown for quota", "not yet ready to handle request"]
}

retry "invalid" {
  class = "permanent"
  error_message_regex = [
    "admission webhook .{0,200}denied the request", "exceeded quota", "field is immutable", "violates PodSecurity",
    "invalid ownership metadata", "YAML parse error", "(repo|chart) \\S+ (version \\S+ )?not found",
    "failed to download", "path \"[^\"]+\" not found", "range is full", "database space exceeded",
    "executable \\S+ not found", "\" is invalid: .{0,300}: Not found: ",
  ]
}

retry "conflict" {
  class = "blocked"
  error_message_regex = [
    "the object has been modified", "Operation cannot be fulfilled", "object is being deleted",
    "because it is being terminated", "another operation \\(install/upgrade/rollback\\) is in progress",
    "while custom resource definition is terminating",
  ]
}

retry "name-taken" {
  class               = "permanent"
  already_exists      = true
  error_message_regex = ["already exists", "cannot re-?use a name that is still in use"]
}

retry "kind-not-served" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "no matches for kind", "isn't valid for cluster", "did not recognize GroupVersionKind", "ensure CRDs are installed",
    "resource mapping not found", "could not find the requested resource", "cannot select exact GV",
  ]
}

retry "api-server" {
  class = "transient"
  error_message_regex = [
    "etcdserver: (leader changed|request timed out|no leader|too many requests|unhealthy cluster|server stopped)",
    "apiserver is shutting down",
    "currently unable to handle the request", "unable to return a response in the time allotted",
    "unable to retrieve the complete list of server APIs", "an error on the server", "http2: client connection",
    "storage is \\(re\\)initializing", "could not find a ready tiller pod",
  ]
}

retry "cluster-unreachable" {
  class               = "transient"
  needs_suspect       = true
  leaves_doubt        = false
  error_message_regex = ["cluster unreachable"]
}

# A new cluster, and a new binding in an old one, take a moment to let a caller in.
retry "access-propagation" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "is forbidden: User", "(^|: )Unauthorized$", "asked for the client to provide credentials",
    "error looking up service account", "No API token found",
  ]
}

retry "not-found" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = ["\\w+ \"[^\"]+\" not found"]
}
