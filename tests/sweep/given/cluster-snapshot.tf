resource "aws_rds_cluster" "given" {
  cluster_identifier = "given"
  engine             = "aurora-postgresql"
  master_username    = "app"
  master_password    = "password-of-the-snapshot"
}

resource "aws_db_cluster_snapshot" "given" {
  db_cluster_identifier          = aws_rds_cluster.given.id
  db_cluster_snapshot_identifier = "given"
}
