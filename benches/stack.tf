# A network with services in it: 110 objects, five deep.

locals {
  zones    = { a = 0, b = 1, c = 2 }
  services = toset([for n in range(12) : "service-${n}"])
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_subnet" "zone" {
  for_each          = local.zones
  vpc_id            = aws_vpc.main.id
  availability_zone = "us-east-1${each.key}"
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, each.value)
}

resource "aws_route_table" "zone" {
  for_each = aws_subnet.zone
  vpc_id   = each.value.vpc_id
}

resource "aws_route" "out" {
  for_each               = aws_route_table.zone
  route_table_id         = each.value.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.main.id
}

resource "aws_route_table_association" "zone" {
  for_each       = aws_route.out
  route_table_id = each.value.route_table_id
  subnet_id      = aws_subnet.zone[each.key].id
}

resource "aws_security_group" "service" {
  for_each = local.services
  name     = each.key
  vpc_id   = aws_vpc.main.id
}

resource "aws_vpc_security_group_ingress_rule" "service" {
  for_each          = aws_security_group.service
  security_group_id = each.value.id
  cidr_ipv4         = aws_subnet.zone["a"].cidr_block
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}

resource "aws_cloudwatch_log_group" "service" {
  for_each = local.services
  name     = "/${each.key}/log"
}

resource "aws_sns_topic" "service" {
  for_each = local.services
  name     = each.key
}

data "aws_iam_policy_document" "service" {
  for_each = local.services
  statement {
    actions   = ["logs:PutLogEvents", "sns:Publish"]
    resources = [aws_cloudwatch_log_group.service[each.key].arn, aws_sns_topic.service[each.key].arn]
  }
}

resource "aws_iam_policy" "service" {
  for_each = local.services
  name     = each.key
  policy   = data.aws_iam_policy_document.service[each.key].json
}

resource "aws_iam_role" "service" {
  for_each = local.services
  name     = each.key
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "service" {
  for_each   = local.services
  role       = aws_iam_role.service[each.key].name
  policy_arn = aws_iam_policy.service[each.key].arn
}

resource "aws_ssm_parameter" "service" {
  for_each = aws_iam_role_policy_attachment.service
  name     = "/${each.key}/settings"
  type     = "String"
  value    = jsonencode({ role = each.value.role, group = aws_security_group.service[each.key].id })
}
