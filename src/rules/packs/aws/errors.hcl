# AWS errors, as both generations of its Go SDK word them:
#   Code: text status code: 400, request id: ...
#   operation error Service: Call, https response error StatusCode: 400, RequestID: ..., api error Code: text
# Sources: the retry conditions under internal/service in version 5.14 of the provider ("the provider"), and the error
# shapes in botocore's service models ("the models").

# These are worded like the errors below, but only a change of the configuration or the account helps.
retry "needs-a-person" {
  class = "permanent"
  error_message_regex = [
    "Cannot delete protected", "(disable|turn off) (deletion|termination) protection", "UnreservedConcurrentExecution",
  ]
}

# Throttling is also a setting of API Gateway.
retry "about-throttling" {
  class               = "permanent"
  error_message_regex = "\\bBadRequestException: .{0,200}throttl(e|ing) (burst|rate|limit|settings)"
}

# These have the code of a quota, but count only the changes that are under way. From the provider's
# ec2/service_package.go.
retry "one-change-at-a-time" {
  class = "blocked"
  error_message_regex = [
    "ConcurrentMutationLimitExceeded", "maximum number of mutating objects", "TooMany\\w+InProgress",
  ]
}

# From botocore's retries/standard.py and the models.
retry "throttling" {
  class = "throttled"
  error_message_regex = [
    "Throttl(ing|ed)(Exception)?\\b", "Request(Limit|Rate)Exceeded", "TooManyRequests", "\\bSlowDown\\b",
    "Rate (limit )?exceeded", "ProvisionedThroughputExceeded", "BandwidthLimitExceeded", "CallRateLimit",
    "ClientLimitExceeded", "PriorRequestNotComplete", "failed to get rate limit token", "retry quota exceeded",
    "TooManyUpdates", "SnapshotCreationPerVolumeRateExceeded",
    "LimitExceeded.{0,200}(simultaneous|concurrent|at a time|too many operations|request rate)",
    "ConcurrentSnapshotLimitExceeded", "TooManyRequest\\b", "TooManyRequestException", "APICallRateForCustomerExceeded",
    "\\bConcurrent\\w*(Limit|Runs)Exceeded", "MaxConcurrent",
    "Subscriber limit exceeded: .*(Only|simultaneous|rate|at a time)",
  ]
}

retry "quota" {
  class = "permanent"
  error_message_regex = [
    "(Limit|Quota)s?Exceeded", "Max(imum)?\\w*Exceeded", "NumberOf\\w+Exceeded", "\\bTooMany[a-z]+:",
    "Cannot exceed quota", "InsufficientFreeAddressesInSubnet",
  ]
}

