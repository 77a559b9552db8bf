resource "aws_ebs_volume" "main" {
  availability_zone = "us-east-1a"
  size              = var.updated ? 20 : 10
  tags              = { Release = local.release }
}

resource "aws_key_pair" "main" {
  key_name   = "main"
  public_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
  tags       = { Release = local.release }
  depends_on = [aws_ebs_volume.main]
}
