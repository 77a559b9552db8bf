# Providers whose objects live only in the state or on this machine, so that making one again is harmless.
provider "terraform" "null" "random" "tls" "time" "local" "archive" "external" "http" "cloudinit" "template" {
  repeatable = true
}

# Two blocks may write one file, as two calls of one module often do.
type "local_file" "local_sensitive_file" {
  file      = self.filename
  named_by  = "filename"
  may_share = true
}

type "archive_file" {
  file            = self.output_path
  named_by        = "output_path"
  may_share       = true
  survives_delete = true
}
