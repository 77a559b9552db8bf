terraform {
  required_providers {
    null = { source = "hashicorp/null" }
  }
}

variable "text" { type = string }

resource "null_resource" "inner" { triggers = { text = var.text } }
resource "terraform_data" "inner" { input = var.text }

output "text" {
  value = terraform_data.inner.output
  precondition {
    condition     = var.text != ""
    error_message = "There is no text."
  }
}
