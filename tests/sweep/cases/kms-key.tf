resource "aws_kms_key" "main" {
  description         = local.release
  enable_key_rotation = !var.updated
  is_enabled          = var.updated
  policy              = local.resource_policy
  tags                = { Release = local.release }
}
