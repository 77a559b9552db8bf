resource "aws_iam_policy" "given" {
  count = 2
  name  = "given-${count.index}"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "*" }]
  })
}

locals {
  policy_arn = aws_iam_policy.given[var.updated ? 1 : 0].arn
}
