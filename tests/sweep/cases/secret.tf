resource "aws_secretsmanager_secret" "main" {
  name        = "main"
  description = local.release
  policy      = local.resource_policy
  tags        = { Release = local.release }
}

resource "aws_secretsmanager_secret_version" "main" {
  secret_id     = aws_secretsmanager_secret.main.id
  secret_string = "secret-${local.release}"
}
