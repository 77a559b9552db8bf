# The create ends by running the update.

resource "aws_s3_bucket" "main" {
  bucket = "main"

  versioning {
    enabled = true
  }

  cors_rule {
    allowed_methods = ["GET"]
    allowed_origins = ["https://${local.release}.example.com"]
  }
}
