# Functions, containers, messaging, logs and APIs.

type "aws_lambda_function" {
  id              = "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}"
  named_by        = "function_name"
  import_id       = self.function_name
  created_at      = self.last_modified
  survives_delete = self.skip_destroy
  lagging         = true
  needs { id = [self.role, self.layers, "arn:${partition}:s3:::${self.s3_bucket}/${self.s3_key}"] }
}

type "aws_lambda_alias" {
  id        = "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}:${self.name}"
  named_by  = "name"
  import_id = "${self.function_name}/${self.name}"
  is_in "cascades" {
    id = [
      self.function_name,
      "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}",
    ]
  }
}

type "aws_lambda_permission" {
  id       = "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}:${coalesce(self.qualifier, "$LATEST")}#permission/${self.statement_id}"
  named_by = "statement_id"
  lagging  = true
  is_in "cascades" {
    id = [
      self.function_name,
      "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}",
      "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}:${self.qualifier}",
    ]
  }
}

type "aws_lambda_function_url" {
  id       = "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}:${coalesce(self.qualifier, "$LATEST")}#url"
  named_by = ["function_name", "qualifier"]
  is_in "cascades" {
    id = [
      self.function_name,
      "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}",
    ]
  }
}

type "aws_lambda_function_event_invoke_config" {
  id       = "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}:${coalesce(self.qualifier, "$LATEST")}#invoke-config"
  named_by = ["function_name", "qualifier"]
  is_in "cascades" {
    id = [
      self.function_name,
      "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}",
    ]
  }
}

type "aws_lambda_provisioned_concurrency_config" {
  id       = "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}:${self.qualifier}#concurrency"
  named_by = "qualifier"
  is_in "cascades" {
    id = [
      self.function_name,
      "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}",
    ]
  }
}

type "aws_lambda_event_source_mapping" {
  id = "lambda:${region}:event-source-mapping/${self.uuid}"
  needs {
    id = [
      self.function_name,
      "arn:${partition}:lambda:${region}:${account}:function:${self.function_name}",
      self.event_source_arn,
    ]
  }
}

type "aws_lambda_layer_version" {
  id              = self.arn
  survives_delete = self.skip_destroy
}

# It only calls the function.
type "aws_lambda_invocation" {
  id = null
}

type "aws_ecs_cluster" {
  id        = "arn:${partition}:ecs:${region}:${account}:cluster/${self.name}"
  named_by  = "name"
  import_id = self.name
  lagging   = true
}

type "aws_ecs_cluster_capacity_providers" {
  id         = "arn:${partition}:ecs:${region}:${account}:cluster/${self.cluster_name}#capacity-providers"
  named_by   = "cluster_name"
  repeatable = true
  is_in "cascades" { id = "arn:${partition}:ecs:${region}:${account}:cluster/${self.cluster_name}" }
  needs { id = [for id in self.capacity_providers : "arn:${partition}:ecs:${region}:${account}:capacity-provider/${id}"] }
}

type "aws_ecs_capacity_provider" {
  id       = "arn:${partition}:ecs:${region}:${account}:capacity-provider/${self.name}"
  named_by = "name"
}

type "aws_ecs_service" {
  id        = "arn:${partition}:ecs:${region}:${account}:service/${regex("[^/]+$", self.cluster)}/${self.name}"
  named_by  = "name"
  import_id = "${regex("[^/]+$", self.cluster)}/${self.name}"
  lagging   = true
  is_in "blocks" { id = "arn:${partition}:ecs:${region}:${account}:cluster/${regex("[^/]+$", self.cluster)}" }
  needs {
    id = [
      self.task_definition,
      self.load_balancer[*].target_group_arn,
      [for id in flatten(self.network_configuration[*].security_groups) : "ec2:${region}:${id}"],
    ]
  }
}

type "aws_ecs_task_definition" {
  id              = self.arn
  survives_delete = self.skip_destroy
  needs { id = [self.execution_role_arn, self.task_role_arn] }
}

type "aws_appautoscaling_target" {
  id        = "application-autoscaling:${region}:${account}:${self.resource_id}/${self.scalable_dimension}"
  named_by  = "resource_id"
  import_id = "${self.service_namespace}/${self.resource_id}/${self.scalable_dimension}"
  lagging   = true
}

type "aws_appautoscaling_policy" {
  id       = "application-autoscaling:${region}:${account}:${self.resource_id}/${self.scalable_dimension}/policy/${self.name}"
  named_by = "name"
  is_in "cascades" { id = "application-autoscaling:${region}:${account}:${self.resource_id}/${self.scalable_dimension}" }
}

