resource "aws_s3_bucket" "main" {
  bucket = "main"
  tags   = var.updated ? local.tags : {}
}

resource "aws_s3_object" "main" {
  bucket  = aws_s3_bucket.main.id
  key     = "main"
  content = local.release
  tags    = local.tags
}
