# given: network

resource "aws_db_subnet_group" "main" {
  name       = "main"
  subnet_ids = aws_subnet.given[*].id
  tags       = { Release = local.release }
}

resource "aws_db_parameter_group" "main" {
  name   = "main"
  family = "postgres16"

  parameter {
    name  = "work_mem"
    value = var.updated ? "8192" : "4096"
  }
}

resource "aws_rds_cluster_parameter_group" "main" {
  name   = "main"
  family = "aurora-postgresql16"

  parameter {
    name  = "work_mem"
    value = var.updated ? "8192" : "4096"
  }
}
