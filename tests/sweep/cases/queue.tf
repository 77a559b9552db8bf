resource "aws_sqs_queue" "main" {
  name                       = "main"
  visibility_timeout_seconds = var.updated ? 120 : 60
  tags                       = { Release = local.release }
}

resource "aws_sqs_queue_policy" "main" {
  queue_url = aws_sqs_queue.main.id
  policy    = local.resource_policy
}
