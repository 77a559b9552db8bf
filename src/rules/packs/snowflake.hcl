# Snowflake's errors: `002003 (02000): SQL compilation error: text`. Sources: pkg/sdk/errors.go of the provider, its
# tests of tasks, and public bug reports.

# A stage or a pipe tries out a role of the cloud, whose trust policy may be seconds old.
retry "cloud-access" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = "Error assuming AWS_ROLE"
}

# Each task of a graph suspends the root for its change and resumes it, so two changes collide.
retry "task-graph" {
  class               = "blocked"
  needs_suspect       = true
  error_message_regex = "Unable to update graph with root task"
}

# Snowflake does not tell a missing object from a hidden one.
retry "not-found" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = ["does not exist or not authorized", "does not exist, or operation cannot be performed"]
}

# These succeed on a grant or a setting that is there already, or run any statement. A dropped account keeps its name.
type "snowflake_*grant*" "snowflake_*_parameter" "snowflake_current_*" "snowflake_*_attachment" { takes_over = true }
type "snowflake_tag_association" "snowflake_*execute" "snowflake_account" { takes_over = true }
