resource "aws_iam_group" "main" {
  name = "group-${local.release}"
}

resource "aws_iam_group_policy" "main" {
  name   = "main"
  group  = aws_iam_group.main.name
  policy = local.identity_policy
}

resource "aws_iam_user" "main" {
  count = 2
  name  = "user-${count.index}"
}

resource "aws_iam_group_membership" "main" {
  name  = "main"
  group = aws_iam_group.main.name
  users = [aws_iam_user.main[var.updated ? 1 : 0].name]
}
