# given: network role

resource "aws_eks_cluster" "main" {
  name     = "main"
  role_arn = aws_iam_role.given[0].arn
  tags     = { Release = local.release }

  vpc_config {
    subnet_ids = aws_subnet.given[*].id
  }
}
