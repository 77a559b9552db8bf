resource "aws_iam_role" "given" {
  count = 2
  name  = "given-${count.index}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

locals {
  role = aws_iam_role.given[var.updated ? 1 : 0]
}