type "aws_eks_cluster" {
  id         = "arn:${partition}:eks:${region}:${account}:cluster/${self.name}"
  named_by   = "name"
  import_id  = self.name
  created_at = self.created_at
  contains "cascades" { id = [for vpc in self.vpc_config : "ec2:${region}:${vpc.cluster_security_group_id}"] }
  needs { id = self.role_arn }

  lookup "aws_eks_node_groups" {
    arguments = { region = region, cluster_name = self.name }
    found     = result.names
    id        = "arn:${partition}:eks:${region}:${account}:cluster/${self.name}/nodegroup/${each}"
  }
}

type "aws_eks_node_group" {
  id        = "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}/nodegroup/${self.node_group_name}"
  named_by  = "node_group_name"
  import_id = "${self.cluster_name}:${self.node_group_name}"
  is_in "blocks" { id = "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}" }
  needs { id = [self.node_role_arn, [for id in self.subnet_ids : "ec2:${region}:${id}"]] }
}

type "aws_eks_fargate_profile" {
  id        = "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}/fargate/${self.fargate_profile_name}"
  named_by  = "fargate_profile_name"
  import_id = "${self.cluster_name}:${self.fargate_profile_name}"
  is_in "blocks" { id = "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}" }
  needs { id = self.pod_execution_role_arn }
}

type "aws_eks_addon" {
  id         = "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}/addon/${self.addon_name}"
  named_by   = "addon_name"
  import_id  = "${self.cluster_name}:${self.addon_name}"
  created_at = self.created_at
  is_in "cascades" { id = "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}" }
}

type "aws_eks_access_entry" {
  id         = "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}/access/${self.principal_arn}"
  named_by   = "principal_arn"
  import_id  = "${self.cluster_name}:${self.principal_arn}"
  created_at = self.created_at
  is_in "cascades" { id = "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}" }
  needs { id = self.principal_arn }
}

type "aws_eks_access_policy_association" {
  id       = "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}/access/${self.principal_arn}/${self.policy_arn}"
  named_by = "policy_arn"
  is_in "cascades" {
    id = [
      "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}",
      "arn:${partition}:eks:${region}:${account}:cluster/${self.cluster_name}/access/${self.principal_arn}",
    ]
  }
}

type "aws_sqs_queue" {
  id        = ["arn:${partition}:sqs:${region}:${account}:${self.name}", self.url]
  named_by  = "name"
  import_id = "https://sqs.${region}.amazonaws.com${partition == "aws-cn" ? ".cn" : ""}/${account}/${self.name}"
  lagging   = true
}

type "aws_sqs_queue_policy" {
  id         = "${self.queue_url}#policy"
  named_by   = "queue_url"
  repeatable = true
  is_in "cascades" { id = self.queue_url }
}

type "aws_sqs_queue_redrive_policy" {
  id         = "${self.queue_url}#redrive"
  named_by   = "queue_url"
  repeatable = true
  is_in "cascades" { id = self.queue_url }
}

type "aws_sqs_queue_redrive_allow_policy" {
  id         = "${self.queue_url}#redrive-allow"
  named_by   = "queue_url"
  repeatable = true
  is_in "cascades" { id = self.queue_url }
}

type "aws_sns_topic" {
  id        = "arn:${partition}:sns:${region}:${account}:${self.name}"
  named_by  = "name"
  import_id = "arn:${partition}:sns:${region}:${account}:${self.name}"
  lagging   = true
}

type "aws_sns_topic_policy" {
  id         = "${self.arn}#policy"
  named_by   = "arn"
  repeatable = true
  is_in "cascades" { id = self.arn }
}

type "aws_sns_topic_subscription" {
  id       = "${self.topic_arn}#subscription/${self.protocol}/${self.endpoint}"
  named_by = "endpoint"
  lagging  = true
  is_in "cascades" { id = self.topic_arn }
  needs { id = self.endpoint }
}

type "aws_kinesis_stream" {
  id        = "arn:${partition}:kinesis:${region}:${account}:stream/${self.name}"
  named_by  = "name"
  import_id = self.name
}

type "aws_kinesis_firehose_delivery_stream" {
  id        = "arn:${partition}:firehose:${region}:${account}:deliverystream/${self.name}"
  named_by  = "name"
  import_id = "arn:${partition}:firehose:${region}:${account}:deliverystream/${self.name}"
}

