# The update renames the user, which changes its id, and then sets its boundary.
# given: policies

resource "aws_iam_user" "main" {
  name                 = "user-${local.release}"
  permissions_boundary = local.policy_arn
  tags                 = { Release = local.release }
}
