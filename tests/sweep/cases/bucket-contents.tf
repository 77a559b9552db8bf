# given: bucket queue

resource "aws_s3_bucket_versioning" "main" {
  bucket = aws_s3_bucket.given.id

  versioning_configuration {
    status = var.updated ? "Suspended" : "Enabled"
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "main" {
  bucket = aws_s3_bucket.given.id

  rule {
    id     = "expire"
    status = "Enabled"

    filter {
      prefix = "logs/"
    }

    expiration {
      days = var.updated ? 60 : 30
    }
  }
}

resource "aws_s3_bucket_website_configuration" "main" {
  bucket = aws_s3_bucket.given.id

  index_document {
    suffix = "${local.release}.html"
  }
}

resource "aws_s3_bucket_notification" "main" {
  bucket = aws_s3_bucket.given.id

  queue {
    id            = "created"
    queue_arn     = aws_sqs_queue.given.arn
    events        = ["s3:ObjectCreated:*"]
    filter_prefix = local.release
  }
}
