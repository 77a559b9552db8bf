# Every case has this file.

provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true

  # The SDK sends nothing twice, so that more refusals reach the engine.
  max_retries = 1

  # With an account id, the provider puts it in front of the endpoint's host to read a bucket's tags.
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}

variable "updated" {
  description = "False in a case's create, and true in its update."
  type        = bool
  default     = false
}

locals {
  release = var.updated ? "two" : "one"
  tags    = var.updated ? { Team = "two" } : { Owner = "one" }
  account = "123456789012"

  trust_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Sid = local.release, Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
  identity_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Sid = local.release, Effect = "Allow", Action = "s3:GetObject", Resource = "*" }]
  })
  resource_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = local.release, Effect = "Allow", Action = "*", Resource = "*"
      Principal = { AWS = "arn:aws:iam::${local.account}:root" }
    }]
  })
}
