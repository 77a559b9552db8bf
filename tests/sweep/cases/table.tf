resource "aws_dynamodb_table" "main" {
  name           = "main"
  hash_key       = "id"
  read_capacity  = var.updated ? 2 : 1
  write_capacity = 1
  tags           = { Release = local.release }

  attribute {
    name = "id"
    type = "S"
  }

  ttl {
    enabled        = true
    attribute_name = "expires"
  }

  point_in_time_recovery {
    enabled = !var.updated
  }
}
