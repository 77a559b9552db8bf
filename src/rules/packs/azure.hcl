# Azure Resource Manager and Microsoft Graph errors, as autorest, go-azure-sdk and the azcore SDK word them.
# Sources: the retry conditions under internal/services of the azurerm provider ("the provider"), the client of
# go-azure-sdk, and the `retry` arguments of public azapi modules.

doubt "check-before-any-write" {
  action              = "create"
  outcome             = "not_made"
  error_message_regex = "checking for (the )?(presence of|(an )?existing)"
}

# The poll was answered, and the answer is that the operation failed or was cancelled. If it left a broken object, the
# provider's check for an existing one refuses the next create.
doubt "operation-failed" {
  action  = "create"
  outcome = "not_made"
  error_message_regex = [
    "(^(error )?creating|polling after \\w*(Create|Put)|waiting for (the )?creat).*(polling (failed|was cancelled)|\\bCode=\")",
    "polling after \\w*(Create|Put)\\w*: (?-i:[A-Z][a-z]+[A-Z]\\w+: )",
    "Long running operation terminated with status '(Failed|Canceled)'",
  ]
  # The poll itself failed, or the request got an answer that says nothing of its effect.
  unless_regex = [
    "context (deadline exceeded|cancell?ed)", "dropped connection", "unexpected status", "executing request",
    "Future#WaitForCompletion", "pollingTracker", "Status(Code)?=(408|5\\d\\d)", "(^|: )(retrieving|reading) ",
  ]
}

failed_call "operation" {
  was                 = "write"
  error_message_regex = ["polling (failed|was cancelled)", "Long running operation terminated with status"]
}

# Networking answers 429 with this code when it means that a neighbour is being changed. From the provider (eventhub,
# netapp, network) and public bug reports.
retry "concurrent-change" {
  class = "blocked"
  error_message_regex = [
    "OperationInProgress", "\\bRetryableError(DueToAnotherOperation)?\\b", "ReferencedResourceNotProvisioned",
    "(Canceled|Superseded)\\w*DueToAnotherOperation", "OperationPreempted", "Conflicting\\w*(Operation|Request|Write)",
    "Concurren(t|cy)\\w*(Violation|Update|Write|Operation|Conflict|Request)", "EtagMismatch", "DeploymentActive",
    "NicReservedForAnotherVm", "ServiceLocked", "(ServiceIs|Server|ElasticPool|Resource|Gateway|Database|Cluster)Busy",
    "RequestConflict", "ManagedEnvironmentNotReady",
    "(another|other|an ongoing|a pending|conflicting) (\\w+ ){0,2}operation", "in.progress.{0,80}operation",
    "operation.{0,80}in.progress", "requires exclusive (access|lock)",
    "(is|in) (an? |the )?['\"]?(Updating|Creating|Deleting|Provisioning|Accepted|transitioning)['\"]? (provisioning )?state",
    "not in (a )?['\"]?(Succeeded|terminal)['\"]? (provisioning )?state", "provisioning state is not terminal",
    "BeingDeleted", "is (currently )?being (deleted|recovered|updated|provisioned)", "busy (with|processing) another",
    "lease conflict", "AttachDiskWhileBeingDetached", "PreconditionFailed", "PrivateIPAddressIsBeingCleanedUp",
    "StorageAccountIsNotProvisioned", "SubnetsNotProvisioned", "changed from the point the operation began",
    "IsInMaintenance", "ClusterMoratoriumInEffect", "ConflictingUserInput", "ConditionNotMet",
    "after backup transfer is complete",
    "[a-z](InProgress|IsBusy|NotReady|NotProvisioned|InTransition\\w*|IsUpdating)\\b",
  ]
}

retry "throttling" {
  class = "throttled"
  error_message_regex = [
    "Throttl(ed|ing)", "TooManyRequests", "too many requests (have|has) been received", "RequestRateTooLarge",
  ]
  unless_regex = ["additional quota"]
}

retry "quota" {
  class = "permanent"
  error_message_regex = [
    "Quota(Exceeded|Reached)", "exceed\\w* .{0,60}quota", "additional quota", "Insufficient\\w*Quota",
    "Limit(Reached|Exceeded)", "SkuNotAvailable", "SubnetIsFull", "RequestDisallowedBy", "LocationNotAvailable",
    "ProvisioningDisabled", "ReadOnlyDisabledSubscription", "RegionDoesNotAllowProvisioning",
  ]
}

