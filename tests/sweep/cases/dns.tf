resource "aws_route53_zone" "main" {
  name    = "example.com"
  comment = local.release
  tags    = { Release = local.release }
}

resource "aws_route53_record" "main" {
  zone_id = aws_route53_zone.main.id
  name    = "www.example.com"
  type    = var.updated ? "CNAME" : "A"
  ttl     = 60
  records = [var.updated ? "app.example.com" : "192.0.2.1"]
}
