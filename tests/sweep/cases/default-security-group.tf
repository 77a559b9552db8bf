# The create takes over a group that is there already.
# given: network

resource "aws_default_security_group" "main" {
  vpc_id = aws_vpc.given.id

  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = [var.updated ? "10.2.0.0/16" : "10.1.0.0/16"]
  }

  egress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = ["10.0.0.0/8"]
  }
}
