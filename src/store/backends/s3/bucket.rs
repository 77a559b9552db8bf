//! Objects in one S3 bucket, written with the encryption and ACL that the settings ask for.
//!
//! Invariant: a key is sent as it is written. To S3, `./a` and `a` are two objects.

use std::sync::Arc;

use async_trait::async_trait;
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use md5::{Digest, Md5};
use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;

use super::credentials::Identity;
use super::transport::{Transport, endpoint};
use crate::diagnostic::Result;
use crate::store::backends::objects::{Objects, delete_each};
use crate::store::backends::reader::BucketReader;
use crate::store::backends::settings::{CustomerKey, Settings, invalid};
use crate::store::backends::versions::{Fetched, Version};
use crate::store::backends::web::{self, Reply, Retries, XmlError};
use crate::store::slot::{BackendResult, Failure};

/// S3's limit on the keys in one request to delete.
const KEYS_PER_DELETE: usize = 1000;
/// Up to this many are deleted singly, which every store can do.
const FEW_KEYS: usize = 8;

type Headers = Vec<(&'static str, String)>;

pub struct Bucket {
    pub name: String,
    /// Without a slash at its end.
    url: String,
    region: String,
    identity: Arc<Identity>,
    transport: Transport,
    retries: Retries,
    sends_checksum: bool,
    /// S3 refuses the ACL, and all encryption but the customer's own key, on any request but a write.
    on_reads: Headers,
    on_writes: Headers,
    state_tags: String,
    lock_tags: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Page {
    contents: Vec<Listed>,
    next_continuation_token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Deletion {
    error: Vec<XmlError>,
}

fn expect_success(reply: Reply) -> BackendResult<Reply> {
    if reply.status.is_success() {
        return Ok(reply);
    }
    let XmlError { code, message } = reply.xml_error();
    let mut text = web::service_error(&code, &message);
    if let Some(region) = reply.header("x-amz-bucket-region").filter(|_| reply.status.is_redirection()) {
        text += &format!(". The bucket is in the region {region}");
    }
    Err(if code == "AccessDenied" { Failure::NotAllowed(text) } else { Failure::Backend(text) })
}

fn is_missing(reply: &Reply) -> bool {
    reply.status == StatusCode::NOT_FOUND && reply.xml_error().code != "NoSuchBucket"
}

impl Bucket {
    pub fn new(
        settings: &Settings,
        region: &str,
        identity: &Arc<Identity>,
        transport: &Transport,
        retries: Retries,
    ) -> Result<Self> {
        let name = settings.required("bucket")?;
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte)) {
            return Err(invalid("bucket", "must be the name of a bucket"));
        }
        settings.exclusive("force_path_style", "use_path_style")?;
        let mut url = endpoint(settings, &identity.config, "s3", region)?;
        let in_host =
            !settings.flag("use_path_style") && !settings.flag("force_path_style") && prefix_host(&mut url, &name);
        let url = url.as_str().trim_end_matches('/');

        let (on_reads, mut on_writes) = encryption(settings)?;
        if let Some(canned) = settings.text("acl") {
            HeaderValue::try_from(&canned).map_err(|_| invalid("acl", "is not a canned ACL"))?;
            on_writes.push(("x-amz-acl", canned));
        }
        let tags = |name| web::form(settings.map(name).iter().map(|(key, value)| (&**key, &**value)));
        Ok(Self {
            url: if in_host { url.into() } else { format!("{url}/{}", web::escape(&name)) },
            name,
            region: region.into(),
            identity: identity.clone(),
            transport: transport.clone(),
            retries,
            sends_checksum: !settings.flag("skip_s3_checksum"),
            on_reads,
            on_writes,
            state_tags: tags("state_tags"),
            lock_tags: tags("lock_tags"),
        })
    }

    pub async fn fetch(&self, key: &str) -> BackendResult<Option<Fetched>> {
        self.fetch_from(&self.object_url(key)).await
    }

    async fn fetch_from(&self, url: &str) -> BackendResult<Option<Fetched>> {
        let reply = self.send(Method::GET, url, self.on_reads.clone(), Bytes::new()).await?;
        if is_missing(&reply) {
            return Ok(None);
        }
        Ok(Some(Fetched::of(expect_success(reply)?, "etag")))
    }

    /// `None` if the condition was refused, for whatever reason: stores that only resemble S3 give several.
    pub async fn replace(&self, key: &str, json: Bytes, expected: &Version) -> BackendResult<Option<Version>> {
        let reply = self.upload(key, json, &self.state_tags, expected).await?;
        if *expected != Version::Any && matches!(reply.status.as_u16(), 400 | 403 | 404 | 409 | 412 | 501) {
            return Ok(None);
        }
        Ok(Some(Version::of(expect_success(reply)?.header("etag"))))
    }

    /// False if there is one already.
    pub async fn create_lock(&self, key: &str, json: Bytes) -> BackendResult<bool> {
        let reply = self.upload(key, json, &self.lock_tags, &Version::Absent).await?;
        match reply.status {
            StatusCode::PRECONDITION_FAILED | StatusCode::CONFLICT | StatusCode::NOT_MODIFIED => Ok(false),
            _ => expect_success(reply).map(|_| true),
        }
    }

    async fn upload(&self, key: &str, json: Bytes, tags: &str, expected: &Version) -> BackendResult<Reply> {
        let mut headers = self.on_writes.clone();
        headers.push(("content-type", "application/json".into()));
        if self.sends_checksum {
            headers.push(("x-amz-checksum-sha256", BASE64_STANDARD.encode(digest(&SHA256, &json))));
        }
        if !tags.is_empty() {
            headers.push(("x-amz-tagging", tags.into()));
        }
        match expected {
            Version::Any => {}
            Version::Absent => headers.push(("if-none-match", "*".into())),
            Version::Is(tag) => headers.push(("if-match", tag.clone())),
        }
        self.send(Method::PUT, &self.object_url(key), headers, json).await
    }

    /// Whether one request deleted them all.
    async fn delete_together(&self, keys: &[String]) -> BackendResult<bool> {
        let mut xml = String::from("<Delete><Quiet>true</Quiet>");
        for key in keys {
            xml += &format!("<Object><Key>{}</Key></Object>", quick_xml::escape::escape(key.as_str()));
        }
        xml += "</Delete>";
        let headers = vec![
            ("content-type", "application/xml".into()),
            ("content-md5", BASE64_STANDARD.encode(Md5::digest(&xml))),
        ];
        let reply = self.send(Method::POST, &self.bucket_url("delete="), headers, xml.into()).await?;
        Ok(reply.status.is_success() && reply.xml::<Deletion>().is_ok_and(|deletion| deletion.error.is_empty()))
    }

    fn object_url(&self, key: &str) -> String {
        format!("{}/{}", self.url, web::escape_path(key))
    }

    fn bucket_url(&self, query: &str) -> String {
        let has_path = self.url.matches('/').count() > 2;
        format!("{}{}?{query}", self.url, if has_path { "" } else { "/" })
    }

    async fn send(&self, method: Method, url: &str, headers: Headers, body: Bytes) -> BackendResult<Reply> {
        let mut request = http::Request::builder().method(method).uri(url);
        for (name, value) in headers {
            request = request.header(name, value);
        }
        let mut request = request.body(body).map_err(|error| Failure::with_causes(&error))?;
        self.identity.sign(&mut request, "s3", &self.region).await?;
        self.retries.repeat(|| self.transport.send(request.clone())).await
    }
}

#[async_trait]
impl Objects for Bucket {
    async fn put(&self, key: &str, content: Bytes) -> BackendResult<()> {
        self.replace(key, content, &Version::Any).await.map(drop)
    }

    async fn get(&self, key: &str) -> BackendResult<Option<Bytes>> {
        Ok(self.fetch(key).await?.map(|fetched| fetched.bytes))
    }

    async fn keys_under(&self, prefix: &str) -> BackendResult<Vec<String>> {
        let (mut keys, mut token) = (Vec::new(), String::new());
        loop {
            let mut query = vec![("list-type", "2"), ("prefix", prefix)];
            if !token.is_empty() {
                query.push(("continuation-token", &token));
            }
            let reply = self.send(Method::GET, &self.bucket_url(&web::form(query)), Vec::new(), Bytes::new()).await?;
            let page: Page = expect_success(reply)?.xml()?;
            keys.extend(page.contents.into_iter().map(|listed| listed.key));
            token = page.next_continuation_token;
            if token.is_empty() {
                return Ok(keys);
            }
        }
    }

    async fn delete(&self, key: &str) -> BackendResult<()> {
        let reply = self.send(Method::DELETE, &self.object_url(key), Vec::new(), Bytes::new()).await?;
        if is_missing(&reply) { Ok(()) } else { expect_success(reply).map(drop) }
    }

    async fn delete_all(&self, keys: &[String]) -> BackendResult<()> {
        for some in keys.chunks(KEYS_PER_DELETE) {
            if some.len() <= FEW_KEYS || !self.delete_together(some).await? {
                delete_each(self, some).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl BucketReader for Bucket {
    async fn read(&self, key: &str, version: Option<&str>) -> BackendResult<Option<Bytes>> {
        let query = version.map(|id| format!("?versionId={}", web::escape(id))).unwrap_or_default();
        Ok(self.fetch_from(&(self.object_url(key) + &query)).await?.map(|fetched| fetched.bytes))
    }

    async fn list(&self, prefix: &str) -> BackendResult<Vec<String>> {
        self.keys_under(prefix).await
    }
}

/// Puts the bucket's name in front of the host's, where a certificate and DNS can allow for that.
fn prefix_host(url: &mut Url, bucket: &str) -> bool {
    let is_label = bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let host = url.domain().filter(|_| is_label).map(|domain| format!("{bucket}.{domain}"));
    host.is_some_and(|host| url.set_host(Some(&host)).is_ok())
}

/// The headers for reads and for writes. As in OpenTofu, a key has no effect without `encrypt`.
fn encryption(settings: &Settings) -> Result<(Headers, Headers)> {
    const METHOD: &str = "x-amz-server-side-encryption";
    let customer_key = settings.text_or_env("sse_customer_key", "AWS_SSE_CUSTOMER_KEY");
    if customer_key.is_some() && settings.text("kms_key_id").is_some() {
        return Err(invalid("kms_key_id", "cannot be used together with \"sse_customer_key\""));
    }
    let customer_key = customer_key.map(|text| CustomerKey::new("sse_customer_key", text.as_bytes())).transpose()?;
    Ok(match (settings.text("kms_key_id"), customer_key) {
        _ if !settings.flag("encrypt") => Default::default(),
        (Some(id), _) => {
            (Vec::new(), vec![(METHOD, "aws:kms".into()), ("x-amz-server-side-encryption-aws-kms-key-id", id)])
        }
        (_, Some(key)) => {
            let headers = vec![
                ("x-amz-server-side-encryption-customer-algorithm", "AES256".into()),
                ("x-amz-server-side-encryption-customer-key", BASE64_STANDARD.encode(key.bytes())),
                ("x-amz-server-side-encryption-customer-key-md5", BASE64_STANDARD.encode(Md5::digest(key.bytes()))),
            ];
            (headers.clone(), headers)
        }
        _ => (Vec::new(), vec![(METHOD, "AES256".into())]),
    })
}
