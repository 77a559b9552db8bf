# Only the create adds the initial hook.
# given: network template

resource "aws_autoscaling_group" "main" {
  name                = "main"
  min_size            = 0
  max_size            = var.updated ? 3 : 2
  vpc_zone_identifier = [aws_subnet.given[0].id]
  enabled_metrics     = ["GroupMinSize"]
  suspended_processes = var.updated ? ["AZRebalance", "Terminate"] : ["AZRebalance"]

  launch_template {
    id      = aws_launch_template.given.id
    version = "1"
  }

  initial_lifecycle_hook {
    name                 = "warm-up"
    lifecycle_transition = "autoscaling:EC2_INSTANCE_LAUNCHING"
    heartbeat_timeout    = 60
  }

  tag {
    key                 = "Release"
    value               = local.release
    propagate_at_launch = true
  }
}
