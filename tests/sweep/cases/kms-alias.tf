resource "aws_kms_key" "main" {
  count = 2
}

resource "aws_kms_alias" "main" {
  name          = "alias/main"
  target_key_id = aws_kms_key.main[var.updated ? 1 : 0].id
}
