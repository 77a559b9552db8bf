resource "aws_acm_certificate" "main" {
  domain_name       = "example.com"
  validation_method = "DNS"
  tags              = local.tags
}
