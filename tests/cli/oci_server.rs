//! An OCI registry on loopback, with a token service. The interop tests include this file too.

#![allow(dead_code, reason = "each test crate uses a part")]

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use crate::server::{OTHER_PLATFORM, PLATFORM, sha256, zip};
use crate::web_server::{Request, Response, WebServer, header, json_reply, parameter, reply};

pub const MODULE: &str = "application/vnd.opentofu.modulepkg";
const PROVIDER_BUILD: &str = "application/vnd.opentofu.provider-target";
const IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
/// The password of the user `me`, and the refresh token.
pub const SECRET: &str = "hunter2";

pub struct Oci {
    pub front: WebServer,
    store: Arc<Mutex<Store>>,
}

#[derive(Default)]
pub struct Store {
    /// By path, with their media types.
    pub files: BTreeMap<String, (String, Vec<u8>)>,
    /// The scheme by which clients must log in, if they must.
    pub login: Option<&'static str>,
    /// Where requests for blobs are sent on to.
    pub blob_host: Option<String>,
}

pub fn encoded_login() -> String {
    BASE64_STANDARD.encode(format!("me:{SECRET}"))
}

impl Oci {
    pub fn start() -> Self {
        let store = Arc::<Mutex<Store>>::default();
        let shared = store.clone();
        Self { front: WebServer::start(move |request| shared.lock().unwrap().answer(&request)), store }
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap()
    }

    /// Gives its descriptor.
    fn put(&self, dir: &str, tag: Option<&str>, media_type: &str, bytes: Vec<u8>) -> Json {
        let digest = format!("sha256:{}", sha256(&bytes));
        for name in tag.into_iter().chain([&*digest]) {
            self.store().files.insert(format!("/v2/{dir}/{name}"), (media_type.into(), bytes.clone()));
        }
        json!({ "mediaType": media_type, "digest": digest, "size": bytes.len() })
    }

    /// An image with these archives as its layers. Gives its descriptor.
    pub fn push(&self, name: &str, tag: Option<&str>, artifact: &str, archives: &[Vec<u8>]) -> Json {
        let blob = |media_type, bytes| self.put(&format!("{name}/blobs"), None, media_type, bytes);
        let layers: Vec<_> = archives.iter().map(|archive| blob("archive/zip", archive.clone())).collect();
        let config = blob("application/vnd.oci.empty.v1+json", b"{}".into());
        let manifest = json!({ "schemaVersion": 2, "mediaType": IMAGE, "artifactType": artifact, "config": config, "layers": layers });
        self.put(&format!("{name}/manifests"), tag, IMAGE, manifest.to_string().into())
    }

    pub fn push_module(&self, name: &str, tag: &str, files: &[(&str, &str)]) -> Json {
        self.push(name, Some(tag), MODULE, &[zip(files)])
    }

    /// A release of the provider `tool`, whose program holds the tag and the platform.
    pub fn push_provider(&self, name: &str, tag: &str) {
        let image = |platform: &str| {
            let archive = zip(&[("terraform-provider-tool", &format!("{tag} {platform}"))]);
            let (mut image, (os, arch)) =
                (self.push(name, None, PROVIDER_BUILD, &[archive]), platform.split_once('_').unwrap());
            image["artifactType"] = PROVIDER_BUILD.into();
            image["platform"] = json!({ "os": os, "architecture": arch });
            image
        };
        let (index, artifact) = ("application/vnd.oci.image.index.v1+json", "application/vnd.opentofu.provider");
        let images = [image(OTHER_PLATFORM), image(&PLATFORM)];
        let manifest = json!({ "schemaVersion": 2, "mediaType": index, "artifactType": artifact, "manifests": images });
        self.put(&format!("{name}/manifests"), Some(tag), index, manifest.to_string().into());
    }
}

impl Store {
    fn answer(&self, request: &Request) -> Response {
        let (path, shown) = (request.uri().path(), header(request, "authorization"));
        let has_password = shown == format!("Basic {}", encoded_login());
        if path == "/token" {
            let is_known = has_password || parameter(request, "refresh_token").as_deref() == Some(SECRET);
            let is_sound = parameter(request, "service").as_deref() == Some("mock, with a comma");
            let token = if is_known && is_sound { "granted" } else { "anonymous" };
            return json_reply(200, &json!({ "token": token, "access_token": token }));
        }
        let is_allowed = match self.login {
            Some("Basic") => has_password,
            Some(_) => shown == "Bearer granted",
            None => true,
        };
        let head = http::Response::builder();
        if let Some(scheme) = self.login.filter(|_| !is_allowed) {
            let realm = format!("https://{}/token", header(request, "host"));
            let challenge = format!(r#"{scheme} realm="{realm}",service="mock, with a comma""#);
            return head.status(401).header("www-authenticate", challenge).body("".into()).unwrap();
        }
        if let Some(host) = self.blob_host.as_ref().filter(|_| path.contains("/blobs/")) {
            return head.status(307).header("location", format!("https://{host}{path}")).body("".into()).unwrap();
        }
        if let Some(repository) = path.strip_suffix("/tags/list") {
            return self.tags(repository, &parameter(request, "last").unwrap_or_default());
        }
        if path == "/v2/" {
            return reply(200, "");
        }
        let Some((media_type, bytes)) = self.files.get(path) else { return reply(404, "") };
        let head = head.header("content-type", media_type).header("content-length", bytes.len());
        head.header("docker-content-digest", format!("sha256:{}", sha256(bytes))).body(bytes.clone().into()).unwrap()
    }

    /// One on each page.
    fn tags(&self, repository: &str, last: &str) -> Response {
        let names = self.files.keys().filter_map(|path| path.strip_prefix(repository)?.strip_prefix("/manifests/"));
        let tags: Vec<_> = names.filter(|name| !name.contains(':') && *name > last).collect();
        let Some(first) = tags.first() else { return reply(404, "") };
        let mut page = json_reply(200, &json!({ "tags": [first] }));
        if tags.len() > 1 {
            let link = format!("<{repository}/tags/list?last={first}>; rel=\"next\"");
            page.headers_mut().insert("link", link.parse().unwrap());
        }
        page
    }
}