# A service checks a role or a policy that IAM has not yet spread. A wrong policy gets the same words. From the
# provider.
retry "iam-propagation" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "(cannot|can't|could not|couldn't|unable to|not able to|failed to|not authori[sz]ed to|not allowed to|permissions? to) (be )?assume",
    "not authori[sz]ed to perform:? sts:AssumeRole", "AssumeRole.{0,200}AccessDenied",
    "assum(e|ing) (the )?(\\w+ ){0,3}role.{0,80}(fail|denied)", "trust (policy|relationship)", "trusted entit",
    "must allow .{0,60}to assume", "Invalid ?(IAM )?Instance ?Profile",
    "instance ?profile.{0,120}(invalid|not exist|not found|no associated)",
    "role.{0,200}(does ?n[o']t (have|grant|include|provide|allow)|lacks|is missing|must have|has insufficient|needs).{0,80}(permission|access|polic|privilege)",
    "(execution|service|provided|specified|IAM|given) role([^:]{0,40}arn:\\S+)?[^:]{0,160}(invalid|not valid|not authori[sz]ed|not configured|not (be )?found|not exist|proper permission|permissions)",
    "invalid.?(IAM |service |execution )?role", "role ?arn.{0,120}(invalid|not valid)", "service.linked role",
    "InsufficientDeliveryPolicy",
    "Invalid(Parameter|Argument|Input|Request)\\w*:.{0,300}(not authori[sz]ed|access denied|insufficient (\\w+ )?permission|security token included|does not have (\\w+ ){0,2}(access|permission))",
    "Validation(Error|Exception):.{0,300}(not authori[sz]ed|access denied|\\brole\\b)",
    "KMS key is invalid for CreateGrant", "Lambda was unable to (configure access|encrypt|decrypt)",
    "Neither the global service principal", "not authorized to create managed-rule", "IAM Role is not authorized",
    "verify (that )?(the|your) (\\w+ )?role", "InvalidSmsRole", "InvalidCloudWatchLogs(RoleArn|LogGroupArn)",
    "CloudWatch Logs role ARN must be set", "IAM_ROLE|ENHANCED_MONITORING", "Insufficient Lake Formation permission",
    "RoleNotAssumable", "FailedResourceAccess", "InsufficientPermissionsException",
    "Failed to authorize instance profile", "Error in (role params|assuming)", "role's policy must include",
    "role must delegate access", "assume role permission", "must be authori[sz]ed to", "Invalid ?IamInstanceProfile",
    "ResourcePropagationDelay", "ServiceLinkedRole\\w*(Error|Lock)", "S3_SNAPSHOT_INGESTION",
    "(BadRequest|Client|InvalidStructure|InvalidConfiguration)\\w*:.*(not authori[sz]ed|access denied|IAM role)",
    "(Invalid(Parameter|Argument|Input|Request)|Validation)\\w*:.*(access was denied|(sufficient|enough|required|necessary) (privilege|permission|access)|missing permission|not provide \\w+ permission|sts:AssumeRole|authentication error)",
  ]
}

# From the provider's retries of policies and of Lake Formation grants.
retry "new-principal" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "Invalid principal", "invalid principals", "unsupported principal", "PrincipalNotFound",
    "principal.{0,60}(not valid|is invalid|not exist)", "Invalid value for the parameter Policy",
    "Policy has invalid resource", "new key policy will not allow", "Invalid policy document. Please check",
    "InvalidTypeException: Error setting policy", "Invalid repository policy provided", "Grantee has no",
  ]
  unless_regex = ["no principals"]
}

# From the provider.
retry "resource-policy-propagation" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "Could not (execute the lambda function|deliver test message)", "Unable to validate the following destination",
    "Make sure you have given .{0,40}permission", "Insufficient(S3Bucket|SnsTopic|Encryption)Policy",
    "(check|verify).{0,40}(bucket|topic|key|resource|access) (polic|permission)",
    "Access Denied for (bucket|LogDestination)",
    "does not (have|grant) (sufficient )?permissions? (to invoke|for Amazon)", "Resource Access Policy specified",
    "BlockPublic(Policy|Acls)", "AccessControlListNotSupported", "InvalidBucketAclWith", "Versioning must be 'Enabled'",
    "must have versioning enabled", "does not enable ACL access",
    "KMS key.{0,120}(not exist|not allowed|not accessible)", "KMSKeyNotAccessible",
  ]
}

# Whatever the wording, the caller was let in, and it is the service that could not use what it was given. From the
# provider and the models.
retry "service-access" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "(ensure|verify|check|make sure) (that )?(the |your |you have )?(\\w+ ){0,4}(role|permissions?|policy)\\b",
    "(cannot|could not|unable to) (access|invoke|write to)", "not a valid role",
    "(putting|setting|creating) S3 (Bucket )?(\\(\\S+\\) )?(policy|ACL).{0,300}AccessDenied",
    "(can't|could not successfully|not able to|failed to) (access|invoke|write to|deliver)", "is not accessible",
    "access test failed", "S3 write failed", "cannot be downloaded", "Invalid S3Uri", "UnableTo(Access|Decrypt)",
    "KMSAccessDenied", "InvalidS3BucketFault", "InvalidTriggerConfigException", "validation has failed for subnet",
    "destination ARN", "(lacks|insufficient) (\\w+ )?(permission|privilege)",
  ]
}

