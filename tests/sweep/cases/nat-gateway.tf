# given: network

resource "aws_eip" "main" {
  domain = "vpc"
  tags   = { Release = local.release }
}

resource "aws_nat_gateway" "main" {
  allocation_id = aws_eip.main.id
  subnet_id     = aws_subnet.given[0].id
  tags          = { Release = local.release }
}

resource "aws_egress_only_internet_gateway" "main" {
  vpc_id = aws_vpc.given.id
}

resource "aws_route" "main" {
  route_table_id              = aws_vpc.given.main_route_table_id
  destination_ipv6_cidr_block = "::/0"
  nat_gateway_id              = var.updated ? aws_nat_gateway.main.id : null
  egress_only_gateway_id      = var.updated ? null : aws_egress_only_internet_gateway.main.id
}
