//! Reads tags, manifests and blobs from a repository of an OCI registry.
//!
//! Invariant: what was asked for by its digest has that digest. Credentials go only to the registry and to the token
//! service that it names, and only over TLS.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use reqwest::StatusCode;
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use super::Progress;
use super::cache::{sha256, sha256_of_file};
use super::error::{Error, Result};
use super::network::{Document, Network, Request, host_of, resolve, shown};
use super::settings::OciLogin;

pub const IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const EITHER_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json";
const ZIP_LAYER: &str = "archive/zip";
/// A registry gives at least some dozens of tags on each.
const MAX_PAGES_OF_TAGS: usize = 1000;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let step = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    Regex::new(&format!("^{step}(?:/{step})*$")).expect("the pattern is valid")
});

pub struct Repository {
    /// With any unusual port.
    registry: String,
    name: String,
    /// Ends with a slash.
    api: Url,
    /// What the registry last accepted.
    authorization: Mutex<Option<String>>,
}

/// An image's manifest, or an index of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Manifest {
    media_type: String,
    artifact_type: String,
    layers: Vec<Descriptor>,
    pub manifests: Vec<Descriptor>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Descriptor {
    media_type: String,
    pub artifact_type: String,
    pub digest: String,
    pub platform: Option<Platform>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Platform {
    pub os: String,
    pub architecture: String,
    #[serde(rename = "os.version")]
    pub os_version: String,
}

/// The hex of a digest. It becomes part of a URL.
pub fn sha256_in(digest: &str) -> Result<&str> {
    let is_hex = |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    match digest.split_once(':') {
        Some(("sha256", hex)) if is_hex(hex) => Ok(hex),
        Some((kind @ ("sha384" | "sha512"), _)) => Err(Error::Unsupported(format!("{kind} digests"))),
        _ => Err(Error::Invalid(format!("{digest:?} is not a digest of the form sha256:HEX"))),
    }
}

pub fn check_tag(tag: &str) -> Result<()> {
    let is_plain = tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if is_plain && (1..=128).contains(&tag.len()) && !tag.starts_with(['.', '-']) {
        return Ok(());
    }
    Err(Error::Invalid(format!("{tag:?} is not a valid tag")))
}

impl Manifest {
    /// The digest of the package's archive.
    pub fn zip_layer(&self) -> Result<&str> {
        match self.layers.iter().filter(|layer| layer.media_type == ZIP_LAYER).collect::<Vec<_>>()[..] {
            [only] => Ok(&only.digest),
            ref all => Err(Error::Invalid(format!("the manifest has {} {ZIP_LAYER} layers, and needs one", all.len()))),
        }
    }
}

impl Repository {
    /// `address` is `HOST[:PORT]/NAME`.
    pub fn at(address: &str) -> Result<Self> {
        let parse = || {
            let (registry, name) = address.split_once('/').filter(|(_, name)| NAME.is_match(name))?;
            // Docker Hub's API is not at the host that its addresses name.
            let host = if registry == "docker.io" { "registry-1.docker.io" } else { registry };
            let path = format!("/v2/{name}/");
            let api = Url::parse(&format!("https://{host}{path}")).ok();
            let api = api.filter(|api| api.path() == path && !registry.contains('@'))?;
            let registry = if host == registry { host_of(&api) } else { registry }.to_owned();
            Some(Self { registry, name: name.into(), api, authorization: Mutex::default() })
        };
        parse().ok_or_else(|| {
            Error::Invalid(format!("{address:?} is not an OCI repository: HOST/NAME, in lower case and without a tag"))
        })
    }

    pub async fn tags(&self, network: &Network<'_>) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }

        let (mut tags, mut url) = (Vec::new(), resolve(&self.api, "tags/list")?);
        for _ in 0..MAX_PAGES_OF_TAGS {
            let page = self.get(network, Request::to(url)).await?;
            tags.extend(page.json::<Page>()?.tags.unwrap_or_default());
            let link = page.header("link").and_then(|link| link.strip_prefix('<')?.split_once('>'));
            let Some((next, _)) = link else { return Ok(tags) };
            url = resolve(&page.url, next)?;
            if url.origin() != self.api.origin() {
                return Err(Error::Invalid(format!("the list of the tags of {self} goes on at another server")));
            }
        }
        Err(Error::Invalid(format!("{self} has more than {MAX_PAGES_OF_TAGS} pages of tags")))
    }

    /// `reference` is a tag or a digest. The manifest must be an [`IMAGE`] or an [`INDEX`] of this type of artifact.
    pub async fn manifest(
        &self,
        network: &Network<'_>,
        reference: &str,
        kind: &str,
        artifact: &str,
    ) -> Result<Manifest> {
        let digest =
            if reference.contains(':') { Some(sha256_in(reference)?) } else { check_tag(reference).map(|()| None)? };
        let url = resolve(&self.api, &format!("manifests/{reference}"))?;
        let document = self.get(network, Request { accept: Some(EITHER_MANIFEST), ..Request::to(url) }).await?;
        let announced = document.header("docker-content-digest").and_then(|digest| sha256_in(digest).ok());
        if digest.or(announced).is_some_and(|digest| digest != sha256(&document.body)) {
            return Err(Error::Unverified(format!("the manifest {reference} of {self} does not have its digest")));
        }
        let manifest: Manifest = document.json()?;
        for (what, found, wanted) in
            [("artifact", &manifest.artifact_type, artifact), ("media", &manifest.media_type, kind)]
        {
            if found != wanted {
                return Err(Error::Invalid(format!(
                    "{reference} of {self} has the {what} type {found:?}, not {wanted:?}"
                )));
            }
        }
        Ok(manifest)
    }

    pub async fn download(
        &self,
        network: &Network<'_>,
        digest: &str,
        to: &Path,
        retries: Option<u32>,
        progress: Progress<'_>,
    ) -> Result<()> {
        let expected = sha256_in(digest)?;
        let request = Request { retries, ..Request::to(resolve(&self.api, &format!("blobs/{digest}"))?) };
        let download = async |request: &Request| network.download(request, to, &self.to_string(), progress).await;
        self.logged_in(network, request, download).await?;
        if sha256_of_file(to)? != expected {
            return Err(Error::Unverified(format!("the archive from {self} does not have the digest in its manifest")));
        }
        Ok(())
    }

    async fn get(&self, network: &Network<'_>, request: Request) -> Result<Document> {
        self.logged_in(network, request, async |request: &Request| network.get(request).await).await
    }

    /// A registry says how to log in by refusing, and refuses again when its token has expired.
    async fn logged_in<T>(
        &self,
        network: &Network<'_>,
        mut request: Request,
        send: impl AsyncFn(&Request) -> Result<T>,
    ) -> Result<T> {
        let mut authorization = self.authorization.lock().await;
        request.authorization = authorization.clone();
        let mut outcome = send(&request).await;
        if let Err(Error::Status { status: StatusCode::UNAUTHORIZED, challenge: Some(challenge), .. }) = &outcome {
            *authorization = self.answer(network, challenge).await.map_err(|error| self.explained(error))?;
            request.authorization = authorization.clone();
            outcome = send(&request).await;
        }
        outcome.map_err(|error| self.explained(error))
    }

    /// The `Authorization` that a `WWW-Authenticate` asks for.
    async fn answer(&self, network: &Network<'_>, challenge: &str) -> Result<Option<String>> {
        let login = network.settings.oci_login(&self.registry, &self.name)?;
        let (scheme, parameters) = challenge.split_once(' ').unwrap_or((challenge, ""));
        match &*scheme.to_lowercase() {
            "basic" => Ok(login.as_ref().and_then(basic)),
            "bearer" => Ok(Some(format!("Bearer {}", self.token(network, parameters, login).await?))),
            _ => Err(Error::Unsupported(format!("logging in to an OCI registry by {scheme:?}"))),
        }
    }

    async fn token(&self, network: &Network<'_>, parameters: &str, login: Option<OciLogin>) -> Result<String> {
        if let Some(OciLogin::Tokens { access: Some(token), .. }) = login {
            return Ok(token);
        }
        let pair = Regex::new(r#"([A-Za-z_]+)\s*=\s*(?:"([^"]*)"|([^\s,]*))"#).expect("the pattern is valid");
        let pairs = pair.captures_iter(parameters).map(|found| found.extract::<2>().1);
        let given: BTreeMap<_, _> = pairs.map(|[name, value]| (name.to_lowercase(), value)).collect();
        let realm = given.get("realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm = realm.ok_or_else(|| Error::Invalid(format!("{} names no token service", self.registry)))?;
        if realm.scheme() != "https" {
            return Err(Error::Invalid(format!(
                "{} names the token service {}, without TLS",
                self.registry,
                shown(&realm)
            )));
        }

        let scope = format!("repository:{}:pull", self.name);
        let mut fields = vec![("scope", given.get("scope").copied().unwrap_or(&scope))];
        fields.extend(given.get("service").map(|service| ("service", *service)));
        let request = match &login {
            Some(OciLogin::Tokens { refresh: Some(token), .. }) => {
                fields.extend([("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "settle")]);
                Request::posting(realm, &fields)
            }
            _ => {
                realm.query_pairs_mut().extend_pairs(fields);
                Request { authorization: login.as_ref().and_then(basic), ..Request::to(realm) }
            }
        };
        network.get(&request).await?.secret(&["access_token", "token"])
    }

    /// The advice that fits other registries would mislead here.
    fn explained(&self, error: Error) -> Error {
        match error {
            Error::Status { url, status: status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN), .. } => {
                Error::Invalid(format!(
                    "{url} answered {status}. Check that {self} exists, and the oci_credentials block or the Docker \
                     login for {}",
                    self.registry
                ))
            }
            other => other,
        }
    }
}

fn basic(login: &OciLogin) -> Option<String> {
    let OciLogin::Password { user, password } = login else { return None };
    Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.name)
    }
}
