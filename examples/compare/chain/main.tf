# Every dependency is declared, but each object is used the moment that it is made, on a cloud that lags by seconds.

terraform {
  required_providers {
    sim = {
      source = "settle/sim"
    }
  }
}

provider "sim" {
  lag_seconds = 5
}

resource "sim_network" "main" {
  name = "main"
  cidr = "10.0.0.0/16"
}

resource "sim_subnet" "front" {
  name       = "front"
  network_id = sim_network.main.id
  cidr       = "10.0.1.0/24"
}

resource "sim_target_group" "web" {
  name       = "web"
  network_id = sim_network.main.id
  port       = 8080
}

resource "sim_load_balancer" "front" {
  name       = "front"
  subnet_ids = [sim_subnet.front.id]
}

resource "sim_listener" "https" {
  load_balancer_id = sim_load_balancer.front.id
  port             = 443
  target_group_id  = sim_target_group.web.id
}

resource "sim_listener_rule" "api" {
  listener_id     = sim_listener.https.id
  priority        = 10
  path            = "/api"
  target_group_id = sim_target_group.web.id
}
