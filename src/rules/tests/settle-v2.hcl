# What version 2 adds. Later releases must go on reading this file.
version = 2

doubt "queueing" {
  error_message_regex = "waiting for a free slot"
  outcome             = "not_made"
}

doubt "painting" {
  error_message_regex = "^painting"
  outcome             = "made"
  condition           = type == "acme_widget"
}

failed_call "inspecting" {
  error_message_regex = "^inspecting"
  was                 = "read"
}

provider "aws" {
  source = "registry.acme.test/acme/aws"
}

provider "acme" {
  takes_over      = true
  name_attributes = "handle"
  label_arguments = "notes"
  fixed_phrases   = "acme says"
  name_places     = "<(\\S+)>"
  code_places     = "#(\\w+)"

  fact "zone" {
    attribute     = "zone"
    value         = config.zone
    import_suffix = "/${zone}"
  }
}

type "acme_widget" {
  takes_over      = false
  finish_in_place = self.seed == null
  repeat_update   = true
}

type "acme_report" {
  file = self.path
}

include          = []
patience_seconds = 300
grace_seconds    = 10

wait "widgets" {
  type             = "acme_widget"
  patience_seconds = 900
}

absence "vacant" {
  error_message_regex = "the slot is vacant"
}

limit "reports" {
  type    = "acme_report"
  action  = ["create", "delete"]
  at_once = 2
}
