# Where to look for an object whose id AWS picks, after a create that got no clear answer.
# The filters only narrow the list. Each object on it is then read, and compared with the whole configuration.

# Another state may well have a VPC with the same arguments, so none of these three is adopted without a person.
search "aws_vpc" {
  data_source = "aws_vpcs"
  arguments = {
    region = self.region
    filter = [for cidr in compact([self.cidr_block]) : { name = "cidr", values = [cidr] }]
  }
  found = result.ids
}

search "aws_eip" {
  data_source = "aws_eips"
  arguments   = { region = self.region, tags = self.tags }
  found       = result.allocation_ids
}

search "aws_ebs_volume" {
  data_source = "aws_ebs_volumes"
  arguments = {
    region = self.region
    tags   = self.tags
    filter = [{ name = "availability-zone", values = [self.availability_zone] }]
  }
  found = result.ids
}

search "aws_subnet" {
  data_source = "aws_subnets"
  arguments = {
    region = self.region
    filter = [
      for name, value in { vpc-id = self.vpc_id, cidr-block = self.cidr_block } :
      { name = name, values = [value] } if value != null
    ]
  }
  found  = result.ids
  within = self.cidr_block != null ? self.vpc_id : null
}

# One that was made and not yet attached does not show.
search "aws_internet_gateway" {
  data_source = "aws_internet_gateway"
  arguments = {
    region = self.region
    filter = [for id in compact([self.vpc_id]) : { name = "attachment.vpc-id", values = [id] }]
  }
  found  = result.id
  within = self.vpc_id
}

# Without tags, a new table looks like the main one that every VPC has.
search "aws_route_table" {
  data_source = "aws_route_tables"
  arguments   = { region = self.region, vpc_id = self.vpc_id, tags = self.tags }
  found       = result.ids
  within      = length(self.tags) > 0 ? self.vpc_id : null
}

search "aws_security_group" {
  data_source = "aws_security_groups"
  arguments = {
    region = self.region
    filter = [
      for name, value in { vpc-id = self.vpc_id, group-name = self.name } :
      { name = name, values = [value] } if value != null
    ]
  }
  found = result.ids
}

search "aws_nat_gateway" {
  data_source = "aws_nat_gateways"
  arguments = {
    region = self.region
    filter = concat(
      [{ name = "state", values = ["pending", "available"] }],
      [for id in compact([self.subnet_id]) : { name = "subnet-id", values = [id] }],
    )
  }
  found = result.ids
}

search "aws_instance" {
  data_source = "aws_instances"
  arguments = {
    region               = self.region
    instance_tags        = self.tags
    instance_state_names = ["pending", "running", "stopping", "stopped"]
    filter               = [for id in compact([self.subnet_id]) : { name = "subnet-id", values = [id] }]
  }
  found = result.ids
}
