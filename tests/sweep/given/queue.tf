resource "aws_sqs_queue" "given" {
  name = "given"
}
