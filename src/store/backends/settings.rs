//! The settings of each backend, with the names and types that OpenTofu gives them, and how it records them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use crate::Str;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source, did_you_mean};
use crate::os;
use crate::tls::{Identity, Trust};
use crate::value::{Data, Type, Value};
use crate::{config, eval};

/// The settings that OpenTofu 1.11 does not have. It cannot read a record with them, so they are in one only if given.
const NEWER: [&str; 8] = [
    "assume_role.source_identity",
    "endpoints.sso",
    "ado_pipeline_service_connection_id",
    "ado_service_connection_id",
    "customer_provided_key",
    "encryption_scope",
    "lookup_blob_endpoint",
    "proxy_url",
];

const KINDS: [(&str, Kind); 7] = [
    ("local", Kind::Local),
    ("s3", Kind::S3),
    ("gcs", Kind::Gcs),
    ("azurerm", Kind::AzureRm),
    ("kubernetes", Kind::Kubernetes),
    ("pg", Kind::Pg),
    ("http", Kind::Http),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Local,
    S3,
    Gcs,
    AzureRm,
    Kubernetes,
    Pg,
    Http,
}

impl Kind {
    pub fn named(name: &str) -> Result<Self> {
        if let Some((_, kind)) = KINDS.iter().find(|(known, _)| *known == name) {
            return Ok(*kind);
        }
        let names = KINDS.map(|(name, _)| name);
        let detail =
            format!("settle has no {name:?} backend. It has {}.{}", names.join(", "), did_you_mean(name, names));
        Err(Diagnostic::error("Unsupported backend", detail).into())
    }

    fn settings(self) -> Type {
        let (list, set, map) = (Type::list(Type::String), Type::set(Type::String), Type::map(Type::String));
        match self {
            Self::Local => object([("path workspace_dir", Type::String)]),
            Self::Pg => object([
                ("conn_str schema_name table_name index_name", Type::String),
                ("skip_schema_creation skip_table_creation skip_index_creation", Type::Bool),
            ]),
            Self::Http => object([
                ("address update_method lock_address lock_method unlock_address unlock_method", Type::String),
                (
                    "username password client_ca_certificate_pem client_certificate_pem client_private_key_pem",
                    Type::String,
                ),
                ("skip_cert_verification", Type::Bool),
                ("retry_max retry_wait_min retry_wait_max", Type::Number),
                ("headers", map),
            ]),
            Self::Gcs => object([
                (
                    "bucket prefix encryption_key kms_encryption_key storage_custom_endpoint universe_domain",
                    Type::String,
                ),
                ("credentials access_token impersonate_service_account", Type::String),
                ("impersonate_service_account_delegates", list),
            ]),
            Self::AzureRm => object([
                ("storage_account_name container_name key resource_group_name subscription_id", Type::String),
                ("environment metadata_host endpoint customer_provided_key encryption_scope", Type::String),
                ("access_key sas_token tenant_id client_id client_id_file_path msi_endpoint", Type::String),
                ("client_secret client_secret_file_path", Type::String),
                ("client_certificate client_certificate_password client_certificate_path", Type::String),
                ("oidc_token oidc_token_file_path oidc_request_url oidc_request_token", Type::String),
                ("ado_service_connection_id ado_pipeline_service_connection_id", Type::String),
                ("use_azuread_auth use_oidc use_msi use_aks_workload_identity use_cli", Type::Bool),
                ("snapshot lookup_blob_endpoint", Type::Bool),
                ("timeout_seconds", Type::Number),
            ]),
            Self::Kubernetes => {
                let plugin =
                    object([("api_version command", Type::String), ("args", list.clone()), ("env", map.clone())]);
                object([
                    ("secret_suffix namespace host proxy_url cluster_ca_certificate", Type::String),
                    ("config_path config_context config_context_auth_info config_context_cluster", Type::String),
                    ("token username password client_certificate client_key", Type::String),
                    ("in_cluster_config load_config_file insecure", Type::Bool),
                    ("config_paths", list),
                    ("labels", map),
                    ("exec", Type::list(plugin)),
                ])
            }
            Self::S3 => {
                let role = object([
                    ("role_arn duration external_id policy session_name source_identity", Type::String),
                    ("policy_arns transitive_tag_keys", set.clone()),
                    ("tags", map.clone()),
                ]);
                let web_identity = object([
                    ("role_arn duration policy session_name web_identity_token web_identity_token_file", Type::String),
                    ("policy_arns", set.clone()),
                ]);
                object([
                    (
                        "bucket key region workspace_key_prefix dynamodb_table acl kms_key_id sse_customer_key",
                        Type::String,
                    ),
                    ("endpoint dynamodb_endpoint iam_endpoint sts_endpoint sts_region retry_mode", Type::String),
                    ("access_key secret_key token profile shared_credentials_file", Type::String),
                    ("role_arn session_name external_id assume_role_policy", Type::String),
                    ("custom_ca_bundle http_proxy https_proxy no_proxy", Type::String),
                    ("ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode", Type::String),
                    ("encrypt use_lockfile use_path_style force_path_style use_dualstack_endpoint", Type::Bool),
                    ("use_fips_endpoint insecure skip_credentials_validation skip_metadata_api_check", Type::Bool),
                    ("skip_region_validation skip_requesting_account_id skip_s3_checksum", Type::Bool),
                    ("max_retries assume_role_duration_seconds", Type::Number),
                    ("shared_credentials_files shared_config_files allowed_account_ids", set.clone()),
                    ("forbidden_account_ids assume_role_policy_arns assume_role_transitive_tag_keys", set),
                    ("state_tags lock_tags assume_role_tags", map),
                    ("endpoints", object([("s3 iam sts dynamodb sso", Type::String)])),
                    ("assume_role", role),
                    ("assume_role_with_web_identity", web_identity),
                ])
            }
        }
    }
}

