# given: policies

resource "aws_iam_role" "main" {
  name                 = "main"
  description          = local.release
  assume_role_policy   = local.trust_policy
  max_session_duration = var.updated ? 7200 : 3600
  managed_policy_arns  = [local.policy_arn]
  tags                 = local.tags

  inline_policy {
    name   = local.release
    policy = local.identity_policy
  }
}
