# Hopeless: the gateway and the instance name what will never exist. This measures the time taken to give up.

terraform {
  required_providers {
    sim = {
      source = "settle/sim"
    }
  }
}

variable "suspect" {
  description = "Whether the failing instance also uses a subnet that the run has just made, which could explain its error."
  type        = bool
  default     = false
}

resource "sim_gateway" "main" {
  name       = "main"
  network_id = "net-mian"
}

resource "sim_network" "main" {
  count = var.suspect ? 1 : 0

  name = "main"
  cidr = "10.0.0.0/16"
}

resource "sim_subnet" "app" {
  count = var.suspect ? 1 : 0

  name       = "app"
  network_id = sim_network.main[0].id
  cidr       = "10.0.1.0/24"
}

resource "sim_instance" "web" {
  count = var.suspect ? 1 : 0

  name      = "web"
  subnet_id = sim_subnet.app[0].id
  role      = "wbe"
}
