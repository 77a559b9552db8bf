# GitHub's REST and GraphQL errors: `PUT https://...: 404 Not Found []`. Sources: the provider's transport.go,
# resource_github_repository.go and resource_github_branch.go, and its public bug reports.

# Whether the read came before the write or after it, a second create of these types cannot make a second object.
doubt "one-of-its-name" {
  action              = "create"
  outcome             = "not_made"
  type                = ["github_branch*", "github_team_repository"]
  error_message_regex = ["\\bGET https?://\\S+ 4(04|09) ", "Could not resolve to an? "]
}

# GitHub gives these as 403.
retry "throttling" {
  class               = "throttled"
  error_message_regex = ["secondary rate limit", "API rate limit", "abuse detection"]
}

# A new repository is still being set up, or another commit has moved the branch.
retry "repository-busy" {
  class               = "blocked"
  error_message_regex = ["repository operation is still in progress", "is at \\w+ but expected"]
}

# A repository from a template is empty at first, and GraphQL sees new objects late.
retry "new-object" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = ["Git Repository is empty", "Could not resolve to an? ", "Branch not found"]
}

# Most creates are a PUT, which takes a member, a branch or a setting as it finds it.
provider "github" {
  takes_over = true
}

type "github_team" "github_*_webhook" "github_*_ruleset" "github_repository_deploy_key" { takes_over = false }

# To fork again gives the fork that is there, and an archived repository keeps its name.
type "github_repository" {
  takes_over = self.source_repo != null || self.archive_on_destroy == true
}
