# EC2, its networks, and load balancers. An id such as vpc-0a1b is unique in its region, whichever account sees it.

type "aws_vpc" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
  contains "cascades" {
    id = [
      "ec2:${region}:${self.default_security_group_id}",
      "ec2:${region}:${self.default_route_table_id}",
      "ec2:${region}:${self.default_network_acl_id}",
    ]
  }

  lookup "aws_subnets" {
    arguments = { region = region, filter = [{ name = "vpc-id", values = [self.id] }] }
    found     = result.ids
    id        = "ec2:${region}:${each}"
  }

  lookup "aws_route_tables" {
    arguments = { region = region, vpc_id = self.id }
    found     = [for id in result.ids : id if !contains([self.main_route_table_id, self.default_route_table_id], id)]
    id        = "ec2:${region}:${each}"
  }

  lookup "aws_network_acls" {
    arguments = { region = region, vpc_id = self.id }
    found     = [for id in result.ids : id if id != self.default_network_acl_id]
    id        = "ec2:${region}:${each}"
  }

  lookup "aws_security_groups" {
    arguments = { region = region, filter = [{ name = "vpc-id", values = [self.id] }] }
    found     = [for id in result.ids : id if id != self.default_security_group_id]
    id        = "ec2:${region}:${each}"
  }

  # Services make these groups for themselves, and remove them again.
  lookup "aws_security_groups" {
    ignore = true
    arguments = {
      region = region
      filter = [
        { name = "vpc-id", values = [self.id] },
        {
          name = "group-name"
          values = [
            "default",
            "GuardDutyManaged*",
            "eks-cluster-sg-*",
            "awseb-*",
            "d-*_controllers",
          ]
        },
      ]
    }
    found = result.ids
    id    = "ec2:${region}:${each}"
  }

  lookup "aws_security_groups" {
    ignore = true
    arguments = {
      region = region
      filter = [
        { name = "vpc-id", values = [self.id] },
        { name = "tag-key", values = ["aws:cloudformation:stack-name", "ManagedByAmazonSageMakerResource"] },
      ]
    }
    found = result.ids
    id    = "ec2:${region}:${each}"
  }
}

# These take over what the cloud made, and give it back when they are deleted.
type "aws_default_vpc" "aws_default_subnet" "aws_default_security_group" "aws_default_route_table" "aws_default_network_acl" "aws_default_vpc_dhcp_options" {
  id              = null
  survives_delete = true
}

type "aws_subnet" {
  id       = ["ec2:${region}:${self.id}", "ec2:${region}:${self.vpc_id}/subnet/${self.cidr_block}"]
  named_by = "cidr_block"
  lagging  = true
  is_in "blocks" { id = "ec2:${region}:${self.vpc_id}" }

  lookup "aws_instances" {
    arguments = {
      region = region

      instance_state_names = ["pending", "running", "stopping", "stopped"]

      filter = [
        { name = "subnet-id", values = [self.id] },
      ]
    }
    found = result.ids
    id    = "ec2:${region}:${each}"
  }

  lookup "aws_network_interfaces" {
    arguments = {
      region = region
      filter = [
        { name = "subnet-id", values = [self.id] },
        { name = "status", values = ["available"] },
      ]
    }
    found = result.ids
    id    = "ec2:${region}:${each}"
  }

  # These go with the group, fleet or function that made them.
  lookup "aws_instances" {
    ignore = true
    arguments = {
      region = region

      instance_state_names = ["pending", "running", "stopping", "stopped"]

      filter = [
        { name = "subnet-id", values = [self.id] },
        {
          name = "tag-key"
          values = [
            "aws:autoscaling:groupName",
            "aws:ec2:fleet-id",
            "aws:ec2spot:fleet-request-id",
            "aws:elasticmapreduce:job-flow-id",
            "aws:cloudformation:stack-name",
          ]
        },
      ]
    }
    found = result.ids
    id    = "ec2:${region}:${each}"
  }

  lookup "aws_network_interfaces" {
    ignore = true
    arguments = {
      region = region
      filter = [
        { name = "subnet-id", values = [self.id] },
        {
          name = "description"
          values = [
            "AWS *",
            "Amazon *",
            "ELB *",
            "RDSNetworkInterface",
            "DMSNetworkInterface",
            "ElastiCache *",
            "ES *",
            "EFS mount target for *",
            "Interface for NAT Gateway *",
            "Network Interface for Transit Gateway Attachment *",
            "RedshiftNetworkInterface",
            "Route 53 Resolver: *",
            "VPC Endpoint Interface *",
            "arn:*:ecs:*",
          ]
        },
      ]
    }
    found = result.ids
    id    = "ec2:${region}:${each}"
  }
}

