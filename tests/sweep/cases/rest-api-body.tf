# No read shows the body.

resource "aws_api_gateway_rest_api" "main" {
  name        = "main"
  description = local.release
  body = jsonencode({
    openapi = "3.0.1"
    info    = { title = "main", version = "1", description = local.release }
    paths   = { "/${local.release}" = { get = { responses = { 200 = { description = "OK" } } } } }
  })
}
