# Microsoft Graph, whose replicas lag by seconds or minutes. The Azure pack is asked next. Source: the retry functions
# under internal/services of the provider, in applications, approleassignments, directoryroles, groups,
# serviceprincipals and users.

# With `prevent_duplicate_names`.
doubt "check-before-any-write" {
  action              = "create"
  outcome             = "not_made"
  error_message_regex = "^Could not check for existing"
}

# The request names an owner, a member or a role that this replica has not seen.
retry "new-object" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "reference-property objects are not present", "Not a valid reference update",
    "One or more property values specified are invalid", "RoleNotFound", "SubjectNotFound",
  ]
}

# The provider disables a scope or a role, and then changes it.
retry "permission-still-enabled" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = "cannot be deleted or updated unless disabled first"
}

# The create can take an object as it finds it.
type "azuread_service_principal" { takes_over = self.use_existing == true }
