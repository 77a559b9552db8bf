//! The settings of each backend, with the names and types that OpenTofu gives them, and how it records them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Str;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source, did_you_mean};
use crate::os;
use crate::tls::Trust;
use crate::value::{Data, Type, Value};
use crate::{config, eval};

/// The settings that OpenTofu 1.11 does not have. It cannot read a record with them, so they are in one only if given.
const NEWER: [&str; 2] = ["assume_role.source_identity", "endpoints.sso"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Local,
    S3,
    Pg,
    Http,
}

impl Kind {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "local" => Ok(Self::Local),
            "s3" => Ok(Self::S3),
            "pg" => Ok(Self::Pg),
            "http" => Ok(Self::Http),
            _ => {
                let nearest = did_you_mean(name, ["local", "s3", "pg", "http"]);
                let detail = format!("settle has no {name:?} backend. It has local, s3, pg and http.{nearest}");
                Err(Diagnostic::error("Unsupported backend", detail).into())
            }
        }
    }

    fn settings(self) -> Type {
        let (set, map) = (Type::set(Type::String), Type::map(Type::String));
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

fn object<const N: usize>(groups: [(&str, Type); N]) -> Type {
    Type::object(groups.iter().flat_map(|(names, ty)| names.split(' ').map(|name| (name, ty.clone()))))
}

/// An error in the setting `name`. `problem` must not quote a value that may be secret.
pub fn invalid(name: &str, problem: impl std::fmt::Display) -> Diagnostics {
    Diagnostic::error("Invalid backend setting", format!("The setting {name:?} {problem}.")).into()
}

/// A key of the user's own, with which the service is to encrypt.
pub fn customer_key_bytes(name: &str, base64: &str) -> Result<Vec<u8>> {
    const BYTES: usize = 32;
    let key = BASE64_STANDARD.decode(base64.trim()).ok().filter(|key| key.len() == BYTES);
    key.ok_or_else(|| invalid(name, format!("must be {BYTES} bytes in base64")))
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

/// An object with every setting of one backend, null where none was given. Nested ones are named as `a.b`.
pub struct Settings(Value);

impl Settings {
    pub fn new(kind: Kind, given: &BTreeMap<Str, Value>) -> Result<Self> {
        conform(&Value::object(given.clone()).unmarked_deep(), &kind.settings(), "").map(Self)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        name.split('.').try_fold(&self.0, |value, step| value.get(step)).filter(|value| !value.is_null())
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
        (Data::Null(_), _) => Ok(Value::null(ty.clone())),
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
