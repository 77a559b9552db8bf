resource "aws_route53_health_check" "main" {
  type              = "HTTP"
  fqdn              = "example.com"
  port              = 80
  resource_path     = "/${local.release}"
  failure_threshold = 3
  request_interval  = 30
  tags              = { Release = local.release }
}
