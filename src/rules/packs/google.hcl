# Google Cloud errors: `googleapi: Error 400: text, reason`, failed operations, and gRPC statuses.
# Sources: google/transport/error_retry_predicates.go of the provider ("the predicates"), and the errors that
# terraform-example-foundation retries in test/integration/testutils/retry.go ("the foundation").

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

# A new project refuses this until its organisation's policy has reached it. From the predicates.
retry "project-starting" {
  class               = "propagating"
  error_message_regex = ["Error 400:.{0,400}retry this operation"]
}

# A change to a perimeter takes minutes to reach the services in it. From the foundation.
retry "service-perimeter" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = "vpcServiceControlsUniqueIdentifier"
}

# Storage gives these the reason of a concurrent change, conditionNotMet.
retry "organisation-policy" {
  class = "permanent"
  error_message_regex = [
    "organization policy", "constraints/\\w+", "permitted customer", "public access prevention is enforced",
  ]
}

# Some services report a rate limit as 403 and call it a quota. From the predicates.
retry "throttling" {
  class = "throttled"
  error_message_regex = [
    "rate.?Limit.?Exceeded", "quota.{0,200}per.?(minute|second|100 ?seconds|user)", "exceeded rate limits",
    "Operation rate exceeded", "RESOURCE_OPERATION_RATE_EXCEEDED", "too many (concurrent|requests)",
    "exceeded the rate limit", "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED", "concurrent operations quota",
    "Too many operations",
  ]
}

retry "quota" {
  class = "permanent"
  error_message_regex = [
    "Insufficient (\\w+ )?quota", "quota.?Exceeded", "exceeded (your|its|the) .{0,40}quota",
    "billing.{0,60}(disabled|not enabled|must be enabled)",
  ]
}

# Cloud SQL also says this of a name that a deleted instance still holds, which lasts for days.
retry "instance-state" {
  class               = "blocked"
  needs_suspect       = true
  action              = "create"
  type                = "google_sql_database_instance"
  error_message_regex = "not in an appropriate state"
}

# From the predicates and the foundation.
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
    "sync mutate calls cannot be queued", "eTag provided .* does not match", "Error code 10\\b",
  ]
}

retry "name-taken" {
  class          = "permanent"
  already_exists = true
  error_message_regex = [
    "already.?Exists", "you already own", "Error 409:.{0,300}duplicate", "bucket name is not available",
  ]
}

# From the predicates.
retry "not-ready" {
  class = "propagating"
  error_message_regex = [
    "resourceNotReady", "is not ready", "not in ready state", "PENDING_GENERATION", "dataset not initialized",
    "before all necessary permissions are propagated", "service account after creation", "Unable to retrieve P4SA",
    "not yet ready", "in RUNNING OR DRAINING state",
  ]
}

# From the predicates and the foundation.
retry "api-not-enabled" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "has not been used in project", "accessNotConfigured", "SERVICE_DISABLED", "API (is )?not enabled",
    "enabled this API recently", "network service is not active",
  ]
}

# From the predicates, the foundation, and the provider's Cloud Functions.
retry "iam-propagation" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "Service account.{0,200}(does not exist|not found)", "Identity (Pool|namespace) does not exist",
    "Role .{0,160}does not exist in the resource's hierarchy", "service agent",
    "Permission .{0,120}(denied|is required)", "caller does not have permission",
    "does not have \\S+ (access|permission)", "Required '[^']+' permission", "IAM_PERMISSION_DENIED",
    "Validation failed for trigger", "Failed to retrieve function source code", "verification token could not be found",
    "Dataplex managed entry group", "Error code 7\\b", "Error code 16\\b.*Expected OAuth 2", "Error 400:.*permission",
  ]
}

# From the provider and the foundation.
retry "in-use" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "resourceInUse", "RESOURCE_IN_USE", "still (in use|using)", "containerNotEmpty", "is not empty",
    "has nested resources", "being accessed by other users", "objects depend on it",
    "doesn't have at least 1 private services connection", "depended on by the following active service",
    "NON_EMPTY_VIOLATION", "already being used", "Cannot modify allocated ranges",
  ]
}

retry "capacity" {
  class               = "transient"
  error_message_regex = ["ZONE_RESOURCE_POOL_EXHAUSTED", "does not have enough resources available", "GCE_STOCKOUT"]
}

# From the predicates and the foundation.
retry "server-error" {
  class = "transient"
  error_message_regex = [
    "googleapi: (Error|got HTTP response code) 50[0234]", "backendError", "internalError", "transientError",
    "Error code (13|14)\\b", "internal error", "\\b160009\\b", "Error getting operation for committing purpose",
    "Error code 4\\b",
  ]
}

retry "not-found" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = ["notFound", "not found", "does not exist", "googleapi: Error 404", "Error code 5\\b"]
}

# An operation ends with a gRPC code, and 9 is a failed precondition.
retry "wrong-state" {
  class               = "blocked"
  needs_suspect       = true
  error_message_regex = ["Error code 9\\b", "Invalid resource state", "\\binvalidState\\b"]
}