type "aws_vpc_ipv4_cidr_block_association" {
  id       = ["ec2:${region}:${self.id}", "ec2:${region}:${self.vpc_id}/cidr/${self.cidr_block}"]
  named_by = "cidr_block"
  is_in "cascades" { id = "ec2:${region}:${self.vpc_id}" }
}

type "aws_internet_gateway" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
  uses { id = "ec2:${region}:${self.vpc_id}" }
}

type "aws_internet_gateway_attachment" {
  id        = "ec2:${region}:${self.vpc_id}/internet-gateway"
  named_by  = "vpc_id"
  import_id = "${self.internet_gateway_id}:${self.vpc_id}"
  is_in "blocks" { id = ["ec2:${region}:${self.vpc_id}", "ec2:${region}:${self.internet_gateway_id}"] }
}

type "aws_egress_only_internet_gateway" {
  id = "ec2:${region}:${self.id}"
  is_in "blocks" { id = "ec2:${region}:${self.vpc_id}" }
}

type "aws_vpn_gateway" {
  id = "ec2:${region}:${self.id}"
  uses { id = "ec2:${region}:${self.vpc_id}" }
}

type "aws_vpn_gateway_attachment" {
  id       = "ec2:${region}:${self.vpn_gateway_id}/attachment/${self.vpc_id}"
  named_by = "vpc_id"
  is_in "blocks" { id = ["ec2:${region}:${self.vpc_id}", "ec2:${region}:${self.vpn_gateway_id}"] }
}

type "aws_vpn_gateway_route_propagation" {
  id       = "ec2:${region}:${self.route_table_id}/propagation/${self.vpn_gateway_id}"
  named_by = "vpn_gateway_id"
  is_in "cascades" { id = "ec2:${region}:${self.route_table_id}" }
  needs { id = "ec2:${region}:${self.vpn_gateway_id}" }
}

type "aws_customer_gateway" {
  id = "ec2:${region}:${self.id}"
}

type "aws_vpn_connection" {
  id = "ec2:${region}:${self.id}"
  needs {
    id = [
      "ec2:${region}:${self.customer_gateway_id}",
      "ec2:${region}:${self.vpn_gateway_id}",
      "ec2:${region}:${self.transit_gateway_id}",
    ]
  }
}

type "aws_eip" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
}

type "aws_eip_association" {
  id = "ec2:${region}:${self.id}"
  needs { id = ["ec2:${region}:${self.allocation_id}", "ec2:${region}:${self.instance_id}"] }
}

type "aws_nat_gateway" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
  is_in "blocks" { id = "ec2:${region}:${self.subnet_id == null ? self.vpc_id : self.subnet_id}" }
  uses { id = "ec2:${region}:${self.allocation_id}" }

  needs_beside = self.connectivity_type == "public" ? ["aws_internet_gateway", "aws_internet_gateway_attachment"] : []

  # It makes an interface for itself, which not every endpoint names.
  unnamed_part = self.network_interface_id == null ? "aws_network_interfaces" : null
}

type "aws_route_table" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
  is_in "blocks" { id = "ec2:${region}:${self.vpc_id}" }
}

type "aws_route" {
  id        = "ec2:${region}:${self.route_table_id}/route/${coalesce(self.destination_cidr_block, self.destination_ipv6_cidr_block, self.destination_prefix_list_id)}"
  named_by  = ["destination_cidr_block", "destination_ipv6_cidr_block", "destination_prefix_list_id"]
  import_id = "${self.route_table_id}_${coalesce(self.destination_cidr_block, self.destination_ipv6_cidr_block, self.destination_prefix_list_id)}"
  lagging   = true
  is_in "cascades" { id = "ec2:${region}:${self.route_table_id}" }
  needs {
    id = [
      "ec2:${region}:${self.gateway_id}",
      "ec2:${region}:${self.nat_gateway_id}",
      "ec2:${region}:${self.transit_gateway_id}",
      "ec2:${region}:${self.vpc_peering_connection_id}",
    ]
  }
}

