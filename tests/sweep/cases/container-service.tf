# given: network

resource "aws_ecs_cluster" "main" {
  name = "main"

  setting {
    name  = "containerInsights"
    value = var.updated ? "enabled" : "disabled"
  }
}

resource "aws_ecs_task_definition" "main" {
  family                = "main"
  network_mode          = "awsvpc"
  container_definitions = jsonencode([{ name = "app", image = "app:${local.release}", memory = 128, essential = true }])
}

resource "aws_ecs_service" "main" {
  name            = "main"
  cluster         = aws_ecs_cluster.main.id
  task_definition = aws_ecs_task_definition.main.arn
  desired_count   = 0
  tags            = { Release = local.release }

  network_configuration {
    subnets         = [aws_subnet.given[0].id]
    security_groups = [aws_security_group.given[0].id]
  }
}
