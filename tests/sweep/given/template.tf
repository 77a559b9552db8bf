resource "aws_launch_template" "given" {
  name          = "given"
  image_id      = "ami-12345678"
  instance_type = "t3.micro"
}
