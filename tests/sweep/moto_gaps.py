"""Mends moto where it differs from AWS so much that a run without faults would fail, or leave a plan."""

import json
from collections.abc import Callable
from typing import Any

from moto.applicationautoscaling.responses import ApplicationAutoScalingResponse
from moto.awslambda.models import LambdaFunction
from moto.core.responses import EmptyResult
from moto.iam.models import IAMBackend
from moto.iam.responses import IamResponse
from moto.logs.metric_filters import MetricFilters
from moto.moto_api._internal import mock_random
from moto.rds.models import DBCluster, DBInstance, DBParameterGroup, RDSBackend
from moto.sqs.models import Queue
from moto.stepfunctions.responses import StepFunctionResponse


def mend() -> None:
    wrap(DBInstance, "__init__", give_database_its_own_id)
    wrap(DBParameterGroup, "update_parameters", mark_parameters_as_set)
    wrap(IAMBackend, "update_user", keep_tags_of_renamed_user)
    wrap(IAMBackend, "update_role", keep_role_description)
    wrap(IamResponse, "create_user", create_user_with_boundary)
    wrap(LambdaFunction, "get_configuration", omit_empty_image_config)
    wrap(MetricFilters, "add_filter", replace_metric_filter)
    wrap(Queue, "_set_attributes", keep_queue_policy)
    wrap(RDSBackend, "delete_db_cluster", delete_automated_snapshots)

    DBCluster.scaling_configuration_info = None
    IamResponse.put_user_permissions_boundary = put_user_permissions_boundary
    ApplicationAutoScalingResponse.list_tags_for_resource = lambda _: json.dumps({"Tags": {}})
    StepFunctionResponse.list_state_machine_versions = lambda _: json.dumps({"stateMachineVersions": []})
    StepFunctionResponse.validate_state_machine_definition = lambda _: json.dumps({"result": "OK", "diagnostics": []})


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets moto's own method, then that method's arguments."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def give_database_its_own_id(original: Any, database: Any, *args: Any, **kwargs: Any) -> None:
    original(database, *args, **kwargs)
    database.dbi_resource_id = "db-" + mock_random.get_random_string(26).upper()


def mark_parameters_as_set(original: Any, group: Any, parameters: list[dict[str, Any]]) -> None:
    original(group, [parameter | {"Source": "user"} for parameter in parameters])


def keep_tags_of_renamed_user(original: Any, iam: Any, name: str, *args: Any, **kwargs: Any) -> None:
    user = iam.get_user(name)
    tags = iam.tagger.tags.pop(user.arn, {})
    original(iam, name, *args, **kwargs)
    iam.tagger.tags[user.arn] = tags


def keep_role_description(original: Any, iam: Any, name: str, description: str | None, duration: Any) -> Any:
    return original(iam, name, description or iam.get_role(name).description, duration)


def create_user_with_boundary(original: Any, handler: Any) -> Any:
    result = original(handler)
    if handler._get_param("PermissionsBoundary"):
        put_user_permissions_boundary(handler)
    return result


def put_user_permissions_boundary(handler: Any) -> Any:
    user = handler.backend.get_user(handler._get_param("UserName"))
    user.permissions_boundary = {"PermissionsBoundaryArn": handler._get_param("PermissionsBoundary")}
    return EmptyResult()


def omit_empty_image_config(original: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
    configuration = original(function, *args, **kwargs)
    configuration.pop("ImageConfigResponse", None)
    return configuration


def replace_metric_filter(original: Any, filters: Any, name: str, pattern: str, group: str, metrics: Any) -> None:
    filters.delete_filter(name, group)
    original(filters, name, pattern, group, metrics)


def delete_automated_snapshots(original: Any, rds: Any, cluster_identifier: str, *args: Any, **kwargs: Any) -> Any:
    for name in [name for name in rds.cluster_snapshots if name.startswith(f"rds:{cluster_identifier}-")]:
        del rds.cluster_snapshots[name]
    return original(rds, cluster_identifier, *args, **kwargs)


def keep_queue_policy(original: Any, queue: Any, attributes: dict[str, Any], *args: Any) -> None:
    before = getattr(queue, "_policy_json", None)
    original(queue, attributes, *args)
    if before and "Policy" not in attributes:
        queue._policy_json = before
