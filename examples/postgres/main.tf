# A PostgreSQL server and what is in it, in one `apply` and one `destroy`.
#
# The server's port and password are not known until they have been drawn, so the first round starts the server and
# the second configures the provider and makes the roles and databases. It needs PostgreSQL's `initdb` and `pg_ctl`.

terraform {
  required_providers {
    postgresql = {
      source = "cyrilgdn/postgresql"
    }
  }
}

variable "teams" {
  description = "Each gets a role, and a database that it owns."
  type        = set(string)
  default     = ["billing", "search"]
}

resource "random_integer" "port" {
  min = 20000
  max = 29999
}

resource "random_password" "admin" {
  length  = 24
  special = false
}

resource "random_id" "server" {
  byte_length = 6
}

resource "terraform_data" "server" {
  input = {
    port = random_integer.port.result
    dir  = "/tmp/settle-postgres-${random_id.server.hex}"
  }

  provisioner "local-exec" {
    command     = "sh server.sh start"
    environment = { DIR = self.input.dir, PORT = self.input.port, PASSWORD = random_password.admin.result }
  }

  provisioner "local-exec" {
    when        = destroy
    command     = "sh server.sh stop"
    environment = { DIR = self.input.dir }
  }
}

provider "postgresql" {
  host     = "127.0.0.1"
  port     = terraform_data.server.output.port
  username = "postgres"
  password = random_password.admin.result
  sslmode  = "disable"
}

resource "postgresql_role" "team" {
  for_each = var.teams

  name  = each.key
  login = true
}

resource "postgresql_database" "team" {
  for_each = var.teams

  name  = each.key
  owner = postgresql_role.team[each.key].name
}

output "server" {
  value = terraform_data.server.output
}

output "password" {
  value     = random_password.admin.result
  sensitive = true
}
