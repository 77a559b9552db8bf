# Only the create takes away the rule that allows all egress.

resource "aws_security_group" "main" {
  name = "main"
  tags = local.tags

  ingress {
    protocol    = "tcp"
    from_port   = var.updated ? 443 : 80
    to_port     = var.updated ? 443 : 80
    cidr_blocks = ["10.0.0.0/8"]
  }
}
