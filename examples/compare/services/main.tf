# Ten services, each with a role that takes two calls to make and a parameter that no reference leads to.

terraform {
  required_providers {
    sim = {
      source = "settle/sim"
    }
  }
}

locals {
  services = toset([for number in range(10) : "service-${number}"])
}

resource "sim_network" "main" {
  name = "main"
  cidr = "10.0.0.0/16"
}

resource "sim_subnet" "app" {
  name       = "app"
  network_id = sim_network.main.id
  cidr       = "10.0.1.0/24"
}

resource "sim_role" "service" {
  for_each = local.services

  name     = each.key
  policies = ["read-parameters"]
}

resource "sim_parameter" "role" {
  for_each = local.services

  name  = "${each.key}-role"
  value = sim_role.service[each.key].id
}

resource "sim_instance" "service" {
  for_each = local.services

  name       = each.key
  subnet_id  = sim_subnet.app.id
  role       = sim_role.service[each.key].name
  parameters = ["${each.key}-role"]
}
