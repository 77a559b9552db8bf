# given: network

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.given.id
  tags   = { Release = local.release }
}

resource "aws_route_table" "main" {
  vpc_id = aws_vpc.given.id

  route {
    cidr_block = var.updated ? "10.2.0.0/16" : "10.1.0.0/16"
    gateway_id = aws_internet_gateway.main.id
  }
}

resource "aws_route_table_association" "main" {
  subnet_id      = aws_subnet.given[0].id
  route_table_id = var.updated ? aws_vpc.given.main_route_table_id : aws_route_table.main.id
}
