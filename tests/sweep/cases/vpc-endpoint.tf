# given: network

resource "aws_vpc_endpoint" "main" {
  vpc_id          = aws_vpc.given.id
  service_name    = "com.amazonaws.us-east-1.s3"
  policy          = local.resource_policy
  route_table_ids = var.updated ? [aws_vpc.given.main_route_table_id] : []
}
