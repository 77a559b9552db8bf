# Google Cloud errors: `googleapi: Error 400: text, reason`, failed operations, and gRPC statuses.

# The provider words each failure of the wait itself. Anything else there is the error that the operation ended with.
doubt "operation-failed" {
  action  = "create"
  outcome = "not_made"
  error_message_regex = [
    "Error waiting for ((creat(e|ing)|insert(ing)?) [^:]*|[^:]* to (create|insert|be created)): ",
    "Error waiting to create [^:]*: (Error code \\d|Quota |The zone )",
  ]
  unless_regex = [
    "while retrieving operation", "unable to use operation", "timeout while waiting for state", "unexpected state '",
    "couldn't find resource", "context (deadline exceeded|cancell?ed)", "(^|: )(Get|Post) \"https?://",
  ]
}

doubt "request-refused" {
  action              = "create"
  outcome             = "not_made"
  error_message_regex = "^Error creating [^:]*: googleapi: Error 4(0[0-79]|[12]\\d)"
}

failed_call "operation" {
  was                 = "write"
  error_message_regex = "Error waiting (for|to) .*: (Error code \\d|Quota |The zone )"
  unless_regex        = "while retrieving operation"
}

retry "long-quota" {
  class               = "permanent"
  error_message_regex = ["quota.{0,200}per.?day", "dailyLimitExceeded"]
}

# Some services give a limit on the number of objects the status and the reason of a rate limit.
retry "count-quota" {
  class = "permanent"
  error_message_regex = [
    "allotted project quota", "Maximum number of .{0,60}reached", "Quota (limit )?'[^']*' (has been )?exceeded",
  ]
  unless_regex = ["per.?(minute|second|100 ?seconds)", "concurrent"]
}

# A new project refuses this until its organisation's policy has reached it.
retry "project-starting" {
  class               = "propagating"
  error_message_regex = ["Error 400:.{0,400}retry this operation"]
}

# Storage gives these the reason of a concurrent change, conditionNotMet.
retry "organisation-policy" {
  class = "permanent"
  error_message_regex = [
    "organization policy", "constraints/\\w+", "permitted customer", "public access prevention is enforced",
  ]
}

# Some services report a rate limit as 403 and call it a quota.
retry "throttling" {
  class = "throttled"
  error_message_regex = [
    "rate.?Limit.?Exceeded", "quota.{0,200}per.?(minute|second|100 ?seconds|user)", "exceeded rate limits",
    "Operation rate exceeded", "RESOURCE_OPERATION_RATE_EXCEEDED", "too many (concurrent|requests)",
    "exceeded the rate limit",
  ]
}

retry "quota" {
  class = "permanent"
  error_message_regex = [
    "Insufficient (\\w+ )?quota", "quota.?Exceeded", "exceeded (your|its|the) .{0,40}quota",
    "billing.{0,60}(disabled|not enabled|must be enabled)",
  ]
}

retry "concurrent-change" {
  class = "blocked"
  error_message_regex = [
    "operation.?(is )?(already )?in.?progress", "locked by another operation",
    "concurrent (policy )?(changes|edits|operations?|update|modification)", "Invalid fingerprint",
    "fingerprint does not match", "conditionNotMet", "(running )?incompatible operation",
    "is currently (creating|deleting|upgrading|updating|being|operating)", "activation or deactivation is in progress",
    "unable to queue the operation", "too much contention", "cross-transaction contention", "underlying data changed",
    "operation was aborted", "Error 409:.{0,300}aborted", "not in an appropriate state",
    "could not fulfill the request", "version '\\d+' was specified but current version", "try again once it is done",
  ]
}

retry "name-taken" {
  class          = "permanent"
  already_exists = true
  error_message_regex = [
    "already.?Exists", "you already own", "Error 409:.{0,300}duplicate", "bucket name is not available",
  ]
}

retry "not-ready" {
  class = "propagating"
  error_message_regex = [
    "resourceNotReady", "is not ready", "not in ready state", "PENDING_GENERATION", "dataset not initialized",
    "before all necessary permissions are propagated", "service account after creation",
    "Unable to retrieve P4SA",
  ]
}

retry "api-not-enabled" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "has not been used in project", "accessNotConfigured", "SERVICE_DISABLED", "API (is )?not enabled",
    "enabled this API recently", "network service is not active",
  ]
}

retry "iam-propagation" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "Service account.{0,200}(does not exist|not found)", "Identity (Pool|namespace) does not exist",
    "Role .{0,160}does not exist in the resource's hierarchy", "service agent",
    "Permission .{0,120}(denied|is required)", "caller does not have permission",
    "does not have \\S+ (access|permission)", "Required '[^']+' permission", "IAM_PERMISSION_DENIED",
  ]
}

retry "in-use" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "resourceInUse", "RESOURCE_IN_USE", "already being used by", "still (in use|using)", "containerNotEmpty",
    "is not empty", "has nested resources", "being accessed by other users", "objects depend on it",
    "doesn't have at least 1 private services connection", "depended on by the following active service",
  ]
}

retry "capacity" {
  class = "transient"
  error_message_regex = [
    "ZONE_RESOURCE_POOL_EXHAUSTED", "does not have enough resources available", "GCE_STOCKOUT",
  ]
}

retry "server-error" {
  class = "transient"
  error_message_regex = [
    "googleapi: (Error|got HTTP response code) 50[0234]", "backendError", "internalError", "transientError",
    "Error code (13|14)\\b", "internal error",
  ]
}

retry "not-found" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = ["notFound", "not found", "does not exist", "googleapi: Error 404"]
}
