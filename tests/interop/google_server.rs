//! A mock of Cloud Storage and of Google's logins, on loopback, with the bucket `states`. PyPI's emulator cannot stand
//! in for it: that ignores the conditions on a generation, on which the lock rests.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};

use crate::web_server::{Request, Response, WebServer, header, json_reply, parameter};
use crate::workspace::Workspace;

/// The service account's.
pub static KEY: LazyLock<rcgen::KeyPair> =
    LazyLock::new(|| rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap());
/// The token that may do anything to the bucket, and every other proof that the mock takes.
const PROOF: &str = "hunter2";
/// May touch only states and locks.
pub const NARROW_TOKEN: &str = "hunter2-narrow";
/// Few, so that a list needs several pages.
const PAGE_LENGTH: usize = 2;

pub struct Google {
    pub front: WebServer,
    bucket: Arc<Mutex<Bucket>>,
}

#[derive(Default)]
struct Bucket {
    objects: BTreeMap<String, Object>,
    generations: u64,
}

#[derive(Clone)]
pub struct Object {
    content: Bytes,
    generation: u64,
    /// The hash of the customer's key, or empty.
    pub key_hash: String,
    pub kms_key: Option<String>,
}

impl Google {
    pub fn start() -> Self {
        let bucket = Arc::<Mutex<Bucket>>::default();
        let shared = bucket.clone();
        let answer = move |request| log_in(&request).unwrap_or_else(|| shared.lock().unwrap().answer(&request));
        Self { front: WebServer::start(answer), bucket }
    }

    /// The backend's settings for the bucket.
    pub fn place(&self) -> String {
        format!(r#"bucket = "states"; storage_custom_endpoint = "http://{}/storage/v1/""#, self.front.host)
    }

    /// The same directory, with this server as the machine's metadata server too.
    pub fn serve(&self, workspace: &Workspace) -> Workspace {
        self.front.serve(workspace).env("GCE_METADATA_HOST", &self.front.host)
    }

    pub fn put(&self, name: &str, content: Vec<u8>) {
        let object = Object { content: content.into(), generation: 1, key_hash: String::new(), kms_key: None };
        self.bucket.lock().unwrap().objects.insert(name.into(), object);
    }

    pub fn objects(&self) -> BTreeMap<String, Object> {
        self.bucket.lock().unwrap().objects.clone()
    }
}

fn error(status: u16, message: &str) -> Response {
    json_reply(status, &json!({ "error": { "code": status, "message": message } }))
}

/// Whether this is a current JSON Web Token by the service account.
fn is_signed(token: &str) -> bool {
    let Some((signed, signature)) = token.rsplit_once('.') else { return false };
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let claims: Json = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY.public_key_raw());
    key.verify(signed.as_bytes(), &decode(signature)).is_ok()
        && claims["iss"] == "ci@cloud.test"
        && claims["scope"].is_string()
        && claims["exp"].as_i64() > Some(jiff::Timestamp::now().as_second())
}

fn bearer(request: &Request) -> &str {
    header(request, "authorization").trim_start_matches("Bearer ")
}