retry "name-taken" {
  class          = "permanent"
  already_exists = true
  error_message_regex = [
    "already exists", "Already(Exists|Taken|InUse)", "RoleAssignmentExists", "DnsRecordInUse", "NameNotAvailable",
    "StorageAccountInAnotherResourceGroup", "CustomDomainInUse",
  ]
}

# From the provider's role_assignment_resource.go.
retry "directory-replication" {
  class = "propagating"
  error_message_regex = [
    "to be replicated", "replication delay", "PrincipalNotFound", "does not exist in the directory",
  ]
}

# Objects of Entra ID, as other services look them up.
retry "directory-object" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "Request_ResourceNotFound", "ServicePrincipalNotFound", "does not reference a valid application",
    "backing application of the service principal", "AADSTS(700016|7000215|70021|700213|500011)\\b",
    "FailedIdentityOperation", "Service principal.{0,120}not found", "RoleDefinitionDoesNotExist",
    "Permission being assigned was not found", "CannotDeleteOrUpdateEnabledEntitlement", "ServicePrincipalProfile",
  ]
}

# Role assignments and firewall rules take minutes to reach the services that enforce them.
retry "access-propagation" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "AuthorizationFail(ed|ure)", "AuthorizationPermissionMismatch", "ForbiddenBy(Rbac|Policy|Firewall)",
    "observe propagation time", "Caller is not authorized", "does not have (secrets|keys|certificates) \\w+ permission",
    "access was recently granted", "KeyVault\\w*(Access|Authentication)\\w*(Forbidden|Failure|Denied)",
    "MissingSubscriptionRegistration", "SubscriptionNotRegistered",
    "(identity|principal).{0,160}does not have .{0,40}(permission|access)",
    "Permission to Microsoft.Management/managementGroups",
    "(unable to|cannot|could not|failed to) access (the )?(\\w+ )?(key ?vault|storage|secret|key)\\b",
  ]
}

# From the provider.
retry "in-use" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "InUse", "CannotBeDeleted", "CannotDelete", "ScopeLocked", "still contains Resources", "nested resources",
    "RoleDefinitionHasAssignments", "is attached to", "is (being )?(used|referenced) by", "is in use", "LeaseIdMissing",
    "there is currently a lease", "HasAssociat", "SnapshotPolicy is used", "backups found on vault",
  ]
}

retry "server-error" {
  class = "transient"
  error_message_regex = [
    "Internal(Server|Execution|Operation|DiskManagement)?Error", "ServerTimeout", "GatewayTimeout", "OperationTimedOut",
    "ServiceUnavailable", "HTTP response was nil", "AllocationFailed", "NetworkingInternalOperationError",
    "MultipleErrorsOccurred.{0,200}InternalServerError",
  ]
}

retry "invalid" {
  class = "permanent"
  error_message_regex = [
    "LinkedInvalidPropertyId", "InvalidTemplate", "InvalidRequest(Format|Content)", "InvalidApiVersion",
    "NoRegisteredProviderFound", "SubscriptionNotFound", "(Platform)?ImageNotFound", "PropertyChangeNotAllowed",
    "InvalidResource(Location|Namespace|Type)\\b", "ReservedResourceName",
  ]
}

# From the provider's private_endpoint_resource.go, and its maintenance assignments.
retry "not-found" {
  class         = "propagating"
  needs_suspect = true
  error_message_regex = [
    "NotFound", "InvalidResourceReference", "was not found", "could not be found", "does not exist",
    "unable to (locate|find)", "Status(Code)?[= ]404", "Invalid private link service id",
    "is missing required parameter 'group Id'", "to become available to assign",
  ]
}

# go-azure-sdk retries 424 too. Many services give a change that is under way no code but Conflict.
retry "wrong-state" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "status(Code)?[= ]424", "FailedDependency", "Code[=:] ?\\\"?Conflict\\b",
    "[a-z](NotInSucceededState|InvalidState|InFailedState|NotActive|NotRunning)\\b",
  ]
}
