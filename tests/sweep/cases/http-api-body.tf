# No read shows the body.

resource "aws_apigatewayv2_api" "main" {
  name          = "main"
  protocol_type = "HTTP"
  version       = "1"
  body = jsonencode({
    openapi = "3.0.1"
    info    = { title = "main", version = "1" }
    paths = {
      "/${local.release}" = {
        get = { x-amazon-apigateway-integration = { type = "HTTP_PROXY", httpMethod = "GET", uri = "https://example.com" } }
      }
    }
  })
}
