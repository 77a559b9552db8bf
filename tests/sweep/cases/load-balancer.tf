# given: network

resource "aws_lb" "main" {
  name            = "main"
  subnets         = local.subnet_ids
  security_groups = local.security_group_ids
  idle_timeout    = var.updated ? 120 : 90
}

resource "aws_lb_target_group" "main" {
  name                 = "main"
  vpc_id               = aws_vpc.given.id
  port                 = 80
  protocol             = "HTTP"
  deregistration_delay = var.updated ? 20 : 10

  health_check {
    path = "/${local.release}"
  }
}

resource "aws_lb_listener" "main" {
  load_balancer_arn = aws_lb.main.arn
  port              = var.updated ? 8080 : 80
  protocol          = "HTTP"

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.main.arn
  }
}

resource "aws_lb_listener_rule" "main" {
  listener_arn = aws_lb_listener.main.arn
  priority     = var.updated ? 20 : 10

  action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.main.arn
  }

  condition {
    path_pattern {
      values = ["/${local.release}"]
    }
  }
}
