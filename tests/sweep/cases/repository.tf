resource "aws_ecr_repository" "main" {
  name                 = "main"
  image_tag_mutability = var.updated ? "IMMUTABLE" : "MUTABLE"

  image_scanning_configuration {
    scan_on_push = var.updated
  }
}

resource "aws_ecr_repository_policy" "main" {
  repository = aws_ecr_repository.main.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Sid = local.release, Effect = "Allow", Principal = "*", Action = "ecr:BatchGetImage" }]
  })
}

resource "aws_ecr_lifecycle_policy" "main" {
  repository = aws_ecr_repository.main.name
  policy = jsonencode({
    rules = [{
      rulePriority = 1
      selection    = { tagStatus = "any", countType = "imageCountMoreThan", countNumber = var.updated ? 20 : 10 }
      action       = { type = "expire" }
    }]
  })
}
