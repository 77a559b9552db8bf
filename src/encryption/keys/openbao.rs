//! The `openbao` key provider, which has the transit engine of OpenBao or Vault generate a data key.

use async_trait::async_trait;
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::provider::{DAMAGED, KeyProvider, base64_text, bytes_in, parse, required};
use crate::diagnostic;
use crate::encryption::arguments::unquoted;
use crate::os;
use crate::store::settings::{self, Settings, invalid, object, read_file};
use crate::store::web::{self, Reply, Retries};
use crate::store::{Base64, Failure};
use crate::tls::{Name, Tls, Trust};
use crate::value::Type;

const DEFAULT_ADDRESS: &str = "https://127.0.0.1:8200";

pub fn arguments() -> Type {
    object([("key_name address token transit_engine_path associated_data", Type::String), ("key_length", Type::Number)])
}

pub struct OpenBao {
    /// Up to the transit engine's path.
    engine: Url,
    token: Option<String>,
    key_name: String,
    key_length: u32,
    /// In base64.
    associated_data: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The server's text, such as `vault:v1:...`.
    ciphertext: Base64,
    #[serde(skip_serializing_if = "Option::is_none")]
    associated_data: Option<String>,
}

/// `BAO_NAME`, or else `VAULT_NAME`.
fn variable(name: &str) -> Option<String> {
    os::variable(&format!("BAO_{name}")).or_else(|| os::variable(&format!("VAULT_{name}")))
}

fn file(name: &str) -> diagnostic::Result<Option<String>> {
    let content = variable(name).map(|path| read_file(&format!("BAO_{name}"), &path)).transpose()?;
    Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The authorities that the environment names, in PEM form.
fn authorities() -> diagnostic::Result<Option<String>> {
    let given = file("CACERT")?.or_else(|| variable("CACERT_BYTES"));
    let in_directory = |dir| {
        let files = walkdir::WalkDir::new(dir).into_iter().flatten();
        files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect::<Vec<_>>().join("\n")
    };
    Ok(given.or_else(|| variable("CAPATH").map(in_directory)))
}

fn tls() -> diagnostic::Result<Tls> {
    let skips = variable("SKIP_VERIFY").is_some_and(|text| matches!(&*text.to_lowercase(), "1" | "t" | "true"));
    let trust = match authorities()? {
        _ if skips => Trust::Anyone,
        Some(pem) => settings::trusted("BAO_CACERT", pem.as_bytes())?,
        None => Trust::System,
    };
    let name = match variable("TLS_SERVER_NAME") {
        Some(name) => Name::Other(name.try_into().map_err(|_| invalid("BAO_TLS_SERVER_NAME", "is no host's name"))?),
        None => Name::Host,
    };
    let (certificate, key) = (file("CLIENT_CERT")?, file("CLIENT_KEY")?);
    let identity = settings::identity(("BAO_CLIENT_CERT", certificate.as_deref()), ("BAO_CLIENT_KEY", key.as_deref()))?;
    Ok(Tls { trust, name, identity })
}

/// A standby server points to the active one. The token goes along, so that must not give up TLS.
fn follow_once(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    match attempt.previous() {
        [first] if first.scheme() == "http" || attempt.url().scheme() == "https" => attempt.follow(),
        _ => attempt.stop(),
    }
}

fn complaint(reply: &Reply) -> String {
    let json = reply.json();
    let errors = json["errors"].as_array().into_iter().flatten().filter_map(Json::as_str);
    web::service_error(&reply.status.to_string(), &errors.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "))
}

impl OpenBao {
    pub fn new(arguments: &Settings) -> Result<Self, String> {
        let address = variable("AGENT_ADDR").or_else(|| arguments.text("address")).or_else(|| variable("ADDR"));
        let mut engine =
            settings::endpoint("address", address.as_deref().unwrap_or(DEFAULT_ADDRESS)).map_err(unquoted)?;
        let mount = arguments.text("transit_engine_path").unwrap_or_else(|| "transit".into());
        let mount = web::escape_path(mount.trim_matches('/'));
        engine.set_path(&format!("{}/v1/{mount}", engine.path().trim_end_matches('/')));
        let key_length = match arguments.count("key_length", None) {
            Ok(None) => 32,
            Ok(Some(length @ (16 | 32 | 64))) => length,
            _ => return Err("\"key_length\" must be 16, 32 or 64".into()),
        };
        Ok(Self {
            engine,
            token: arguments.text("token").or_else(|| variable("TOKEN")),
            key_name: required(arguments, "key_name")?,
            key_length,
            associated_data: base64_text(arguments, "associated_data")?,
        })
    }

    fn client(&self) -> Result<Client, Failure> {
        let tls = tls().map_err(|errors| Failure::Backend(unquoted(errors)))?;
        let mut client = web::client(tls).redirect(Policy::custom(follow_once));
        if web::is_on_this_machine(self.engine.as_str()) {
            client = client.no_proxy();
        }
        Ok(client.build()?)
    }

    /// Gives the reply's `data`.
    async fn call(&self, action: &str, mut body: Json, associated_data: Option<&String>) -> Result<Json, String> {
        if let Some(data) = associated_data {
            body["associated_data"] = json!(data);
        }
        let path = format!("{action}/{}", web::escape(&self.key_name));
        let server = self.engine.origin().ascii_serialization();
        let failed = |cause: String| format!("{path} at {server} failed: {cause}");
        let client = self.client().map_err(|failure| failed(failure.to_string()))?;
        let mut request = client.put(format!("{}/{path}", self.engine)).header(CONTENT_TYPE, "application/json");
        for (name, value) in [
            ("x-vault-request", Some("true".to_owned())),
            ("x-vault-token", self.token.clone()),
            ("x-vault-namespace", variable("NAMESPACE")),
        ] {
            if let Some(value) = value {
                request = request.header(name, value.trim());
            }
        }
        match Retries::USUAL.send(request.body(body.to_string())).await {
            Ok(reply) if reply.status.is_success() => Ok(reply.json().get("data").cloned().unwrap_or_default()),
            Ok(reply) => Err(failed(complaint(&reply))),
            Err(failure) => Err(failed(failure.to_string())),
        }
    }
}

#[async_trait]
impl KeyProvider for OpenBao {
    async fn generate(&self, _chained: &[u8]) -> Result<(Vec<u8>, Json), String> {
        let associated_data = self.associated_data.clone();
        let body = json!({ "bits": self.key_length * 8 });
        let data = self.call("datakey/plaintext", body, associated_data.as_ref()).await?;
        let ciphertext = data["ciphertext"].as_str().ok_or("the server's answer has no \"ciphertext\"")?;
        let stored = json!(Stored { ciphertext: Base64(ciphertext.into()), associated_data });
        // A server that heeds it only when it decrypts would never give this key back.
        if self.associated_data.is_some() {
            let recovered = self.recover(stored.clone(), &[]).await;
            recovered.map_err(|cause| format!("a new key with \"associated_data\" cannot be read back: {cause}"))?;
        }
        Ok((bytes_in(&data, "plaintext")?, stored))
    }

    async fn recover(&self, metadata: Json, _chained: &[u8]) -> Result<Vec<u8>, String> {
        let Stored { ciphertext, associated_data } = parse(metadata)?;
        let body = json!({ "ciphertext": String::from_utf8(ciphertext.0).map_err(|_| DAMAGED)? });
        bytes_in(&self.call("decrypt", body, associated_data.as_ref()).await?, "plaintext")
    }
}