/// Each group has names, apart by spaces, and their type.
pub fn object<const N: usize>(groups: [(&str, Type); N]) -> Type {
    Type::object(groups.iter().flat_map(|(names, ty)| names.split(' ').map(|name| (name, ty.clone()))))
}

/// An error in the setting `name`. `problem` must not quote a value that may be secret.
pub fn invalid(name: &str, problem: impl std::fmt::Display) -> Diagnostics {
    Diagnostic::error("Invalid backend setting", format!("The setting {name:?} {problem}.")).into()
}

/// A key of the user's own, with which the service is to encrypt.
#[derive(Clone)]
pub struct CustomerKey([u8; 32]);

impl CustomerKey {
    pub fn new(name: &str, base64: &[u8]) -> Result<Self> {
        let key = BASE64_STANDARD.decode(base64.trim_ascii()).ok().and_then(|key| key.try_into().ok());
        key.map(Self).ok_or_else(|| invalid(name, "must be 32 bytes in base64"))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// In base64.
    pub fn sha256(&self) -> String {
        BASE64_STANDARD.encode(digest(&SHA256, &self.0))
    }
}

/// A service's address, which is `https` unless it says otherwise.
pub fn endpoint(name: &str, text: &str) -> Result<Url> {
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") }).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none() && url.query().is_none())
        .ok_or_else(|| invalid(name, "must be an http or https URL without a password or a query"))
}

/// A client's certificate and key, each as the name of its setting and the text.
pub fn identity(certificate: (&str, Option<&str>), key: (&str, Option<&str>)) -> Result<Option<Identity>> {
    match (certificate.1, key.1) {
        (Some(certificate_pem), Some(key_pem)) => Identity::from_pem(certificate_pem.as_bytes(), key_pem.as_bytes())
            .map(Some)
            .ok_or_else(|| invalid(certificate.0, format!("or {:?} is not in PEM form", key.0))),
        (None, None) => Ok(None),
        _ => Err(invalid(certificate.0, format!("and {:?} must be given together", key.0))),
    }
}

pub fn trusted(name: &str, pem: &[u8]) -> Result<Trust> {
    Trust::from_pem(pem).ok_or_else(|| invalid(name, "holds no certificate in PEM form"))
}

pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// Reads the file that the setting `name` names.
pub fn read_file(name: &str, path: &str) -> Result<Vec<u8>> {
    std::fs::read(expand_home(path))
        .map_err(|error| invalid(name, format!("names {path}, which cannot be read: {error}")))
}

/// For a setting that has either a secret or the name of its file.
pub fn path_or_contents(name: &str, given: &str) -> Result<Vec<u8>> {
    if expand_home(given).exists() { read_file(name, given) } else { Ok(given.into()) }
}

/// An object with every setting of one backend, null where none was given. Nested ones are named as `a.b`.
pub struct Settings(Value);

impl Settings {
    pub fn new(kind: Kind, given: &BTreeMap<Str, Value>) -> Result<Self> {
        Self::of_type(&kind.settings(), given)
    }

