resource "aws_kinesis_stream" "main" {
  name                = "main"
  shard_count         = 1
  retention_period    = var.updated ? 72 : 48
  shard_level_metrics = var.updated ? ["OutgoingBytes"] : ["IncomingBytes"]
  encryption_type     = "KMS"
  kms_key_id          = "alias/aws/kinesis"
}
