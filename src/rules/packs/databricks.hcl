# Databricks's errors: `cannot create cluster: text`. Sources: the transient errors in the apierr package of
# databricks-sdk-go, the provider's retries and docs/guides/troubleshooting.md, and its public bug reports.

# The provider words a failed wait as a failed create.
doubt "wait-after-create" {
  action              = "create"
  error_message_regex = ["is not able to transition from", "\\bis still \\w+", "could not be verified"]
}

# A new workspace answers before it can run anything.
retry "workspace-starting" {
  class = "propagating"
  error_message_regex = [
    "UnknownWorkerEnvironment", "worker environment", "worker env \\S+ not found", "ClusterNotReady",
  ]
}

# From the SDK's error_mapping.go.
retry "throttling" {
  class               = "throttled"
  error_message_regex = "REQUEST_LIMIT_EXCEEDED"
}

# The SDK and the provider retry these.
retry "timed-out" {
  class               = "transient"
  error_message_regex = ["Timed out after ", "Error handling request"]
}

# Databricks tries out a role of the cloud, which may be seconds old. A wrong policy gets the same words.
retry "cloud-access" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "Failed credential validation",
    "(role|identity|credential|service account)\\b.{0,80}does not have .{0,40}permission", "self.assuming",
    "from cloud storage provider",
  ]
}

# A metastore, an assignment to a workspace and a new owner's privileges take seconds to show.
retry "workspace-access" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "No metastore assigned", "(APIs? (is|are) )?not available for this workspace", "User does not have [A-Z_ ]+ on ",
    "is not an owner of", "Unauthorized access to Org",
  ]
}

# A cluster that is starting or resizing cannot be edited.
retry "wrong-state" {
  class               = "blocked"
  needs_suspect       = true
  error_message_regex = ["INVALID_STATE", "cannot be modified in its current state", "is in unexpected state"]
}

# Many types set the permissions or the settings of something else, and `force` takes over a user or a group.
provider "databricks" {
  takes_over = true
}

type "databricks_cluster" "databricks_job" "databricks_instance_pool" "databricks_sql_endpoint" { takes_over = false }