type "aws_route_table_association" {
  id        = ["ec2:${region}:${self.id}", "ec2:${region}:${coalesce(self.subnet_id, self.gateway_id)}/route-table"]
  named_by  = ["subnet_id", "gateway_id"]
  import_id = "${coalesce(self.subnet_id, self.gateway_id)}/${self.route_table_id}"
  lagging   = true
  is_in "cascades" { id = "ec2:${region}:${self.subnet_id}" }
  uses { id = "ec2:${region}:${self.route_table_id}" }
}

type "aws_main_route_table_association" {
  id       = "ec2:${region}:${self.vpc_id}/main-route-table"
  named_by = "vpc_id"
  is_in "cascades" { id = "ec2:${region}:${self.vpc_id}" }
  uses { id = "ec2:${region}:${self.route_table_id}" }
}

type "aws_network_acl" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
  is_in "blocks" { id = "ec2:${region}:${self.vpc_id}" }
  needs { id = [for id in self.subnet_ids : "ec2:${region}:${id}"] }
}

type "aws_network_acl_rule" {
  id       = "ec2:${region}:${self.network_acl_id}/${self.egress == true ? "egress" : "ingress"}/${self.rule_number}"
  named_by = "rule_number"
  lagging  = true
  is_in "cascades" { id = "ec2:${region}:${self.network_acl_id}" }
}

type "aws_network_acl_association" {
  id       = "ec2:${region}:${self.subnet_id}/network-acl"
  named_by = "subnet_id"
  is_in "cascades" { id = "ec2:${region}:${self.subnet_id}" }
  uses { id = "ec2:${region}:${self.network_acl_id}" }
}

type "aws_security_group" {
  id       = ["ec2:${region}:${self.id}", "ec2:${region}:${self.vpc_id}/security-group/${lower(self.name)}"]
  named_by = "name"
  lagging  = true
  is_in "blocks" { id = "ec2:${region}:${self.vpc_id}" }
}

type "aws_security_group_rule" {
  id      = null
  lagging = true
  is_in "cascades" { id = "ec2:${region}:${self.security_group_id}" }
  uses { id = "ec2:${region}:${self.source_security_group_id}" }
}

type "aws_vpc_security_group_ingress_rule" "aws_vpc_security_group_egress_rule" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
  is_in "cascades" { id = "ec2:${region}:${self.security_group_id}" }
  uses { id = ["ec2:${region}:${self.referenced_security_group_id}", "ec2:${region}:${self.prefix_list_id}"] }
}

type "aws_ec2_managed_prefix_list" {
  id = "ec2:${region}:${self.id}"
}

type "aws_vpc_dhcp_options" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
}

type "aws_vpc_dhcp_options_association" {
  id        = "ec2:${region}:${self.vpc_id}/dhcp-options"
  named_by  = "vpc_id"
  import_id = self.vpc_id
  is_in "cascades" { id = "ec2:${region}:${self.vpc_id}" }
  needs { id = "ec2:${region}:${self.dhcp_options_id}" }
}

type "aws_vpc_endpoint" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
  is_in "blocks" { id = "ec2:${region}:${self.vpc_id}" }
  needs {
    id = [
      [for id in self.subnet_ids : "ec2:${region}:${id}"],
      [for id in self.route_table_ids : "ec2:${region}:${id}"],
    ]
  }
  needs {
    id            = [for id in self.security_group_ids : "ec2:${region}:${id}"]
    blocks_delete = true
  }
}

type "aws_vpc_endpoint_route_table_association" {
  id        = "ec2:${region}:${self.vpc_endpoint_id}/route-table/${self.route_table_id}"
  named_by  = "route_table_id"
  import_id = "${self.vpc_endpoint_id}/${self.route_table_id}"
  lagging   = true
  is_in "cascades" { id = ["ec2:${region}:${self.vpc_endpoint_id}", "ec2:${region}:${self.route_table_id}"] }
}

type "aws_vpc_peering_connection" {
  id = "ec2:${region}:${self.id}"
  needs { id = "ec2:${region}:${self.vpc_id}" }
}

type "aws_ec2_transit_gateway" {
  id = "ec2:${region}:${self.id}"
}

type "aws_ec2_transit_gateway_vpc_attachment" {
  id = "ec2:${region}:${self.id}"
  is_in "blocks" { id = ["ec2:${region}:${self.vpc_id}", "ec2:${region}:${self.transit_gateway_id}"] }
  needs { id = [for id in self.subnet_ids : "ec2:${region}:${id}"] }
}

