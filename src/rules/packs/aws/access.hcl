# IAM, keys, secrets and parameters. IAM names are unique in an account whatever their path or case.

type "aws_iam_role" {
  id = [
    "arn:${partition}:iam::${account}:role${self.path}${self.name}",
    "iam:${account}:role/${lower(self.name)}",
  ]
  named_by      = "name"
  import_id     = self.name
  created_at    = self.create_date
  force_destroy = self.force_detach_policies
  lagging       = true
  needs { id = self.permissions_boundary }
}

type "aws_iam_user" {
  id = [
    "arn:${partition}:iam::${account}:user${self.path}${self.name}",
    "iam:${account}:user/${lower(self.name)}",
  ]
  named_by      = "name"
  import_id     = self.name
  force_destroy = self.force_destroy
  lagging       = true
  needs { id = self.permissions_boundary }

  lookup "aws_iam_access_keys" {
    arguments = { user = self.name }
    found     = result.access_keys[*].access_key_id
    id        = "iam:access-key/${each}"
  }
}

type "aws_iam_group" {
  id = [
    "arn:${partition}:iam::${account}:group${self.path}${self.name}",
    "iam:${account}:group/${lower(self.name)}",
  ]
  named_by  = "name"
  import_id = self.name
  lagging   = true

  lookup "aws_iam_group" {
    arguments = { group_name = self.name }
    found     = result.users[*].user_name
    id        = "iam:${account}:user/${lower(each)}"
  }
}

type "aws_iam_policy" {
  id = [
    "arn:${partition}:iam::${account}:policy${self.path}${self.name}",
    "iam:${account}:policy/${lower(self.name)}",
  ]
  named_by  = "name"
  import_id = "arn:${partition}:iam::${account}:policy${self.path}${self.name}"
  lagging   = true
}

type "aws_iam_instance_profile" {
  id = [
    "arn:${partition}:iam::${account}:instance-profile${self.path}${self.name}",
    "iam:${account}:instance-profile/${lower(self.name)}",
  ]
  named_by   = "name"
  import_id  = self.name
  created_at = self.create_date
  lagging    = true
  needs { id = "iam:${account}:role/${lower(self.role)}" }
}

type "aws_iam_role_policy" {
  id        = "iam:${account}:role/${lower(self.role)}/inline/${self.name}"
  named_by  = "name"
  import_id = "${self.role}:${self.name}"
  listed_in = "iam:${account}:role/${lower(self.role)}/inline"
  lagging   = true
  is_in "blocks" { id = "iam:${account}:role/${lower(self.role)}" }
}

type "aws_iam_role_policy_attachment" {
  id        = "iam:${account}:role/${lower(self.role)}/attached/${self.policy_arn}"
  named_by  = ["role", "policy_arn"]
  import_id = "${self.role}/${self.policy_arn}"
  listed_in = ["iam:${account}:role/${lower(self.role)}/attached", "${self.policy_arn}/attachments"]
  lagging   = true
  is_in "blocks" { id = "iam:${account}:role/${lower(self.role)}" }
  uses { id = self.policy_arn }
}

type "aws_iam_user_policy" {
  id        = "iam:${account}:user/${lower(self.user)}/inline/${self.name}"
  named_by  = "name"
  import_id = "${self.user}:${self.name}"
  listed_in = "iam:${account}:user/${lower(self.user)}/inline"
  lagging   = true
  is_in "blocks" { id = "iam:${account}:user/${lower(self.user)}" }
}

type "aws_iam_user_policy_attachment" {
  id        = "iam:${account}:user/${lower(self.user)}/attached/${self.policy_arn}"
  named_by  = ["user", "policy_arn"]
  import_id = "${self.user}/${self.policy_arn}"
  listed_in = ["iam:${account}:user/${lower(self.user)}/attached", "${self.policy_arn}/attachments"]
  lagging   = true
  is_in "blocks" { id = "iam:${account}:user/${lower(self.user)}" }
  uses { id = self.policy_arn }
}

