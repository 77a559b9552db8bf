resource "aws_lambda_function" "given" {
  function_name = "given"
  role          = aws_iam_role.given[0].arn
  package_type  = "Image"
  image_uri     = "${local.account}.dkr.ecr.us-east-1.amazonaws.com/app:given"
  publish       = true
}
