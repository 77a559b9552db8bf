//! The DynamoDB table that holds locks and digests: items with the key `LockID` and one other string.

use std::sync::Arc;

use bytes::Bytes;
use reqwest::Url;
use serde_json::{Value, json};

use super::credentials::Identity;
use super::transport::Transport;
use crate::store::backends::web::{self, Reply, Retries};
use crate::store::slot::{BackendResult, Failure};

pub struct Table {
    pub name: String,
    pub region: String,
    pub endpoint: Url,
    pub transport: Transport,
    pub identity: Arc<Identity>,
    pub retries: Retries,
}

impl Table {
    pub async fn get(&self, id: &str, attribute: &str) -> BackendResult<Option<String>> {
        let reply = self.call("GetItem", json!({ "Key": { "LockID": { "S": id } }, "ConsistentRead": true })).await?;
        Ok(reply.and_then(|reply| reply["Item"][attribute]["S"].as_str().map(String::from)))
    }

    pub async fn put(&self, id: &str, attribute: &str, value: &str) -> BackendResult<()> {
        self.call("PutItem", json!({ "Item": { "LockID": { "S": id }, attribute: { "S": value } } })).await.map(drop)
    }

    /// False if there is such an item already.
    pub async fn create(&self, id: &str, attribute: &str, value: &str) -> BackendResult<bool> {
        let item = json!({ "LockID": { "S": id }, attribute: { "S": value } });
        Ok(self
            .call("PutItem", json!({ "Item": item, "ConditionExpression": "attribute_not_exists(LockID)" }))
            .await?
            .is_some())
    }

    pub async fn delete(&self, id: &str) -> BackendResult<()> {
        self.call("DeleteItem", json!({ "Key": { "LockID": { "S": id } } })).await.map(drop)
    }

    /// Leaves an item that has come to hold another value.
    pub async fn delete_if(&self, id: &str, attribute: &str, value: &str) -> BackendResult<()> {
        let request = json!({
            "Key": { "LockID": { "S": id } },
            "ConditionExpression": format!("{attribute} = :value"),
            "ExpressionAttributeValues": { ":value": { "S": value } },
        });
        self.call("DeleteItem", request).await.map(drop)
    }

    /// `None` if the request's condition does not hold.
    async fn call(&self, action: &str, mut body: Value) -> BackendResult<Option<Value>> {
        body["TableName"] = self.name.as_str().into();
        let mut waits = self.retries.waits();
        loop {
            let response = self.send(action, body.to_string()).await.map_err(|failure| self.blame(&failure))?;
            let (status, reply) = (response.status, response.json());
            let code = reply["__type"].as_str().and_then(|name| name.rsplit('#').next()).unwrap_or(status.as_str());
            // DynamoDB throttles with status 400.
            let throttled = ["ThrottlingException", "ProvisionedThroughputExceededException", "RequestLimitExceeded"]
                .contains(&code);
            match waits.next().filter(|_| throttled) {
                Some(wait) => tokio::time::sleep(wait).await,
                None if status.is_success() => return Ok(Some(reply)),
                None if code == "ConditionalCheckFailedException" => return Ok(None),
                None => {
                    let message = reply["message"].as_str().or(reply["Message"].as_str());
                    return Err(self.blame(&web::service_error(code, message.unwrap_or_default())));
                }
            }
        }
    }

    fn blame(&self, failure: &dyn std::fmt::Display) -> Failure {
        Failure::Backend(format!("DynamoDB table {}: {failure}", self.name))
    }

    async fn send(&self, action: &str, body: String) -> BackendResult<Reply> {
        let mut request = http::Request::post(self.endpoint.as_str())
            .header("content-type", "application/x-amz-json-1.0")
            .header("x-amz-target", format!("DynamoDB_20120810.{action}"))
            .body(Bytes::from(body))
            .map_err(|error| Failure::with_causes(&error))?;
        self.identity.sign(&mut request, "dynamodb", &self.region).await?;
        self.retries.repeat(|| self.transport.send(request.clone())).await
    }
}
