# given: network

resource "aws_security_group_rule" "main" {
  security_group_id = aws_security_group.given[0].id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 22
  to_port           = 22
  cidr_blocks       = ["10.0.0.0/8"]
  description       = local.release
}

resource "aws_vpc_security_group_egress_rule" "main" {
  security_group_id = aws_security_group.given[1].id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = var.updated ? 444 : 443
  cidr_ipv4         = "10.0.0.0/8"
}

resource "aws_vpc_security_group_ingress_rule" "main" {
  security_group_id = aws_security_group.given[1].id
  ip_protocol       = "tcp"
  from_port         = 80
  to_port           = 80
  cidr_ipv4         = var.updated ? "10.2.0.0/16" : "10.1.0.0/16"
  depends_on        = [aws_security_group_rule.main, aws_vpc_security_group_egress_rule.main]
}
