# given: role function queue

resource "aws_lambda_alias" "main" {
  name             = "live"
  function_name    = aws_lambda_function.given.function_name
  function_version = "1"
  description      = local.release
}

resource "aws_lambda_permission" "main" {
  statement_id  = local.release
  function_name = aws_lambda_function.given.function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
}

resource "aws_lambda_event_source_mapping" "main" {
  function_name    = aws_lambda_function.given.arn
  event_source_arn = aws_sqs_queue.given.arn
  batch_size       = var.updated ? 5 : 2
}
