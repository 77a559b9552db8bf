# No read shows a password.

resource "aws_db_instance" "main" {
  identifier          = "main"
  engine              = "postgres"
  instance_class      = "db.t3.micro"
  allocated_storage   = 10
  username            = "app"
  password            = "password-${local.release}"
  apply_immediately   = true
  skip_final_snapshot = true
  tags                = { Release = local.release }
}
