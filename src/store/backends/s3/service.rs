//! Any AWS service that speaks JSON, reached with the settings that the `s3` backend has for logins and the network.

use bytes::Bytes;
use reqwest::Url;
use serde_json::Value as Json;

use super::credentials::Identity;
use super::transport::{self, Transport};
use super::{check_account, refuse_unbuilt, region_and_retries};
use crate::diagnostic::Result;
use crate::store::backends::settings::Settings;
use crate::store::backends::web::{self, Retries};
use crate::store::slot::{BackendResult, Failure};

pub struct AwsService {
    name: &'static str,
    region: String,
    endpoint: Url,
    transport: Transport,
    identity: Identity,
    retries: Retries,
}

impl AwsService {
    /// `name` is the first part of its host's name, such as `kms`.
    pub async fn new(name: &'static str, settings: &Settings) -> Result<Self> {
        refuse_unbuilt(settings)?;
        let (region, retries) = region_and_retries(settings)?;
        let transport = Transport::new(settings)?;
        let identity = Identity::new(settings, &region, &transport, retries.count).await?;
        check_account(settings, &identity).await?;
        let endpoint = transport::endpoint(settings, &identity.config, name, &region)?;
        Ok(Self { name, region, endpoint, transport, identity, retries })
    }

    /// `target` is such as `TrentService.Decrypt`.
    pub async fn call(&self, target: &str, body: &Json) -> BackendResult<Json> {
        let mut request = http::Request::post(self.endpoint.as_str())
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", target)
            .body(Bytes::from(body.to_string()))
            .map_err(|error| Failure::with_causes(&error))?;
        self.identity.sign(&mut request, self.name, &self.region).await?;
        let mut waits = self.retries.waits();
        loop {
            let response = self.retries.repeat(|| self.transport.send(request.clone())).await?;
            let (status, reply) = (response.status, response.json());
            if status.is_success() {
                return Ok(reply);
            }
            let status = status.to_string();
            let code = reply["__type"].as_str().and_then(|name| name.rsplit('#').next()).unwrap_or(&status);
            // Throttling comes with status 400.
            let Some(wait) = waits.next().filter(|_| code == "ThrottlingException") else {
                let message = reply["message"].as_str().or(reply["Message"].as_str());
                return Err(Failure::Backend(web::service_error(code, message.unwrap_or_default())));
            };
            tokio::time::sleep(wait).await;
        }
    }
}
