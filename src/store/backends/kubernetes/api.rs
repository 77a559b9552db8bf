//! The secrets and leases of one namespace, on a Kubernetes API server.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use reqwest::{Client, Method, Proxy, StatusCode};
use serde_json::{Value as Json, json};
use tokio::process::Command;

use super::config;
use crate::diagnostic::Result;
use crate::kubeconfig::{Cluster, Plugin, User};
use crate::store::backends::login::{self, Cache, Expiring};
use crate::store::backends::settings::{self, Settings, invalid, trusted};
use crate::store::backends::web::{self, Reply, Retries};
use crate::store::slot::{BackendResult, Failure};
use crate::tls::{Identity, Name, Tls, Trust};

/// A pod's token is replaced in its file long before it expires.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(120);
/// Asks for a list without the objects' contents, where the server can give one.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";

/// A kind of object: its API's path, and its name there.
#[derive(Clone, Copy)]
pub struct Kind(&'static str, &'static str);

pub const SECRETS: Kind = Kind("api/v1", "secrets");
pub const LEASES: Kind = Kind("apis/coordination.k8s.io/v1", "leases");

pub struct Api {
    /// Without a slash at its end.
    pub server: String,
    pub namespace: String,
    cluster: Cluster,
    user: User,
    tls: Tls,
    sessions: Cache<Session>,
}

/// A plugin may give a certificate, so a client lasts only as long as its credentials.
#[derive(Clone)]
struct Session {
    client: Client,
    authorization: Option<String>,
}

fn tls(cluster: &Cluster, user: &User) -> Result<Tls> {
    let trust = match &cluster.certificate_authority_data {
        _ if cluster.insecure_skip_tls_verify => Trust::Anyone,
        Some(pem) => trusted("cluster_ca_certificate", pem.as_bytes())?,
        None => Trust::System,
    };
    let name = match cluster.tls_server_name.clone() {
        Some(name) => {
            Name::Other(name.try_into().map_err(|_| invalid("tls-server-name", "is not the name of a host"))?)
        }
        None => Name::Host,
    };
    let certificate = ("client_certificate", user.client_certificate_data.as_deref());
    let identity = settings::identity(certificate, ("client_key", user.client_key_data.as_deref()))?;
    Ok(Tls { trust, name, identity })
}

fn expect_success(reply: &Reply) -> BackendResult<Json> {
    let body = reply.json();
    if reply.status.is_success() && body.is_object() {
        return Ok(body);
    }
    let reason = body["reason"].as_str().map_or_else(|| reply.status.to_string(), String::from);
    let text = web::service_error(&reason, body["message"].as_str().unwrap_or_default());
    Err(if reply.status == StatusCode::FORBIDDEN { Failure::NotAllowed(text) } else { Failure::Backend(text) })
}

/// Anything that is not an API server may answer 404 too.
fn is_missing(reply: &Reply, kind: Kind) -> bool {
    reply.status == StatusCode::NOT_FOUND && reply.json()["details"]["kind"] == kind.1
}

impl Api {
    /// Asks nothing of the network.
    pub fn new(settings: &Settings) -> Result<Self> {
        let namespace = settings.text_or_env("namespace", "KUBE_NAMESPACE").unwrap_or_else(|| "default".into());
        if !super::is_name(&namespace) {
            return Err(invalid("namespace", "cannot name a namespace"));
        }
        let (cluster, user) = config::load(settings)?;
        let server = settings::endpoint("host", cluster.server.as_deref().unwrap_or_default())?;
        let server = server.as_str().trim_end_matches('/').into();
        Ok(Self { server, namespace, tls: tls(&cluster, &user)?, cluster, user, sessions: Cache::default() })
    }

    pub async fn get(&self, kind: Kind, name: &str) -> BackendResult<Option<Json>> {
        let reply = self.send(Method::GET, kind, &format!("/{name}"), None).await?;
        if is_missing(&reply, kind) { Ok(None) } else { expect_success(&reply).map(Some) }
    }

    /// Creates the object, or replaces it if it has the version of the stored one. `None` if another came first.
    pub async fn store(&self, kind: Kind, object: &Json) -> BackendResult<Option<Json>> {
        let metadata = &object["metadata"];
        let reply = match metadata["resourceVersion"] {
            Json::Null => self.send(Method::POST, kind, "", Some(object)).await?,
            _ => self.send(Method::PUT, kind, &format!("/{}", login::field(metadata, "name")?), Some(object)).await?,
        };
        if reply.status == StatusCode::CONFLICT || is_missing(&reply, kind) {
            return Ok(None);
        }
        expect_success(&reply).map(Some)
    }

