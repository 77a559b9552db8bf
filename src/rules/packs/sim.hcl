# The simulated cloud. Its throttling errors carry the marker, so they need no rule.
# Two dependencies have no relation on purpose, so that an apply has to retry: an instance's parameters, and its gateway.

retry "name-taken" {
  class               = "permanent"
  already_exists      = true
  error_message_regex = [": AlreadyExists: "]
}

retry "not-found" {
  class               = "propagating"
  needs_suspect       = true
  error_message_regex = [": (NotFound|GatewayNotAttached): "]
}

retry "in-use" {
  class               = "blocked"
  needs_suspect       = true
  error_message_regex = [": (DependencyViolation|BucketNotEmpty): "]
}

retry "unavailable" {
  class               = "transient"
  leaves_doubt        = false
  error_message_regex = [": ServiceUnavailable: "]
}

retry "no-reply" {
  class               = "transient"
  error_message_regex = [": RequestTimeout: "]
}

retry "invalid" {
  class               = "permanent"
  error_message_regex = [": (InvalidRange|WorldFileError): "]
}

provider "sim" {
  # Every configuration of the provider reaches the same cloud.
  location = ""
}

type "sim_network" {
  finish_in_place = true

  id = "network/${self.id}"

  lookup "sim_subnets" {
    arguments = { refers_to = self.id }
    found     = result.ids
    id        = "subnet/${each}"
  }

  lookup "sim_gateways" {
    arguments = { refers_to = self.id }
    found     = result.ids
    id        = "gateway/${each}"
  }

  lookup "sim_target_groups" {
    arguments = { refers_to = self.id }
    found     = result.ids
    id        = "target-group/${each}"
  }
}

type "sim_subnet" {
  finish_in_place = true

  id = "subnet/${self.id}"
  is_in "blocks" { id = "network/${self.network_id}" }

  lookup "sim_instances" {
    arguments = { refers_to = self.id }
    found     = result.ids
    id        = "instance/${each}"
  }

  lookup "sim_load_balancers" {
    arguments = { refers_to = self.id }
    found     = result.ids
    id        = "load-balancer/${each}"
  }
}

type "sim_gateway" {
  finish_in_place = true

  id = "gateway/${self.id}"
  is_in "blocks" { id = "network/${self.network_id}" }
}

type "sim_instance" {
  finish_in_place = true

  id = "instance/${self.id}"
  is_in "blocks" { id = "subnet/${self.subnet_id}" }
  uses { id = "role/${self.role}" }

  needs_beside = self.public ? ["sim_gateway"] : []
}

type "sim_role" {
  finish_in_place = true

  id        = "role/${self.name}"
  named_by  = "name"
  import_id = self.name
}

type "sim_bucket" {
  finish_in_place = true

  id            = "bucket/${self.name}"
  named_by      = "name"
  import_id     = self.name
  force_destroy = self.force_destroy

  lookup "sim_bucket_objects" {
    arguments = { refers_to = self.id }
    found     = result.ids
    id        = "bucket/${self.name}/object/${trimprefix(each, "${self.name}/")}"
  }
}

type "sim_bucket_object" {
  finish_in_place = true

  id        = "bucket/${self.bucket}/object/${self.key}"
  named_by  = "key"
  import_id = "${self.bucket}/${self.key}"
  is_in "blocks" { id = "bucket/${self.bucket}" }
}

type "sim_parameter" {
  finish_in_place = true

  id        = "parameter/${self.name}"
  named_by  = "name"
  import_id = self.name
}

type "sim_load_balancer" {
  finish_in_place = true

  id       = ["load-balancer/${self.id}", "load-balancer-named/${self.name}"]
  named_by = "name"
  uses { id = [for subnet in self.subnet_ids : "subnet/${subnet}"] }

  lookup "sim_listeners" {
    arguments = { refers_to = self.id }
    found     = result.ids
    id        = "listener/${each}"
  }
}

type "sim_target_group" {
  finish_in_place = true

  id       = ["target-group/${self.id}", "target-group-named/${self.name}"]
  named_by = "name"
  is_in "blocks" { id = "network/${self.network_id}" }
  needs { id = [for instance in self.instance_ids : "instance/${instance}"] }
}

type "sim_listener" {
  finish_in_place = true

  id       = ["listener/${self.id}", "load-balancer/${self.load_balancer_id}/port/${self.port}"]
  named_by = "port"
  is_in "cascades" { id = "load-balancer/${self.load_balancer_id}" }
  uses { id = "target-group/${self.target_group_id}" }

  lookup "sim_listener_rules" {
    arguments = { refers_to = self.id }
    found     = result.ids
    id        = "listener-rule/${each}"
  }
}

type "sim_listener_rule" {
  finish_in_place = true

  id       = ["listener-rule/${self.id}", "listener/${self.listener_id}/priority/${self.priority}"]
  named_by = "priority"
  is_in "cascades" { id = "listener/${self.listener_id}" }
  uses { id = "target-group/${self.target_group_id}" }
}

# Not to be finished in place: only the create closes its egress.
type "sim_firewall" {
  id       = ["firewall/${self.id}", "firewall-named/${self.name}"]
  named_by = "name"
}

# Not to be finished in place: no read shows that the password is missing.
type "sim_database" {
  id        = "database/${self.name}"
  named_by  = "name"
  import_id = self.name
}

type "sim_user" {
  finish_in_place = true

  id        = "user/${self.name}"
  named_by  = "name"
  import_id = self.name
}
