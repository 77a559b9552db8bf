"""The error with which each API refuses a write that comes too early.

The codes are those of each service's model or error reference. None is throttling or a server error, which say nothing
of lag. A write that removes something never gets "not found", since that would tell the provider that it is done.
A read is throttled, since the provider would wait out a "not found" by itself.
"""

import json
import re
from xml.sax.saxutils import escape

from werkzeug import Response

from .calls import Call

# Both engines print a refusal's request id, so it shows whether the provider passed the refusal on.
REQUEST_ID = "refused-by-the-sweep"

REMOVES = r"(Delete|Remove|Revoke|Detach|Disassociate|Deregister|Untag|Unassign|Disable)\w*"

# A pattern for `service:Operation`, with the status, the code and the message. The first that fits is used.
ERRORS = {
    rf"ec2:{REMOVES}": "400 IncorrectState: The resource is not in a valid state for this operation",
    r"ec2:RunInstances": "400 InvalidSubnetID.NotFound: The subnet ID does not exist",
    r"ec2:\w*SecurityGroup(In|E)gress": "400 InvalidGroup.NotFound: The security group does not exist",
    r"ec2:(Create|Replace)Route": "400 InvalidRouteTableID.NotFound: The routeTable ID does not exist",
    r"ec2:ModifySubnetAttribute": "400 InvalidSubnetID.NotFound: The subnet ID does not exist",
    r"ec2:\w*NetworkAclEntry": "400 InvalidNetworkAclID.NotFound: The networkAcl ID does not exist",
    r"ec2:CreateLaunchTemplateVersion|ec2:ModifyLaunchTemplate": (
        "400 InvalidLaunchTemplateId.NotFound: The specified launch template does not exist"
    ),
    r"ec2:(Modify|Stop|Start|Monitor)Instance\w*": (
        "400 IncorrectInstanceState: The instance is not in a valid state for this operation"
    ),
    r"ec2:(Create(Subnet|SecurityGroup|RouteTable|NetworkAcl|VpcEndpoint)|ModifyVpcAttribute)": (
        "400 InvalidVpcID.NotFound: The vpc ID does not exist"
    ),
    r"ec2:\w+": "400 IncorrectState: The resource is not in a valid state for this operation",
    r"iam:(CreateRole|UpdateAssumeRolePolicy)": "400 MalformedPolicyDocument: Invalid principal in policy",
    r"iam:(Attach|Put|Add|Tag)\w+": "404 NoSuchEntity: The entity cannot be found.",
    r"iam:\w+": "409 ConcurrentModification: Multiple requests to change this object were submitted simultaneously.",
    r"s3:PutBucketPolicy": "400 MalformedPolicy: Invalid principal in policy",
    r"s3:PutBucketNotification\w*": "400 InvalidArgument: Unable to validate the following destination configurations",
    r"s3:PutObject\w*": "404 NoSuchBucket: The specified bucket does not exist",
    r"s3:\w+": (
        "409 OperationAborted: "
        "A conflicting conditional operation is currently in progress against this resource. Please try again."
    ),
    r"sqs:CreateQueue": (
        "400 QueueDeletedRecently: "
        "You must wait 60 seconds after deleting a queue before you can create another with the same name."
    ),
    r"sqs:\w+": "400 QueueDoesNotExist: The specified queue does not exist.",
    r"sns:(Set\w+|Subscribe)": "404 NotFound: Topic does not exist",
    r"sns:\w+": "400 ConcurrentAccess: Can't perform multiple operations on a tag simultaneously.",
    r"dynamodb:UpdateContinuousBackups": (
        "400 ContinuousBackupsUnavailableException: Backups are being enabled for the table. Please retry later"
    ),
    r"dynamodb:PutItem": "400 ResourceNotFoundException: Requested resource not found",
    r"dynamodb:\w+": (
        "400 ResourceInUseException: Attempt to change a resource which is still in use: Table is being updated"
    ),
    r"kms:(CreateKey|PutKeyPolicy)": (
        "400 MalformedPolicyDocumentException: Policy contains a statement with one or more invalid principals."
    ),
    r"kms:\w+": "400 NotFoundException: Key does not exist",
    r"secretsmanager:CreateSecret": (
        "400 InvalidRequestException: "
        "You can't create this secret because a secret with this name is already scheduled for deletion."
    ),
    r"secretsmanager:PutResourcePolicy": (
        "400 MalformedPolicyDocumentException: This resource policy contains an unsupported principal."
    ),
    r"secretsmanager:\w+": "400 ResourceNotFoundException: Secrets Manager can't find the specified secret.",
    r"ssm:\w+": "400 TooManyUpdates: There are concurrent updates for a resource that supports one update at a time.",
    r"logs:\w+": (
        "400 OperationAbortedException: A conflicting operation is currently in progress against this resource."
    ),
    r"lambda:CreateFunction": (
        "400 InvalidParameterValueException: The role defined for the function cannot be assumed by Lambda."
    ),
    r"lambda:\w+": (
        "409 ResourceConflictException: "
        "The operation cannot be performed at this time. The function is currently in the following state: Pending"
    ),
    r"apigateway(v2)?:\w+": (
        "409 ConflictException: Unable to complete operation due to concurrent modification. Please try again later."
    ),
    r"autoscaling:(Create|Update)AutoScalingGroup": (
        "400 ValidationError: You must use a valid fully-formed launch template. Invalid IAM Instance Profile name"
    ),
    r"autoscaling:\w+": "400 ScalingActivityInProgress: Scaling activities are in progress.",
    r"elasticloadbalancing:(CreateLoadBalancer|SetSubnets)": "400 SubnetNotFound: The subnet ID is not valid",
    r"elasticloadbalancing:ModifyLoadBalancerAttributes": (
        "400 InvalidConfigurationRequest: Access Denied for bucket: logs. Please check S3bucket permission"
    ),
    r"elasticloadbalancing:\w+": "400 TargetGroupNotFound: One or more target groups not found",
    r"route53:\w+": (
        "400 PriorRequestNotComplete: The request was rejected because a prior one is still being processed."
    ),
    r"ecs:(Create|Update)Service": "400 InvalidParameterException: Unable to assume the service linked role.",
    r"ecs:\w+": "400 UpdateInProgressException: The specified cluster is in a busy state.",
    r"ecr:SetRepositoryPolicy": "400 InvalidParameterException: Invalid repository policy provided: Invalid principal",
    r"ecr:CreateRepository": "400 KmsException: The KMS key does not exist",
    r"ecr:\w+": "400 RepositoryNotFoundException: The repository does not exist in the registry",
    r"rds:(Create|Restore)DB(Instance|Cluster)(From\w+)?": "404 DBSubnetGroupNotFoundFault: DBSubnetGroup not found.",
    r"rds:\w*ParameterGroup": "400 InvalidDBParameterGroupState: The parameter group has pending changes.",
    r"(rds|elasticache):\w*SubnetGroup": "400 InvalidSubnet: The requested subnet is invalid.",
    r"rds:\w*DBCluster": "400 InvalidDBClusterStateFault: DB cluster is not in available state.",
    r"rds:\w+": "400 InvalidDBInstanceState: Database instance is not in available state.",
    r"elasticache:\w+": "400 InvalidCacheClusterState: Cache cluster is not in available state.",
    r"elasticfilesystem:\w+": "409 IncorrectFileSystemLifeCycleState: The file system is not in the available state.",
    r"eks:CreateCluster": "400 InvalidParameterException: Role could not be assumed because it does not exist",
    r"eks:\w+": "409 ResourceInUseException: Cannot update because the cluster currently has an update in progress",
    r"kinesis:\w+": "400 ResourceInUseException: Stream is not ACTIVE, instead in state UPDATING",
    r"states:(Create|Update)StateMachine": (
        "400 AccessDeniedException: "
        "Neither the global service principal nor the regional one is authorized to assume the provided role."
    ),
    r"states:\w+": "400 ResourceNotFound: Resource not found",
    r"acm:\w+": "400 ResourceNotFoundException: Could not find certificate",
    r"cloudfront:\w+": "404 NoSuchOrigin: One or more of your origins or origin groups do not exist.",
    r"application-autoscaling:\w+": (
        "400 ConcurrentUpdateException: You already have a pending update to this resource."
    ),
    r"scheduler:\w+": (
        "400 ValidationException: "
        "The execution role you provide must allow AWS EventBridge Scheduler to assume the role."
    ),
    r"(events|cognito-idp):\w+": (
        "400 ConcurrentModificationException: The resource is being modified by another request."
    ),
}


def refusal(call: Call) -> Response:
    if not call.is_write:
        return error_reply(call, "400 ThrottlingException: Rate exceeded")
    fits = [error for pattern, error in ERRORS.items() if re.fullmatch(pattern, call.name)]
    if not fits:
        raise ValueError(f"lag.py has no error for {call.name}")
    return error_reply(call, fits[0])


def error_reply(call: Call, text: str) -> Response:
    status, code, message = re.split(":? ", text, maxsplit=2)
    headers = {"X-Amzn-RequestId": REQUEST_ID, "X-Amz-Request-Id": REQUEST_ID}
    if call.protocol.endswith("json"):
        headers["X-Amzn-ErrorType"] = code
        return Response(json.dumps({"__type": code, "message": message}), status, headers, "application/json")

    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    if call.protocol == "ec2":
        error = f"<Response><Errors>{error}</Errors><RequestID>{REQUEST_ID}</RequestID></Response>"
    elif call.service != "s3":
        error = f"<ErrorResponse>{error}<RequestId>{REQUEST_ID}</RequestId></ErrorResponse>"
    return Response(error, status, headers, "text/xml")
