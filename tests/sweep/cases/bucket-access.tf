# given: bucket

resource "aws_s3_bucket_policy" "main" {
  bucket = aws_s3_bucket.given.id
  policy = local.resource_policy
}

resource "aws_s3_bucket_public_access_block" "main" {
  bucket             = aws_s3_bucket.given.id
  block_public_acls  = true
  ignore_public_acls = var.updated
}

resource "aws_s3_bucket_ownership_controls" "main" {
  bucket = aws_s3_bucket.given.id

  rule {
    object_ownership = var.updated ? "BucketOwnerPreferred" : "ObjectWriter"
  }
}

resource "aws_s3_bucket_server_side_encryption_configuration" "main" {
  bucket = aws_s3_bucket.given.id

  rule {
    apply_server_side_encryption_by_default {
      sse_algorithm = var.updated ? "aws:kms" : "AES256"
    }
  }
}

resource "aws_s3_bucket_cors_configuration" "main" {
  bucket = aws_s3_bucket.given.id

  cors_rule {
    allowed_methods = ["GET"]
    allowed_origins = ["https://${local.release}.example.com"]
  }
}