    /// For what else logs in as a backend does. `ty` is an [`object`].
    pub fn of_type(ty: &Type, given: &BTreeMap<Str, Value>) -> Result<Self> {
        conform(&Value::object(given.clone()).unmarked_deep(), ty, "").map(Self)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        let mut value = &self.0;
        for step in name.split('.') {
            // A block is a list of at most one.
            value = value.items().map_or(Some(value), <[Value]>::first)?.get(step)?;
        }
        Some(value).filter(|value| !value.is_null())
    }

    /// `None` also if it is empty.
    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name)?.as_str().filter(|text| !text.is_empty()).map(ToString::to_string)
    }

    pub fn required(&self, name: &str) -> Result<String> {
        self.text(name).ok_or_else(|| invalid(name, "is required"))
    }

    pub fn text_or_env(&self, name: &str, variable: &str) -> Option<String> {
        self.text(name).or_else(|| os::variable(variable))
    }

    /// The first of the variables that is set stands in for the setting.
    pub fn text_or_envs(&self, name: &str, variables: &[&str]) -> Option<String> {
        self.text(name).or_else(|| variables.iter().find_map(|variable| os::variable(variable)))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name).and_then(Value::as_bool).unwrap_or(false)
    }

    pub fn flag_or_env(&self, name: &str, variable: &str) -> Result<bool> {
        match (self.get(name), os::variable(variable).map(|text| text.to_lowercase()).as_deref()) {
            (Some(_), _) | (None, None) => Ok(self.flag(name)),
            (None, Some("1" | "t" | "true")) => Ok(true),
            (None, Some("0" | "f" | "false")) => Ok(false),
            (None, Some(_)) => Err(invalid(variable, "must be true or false")),
        }
    }

    pub fn count(&self, name: &str, variable: Option<&str>) -> Result<Option<u32>> {
        let text =
            self.get(name).and_then(Value::as_number).map(ToString::to_string).or_else(|| os::variable(variable?));
        text.map(|text| text.parse().map_err(|_| invalid(name, "must be a whole number from 0"))).transpose()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.get(name).and_then(Value::items).unwrap_or_default();
        items.iter().filter_map(|item| Some(item.as_str()?.to_string())).collect()
    }

    pub fn map(&self, name: &str) -> Vec<(String, String)> {
        let entries = self.get(name).and_then(Value::fields).into_iter().flat_map(|fields| fields.iter());
        entries.filter_map(|(key, value)| Some((key.to_string(), value.as_str()?.to_string()))).collect()
    }

    /// Refuses both of two settings being given.
    pub fn exclusive(&self, one: &str, other: &str) -> Result<()> {
        match (self.get(one), self.get(other)) {
            (Some(_), Some(_)) => Err(invalid(one, format!("cannot be used together with {other:?}"))),
            _ => Ok(()),
        }
    }

    pub fn to_json(&self) -> String {
        self.0.to_plain_json().expect("settings are known, and their numbers are finite")
    }

    /// The hash by which OpenTofu tells that a `backend` block has not changed since `init`.
    pub fn hash(&self, kind: &str) -> u64 {
        let mut text = String::new();
        describe(&Value::tuple([kind.into(), self.0.clone()]), &mut text);
        crc32fast::hash(text.as_bytes()).into()
    }
}