type "aws_sfn_state_machine" {
  id         = "arn:${partition}:states:${region}:${account}:stateMachine:${self.name}"
  named_by   = "name"
  import_id  = "arn:${partition}:states:${region}:${account}:stateMachine:${self.name}"
  created_at = self.creation_date
  lagging    = true
  needs { id = self.role_arn }
}

type "aws_cloudwatch_event_bus" {
  id        = "arn:${partition}:events:${region}:${account}:event-bus/${self.name}"
  named_by  = "name"
  import_id = self.name
}

type "aws_cloudwatch_event_rule" {
  id        = "arn:${partition}:events:${region}:${account}:rule/${coalesce(self.event_bus_name, "default")}/${self.name}"
  named_by  = "name"
  import_id = "${coalesce(self.event_bus_name, "default")}/${self.name}"
  is_in "blocks" {
    id = [
      self.event_bus_name,
      "arn:${partition}:events:${region}:${account}:event-bus/${self.event_bus_name}",
    ]
  }
  needs { id = self.role_arn }
}

type "aws_cloudwatch_event_target" {
  id        = "arn:${partition}:events:${region}:${account}:rule/${coalesce(self.event_bus_name, "default")}/${self.rule}/target/${self.target_id}"
  named_by  = "target_id"
  import_id = "${coalesce(self.event_bus_name, "default")}/${self.rule}/${self.target_id}"
  is_in "blocks" { id = "arn:${partition}:events:${region}:${account}:rule/${coalesce(self.event_bus_name, "default")}/${self.rule}" }
  needs { id = [self.arn, self.role_arn] }
}

type "aws_cloudwatch_event_archive" {
  id        = "arn:${partition}:events:${region}:${account}:archive/${self.name}"
  named_by  = "name"
  import_id = self.name
  needs { id = self.event_source_arn }
}

type "aws_scheduler_schedule_group" {
  id         = "arn:${partition}:scheduler:${region}:${account}:schedule-group/${self.name}"
  named_by   = "name"
  import_id  = self.name
  created_at = self.creation_date
}

type "aws_scheduler_schedule" {
  id        = "arn:${partition}:scheduler:${region}:${account}:schedule/${self.group_name}/${self.name}"
  named_by  = "name"
  import_id = "${self.group_name}/${self.name}"
  is_in "cascades" { id = "arn:${partition}:scheduler:${region}:${account}:schedule-group/${self.group_name}" }
  needs { id = [self.target[*].arn, self.target[*].role_arn] }
}

type "aws_cloudwatch_log_group" {
  id              = "arn:${partition}:logs:${region}:${account}:log-group:${self.name}"
  named_by        = "name"
  import_id       = self.name
  survives_delete = self.skip_destroy
  needs { id = self.kms_key_id }
}

type "aws_cloudwatch_log_stream" {
  id        = "arn:${partition}:logs:${region}:${account}:log-group:${self.log_group_name}:log-stream:${self.name}"
  named_by  = "name"
  import_id = "${self.log_group_name}:${self.name}"
  is_in "cascades" { id = "arn:${partition}:logs:${region}:${account}:log-group:${self.log_group_name}" }
}

type "aws_cloudwatch_log_metric_filter" {
  id        = "arn:${partition}:logs:${region}:${account}:log-group:${self.log_group_name}:metric-filter:${self.name}"
  named_by  = "name"
  import_id = "${self.log_group_name}:${self.name}"
  is_in "cascades" { id = "arn:${partition}:logs:${region}:${account}:log-group:${self.log_group_name}" }
}

type "aws_cloudwatch_log_subscription_filter" {
  id        = "arn:${partition}:logs:${region}:${account}:log-group:${self.log_group_name}:subscription-filter:${self.name}"
  named_by  = "name"
  import_id = "${self.log_group_name}|${self.name}"
  is_in "cascades" { id = "arn:${partition}:logs:${region}:${account}:log-group:${self.log_group_name}" }
  needs { id = [self.destination_arn, self.role_arn] }
}

type "aws_cloudwatch_log_resource_policy" {
  id        = "logs:${region}:${account}:resource-policy/${self.policy_name}"
  named_by  = "policy_name"
  import_id = self.policy_name
}

type "aws_cloudwatch_metric_alarm" "aws_cloudwatch_composite_alarm" {
  id        = "arn:${partition}:cloudwatch:${region}:${account}:alarm:${self.alarm_name}"
  named_by  = "alarm_name"
  import_id = self.alarm_name
}

