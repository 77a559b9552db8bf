resource "aws_rds_cluster" "main" {
  cluster_identifier      = "main"
  engine                  = "aurora-postgresql"
  master_username         = "app"
  master_password         = "password-${local.release}"
  backup_retention_period = var.updated ? 7 : 3
  apply_immediately       = true
  skip_final_snapshot     = true
}

resource "aws_rds_cluster_instance" "main" {
  identifier         = "main-1"
  cluster_identifier = aws_rds_cluster.main.id
  engine             = aws_rds_cluster.main.engine
  instance_class     = var.updated ? "db.r6g.xlarge" : "db.r6g.large"
  apply_immediately  = true
}
