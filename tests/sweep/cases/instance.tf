# given: network

resource "aws_instance" "main" {
  ami                    = "ami-12345678"
  instance_type          = var.updated ? "t3.small" : "t3.micro"
  subnet_id              = aws_subnet.given[0].id
  vpc_security_group_ids = [aws_security_group.given[0].id]
  source_dest_check      = var.updated
  tags                   = { Release = local.release }
}
