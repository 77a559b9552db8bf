# Where to look for an object whose id the simulated cloud picks, after a create that got no clear answer.

search "sim_network" {
  data_source = "sim_networks"
  found       = result.ids
}

search "sim_load_balancer" {
  data_source = "sim_load_balancers"
  found       = result.ids
}

search "sim_firewall" {
  data_source = "sim_firewalls"
  found       = result.ids
}

search "sim_subnet" {
  data_source = "sim_subnets"
  arguments   = { refers_to = self.network_id }
  found       = result.ids
  within      = self.network_id
}

search "sim_gateway" {
  data_source = "sim_gateways"
  arguments   = { refers_to = self.network_id }
  found       = result.ids
  within      = self.network_id
}

search "sim_target_group" {
  data_source = "sim_target_groups"
  arguments   = { refers_to = self.network_id }
  found       = result.ids
  within      = self.network_id
}

search "sim_instance" {
  data_source = "sim_instances"
  arguments   = { refers_to = self.subnet_id }
  found       = result.ids
  within      = self.subnet_id
}

search "sim_listener" {
  data_source = "sim_listeners"
  arguments   = { refers_to = self.load_balancer_id }
  found       = result.ids
  within      = self.load_balancer_id
}

search "sim_listener_rule" {
  data_source = "sim_listener_rules"
  arguments   = { refers_to = self.listener_id }
  found       = result.ids
  within      = self.listener_id
}
