# Denials, and the types that grant access. A denial is lag if access has just been granted, whatever its provider.
# A type that is marked needlessly costs only a longer wait before a real denial fails.

denial "any" {
  error_message_regex = [
    "access.?(is )?denied", "permission.?denied", "\\bforbidden\\b", "unauthori[sz]ed", "not.?authori[sz]ed",
    "unauthenticated", "authori[sz]ation.?(failed|error|permission|_?request)", "insufficient.(privilege|permission|access)",
    "(does(n't| not)|do not) have (\\S+ ){0,6}(permission|access|authori[sz]ation|privilege)",
    "(status.?code|status|code|error|http|unexpected status)[\" :=(]+40[13]\\b", "permission \\S+ denied",
    "required \\S+ permission", "must be (member|owner|able to)", "password authentication failed",
    "InvalidClientTokenId", "not accessible by",
  ]
  unless_regex = [
    # No grant overrides these.
    "explicit deny", "service control policy", "RequestDisallowedByPolicy", "violates (constraint|PodSecurity)",
    "denied the request", "expired", "signature.?(does.?not|mismatch)", "quota", "billing.(account|is|must|has)",
    # A file on this machine.
    "\\b(open|mkdir|remove|stat|chmod|fork/exec) \\S+: permission denied",
  ]
}

# What most providers call such a type.
type "*_role" "*_role_v1" "*_role_binding*" "*_role_assignment*" "*_role_definition" "*_role_member*" { grants_access = true }
type "*_iam_*" "*_grant" "*_grants" "*_grant_*" "*_permission" "*_permissions" "*_acl" "*_membership" { grants_access = true }
type "*_access_policy*" "*_access_control" "*_access_key" "*_api_key" "*_api_token" "*_group_member" { grants_access = true }
type "*_service_account" "*_service_account_*" "*_service_principal*" "*_default_privileges" { grants_access = true }

type "aws_*_resource_policy" "aws_s3_bucket_policy" "aws_sqs_queue_policy" "aws_sns_topic_policy" { grants_access = true }
type "aws_kms_key" "aws_kms_key_policy" "aws_ecr_repository_policy" "aws_secretsmanager_secret_policy" { grants_access = true }
type "aws_eks_access_entry" "aws_ssoadmin_*" "aws_ram_*" "aws_organizations_account" { grants_access = true }
# Public access is denied until this is loosened.
type "aws_s3_bucket_public_access_block" "aws_s3_account_public_access_block" { grants_access = true }
type "aws_network_acl" "aws_default_network_acl" "aws_waf*_web_acl" { grants_access = false }

type "azurerm_federated_identity_credential" "azurerm_key_vault" "azuread_application_*" { grants_access = true }
type "google_project" "google_sql_user" "google_bigquery_dataset_access" { grants_access = true }
type "github_repository_collaborator*" "github_team_repository" { grants_access = true }
type "vault_policy" "vault_token" "vault_identity_*" "vault_*_auth_backend_user" { grants_access = true }

type "kubernetes_manifest" {
  grants_access = contains(["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"], self.manifest.kind)
}
type "kubectl_manifest" {
  grants_access = length(regexall("kind: *\"?(Cluster)?Role", self.yaml_body)) > 0
}
