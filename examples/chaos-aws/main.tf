# Twenty-eight resource types of the stock AWS provider, for `settle chaos` against moto. docs/chaos.md has the commands.

terraform {
  required_providers {
    aws = {
      source = "hashicorp/aws"
    }
  }
}

provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true

  # With an account id, the provider puts it in front of the endpoint's host to read a bucket's tags.
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}

variable "release" {
  description = "What the second apply changes."
  type        = string
  default     = "1"
}

locals {
  assume = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
  permit = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "*" }]
  })
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Release = var.release }
}

resource "aws_subnet" "app" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route_table" "app" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route_table_association" "app" {
  route_table_id = aws_route_table.app.id
  subnet_id      = aws_subnet.app.id
}

resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.main.id
}

resource "aws_network_acl" "app" {
  vpc_id = aws_vpc.main.id
}

resource "aws_vpc_dhcp_options" "main" {
  domain_name = "shop.example"
}

resource "aws_launch_template" "web" {
  name          = "web"
  instance_type = "t3.micro"
}

resource "aws_iam_role" "web" {
  name               = "web"
  description        = "Release ${var.release}"
  assume_role_policy = local.assume
}

resource "aws_iam_policy" "read" {
  name   = "read"
  policy = local.permit
}

resource "aws_iam_role_policy" "inline" {
  name   = "inline"
  role   = aws_iam_role.web.name
  policy = local.permit
}

resource "aws_iam_role_policy_attachment" "read" {
  role       = aws_iam_role.web.name
  policy_arn = aws_iam_policy.read.arn
}

resource "aws_iam_instance_profile" "web" {
  name = "web-profile"
}

resource "aws_iam_user" "deploy" {
  name = "deploy"
}

resource "aws_iam_access_key" "deploy" {
  user = aws_iam_user.deploy.name
}

resource "aws_iam_group" "operators" {
  name = "operators"
}

resource "aws_s3_bucket" "assets" {
  bucket = "shop-assets"
}

resource "aws_s3_object" "page" {
  bucket  = aws_s3_bucket.assets.id
  key     = "index.html"
  content = "Release ${var.release}"
}

resource "aws_sns_topic" "alerts" {
  name         = "alerts"
  display_name = "Release ${var.release}"
}

resource "aws_ssm_parameter" "release" {
  name  = "/shop/release"
  type  = "String"
  value = var.release
}

resource "aws_cloudwatch_log_group" "app" {
  name              = "shop-app"
  retention_in_days = var.release == "1" ? 14 : 30
}

resource "aws_cloudwatch_log_stream" "web" {
  name           = "requests"
  log_group_name = aws_cloudwatch_log_group.app.name
}

resource "aws_cloudwatch_event_bus" "orders" {
  name = "orders"
}

resource "aws_cloudwatch_event_rule" "hourly" {
  name                = "hourly"
  schedule_expression = "rate(1 hour)"
}

resource "aws_ecr_repository" "web" {
  name = "shop/web"
}

resource "aws_secretsmanager_secret" "database" {
  name                    = "database"
  recovery_window_in_days = 0
}

resource "aws_apigatewayv2_api" "shop" {
  name          = "shop"
  protocol_type = "HTTP"
}
