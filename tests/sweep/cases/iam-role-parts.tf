# given: role policies

resource "aws_iam_role_policy" "main" {
  name   = "main"
  role   = aws_iam_role.given[0].name
  policy = local.identity_policy
}

resource "aws_iam_role_policy_attachment" "main" {
  role       = aws_iam_role.given[0].name
  policy_arn = local.policy_arn
}

resource "aws_iam_instance_profile" "main" {
  name = "main"
  role = local.role.name
}