retry "stale-signature" {
  class               = "transient"
  needs_suspect       = true
  leaves_doubt        = false
  error_message_regex = ["RequestExpired", "Signature expired"]
}

retry "credentials" {
  class = "permanent"
  error_message_regex = [
    "ExpiredToken", "InvalidClientTokenId", "UnrecognizedClient", "SignatureDoesNotMatch", "InvalidAccessKeyId",
    "\\bAuthFailure: AWS was not able", "NoCredentialProviders", "OptInRequired", "SubscriptionRequired",
    "failed to refresh cached credentials",
  ]
}

# From the provider and the models.
retry "name-being-freed" {
  class = "blocked"
  error_message_regex = [
    "QueueDeletedRecently", "(is|are) (currently |still )?being deleted", "previous(ly)? delet",
    "and is pending delete", "StateMachineDeleting", "\\bStaleTag",
  ]
}

# The name comes free only if the secret was deleted without a recovery window.
retry "name-in-recovery" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "(scheduled|marked) for deletion", "Creation of service was not idempotent", "still Draining",
    "secret because it was deleted",
  ]
}

# From the provider's service_package.go files and the models.
retry "concurrent-change" {
  class = "blocked"
  error_message_regex = [
    "OperationAborted", "Concurrent\\w*(Modification|Update|Access|Mutation|Deployment|Tag|Operation)",
    "OperationInProgress", "Transaction(InProgress|Conflict)", "ResourceContention", "ScalingActivityInProgress",
    "WAF(StaleData|OptimisticLock)", "ConflictingOperation", "UpdateInProgress", "ResourceBusy", "TooManyConcurrent",
    "(Conflict|ResourceInUse|InvalidRequest|InvalidState|Validation|InvalidParameter)\\w*:.{0,240}(in.?progress|concurrent|being (created|updated|modified)|cannot be performed at this time|try again)",
    "_IN_PROGRESS state", "FinalizingOrganization",
    "AWS Organizations can't complete your request because it conflicts", "[a-z]InProgress(Exception|Fault)?:",
    "TemporarilyUnmodifiable", "StaleDataException", "OptimisticLockException", "PrefixListVersionMismatch",
    "IntegrationConflictOperation", "there are pending VPNs", "while another \\w+ is being",
    "currently (on|off)boarding",
  ]
}

retry "name-taken" {
  class          = "permanent"
  already_exists = true
  error_message_regex = [
    "Already(Exists|OwnedByYou)", "\\.Duplicate\\b", "\\bDuplicate[a-z]+:", "(Resource|QueueName|Group|Username)Exists",
    "already exist", "PriorityInUse", "InvalidSubnet\\.Conflict", "\\w+InUse(Exception)?: .{0,40}name",
  ]
}

# From the provider and the models.
retry "changing-state" {
  class = "blocked"
  error_message_regex = [
    "not (currently )?in (an? |the )?['\"]?(available|active|ready|running|stable)['\"]? (state|status)",
    "Invalid(DB|Cache|Replication|Cluster|Global)\\w*State",
    "(state|status)(:| is|=)? ?['\"]?(pending|creating|modifying|updating|deleting|provisioning|backing-up|rebooting)\\b",
    "(in|is) (an? |the )?['\"]?(pending|creating|modifying|updating|deleting|provisioning)['\"]?( state|\\.|,)",
    "ResourceNotReady", "ResourcePreconditionNotMet", "WAFUnavailableEntity", "ContinuousBackupsUnavailable",
    "Backups are being enabled", "is not ACTIVE", "in a transitioning state", "was not ACTIVE", "pending instance",
    "while deployments are active", "DatabaseResuming", "CapacityReservationPending",
  ]
  unless_regex = [
    "unexpected state '", "timeout while waiting", "\\b(stopped|failed|incompatible|storage-full)\\b.{0,10}state",
    "deletion protection", "final snapshot", "Invalid\\w*(Subnet|Parameter|Security)GroupState", "still contains",
  ]
}