type "aws_iam_group_policy" {
  id        = "iam:${account}:group/${lower(self.group)}/inline/${self.name}"
  named_by  = "name"
  import_id = "${self.group}:${self.name}"
  listed_in = "iam:${account}:group/${lower(self.group)}/inline"
  lagging   = true
  is_in "blocks" { id = "iam:${account}:group/${lower(self.group)}" }
}

type "aws_iam_group_policy_attachment" {
  id        = "iam:${account}:group/${lower(self.group)}/attached/${self.policy_arn}"
  named_by  = ["group", "policy_arn"]
  import_id = "${self.group}/${self.policy_arn}"
  listed_in = ["iam:${account}:group/${lower(self.group)}/attached", "${self.policy_arn}/attachments"]
  lagging   = true
  is_in "blocks" { id = "iam:${account}:group/${lower(self.group)}" }
  uses { id = self.policy_arn }
}

locals {
  # The role, user or group that a type such as aws_iam_role_policies_exclusive is about.
  principal = "iam:${account}:${split("_", type)[2]}/${lower(coalesce(self.role_name, self.user_name, self.group_name))}"
}

type "aws_iam_role_policies_exclusive" "aws_iam_user_policies_exclusive" "aws_iam_group_policies_exclusive" {
  id              = "${local.principal}/inline"
  lists           = [for name in self.policy_names : "${id}/${name}"]
  survives_delete = true
  is_in "cascades" { id = local.principal }
}

type "aws_iam_role_policy_attachments_exclusive" "aws_iam_user_policy_attachments_exclusive" "aws_iam_group_policy_attachments_exclusive" {
  id              = "${local.principal}/attached"
  lists           = [for arn in self.policy_arns : "${id}/${arn}"]
  survives_delete = true
  is_in "cascades" { id = local.principal }
}

# It detaches the policy from everybody whom it does not list.
type "aws_iam_policy_attachment" {
  id = "${self.policy_arn}/attachments"
  lists = [
    [for name in self.roles : "iam:${account}:role/${lower(name)}/attached/${self.policy_arn}"],
    [for name in self.users : "iam:${account}:user/${lower(name)}/attached/${self.policy_arn}"],
    [for name in self.groups : "iam:${account}:group/${lower(name)}/attached/${self.policy_arn}"],
  ]
  uses {
    id = [
      self.policy_arn,
      [for name in self.roles : "iam:${account}:role/${lower(name)}"],
      [for name in self.users : "iam:${account}:user/${lower(name)}"],
      [for name in self.groups : "iam:${account}:group/${lower(name)}"],
    ]
  }
}

type "aws_iam_group_membership" {
  id    = "iam:${account}:group/${lower(self.group)}/members"
  lists = [for name in self.users : "${id}/${lower(name)}"]
  is_in "blocks" { id = "iam:${account}:group/${lower(self.group)}" }
  uses { id = [for name in self.users : "iam:${account}:user/${lower(name)}"] }
}

type "aws_iam_user_group_membership" {
  id = null
  is_in "blocks" { id = "iam:${account}:user/${lower(self.user)}" }
  uses { id = [for name in self.groups : "iam:${account}:group/${lower(name)}"] }
}

type "aws_iam_access_key" {
  id      = "iam:access-key/${self.id}"
  lagging = true
  is_in "blocks" { id = "iam:${account}:user/${lower(self.user)}" }
}

type "aws_iam_user_login_profile" {
  id       = "iam:${account}:user/${lower(self.user)}/login-profile"
  named_by = "user"
  is_in "blocks" { id = "iam:${account}:user/${lower(self.user)}" }
}

type "aws_iam_user_ssh_key" {
  id = "iam:ssh-key/${self.id}"
  is_in "blocks" { id = "iam:${account}:user/${lower(self.username)}" }
}

type "aws_iam_openid_connect_provider" {
  id        = "arn:${partition}:iam::${account}:oidc-provider/${trimprefix(self.url, "https://")}"
  named_by  = "url"
  import_id = "arn:${partition}:iam::${account}:oidc-provider/${trimprefix(self.url, "https://")}"
  lagging   = true
}

type "aws_iam_saml_provider" {
  id        = "arn:${partition}:iam::${account}:saml-provider/${self.name}"
  named_by  = "name"
  import_id = "arn:${partition}:iam::${account}:saml-provider/${self.name}"
}

