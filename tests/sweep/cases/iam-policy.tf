resource "aws_iam_policy" "main" {
  name   = "main"
  policy = local.identity_policy
  tags   = { Release = local.release }
}
