# given: network

resource "aws_network_acl" "main" {
  vpc_id = aws_vpc.given.id

  ingress {
    rule_no    = 100
    action     = "allow"
    protocol   = "tcp"
    from_port  = 443
    to_port    = 443
    cidr_block = var.updated ? "10.2.0.0/16" : "10.1.0.0/16"
  }
}