type "aws_cloudwatch_dashboard" {
  id        = "arn:${partition}:cloudwatch::${account}:dashboard/${self.dashboard_name}"
  named_by  = "dashboard_name"
  import_id = self.dashboard_name
}

type "aws_cloudtrail" {
  id        = "arn:${partition}:cloudtrail:${region}:${account}:trail/${self.name}"
  named_by  = "name"
  import_id = "arn:${partition}:cloudtrail:${region}:${account}:trail/${self.name}"
  needs { id = ["arn:${partition}:s3:::${self.s3_bucket_name}", "arn:${partition}:s3:::${self.s3_bucket_name}#policy"] }
}

type "aws_codebuild_project" {
  id        = "arn:${partition}:codebuild:${region}:${account}:project/${self.name}"
  named_by  = "name"
  import_id = self.name
  needs { id = self.service_role }
}

type "aws_api_gateway_rest_api" "aws_apigatewayv2_api" {
  id = "apigateway:${region}:${self.id}"
}

type "aws_api_gateway_resource" {
  id = [
    "apigateway:${region}:${self.rest_api_id}/resource/${self.id}",
    "apigateway:${region}:${self.rest_api_id}/resource/${self.parent_id}/${self.path_part}",
  ]
  named_by = "path_part"
  is_in "cascades" {
    id = [
      "apigateway:${region}:${self.rest_api_id}",
      "apigateway:${region}:${self.rest_api_id}/resource/${self.parent_id}",
    ]
  }
}

type "aws_api_gateway_method" {
  id        = "apigateway:${region}:${self.rest_api_id}/resource/${self.resource_id}#${self.http_method}"
  named_by  = "http_method"
  import_id = "${self.rest_api_id}/${self.resource_id}/${self.http_method}"
  is_in "cascades" {
    id = [
      "apigateway:${region}:${self.rest_api_id}",
      "apigateway:${region}:${self.rest_api_id}/resource/${self.resource_id}",
    ]
  }
}

type "aws_api_gateway_integration" {
  id        = "apigateway:${region}:${self.rest_api_id}/resource/${self.resource_id}#${self.http_method}/integration"
  named_by  = "http_method"
  import_id = "${self.rest_api_id}/${self.resource_id}/${self.http_method}"
  is_in "cascades" {
    id = [
      "apigateway:${region}:${self.rest_api_id}",
      "apigateway:${region}:${self.rest_api_id}/resource/${self.resource_id}#${self.http_method}",
    ]
  }
}

type "aws_api_gateway_deployment" {
  id = "apigateway:${region}:${self.rest_api_id}/deployment/${self.id}"
  is_in "cascades" { id = "apigateway:${region}:${self.rest_api_id}" }
}

type "aws_api_gateway_stage" {
  id        = "apigateway:${region}:${self.rest_api_id}/stage/${self.stage_name}"
  named_by  = "stage_name"
  import_id = "${self.rest_api_id}/${self.stage_name}"
  is_in "cascades" { id = "apigateway:${region}:${self.rest_api_id}" }
  uses { id = "apigateway:${region}:${self.rest_api_id}/deployment/${self.deployment_id}" }
}

type "aws_apigatewayv2_stage" {
  id        = "apigateway:${region}:${self.api_id}/stage/${self.name}"
  named_by  = "name"
  import_id = "${self.api_id}/${self.name}"
  is_in "cascades" { id = "apigateway:${region}:${self.api_id}" }
}

type "aws_apigatewayv2_integration" {
  id = "apigateway:${region}:${self.api_id}/integrations/${self.id}"
  is_in "cascades" { id = "apigateway:${region}:${self.api_id}" }
}

type "aws_apigatewayv2_authorizer" {
  id = "apigateway:${region}:${self.api_id}/authorizer/${self.id}"
  is_in "cascades" { id = "apigateway:${region}:${self.api_id}" }
}

type "aws_apigatewayv2_route" {
  id = [
    "apigateway:${region}:${self.api_id}/route/${self.id}",
    "apigateway:${region}:${self.api_id}/route-key/${self.route_key}",
  ]
  named_by = "route_key"
  is_in "cascades" { id = "apigateway:${region}:${self.api_id}" }
  uses {
    id = [
      "apigateway:${region}:${self.api_id}/${self.target}",
      "apigateway:${region}:${self.api_id}/authorizer/${self.authorizer_id}",
    ]
  }
}

type "aws_apigatewayv2_domain_name" "aws_api_gateway_domain_name" {
  id = self.arn
}
