# Errors of the Kubernetes API server and of its Go client, which Helm meets too.
# Sources: the messages in kube-apiserver 1.34, and manifest/provider/apply.go and the waits of the provider.

# A manifest is looked up before it is applied.
doubt "check-before-any-write" {
  action  = "create"
  outcome = "not_made"
  error_message_regex = [
    "^Failed to (discover scope of resource|determine if resource|determine the type of the resource|retrieve Kubernetes \\w+ client)",
    "failed to create kubernetes rest client",
  ]
}

# The timeout or the 500 is that of admission, which comes before the object is stored.
doubt "admission-refused" {
  action              = "create"
  outcome             = "not_made"
  provider            = ["kubernetes", "kubectl"]
  error_message_regex = ["failed calling (admission )?webhook", "resource quota evaluation timed out"]
  unless_regex        = "waiting"
}

retry "no-cluster-configured" {
  class               = "permanent"
  error_message_regex = ["https?://localhost(:80|:8080)?/", "no configuration has been provided", "no client config"]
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
  class = "propagating"
  error_message_regex = [
    "status unknown for quota", "not yet ready to handle request", "resource quota evaluation timed out",
  ]
}

retry "invalid" {
  class = "permanent"
  error_message_regex = [
    "admission webhook .{0,200}denied the request", "exceeded quota", "field is immutable", "violates PodSecurity",
    "invalid ownership metadata", "YAML parse error", "(repo|chart) \\S+ (version \\S+ )?not found",
    "path \"[^\"]+\" not found", "range is full", "database space exceeded", "executable \\S+ not found",
    "\" is invalid: .{0,300}: Not found: ",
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
    "stale GroupVersion discovery", "unable to recognize", "no PriorityClass with name",
  ]
}

retry "api-server" {
  class = "transient"
  error_message_regex = [
    "etcdserver: (leader changed|request timed out|no leader|too many requests|unhealthy cluster|server stopped)",
    "apiserver is shutting down", "currently unable to handle the request",
    "unable to return a response in the time allotted", "unable to retrieve the complete list of server APIs",
    "an error on the server", "http2: client connection", "storage is \\(re\\)initializing",
    "could not find a ready tiller pod", "request did not complete within", "Too large resource version",
    "too old resource version", "could not be completed at this time", "error dialing backend",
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

# An address or a port comes free when its service has gone, and an object when its finalizers have run.
retry "still-held" {
  class               = "blocked"
  needs_suspect       = true
  error_message_regex = ["provided (IP|port) is already allocated", "still exists"]
}

retry "not-found" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = ["\\w+ \"[^\"]+\" not found"]
}
