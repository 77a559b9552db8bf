//! Objects in one S3 bucket, written with the encryption and ACL that the settings ask for.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, Checksum};
use object_store::path::Path;
use object_store::{
    Attribute, BackoffConfig, ClientOptions, Error, ObjectStore, ObjectStoreExt, PutMode, PutOptions, RetryConfig,
    TagSet,
};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};

use super::credentials::Identity;
use super::transport::{Transport, endpoint};
use crate::diagnostic::Result;
use crate::store::backends::settings::{Settings, invalid};
use crate::store::backends::web::Retries;
use crate::store::slot::{Attempt, Failure};

const CUSTOMER_KEY_BYTES: usize = 32;

pub struct Bucket {
    pub name: String,
    reader: AmazonS3,
    /// Sends the ACL, which S3 refuses on any request but a write.
    writer: AmazonS3,
}

/// An S3 error's body may quote the request's headers, with the session token and the customer's key.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let text = Self::with_causes(&error).to_string();
        let element = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        match element("Code") {
            Some(code) => super::service_error(code, element("Message").unwrap_or_default()),
            None => Self::Backend(text.split(['<', '\n']).next().unwrap_or_default().into()),
        }
    }
}

impl Bucket {
    pub fn new(
        settings: &Settings,
        region: &str,
        identity: &Arc<Identity>,
        transport: &Transport,
        retries: Retries,
    ) -> Result<Self> {
        let name = settings.text("bucket").ok_or_else(|| invalid("bucket", "is required"))?;
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte)) {
            return Err(invalid("bucket", "must be the name of a bucket"));
        }
        settings.exclusive("force_path_style", "use_path_style")?;
        let mut url = endpoint(settings, &identity.config, "s3", region)?;
        let in_host =
            !settings.flag("use_path_style") && !settings.flag("force_path_style") && prefix_host(&mut url, &name);
        let backoff =
            BackoffConfig { init_backoff: retries.first_wait, max_backoff: retries.longest_wait, ..Default::default() };
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(&name)
            .with_region(region)
            .with_endpoint(url.as_str().trim_end_matches('/'))
            .with_virtual_hosted_style_request(in_host)
            .with_credentials(identity.clone())
            .with_http_connector(transport.clone())
            .with_disable_bulk_delete(true)
            .with_retry(RetryConfig { backoff, max_retries: retries.count as usize, ..Default::default() });
        if !settings.flag("skip_s3_checksum") {
            builder = builder.with_checksum_algorithm(Checksum::SHA256);
        }
        let builder = encrypted(builder, settings)?;
        let mut acl = HeaderMap::new();
        if let Some(canned) = settings.text("acl") {
            acl.insert("x-amz-acl", HeaderValue::try_from(canned).map_err(|_| invalid("acl", "is not a canned ACL"))?);
        }
        let build = |builder: AmazonS3Builder| {
            builder.build().map_err(|error| Failure::from(error).report("configure the backend", "s3"))
        };
        let writer = build(builder.clone().with_client_options(ClientOptions::new().with_default_headers(acl)))?;
        Ok(Self { name, reader: build(builder)?, writer })
    }

    pub async fn get(&self, key: &Path) -> Attempt<Option<Bytes>> {
        match self.reader.get(key).await {
            Ok(object) => Ok(Some(object.bytes().await?)),
            Err(Error::NotFound { source, .. }) if !source.to_string().contains("NoSuchBucket") => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// False if the mode is to create, and there is such an object already.
    pub async fn put(&self, key: &Path, json: Bytes, tags: &TagSet, mode: PutMode) -> Attempt<bool> {
        let attributes = [(Attribute::ContentType, "application/json")].into_iter().collect();
        let creates = mode == PutMode::Create;
        let options = PutOptions { mode, tags: tags.clone(), attributes, ..Default::default() };
        match self.writer.put_opts(key, json.into(), options).await {
            Ok(_) => Ok(true),
            Err(Error::AlreadyExists { .. }) if creates => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn delete(&self, key: &Path) -> Attempt<()> {
        Ok(self.reader.delete(key).await?)
    }

    /// Like OpenTofu, finds nothing where a policy allows the state but not listing.
    pub async fn keys_under(&self, prefix: &Path) -> Attempt<Vec<String>> {
        match self.reader.list(Some(prefix)).map_ok(|object| object.location.to_string()).try_collect().await {
            Err(error) if error.to_string().contains("<Code>AccessDenied<") => Ok(Vec::new()),
            other => Ok(other?),
        }
    }
}

/// Puts the bucket's name in front of the host's, where a certificate and DNS can allow for that.
fn prefix_host(url: &mut Url, bucket: &str) -> bool {
    let is_label = bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let host = url.domain().filter(|_| is_label).map(|domain| format!("{bucket}.{domain}"));
    host.is_some_and(|host| url.set_host(Some(&host)).is_ok())
}

/// As in OpenTofu, a key has no effect without `encrypt`.
fn encrypted(builder: AmazonS3Builder, settings: &Settings) -> Result<AmazonS3Builder> {
    match (settings.text("kms_key_id"), settings.text_or_env("sse_customer_key", "AWS_SSE_CUSTOMER_KEY")) {
        (Some(_), Some(_)) => Err(invalid("kms_key_id", "cannot be used together with \"sse_customer_key\"")),
        (_, Some(key)) if !BASE64_STANDARD.decode(&key).is_ok_and(|key| key.len() == CUSTOMER_KEY_BYTES) => {
            Err(invalid("sse_customer_key", format!("must be {CUSTOMER_KEY_BYTES} bytes in base64")))
        }
        _ if !settings.flag("encrypt") => Ok(builder),
        (Some(key), _) => Ok(builder.with_sse_kms_encryption(key)),
        (_, Some(key)) => Ok(builder.with_ssec_encryption(key)),
        _ => {
            Ok(builder.with_config("aws_server_side_encryption".parse().expect("object_store has this key"), "AES256"))
        }
    }
}
