# given: network

resource "aws_efs_file_system" "main" {
  creation_token = "main"

  lifecycle_policy {
    transition_to_ia = var.updated ? "AFTER_60_DAYS" : "AFTER_30_DAYS"
  }
}

resource "aws_efs_mount_target" "main" {
  file_system_id  = aws_efs_file_system.main.id
  subnet_id       = aws_subnet.given[0].id
  ip_address      = "10.0.0.10"
  security_groups = local.security_group_ids
}