type "aws_ec2_transit_gateway_route_table" {
  id = "ec2:${region}:${self.id}"
  is_in "blocks" { id = "ec2:${region}:${self.transit_gateway_id}" }
}

type "aws_flow_log" {
  id = "ec2:${region}:${self.id}"
  needs { id = ["ec2:${region}:${self.vpc_id}", self.iam_role_arn, self.log_destination] }
}

type "aws_network_interface" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
  is_in "blocks" { id = "ec2:${region}:${self.subnet_id}" }
  needs {
    id            = [for id in self.security_groups : "ec2:${region}:${id}"]
    blocks_delete = true
  }
}

type "aws_instance" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
  is_in "blocks" { id = "ec2:${region}:${self.subnet_id}" }
  needs {
    id = [
      "iam:${account}:instance-profile/${lower(self.iam_instance_profile)}",
      "ec2:${region}:${account}:key-pair/${self.key_name}",
    ]
  }
  needs {
    id            = [for id in self.vpc_security_group_ids : "ec2:${region}:${id}"]
    blocks_delete = true
  }
}

type "aws_key_pair" {
  id        = "ec2:${region}:${account}:key-pair/${self.key_name}"
  named_by  = "key_name"
  import_id = self.key_name
}

type "aws_placement_group" {
  id        = "ec2:${region}:${account}:placement-group/${self.name}"
  named_by  = "name"
  import_id = self.name
}

type "aws_ebs_volume" {
  id      = "ec2:${region}:${self.id}"
  lagging = true
}

type "aws_volume_attachment" {
  id        = "ec2:${region}:${self.volume_id}/attachment/${self.instance_id}"
  named_by  = ["volume_id", "instance_id"]
  import_id = "${self.device_name}:${self.volume_id}:${self.instance_id}"
  is_in "blocks" { id = "ec2:${region}:${self.volume_id}" }
  is_in "cascades" { id = "ec2:${region}:${self.instance_id}" }
}

type "aws_launch_template" {
  id       = ["ec2:${region}:${self.id}", "ec2:${region}:${account}:launch-template/${self.name}"]
  named_by = "name"
  needs { id = [for id in self.vpc_security_group_ids : "ec2:${region}:${id}"] }
}

type "aws_launch_configuration" {
  id        = "autoscaling:${region}:${account}:launch-configuration/${self.name}"
  named_by  = "name"
  import_id = self.name
}

type "aws_autoscaling_group" {
  id        = "autoscaling:${region}:${account}:group/${self.name}"
  named_by  = "name"
  import_id = self.name
  needs {
    id = [
      "autoscaling:${region}:${account}:launch-configuration/${self.launch_configuration}",
      [for id in self.vpc_zone_identifier : "ec2:${region}:${id}"],
      self.target_group_arns,
    ]
  }
}

type "aws_autoscaling_policy" {
  id        = "autoscaling:${region}:${account}:group/${self.autoscaling_group_name}/policy/${self.name}"
  named_by  = "name"
  import_id = "${self.autoscaling_group_name}/${self.name}"
  is_in "cascades" { id = "autoscaling:${region}:${account}:group/${self.autoscaling_group_name}" }
}

type "aws_autoscaling_schedule" {
  id        = "autoscaling:${region}:${account}:group/${self.autoscaling_group_name}/schedule/${self.scheduled_action_name}"
  named_by  = "scheduled_action_name"
  import_id = "${self.autoscaling_group_name}/${self.scheduled_action_name}"
  is_in "cascades" { id = "autoscaling:${region}:${account}:group/${self.autoscaling_group_name}" }
}

type "aws_autoscaling_lifecycle_hook" {
  id        = "autoscaling:${region}:${account}:group/${self.autoscaling_group_name}/hook/${self.name}"
  named_by  = "name"
  import_id = "${self.autoscaling_group_name}/${self.name}"
  is_in "cascades" { id = "autoscaling:${region}:${account}:group/${self.autoscaling_group_name}" }
}

type "aws_autoscaling_attachment" {
  id       = "autoscaling:${region}:${account}:group/${self.autoscaling_group_name}/attachment/${coalesce(self.lb_target_group_arn, self.elb)}"
  named_by = ["lb_target_group_arn", "elb"]
  is_in "cascades" { id = "autoscaling:${region}:${account}:group/${self.autoscaling_group_name}" }
  needs { id = self.lb_target_group_arn }
}

