# Every kind of block in version 1. Later releases must go on reading this file.
version = 1

retry "warming-up" {
  error_message_regex  = ["warming up", "cold start"]
  unless_regex         = "for good"
  provider             = "acme"
  max_attempts         = 5
  interval_seconds     = 0.5
  max_interval_seconds = 20
  patience_seconds     = 600
  grace_seconds        = 10
}

retry "our-throttle-is-a-ban" {
  error_message_regex = "Throttling"
  type                = "aws_iam_*"
  action              = ["create", "update"]
  class               = "permanent"
}

retry "gateway-refuses-early" {
  error_message_regex = "gateway timeout"
  address             = "module.edge"
  class               = "transient"
  leaves_doubt        = false
  needs_suspect       = true
  recreate            = true
}

retry "flaky-script" {
  error_message_regex = "exit status 75"
  action              = "provision"
}

retry "migrations" {
  address = "module.db.acme_migration.all"
  never   = true
}

doubt "queued" {
  error_message_regex = "request was queued"
}

checks {
  address   = "aws_sqs_queue.legacy"
  all       = "off"
  collision = "warn"
}

location "orders" {
  provider = ["postgresql", "postgresql.admin"]
}

provider "acme" {
  location = config.url

  fact "tenant" {
    value = config.tenant
  }
}

type "acme_widget" {
  id        = "${tenant}/widget/${self.name}"
  named_by  = "name"
  import_id = self.name
  is_in "blocks" { id = "${tenant}/shelf/${self.shelf}" }
}
