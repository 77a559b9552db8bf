resource "aws_ssm_parameter" "main" {
  name  = "main"
  type  = "SecureString"
  value = "secret-${local.release}"
  tags  = local.tags
}
