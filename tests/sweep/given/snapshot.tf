resource "aws_db_instance" "given" {
  identifier        = "given"
  engine            = "postgres"
  instance_class    = "db.t3.micro"
  allocated_storage = 10
  username          = "app"
  password          = "password-of-the-snapshot"
}

resource "aws_db_snapshot" "given" {
  db_instance_identifier = aws_db_instance.given.identifier
  db_snapshot_identifier = "given"
}