fn conform(given: &Value, ty: &Type, name: &str) -> Result<Value> {
    let mismatch = || invalid(name, format!("must be of the type {}", ty.describe()));
    let nested = |key: &str| if name.is_empty() { key.to_owned() } else { format!("{name}.{key}") };
    match (given.data(), ty) {
        // OpenTofu records a block as a list of the blocks given.
        (Data::Null(_) | Data::Object(_) | Data::List(..) | Data::Tuple(_), Type::List(block))
            if matches!(**block, Type::Object(_)) =>
        {
            let blocks = if given.is_null() { &[] } else { given.items().unwrap_or(std::slice::from_ref(given)) };
            if blocks.len() > 1 {
                return Err(invalid(name, "may be given only once"));
            }
            let blocks = blocks.iter().map(|one| conform(one, block, name)).collect::<Result<Vec<_>>>()?;
            Ok(Value::list((**block).clone(), blocks))
        }
        (Data::Null(_), _) => Ok(Value::null(ty.clone())),
        (_, Type::Dynamic) => Ok(given.clone()),
        // `-backend-config` gives a collection as the text of an expression. Its errors would quote the text.
        (Data::String(text), _) if !ty.is_primitive() => {
            let value = config::parse_expression(&Source::new(name, &**text)).and_then(|expr| eval::constant(&expr));
            conform(&value.ok().filter(|value| value.as_str().is_none()).ok_or_else(mismatch)?, ty, name)
        }
        (Data::Object(fields) | Data::Map(_, fields), Type::Object(object)) => {
            let mut errors = Diagnostics::default();
            // Terraform records nulls for settings that only it has.
            for (key, _) in
                fields.iter().filter(|(key, value)| !value.is_null() && !object.attributes.contains_key(key))
            {
                let nearest = did_you_mean(key, object.attributes.keys());
                let detail = format!("This backend has no setting {:?}.{nearest}", nested(key));
                errors.push(Diagnostic::error("Unsupported backend setting", detail));
            }
            let null = Value::null(Type::Dynamic);
            let settings = object.attributes.iter().filter_map(|(key, ty)| {
                let value = errors.keep(conform(fields.get(key).unwrap_or(&null), ty, &nested(key)))?;
                (!value.is_null() || !NEWER.contains(&&*nested(key))).then(|| (key.clone(), value))
            });
            let settings = Value::object(settings);
            errors.or(settings)
        }
        _ if !given.is_wholly_known() => Err(invalid(name, "must be known before anything is applied")),
        _ => given.convert(ty).ok().filter(|value| value.to_plain_json().is_ok()).ok_or_else(mismatch),
    }
}

/// The text that OpenTofu hashes. Where ours differs, as for unusual characters, it compares the settings instead.
fn describe(value: &Value, out: &mut String) {
    let (brackets, children): (_, Vec<_>) = match value.data() {
        Data::Null(_) | Data::Unknown(..) => return out.push('~'),
        Data::Bool(flag) => return out.push(if *flag { 'T' } else { 'F' }),
        Data::Number(number) => return out.push_str(&number.to_string()),
        Data::String(text) => return out.push_str(&serde_json::Value::from(&**text).to_string()),
        Data::List(_, items) | Data::Set(_, items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Data::Map(_, fields) => (['{', '}'], fields.iter().map(|(key, item)| (Some(key), item)).collect()),
        Data::Tuple(items) => (['<', '>'], items.iter().map(|item| (None, item)).collect()),
        Data::Object(fields) => (['<', '>'], fields.values().map(|item| (None, item)).collect()),
    };
    out.push(brackets[0]);
    for (key, child) in children {
        if let Some(key) = key {
            let _ = write!(out, "{}:", serde_json::Value::from(&**key));
        }
        describe(child, out);
        out.push(';');
    }
    out.push(brackets[1]);
}
