# PostgreSQL: its errors, then its databases, schemas and roles.

doubt "lock-before-any-write" {
  action              = "create"
  outcome             = "not_made"
  error_message_regex = "could not get advisory lock"
}

# The server rolls the transaction back. From the messages in PostgreSQL 18.
retry "concurrent-change" {
  class = "blocked"
  error_message_regex = [
    "tuple concurrently (updated|deleted)", "deadlock detected", "could not serialize access", "could not obtain lock",
    "due to lock timeout", "being accessed by other users", "was concurrently dropped", "cache lookup failed for",
    "conflict with recovery",
  ]
}

retry "too-many-connections" {
  class               = "throttled"
  error_message_regex = ["too many (clients|connections)", "remaining connection slots are reserved"]
}

retry "starting" {
  class        = "transient"
  leaves_doubt = false
  error_message_regex = [
    "the database system is (starting up|shutting down|in recovery mode|not yet accepting connections)",
    "the database system is not accepting connections",
  ]
}

retry "disconnected" {
  class               = "transient"
  error_message_regex = ["terminating connection due to", "driver: bad connection"]
}

# After a failover the name may still lead to the old primary.
retry "not-writable" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = ["in a read-only transaction", "is not currently accepting connections"]
}

retry "name-taken" {
  class               = "permanent"
  already_exists      = true
  error_message_regex = ["already exists", "duplicate key value"]
}

retry "in-use" {
  class               = "blocked"
  needs_suspect       = true
  error_message_regex = ["objects depend on it", "active logical replication slot", "is active for PID"]
}

retry "denied" {
  class = "permanent"
  error_message_regex = [
    "permission denied", "must be (member|owner|superuser|able to)", "is not a SUPERUSER",
    "password authentication failed", "no pg_hba.conf entry",
  ]
}

retry "not-found" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = ["does not exist"]
}

provider "postgresql" {
  # Poolers and gateways pick the server by a suffix of the user's name, so there the host alone says too little.
  location = join("", [
    length(regexall("[.@]", coalesce(config.username, "postgres"))) > 0 ? "${config.username}@" : "",
    "${config.host}:${coalesce(config.port, 5432)}",
  ])
}

type "postgresql_database" {
  id        = "database/${self.name}"
  named_by  = "name"
  import_id = self.name
  needs { id = ["role/${self.owner}", "database/${self.template}"] }

  lookup "postgresql_schemas" {
    arguments = { database = self.name }
    found     = [for name in result.schemas : name if name != "public"]
    id        = "database/${self.name}/schema/${each}"
  }
}

# A block that names no database has no ID until the provider has said which one it used.
type "postgresql_schema" {
  id        = "database/${self.database}/schema/${self.name}"
  named_by  = "name"
  import_id = "${self.database}.${self.name}"
  is_in "cascades" { id = "database/${self.database}" }
  needs { id = "role/${self.owner}" }
}

type "postgresql_role" {
  id              = "role/${self.name}"
  named_by        = "name"
  import_id       = self.name
  survives_delete = self.skip_drop_role
  needs { id = [for role in self.roles : "role/${role}"] }
}

type "postgresql_extension" {
  id        = "database/${self.database}/extension/${self.name}"
  named_by  = "name"
  import_id = "${self.database}.${self.name}"
  is_in "cascades" { id = "database/${self.database}" }
  needs { id = "database/${self.database}/schema/${self.schema}" }
}

type "postgresql_grant" "postgresql_default_privileges" {
  repeatable = true
  is_in "cascades" { id = "database/${self.database}" }
  needs { id = ["role/${self.role}", "database/${self.database}/schema/${self.schema}"] }
}

type "postgresql_grant_role" {
  id       = "role/${self.grant_role}/member/${self.role}"
  named_by = ["role", "grant_role"]
  is_in "cascades" { id = ["role/${self.role}", "role/${self.grant_role}"] }
}

# Each succeeds on a schema, an extension or a privilege that is there already.
type "postgresql_schema" "postgresql_extension" "postgresql_grant" "postgresql_grant_role" { takes_over = true }
type "postgresql_security_label" { takes_over = true }
