# given: role

resource "aws_sfn_state_machine" "main" {
  name       = "main"
  role_arn   = local.role.arn
  definition = jsonencode({ StartAt = local.release, States = { (local.release) = { Type = "Succeed" } } })
  tags       = { Release = local.release }
}