type "aws_iam_service_linked_role" {
  id      = self.arn
  lagging = true
}

type "aws_iam_account_alias" {
  id        = "iam:${account}:alias"
  import_id = self.account_alias
}

type "aws_iam_account_password_policy" {
  id = "iam:${account}:password-policy"
}

type "aws_kms_key" "aws_kms_external_key" "aws_kms_replica_key" "aws_kms_replica_external_key" {
  id      = "arn:${partition}:kms:${region}:${account}:key/${self.id}"
  lagging = true
}

type "aws_kms_alias" {
  id        = "arn:${partition}:kms:${region}:${account}:${self.name}"
  named_by  = "name"
  import_id = self.name
  lagging   = true
  needs { id = [self.target_key_id, "arn:${partition}:kms:${region}:${account}:key/${self.target_key_id}"] }
}

type "aws_kms_grant" {
  id      = "kms:${region}:grant/${self.grant_id}"
  lagging = true
  needs { id = [self.key_id, "arn:${partition}:kms:${region}:${account}:key/${self.key_id}", self.grantee_principal] }
}

type "aws_kms_key_policy" {
  id              = "kms:${region}:${account}:${self.key_id}/policy"
  named_by        = "key_id"
  survives_delete = true
  needs { id = [self.key_id, "arn:${partition}:kms:${region}:${account}:key/${self.key_id}"] }
}

type "aws_secretsmanager_secret" {
  id       = [self.arn, "secretsmanager:${region}:${account}:secret/${self.name}"]
  named_by = "name"
  lagging  = true
  needs { id = [self.kms_key_id, "arn:${partition}:kms:${region}:${account}:key/${self.kms_key_id}"] }
}

type "aws_secretsmanager_secret_version" {
  id      = "secretsmanager:${region}:${account}:${self.secret_id}/version/${self.version_id}"
  lagging = true
  is_in "cascades" { id = [self.secret_id, "secretsmanager:${region}:${account}:secret/${self.secret_id}"] }
}

type "aws_secretsmanager_secret_policy" {
  id        = "${self.secret_arn}/policy"
  named_by  = "secret_arn"
  import_id = self.secret_arn
  is_in "cascades" { id = self.secret_arn }
}

type "aws_secretsmanager_secret_rotation" {
  id       = "secretsmanager:${region}:${account}:${self.secret_id}/rotation"
  named_by = "secret_id"
  is_in "cascades" { id = [self.secret_id, "secretsmanager:${region}:${account}:secret/${self.secret_id}"] }
  needs { id = self.rotation_lambda_arn }
}

type "aws_ssm_parameter" {
  id        = "arn:${partition}:ssm:${region}:${account}:parameter/${trimprefix(self.name, "/")}"
  named_by  = "name"
  import_id = self.name
  lagging   = true
}

type "aws_ssm_document" {
  id         = "arn:${partition}:ssm:${region}:${account}:document/${self.name}"
  named_by   = "name"
  import_id  = self.name
  created_at = self.created_date
}

type "aws_cognito_user_pool" {
  id         = "cognito-idp:${self.id}"
  created_at = self.creation_date
}

type "aws_cognito_user_pool_client" {
  id = "cognito-idp:${self.user_pool_id}/client/${self.id}"
  is_in "cascades" { id = "cognito-idp:${self.user_pool_id}" }
}

type "aws_cognito_user_pool_domain" {
  id        = "cognito-idp:${region}:domain/${self.domain}"
  named_by  = "domain"
  import_id = self.domain
  is_in "blocks" { id = "cognito-idp:${self.user_pool_id}" }
}

type "aws_wafv2_web_acl" {
  id       = [self.arn, "wafv2:${region}:${account}:${self.scope}/web-acl/${self.name}"]
  named_by = "name"
}

type "aws_wafv2_web_acl_association" {
  id        = "${self.resource_arn}/web-acl"
  named_by  = "resource_arn"
  import_id = "${self.web_acl_arn},${self.resource_arn}"
  is_in "cascades" { id = self.resource_arn }
  uses { id = self.web_acl_arn }
}
