resource "aws_cloudwatch_log_group" "main" {
  name              = "main"
  retention_in_days = var.updated ? 14 : 7
  tags              = local.tags
}

resource "aws_cloudwatch_log_metric_filter" "main" {
  name           = "main"
  log_group_name = aws_cloudwatch_log_group.main.name
  pattern        = local.release

  metric_transformation {
    name      = "Errors"
    namespace = "App"
    value     = "1"
  }
}
