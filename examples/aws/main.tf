# A small stack on the stock AWS provider. README.md says how to run it against moto.

terraform {
  required_providers {
    aws = {
      source = "hashicorp/aws"
    }
  }
}

provider "aws" {
  region = "us-east-1"
}

variable "zones" {
  description = "The subnet number for each availability zone."
  type        = map(number)
  default     = { us-east-1a = 1, us-east-1b = 2 }
}

resource "aws_vpc" "main" {
  cidr_block           = "10.0.0.0/16"
  enable_dns_hostnames = true
  tags                 = { Name = "shop" }
}

resource "aws_subnet" "app" {
  for_each = var.zones

  vpc_id            = aws_vpc.main.id
  availability_zone = each.key
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, each.value)
}

resource "aws_security_group" "web" {
  name   = "shop-web"
  vpc_id = aws_vpc.main.id

  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = [aws_vpc.main.cidr_block]
  }
}

data "aws_iam_policy_document" "assume" {
  statement {
    actions = ["sts:AssumeRole"]

    principals {
      type        = "Service"
      identifiers = ["ec2.amazonaws.com"]
    }
  }
}

resource "aws_iam_role" "web" {
  name               = "shop-web"
  assume_role_policy = data.aws_iam_policy_document.assume.json
}

resource "aws_cloudwatch_log_group" "app" {
  name              = "${aws_vpc.main.tags.Name}-app"
  retention_in_days = 14
}

# The group is named in plain text, so no graph knows that it must come first.
resource "aws_cloudwatch_log_stream" "web" {
  name           = "web"
  log_group_name = "shop-app"
}

resource "aws_ssm_parameter" "subnets" {
  name  = "/shop/subnets"
  type  = "StringList"
  value = join(",", [for subnet in aws_subnet.app : subnet.id])
}

output "vpc_id" {
  value = aws_vpc.main.id
}