# Each waits for another object that the same run may be changing. From the provider.
retry "wrong-state" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "Incorrect\\w*State", "Invalid\\w*\\.?(State|Status)\\w*(:|\\b.{0,3}status code)", "not in a (valid|correct) state",
    "is in an invalid state", "does not have an associated load balancer", "Gateway\\.NotAttached",
    "has no internet gateway", "is not attached to", "Resource\\.AlreadyAssociated", "belong to different networks",
    "NoAvailableConfigurationRecorder", "NoAvailableDeliveryChannel", "not subscribed to AWS Security Hub",
    "ConflictException", "gateway is not connected", "is not monitored by IPAM", "You must create an organization",
    "PolicyTypeNotEnabled", "\\bDisabledException", "running configuration recorder",
    "cannot be attached to multiple subnets", "on the Security Hub administrator", "OrganizationAccessDeniedException",
    "AWSOrganizationsNotInUse",
  ]
}

# From the provider.
retry "in-use" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "DependencyViolation", "InUse(Exception|Fault)?\\b", "DeleteConflict", "NotEmpty", "ClusterContains\\w+Exception",
    "WAF(AssociatedItem|ReferencedItem|NonEmptyEntity)", "has (some )?mapped public address", "has (a )?dependen",
    "DistributionNotDisabled", "HasDependencies", "\\bis (currently |still )?in use\\b",
    "because it is a replicated function", "Active stages pointing to this deployment",
    "can't be deleted since it has targets", "ReferencedItemException", "KeySigningKeyInParentDSRecord",
    "due to existing", "must be deleted prior to", "still child groups",
  ]
}

# From the models.
retry "capacity" {
  class        = "transient"
  leaves_doubt = false
  error_message_regex = [
    "Insufficient(Instance|Host|ReservedInstance|DBInstance|CacheCluster|Volume|Address)?Capacity",
    "InsufficientThroughputCapacity",
  ]
}

# From the models.
retry "server-error" {
  class = "transient"
  error_message_regex = [
    "Internal(Server|Service)?(Error|Failure|Exception)", "Service(Unavailable|Failure|Exception)",
    "\\b(Server|KMSInternal|DependencyTimeout)Exception", "RequestTimeout", "api error Unavailable",
    "IDPCommunicationError", "SerializationError.{0,200}(reset|EOF)", "Internal(Dependency|Service)(Exception|Fault)",
    "NetworkFailureException", "\\bDependencyTimeout", "KeyUnavailableException", "OperationTimeoutException",
  ]
}

# The request itself is wrong, whatever else its text says.
retry "invalid" {
  class = "permanent"
  error_message_regex = [
    "\\.Malformed\\b", "InvalidParameterCombination", "MissingParameter",
    "Cannot find (version|upgrade)", "UnsupportedOperation",
    "validation errors? detected", "InvalidParameter: \\d+ validation error",
  ]
}

# An id that the cloud has just handed out is unknown to the replica that was asked.
retry "new-object-not-visible" {
  class  = "propagating"
  action = "create"
  error_message_regex = [
    "(reading|waiting for|finding|describing).{0,300}(couldn't find resource|empty result)",
    "(finding|reading) .{0,60}after creat",
  ]
}

retry "not-found" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "NotFound", "NoSuch[a-z]+", "NonExistent", "DoesNotExist", "does ?n[o']t exist", "not (be )?found",
    "(couldn't|could not|cannot|unable to) (be )?f(i|ou)nd", "empty result", "no matching .{0,60}found",
    "returned no results", "UnsupportedCertificate", "InvalidViewerCertificate",
    "Invalid (\\w+ ){1,3}identifier specified", "No integration defined for method", "doesn't contain any methods",
    "Invalid(Subnet|Group|SecurityGroup)\\b", "InvalidTarget\\b", "ServiceNotActive", "not registered",
    "Invalid ?launch ?template", "Destination bucket must exist", "Invalid(SecurityGroup|Subnet)ID",
    "InvalidArnException", "InvalidInstanceID:",
  ]
}