type "aws_lb" "aws_alb" {
  id       = [self.arn, "elasticloadbalancing:${region}:${account}:loadbalancer/${self.name}"]
  named_by = "name"
  lagging  = true
  needs { id = [for id in self.subnets : "ec2:${region}:${id}"] }
  needs {
    id            = [for id in self.security_groups : "ec2:${region}:${id}"]
    blocks_delete = true
  }

  # "InvalidSubnet: VPC vpc-1 has no internet gateway".
  needs_beside = (
    self.internal == false && self.load_balancer_type != "gateway"
    ? ["aws_internet_gateway", "aws_internet_gateway_attachment"] : []
  )
}

type "aws_lb_target_group" "aws_alb_target_group" {
  id       = [self.arn, "elasticloadbalancing:${region}:${account}:targetgroup/${self.name}"]
  named_by = "name"
  lagging  = true
  needs { id = "ec2:${region}:${self.vpc_id}" }
}

type "aws_lb_listener" "aws_alb_listener" {
  id       = [self.arn, "${self.load_balancer_arn}/port/${self.port}"]
  named_by = "port"
  lagging  = true
  is_in "cascades" { id = self.load_balancer_arn }
  uses {
    id = [
      self.default_action[*].target_group_arn,
      self.default_action[*].forward[*].target_group[*].arn,
      self.certificate_arn,
    ]
  }
}

type "aws_lb_listener_rule" "aws_alb_listener_rule" {
  id       = [self.arn, "${self.listener_arn}/priority/${self.priority}"]
  named_by = "priority"
  lagging  = true
  is_in "cascades" { id = self.listener_arn }
  uses { id = [self.action[*].target_group_arn, self.action[*].forward[*].target_group[*].arn] }
}

type "aws_lb_listener_certificate" "aws_alb_listener_certificate" {
  id        = "${self.listener_arn}/certificate/${self.certificate_arn}"
  named_by  = "certificate_arn"
  import_id = "${self.listener_arn}_${self.certificate_arn}"
  is_in "cascades" { id = self.listener_arn }
  uses { id = self.certificate_arn }
}

type "aws_lb_target_group_attachment" "aws_alb_target_group_attachment" {
  id       = "${self.target_group_arn}/target/${self.target_id}/${coalesce(self.port, "default")}"
  named_by = ["target_id", "port"]
  is_in "cascades" { id = self.target_group_arn }
  needs { id = "ec2:${region}:${self.target_id}" }
}

type "aws_acm_certificate" {
  id      = self.arn
  lagging = true
}

# It only waits.
type "aws_acm_certificate_validation" {
  id         = null
  repeatable = true
}

type "aws_route53_zone" {
  id            = "route53:${self.zone_id}"
  force_destroy = self.force_destroy

  # The zone's own SOA and NS records go with it.
  lookup "aws_route53_records" {
    arguments = { zone_id = self.zone_id }
    found = [
      for set in result.resource_record_sets :
      "${replace(trimsuffix(set.name, "."), "\\052", "*")}/${set.type}${set.set_identifier == null ? "" : "/${set.set_identifier}"}"
      if !contains(["SOA", "NS"], set.type)
    ]
    id = "route53:${self.zone_id}/${each}"
  }
}

# Two names on one certificate often ask for the same validation record, and allow_overwrite says that this is meant.
type "aws_route53_record" {
  id = [
    "route53:${self.zone_id}/${lower(trimsuffix(self.name, "."))}/${self.type}${self.set_identifier == null ? "" : "/${self.set_identifier}"}",
    "route53:${self.zone_id}/${replace(lower(trimsuffix(self.fqdn, ".")), "\\052", "*")}/${self.type}${self.set_identifier == null ? "" : "/${self.set_identifier}"}",
  ]
  named_by  = "name"
  may_share = self.allow_overwrite
  is_in "blocks" { id = "route53:${self.zone_id}" }
}

type "aws_cloudfront_distribution" {
  id              = "cloudfront:${self.id}"
  survives_delete = self.retain_on_delete
  needs {
    id = [
      self.viewer_certificate[*].acm_certificate_arn,
      [for origin in self.origin : "cloudfront:${origin.origin_access_control_id}"],
    ]
  }
}

type "aws_cloudfront_origin_access_control" {
  id       = ["cloudfront:${self.id}", "cloudfront:${account}:origin-access-control/${self.name}"]
  named_by = "name"
}
