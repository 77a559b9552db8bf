resource "aws_cognito_user_pool" "main" {
  name              = "main"
  mfa_configuration = var.updated ? "ON" : "OPTIONAL"

  software_token_mfa_configuration {
    enabled = true
  }
}

resource "aws_cognito_user_pool_client" "main" {
  name         = local.release
  user_pool_id = aws_cognito_user_pool.main.id
}
