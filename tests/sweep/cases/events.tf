# given: queue

resource "aws_cloudwatch_event_bus" "main" {
  name = "bus"
  tags = { Release = local.release }
}

resource "aws_cloudwatch_event_rule" "main" {
  name           = "main"
  event_bus_name = aws_cloudwatch_event_bus.main.name
  event_pattern  = jsonencode({ source = [local.release] })
}

resource "aws_cloudwatch_event_target" "main" {
  target_id      = "main"
  event_bus_name = aws_cloudwatch_event_bus.main.name
  rule           = aws_cloudwatch_event_rule.main.name
  arn            = aws_sqs_queue.given.arn
  input          = jsonencode(local.release)
}
