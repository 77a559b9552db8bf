# given: role queue

resource "aws_scheduler_schedule" "main" {
  name                = "main"
  schedule_expression = var.updated ? "rate(2 hours)" : "rate(1 hour)"

  flexible_time_window {
    mode = "OFF"
  }

  target {
    arn      = aws_sqs_queue.given.arn
    role_arn = local.role.arn
  }
}
