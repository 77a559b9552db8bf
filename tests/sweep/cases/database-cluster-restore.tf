# given: cluster-snapshot

resource "aws_rds_cluster" "main" {
  cluster_identifier  = "main"
  engine              = "aurora-postgresql"
  snapshot_identifier = aws_db_cluster_snapshot.given.id
  master_password     = "password-${local.release}"
  apply_immediately   = true
  skip_final_snapshot = true
}
