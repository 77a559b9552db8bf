# AWS types whose half-made objects may be finished by an update, and those whose updates may be sent twice.
# A mark needs evidence: the provider's source, and a sweep that refuses each write once.

# The create goes on to set attributes that the read sees and the update sets. IPv6 blocks and IPAM pools have waits
# and arguments that only the create handles.
type "aws_vpc" {
  finish_in_place = alltrue([
    self.assign_generated_ipv6_cidr_block != true, self.ipv6_cidr_block == null, self.ipv6_ipam_pool_id == null,
    self.ipv6_netmask_length == null, self.ipv6_cidr_block_network_border_group == null, self.ipv4_ipam_pool_id == null,
  ])
}
