# The state never holds this value.

resource "aws_ssm_parameter" "main" {
  name             = "main"
  type             = "SecureString"
  value_wo         = "secret-${local.release}"
  value_wo_version = var.updated ? 2 : 1
  tags             = { Release = local.release }
}
