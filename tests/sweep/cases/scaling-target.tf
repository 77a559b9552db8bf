resource "aws_appautoscaling_target" "main" {
  service_namespace  = "dynamodb"
  resource_id        = "table/main"
  scalable_dimension = "dynamodb:table:ReadCapacityUnits"
  min_capacity       = 1
  max_capacity       = var.updated ? 20 : 10
}

resource "aws_appautoscaling_policy" "main" {
  name               = "main"
  policy_type        = "TargetTrackingScaling"
  service_namespace  = aws_appautoscaling_target.main.service_namespace
  resource_id        = aws_appautoscaling_target.main.resource_id
  scalable_dimension = aws_appautoscaling_target.main.scalable_dimension

  target_tracking_scaling_policy_configuration {
    target_value = var.updated ? 70 : 50

    predefined_metric_specification {
      predefined_metric_type = "DynamoDBReadCapacityUtilization"
    }
  }
}
