//! The `aws_kms` key provider, which has AWS KMS generate a data key.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tokio::sync::OnceCell;

use super::provider::{KeyProvider, bytes_in, parse, required};
use crate::encryption::arguments::unquoted;
use crate::store::settings::{Settings, object};
use crate::store::{AwsService, Base64};
use crate::value::Type;

pub fn arguments() -> Type {
    let (list, map) = (Type::list(Type::String), Type::map(Type::String));
    let role = object([
        ("role_arn duration external_id policy session_name", Type::String),
        ("policy_arns transitive_tag_keys", list.clone()),
        ("tags", map.clone()),
    ]);
    let web_identity = object([
        ("role_arn duration policy session_name web_identity_token web_identity_token_file", Type::String),
        ("policy_arns", list.clone()),
    ]);
    object([
        ("kms_key_id key_spec region sts_region access_key secret_key token profile retry_mode", Type::String),
        ("custom_ca_bundle http_proxy https_proxy no_proxy", Type::String),
        ("ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode", Type::String),
        ("insecure use_dualstack_endpoint use_fips_endpoint", Type::Bool),
        ("skip_credentials_validation skip_requesting_account_id skip_metadata_api_check", Type::Bool),
        ("max_retries", Type::Number),
        ("shared_credentials_files shared_config_files allowed_account_ids forbidden_account_ids", list),
        ("encryption_context", map),
        ("endpoints", Type::list(object([("iam sts", Type::String)]))),
        ("assume_role", role),
        ("assume_role_with_web_identity", web_identity),
    ])
}

pub struct AwsKms {
    key_id: String,
    key_spec: String,
    arguments: Settings,
    service: OnceCell<AwsService>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    ciphertext_blob: Base64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    encryption_context: BTreeMap<String, String>,
}

impl AwsKms {
    pub fn new(arguments: Settings) -> Result<Self, String> {
        let (key_id, key_spec) = (required(&arguments, "kms_key_id")?, required(&arguments, "key_spec")?);
        if !matches!(&*key_spec, "AES_256" | "AES_128") {
            return Err("\"key_spec\" must be AES_256 or AES_128".into());
        }
        Ok(Self { key_id, key_spec, arguments, service: OnceCell::new() })
    }

    async fn call(&self, action: &str, mut body: Json, context: &BTreeMap<String, String>) -> Result<Json, String> {
        body["KeyId"] = json!(self.key_id);
        if !context.is_empty() {
            body["EncryptionContext"] = json!(context);
        }
        let service = self.service.get_or_try_init(|| Box::pin(AwsService::new("kms", &self.arguments))).await;
        let reply = service.map_err(unquoted)?.call(&format!("TrentService.{action}"), &body).await;
        reply.map_err(|failure| format!("{action} in AWS KMS failed: {failure}"))
    }
}

#[async_trait]
impl KeyProvider for AwsKms {
    async fn generate(&self, _chained: &[u8]) -> Result<(Vec<u8>, Json), String> {
        let encryption_context = self.arguments.map("encryption_context").into_iter().collect();
        let reply = self.call("GenerateDataKey", json!({ "KeySpec": self.key_spec }), &encryption_context).await?;
        let stored = Stored { ciphertext_blob: Base64(bytes_in(&reply, "CiphertextBlob")?), encryption_context };
        Ok((bytes_in(&reply, "Plaintext")?, json!(stored)))
    }

    async fn recover(&self, metadata: Json, _chained: &[u8]) -> Result<Vec<u8>, String> {
        let Stored { ciphertext_blob, encryption_context } = parse(metadata)?;
        let reply = self.call("Decrypt", json!({ "CiphertextBlob": ciphertext_blob }), &encryption_context).await?;
        bytes_in(&reply, "Plaintext")
    }
}