/// `None` for a request that is no login.
fn log_in(request: &Request) -> Option<Response> {
    let is = |name, value: &str| parameter(request, name).as_deref() == Some(value);
    let grant = |token| json!({ "access_token": token, "token_type": "Bearer", "expires_in": 3600 });
    let granted = match request.uri().path() {
        "/token" if is("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer") => {
            is_signed(&parameter(request, "assertion")?).then(|| grant(PROOF))
        }
        "/token" => (is("grant_type", "refresh_token") && is("refresh_token", PROOF)).then(|| grant(PROOF)),
        // A federated identity has no rights but to impersonate, unless it is of the pool `trusted`.
        "/v1/token" => {
            let is_exchange = is("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
            (is_exchange && is("subject_token", PROOF))
                .then(|| grant(if is("audience", "trusted") { PROOF } else { "caller" }))
        }
        "/v1/projects/-/serviceAccounts/deploy@cloud.test:generateAccessToken" => {
            let asked: Json = serde_json::from_slice(request.body()).unwrap();
            let mut delegates = asked["delegates"].as_array().into_iter().flatten();
            let is_sound =
                asked["scope"][0].is_string() && delegates.all(|name| name == "projects/-/serviceAccounts/via");
            (bearer(request) == "caller" && is_sound)
                .then(|| json!({ "accessToken": PROOF, "expireTime": "2099-01-01T00:00:00Z" }))
        }
        "/github" => (bearer(request) == "job").then(|| json!({ "value": PROOF })),
        "/computeMetadata/v1/instance/service-accounts/default/token" => {
            (header(request, "metadata-flavor") == "Google").then(|| grant(PROOF))
        }
        path if path.starts_with("/computeMetadata/") => return Some(error(404, "Not defined")),
        _ => return None,
    };
    let refusal = || json_reply(400, &json!({ "error": "invalid_grant", "error_description": "Not recognised." }));
    Some(granted.map_or_else(refusal, |body| json_reply(200, &body)))
}

/// OpenTofu uploads a description, and then the content.
fn second_part(request: &Request) -> Bytes {
    let boundary = format!("\r\n--{}", header(request, "content-type").split_once("boundary=").unwrap().1);
    let body = std::str::from_utf8(request.body()).unwrap();
    let parts: Vec<_> = body.split(&boundary).filter_map(|part| Some(part.split_once("\r\n\r\n")?.1)).collect();
    parts[1].to_owned().into()
}

fn describe(name: &str, object: &Object) -> Json {
    json!({ "bucket": "states", "name": name, "generation": object.generation.to_string() })
}

impl Bucket {
    fn answer(&mut self, request: &Request) -> Response {
        if ![PROOF, NARROW_TOKEN].contains(&bearer(request)) && !is_signed(bearer(request)) {
            return error(401, "Invalid Credentials");
        }
        let path = percent_decode_str(request.uri().path()).decode_utf8().unwrap();
        // OpenTofu downloads through the XML API.
        let (name, is_download) = match &*path {
            "/storage/v1/b/states/o" => return self.list(request),
            "/upload/storage/v1/b/states/o" => (parameter(request, "name").unwrap(), false),
            _ => match (path.strip_prefix("/storage/v1/b/states/o/"), path.strip_prefix("/states/")) {
                (Some(name), _) => (name.into(), parameter(request, "alt").as_deref() == Some("media")),
                (_, Some(name)) => (name.into(), true),
                _ => return error(404, "The specified bucket does not exist."),
            },
        };
        if bearer(request) == NARROW_TOKEN && !name.ends_with(".tfstate") && !name.ends_with(".tflock") {
            return error(403, "Permission denied");
        }
        let stored = self.objects.get(&name).cloned();
        let generation = stored.as_ref().map_or(0, |object| object.generation).to_string();
        let key_hash = header(request, "x-goog-encryption-key-sha256");
        match (request.method().as_str(), stored) {
            ("GET" | "DELETE", None) => error(404, "No such object"),
            _ if parameter(request, "ifGenerationMatch").is_some_and(|expected| expected != generation) => {
                error(412, "At least one of the pre-conditions you specified did not hold.")
            }
            ("GET", Some(object)) if !is_download => json_reply(200, &describe(&name, &object)),
            ("GET", Some(object)) if object.key_hash != key_hash => error(400, "The encryption key is incorrect."),
            ("GET", Some(object)) => {
                http::Response::builder().header("x-goog-generation", generation).body(object.content).unwrap()
            }
            ("DELETE", _) => {
                self.objects.remove(&name);
                json_reply(200, &json!({}))
            }
            _ => {
                let is_whole = parameter(request, "uploadType").as_deref() == Some("media");
                let content = if is_whole { request.body().clone() } else { second_part(request) };
                self.generations += 1;
                let kms_key = parameter(request, "kmsKeyName");
                let object = Object { content, generation: self.generations, key_hash: key_hash.into(), kms_key };
                let description = describe(&name, &object);
                self.objects.insert(name, object);
                json_reply(200, &description)
            }
        }
    }

    fn list(&self, request: &Request) -> Response {
        let [prefix, after] = ["prefix", "pageToken"].map(|name| parameter(request, name).unwrap_or_default());
        let is_flat = parameter(request, "delimiter").as_deref() == Some("/");
        let is_listed = |name: &String| {
            *name > after && name.strip_prefix(&prefix).is_some_and(|rest| !(is_flat && rest.contains('/')))
        };
        let listed = self.objects.iter().filter(|(name, _)| is_listed(name));
        let items: Vec<_> = listed.take(PAGE_LENGTH).map(|(name, object)| describe(name, object)).collect();
        let next = items.get(PAGE_LENGTH - 1).map(|last| last["name"].clone());
        json_reply(200, &json!({ "items": items, "nextPageToken": next }))
    }
}
