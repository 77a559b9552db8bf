resource "aws_iam_user" "main" {
  name = "main"
}

resource "aws_iam_user_policy" "main" {
  name   = "main"
  user   = aws_iam_user.main.name
  policy = local.identity_policy
}

resource "aws_iam_access_key" "main" {
  user   = aws_iam_user.main.name
  status = var.updated ? "Active" : "Inactive"
}
