# The create restores the snapshot, then sets the password.
# given: snapshot

resource "aws_db_instance" "main" {
  identifier              = "main"
  snapshot_identifier     = aws_db_snapshot.given.id
  instance_class          = "db.t3.micro"
  password                = "password-${local.release}"
  backup_retention_period = var.updated ? 7 : 3
  apply_immediately       = true
  skip_final_snapshot     = true
}