    pub async fn delete(&self, kind: Kind, name: &str) -> BackendResult<()> {
        let reply = self.send(Method::DELETE, kind, &format!("/{name}"), None).await?;
        if is_missing(&reply, kind) { Ok(()) } else { expect_success(&reply).map(drop) }
    }

    /// The `metadata` of each object that has the label, which is given as `name=value`.
    pub async fn list(&self, kind: Kind, label: &str) -> BackendResult<Vec<Json>> {
        let reply = self.send(Method::GET, kind, &format!("?{}", web::form([("labelSelector", label)])), None).await?;
        let list = expect_success(&reply)?;
        Ok(list["items"].as_array().into_iter().flatten().map(|item| item["metadata"].clone()).collect())
    }

    async fn send(&self, method: Method, kind: Kind, rest: &str, body: Option<&Json>) -> BackendResult<Reply> {
        let url = format!("{}/{}/namespaces/{}/{}{rest}", self.server, kind.0, self.namespace, kind.1);
        let accepted = if rest.starts_with('?') { METADATA_ONLY } else { "application/json" };
        let reply = self.send_once(method.clone(), &url, accepted, body).await?;
        if reply.status != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        // A plugin need not say when its credentials expire.
        self.sessions.clear().await;
        self.send_once(method, &url, accepted, body).await
    }

    async fn send_once(&self, method: Method, url: &str, accepted: &str, body: Option<&Json>) -> BackendResult<Reply> {
        let Session { client, authorization } = self.sessions.get("", self.log_in()).await?;
        let mut request = client.request(method, url).header(ACCEPT, accepted);
        let User { as_user, as_uid, as_groups, .. } = &self.user;
        for (name, values) in [
            (AUTHORIZATION.as_str(), authorization.as_slice()),
            ("impersonate-user", as_user.as_slice()),
            ("impersonate-uid", as_uid.as_slice()),
            ("impersonate-group", as_groups),
        ] {
            for value in values {
                request = request.header(name, value);
            }
        }
        if let Some(object) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(object.to_string());
        }
        Retries::USUAL.send(request).await
    }

    async fn log_in(&self) -> BackendResult<Expiring<Session>> {
        let bearer = |token: &str| Some(format!("Bearer {}", token.trim()));
        let (mut tls, mut expiry) = (self.tls.clone(), None);
        let authorization = match &self.user {
            User { token_file: Some(path), .. } => {
                expiry = jiff::Timestamp::now().checked_add(TOKEN_FILE_LIFE).ok();
                bearer(&login::read_secret(path)?)
            }
            User { token: Some(token), .. } => bearer(token),
            User { username: Some(name), password, .. } => {
                let pair = format!("{name}:{}", password.as_deref().unwrap_or_default());
                Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
            }
            User { exec: Some(plugin), .. } if tls.identity.is_none() => {
                let status = self.ask_plugin(plugin).await?;
                let text = |name| status[name].as_str().unwrap_or_default();
                tls.identity =
                    Identity::from_pem(text("clientCertificateData").as_bytes(), text("clientKeyData").as_bytes());
                expiry = text("expirationTimestamp").parse().ok();
                if text("token").is_empty() && tls.identity.is_none() {
                    let program = plugin.command.display();
                    return Err(Failure::Backend(format!(
                        "the program {program} gave neither a token nor a certificate"
                    )));
                }
                status["token"].as_str().and_then(bearer)
            }
            _ => None,
        };
        let mut client = web::client(tls).redirect(reqwest::redirect::Policy::none());
        if let Some(url) = &self.cluster.proxy_url {
            client = client.proxy(Proxy::all(url)?);
        } else if web::is_on_this_machine(&self.server) {
            client = client.no_proxy();
        }
        Ok(Expiring { value: Session { client: client.build()?, authorization }, expiry })
    }

    /// Gives the `status` of the plugin's `ExecCredential`.
    async fn ask_plugin(&self, plugin: &Plugin) -> BackendResult<Json> {
        let mut question =
            json!({ "apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": { "interactive": false } });
        if plugin.provide_cluster_info {
            let roots = self.cluster.certificate_authority_data.as_ref().map(|pem| BASE64_STANDARD.encode(pem));
            question["spec"]["cluster"] = json!({
                "server": self.server,
                "certificate-authority-data": roots,
                "insecure-skip-tls-verify": self.cluster.insecure_skip_tls_verify,
                "tls-server-name": self.cluster.tls_server_name,
                "proxy-url": self.cluster.proxy_url,
            });
        }
        let mut command = Command::new(&plugin.command);
        command.args(&plugin.args).env("KUBERNETES_EXEC_INFO", question.to_string());
        command.envs(plugin.env.iter().map(|variable| (&variable.name, &variable.value)));
        Ok(login::run(&mut command).await?["status"].clone())
    }
}
