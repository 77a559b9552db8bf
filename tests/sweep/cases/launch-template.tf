# The update makes a version, then makes that the default.

resource "aws_launch_template" "main" {
  name                   = "main"
  image_id               = "ami-12345678"
  instance_type          = var.updated ? "t3.small" : "t3.micro"
  update_default_version = true
}
