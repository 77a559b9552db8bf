# The update changes the settings and the code, then publishes a version.
# given: role

resource "aws_lambda_function" "main" {
  function_name                  = "main"
  role                           = aws_iam_role.given[0].arn
  package_type                   = "Image"
  image_uri                      = "${local.account}.dkr.ecr.us-east-1.amazonaws.com/app:${local.release}"
  timeout                        = var.updated ? 20 : 10
  publish                        = true
  reserved_concurrent_executions = var.updated ? 2 : 1
  tags                           = { Release = local.release }
}
