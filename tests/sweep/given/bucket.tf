resource "aws_s3_bucket" "given" {
  bucket = "given"
}
