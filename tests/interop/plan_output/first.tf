terraform {
  required_providers {
    random = { source = "hashicorp/random", version = ">= 3.0" }
  }
}

provider "null" { alias = "other" }

variable "token" {
  default   = "hunter2"
  sensitive = true
}

variable "shape" {
  description = "A value with defaults inside."
  type        = object({ name = string, sizes = optional(list(number), [1, 2.5]) })
  default     = { name = "a" }
  validation {
    condition     = var.shape.name != ""
    error_message = "A name is required."
  }
}

resource "random_pet" "name" { keepers = { round = 1, same = "x" } }
resource "random_password" "secret" { length = 8 }
resource "tls_private_key" "key" { algorithm = "ED25519" }

resource "tls_self_signed_cert" "cert" {
  private_key_pem       = tls_private_key.key.private_key_pem
  validity_period_hours = 24
  allowed_uses          = ["server_auth"]
  dns_names             = ["a", "b", "c", "d", "e", "f"]
  subject { common_name = "first" }
}

resource "local_file" "note" {
  filename = "note.txt"
  content  = "one\ntwo\nthree\n"
}

resource "local_file" "policy" {
  filename = "policy.json"
  content  = jsonencode({ version = 1, rules = [{ allow = ["a", "b"], id = "x" }], gone = null })
}

resource "terraform_data" "mixed" {
  input = { big = 12345678901234567890.5, list = [1, 2, 3], hidden = var.token, shown = "a", retyped = 1, "a b" = {} }
  lifecycle {
    postcondition {
      condition     = self.input.shown != ""
      error_message = "Nothing is shown."
    }
  }
}

resource "terraform_data" "counted" { count = 11 }
resource "terraform_data" "keyed" { for_each = toset(["a", "b"]) }
resource "terraform_data" "old_name" { input = "moves" }
resource "terraform_data" "dropped" { input = ["x"] }
resource "terraform_data" "forgotten" { input = { a = 1 } }

resource "null_resource" "swapped" {
  provider   = null.other
  triggers   = { round = "1", empty = "" }
  depends_on = [tls_private_key.key]
  lifecycle { create_before_destroy = true }
}

module "child" {
  source    = "./child"
  for_each  = toset(["x", "y"])
  text      = "${each.key}-${var.shape.sizes[0]}"
  providers = { null = null.other }
}

output "name" { value = random_pet.name.id }
output "through" { value = module.child["x"].text }
output "dropped" { value = toset([1]) }

output "token" {
  value     = var.token
  sensitive = true
}
