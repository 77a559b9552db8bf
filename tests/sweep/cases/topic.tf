# given: queue

resource "aws_sns_topic" "main" {
  name         = "main"
  display_name = local.release
  tags         = local.tags
}

resource "aws_sns_topic_policy" "main" {
  arn    = aws_sns_topic.main.arn
  policy = local.resource_policy
}

resource "aws_sns_topic_subscription" "main" {
  topic_arn            = aws_sns_topic.main.arn
  protocol             = "sqs"
  endpoint             = aws_sqs_queue.given.arn
  raw_message_delivery = var.updated
  filter_policy        = jsonencode({ release = [local.release] })
}
