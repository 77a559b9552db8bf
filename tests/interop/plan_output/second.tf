provider "null" { alias = "other" }

variable "token" {
  default   = "hunter2"
  sensitive = true
}

resource "random_pet" "name" { keepers = { round = 2, same = "x", new = null } }
resource "random_password" "secret" { length = 9 }
resource "tls_private_key" "key" { algorithm = "ED25519" }

resource "tls_self_signed_cert" "cert" {
  private_key_pem       = tls_private_key.key.private_key_pem
  validity_period_hours = 24
  allowed_uses          = ["server_auth"]
  dns_names             = ["a", "b", "c", "x", "e", "f", random_pet.name.id]
  dynamic "subject" {
    for_each = ["second"]
    content { common_name = subject.value }
  }
}

resource "local_file" "note" {
  filename = "note.txt"
  content  = "one\n2\nthree\nfour\n"
}

resource "local_file" "policy" {
  filename = "policy.json"
  content  = jsonencode({ version = 2, rules = [{ allow = ["a", "c"], id = "x" }], new = [] })
}

data "local_file" "note" { filename = local_file.note.filename }

resource "terraform_data" "mixed" {
  input = { big = 12345678901234567890.5, list = [1, 3, 4], hidden = "open", shown = sensitive("a"), retyped = ["1"] }
  provisioner "local-exec" { command = "echo ${self.id}" }
}

resource "terraform_data" "counted" { count = 10 }
resource "terraform_data" "keyed" { for_each = toset(["a"]) }
resource "terraform_data" "new_name" { input = "moves" }

moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}

removed {
  from = terraform_data.forgotten
  lifecycle { destroy = false }
}

import {
  to = random_integer.adopted
  id = "3,1,5"
}

resource "random_integer" "adopted" {
  min = 1
  max = 5
}

resource "null_resource" "swapped" {
  provider = null.other
  triggers = { round = "2", empty = "" }
  lifecycle { create_before_destroy = true }
}

module "child" {
  source    = "./child"
  for_each  = toset(["x"])
  text      = "changed"
  providers = { null = null.other }
}

check "named" {
  assert {
    condition     = random_pet.name.id != ""
    error_message = "There is no name."
  }
}

output "name" { value = random_pet.name.id }
output "through" { value = module.child["x"].text }
output "partly" { value = { known = 1, later = [random_pet.name.id] } }

output "token" {
  value     = "${var.token}!"
  sensitive = true
}
