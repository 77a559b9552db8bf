//! An HTTPS server on loopback that gives canned answers, and the registry protocols on top of it.

#![allow(dead_code, reason = "each test crate uses a part")]

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};

use pgp::composed::{DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedPublicKey, SignedSecretKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::ser::Serialize;
use pgp_rand::SeedableRng;
use pgp_rand::rngs::StdRng;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::json;

use crate::workspace::Workspace;

/// The platforms for which [`Server::publish`] has packages. `PLATFORM` is this machine's.
pub const OTHER_PLATFORM: &str = "plan9_arm";
pub static PLATFORM: LazyLock<String> =
    LazyLock::new(|| Workspace::new().ok("version -json").json()["platform"].as_str().unwrap().into());

static CERTIFICATE: LazyLock<rcgen::CertifiedKey<rcgen::KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());

#[derive(Clone)]
pub struct Server {
    /// With the port.
    pub host: String,
    /// The answers to come at each path. The last one is repeated.
    answers: Arc<Mutex<BTreeMap<String, VecDeque<Vec<u8>>>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub authorization: Option<String>,
}

/// A whole HTTP response. Each of `headers` ends in CRLF.
pub fn answer(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head =
        format!("HTTP/1.1 {status} Canned\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
        zip.write_all(contents.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes))
}

/// The registry's own key has the seed 0.
fn key(seed: u64) -> SignedSecretKey {
    let mut parameters = SecretKeyParamsBuilder::default();
    parameters.key_type(KeyType::Ed25519Legacy).can_certify(true).can_sign(true).primary_user_id("Test".into());
    parameters.build().unwrap().generate(StdRng::seed_from_u64(seed)).unwrap()
}

static KEY: LazyLock<SignedSecretKey> = LazyLock::new(|| key(0));

fn sign(key: &SignedSecretKey, document: &[u8]) -> Vec<u8> {
    let (random, password) = (StdRng::seed_from_u64(0), "".into());
    let signature =
        DetachedSignature::sign_binary_data(random, &key.primary_key, &password, HashAlgorithm::Sha256, document);
    signature.unwrap().to_bytes().unwrap()
}

pub fn strangers_signature(document: &[u8]) -> Vec<u8> {
    sign(&key(1), document)
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            host: listener.local_addr().unwrap().to_string(),
            answers: Arc::default(),
            requests: Arc::default(),
        };
        let key = PrivatePkcs8KeyDer::from(CERTIFICATE.signing_key.serialize_der());
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![CERTIFICATE.cert.der().clone()], key.into());
        let (tls, serving) = (Arc::new(tls.unwrap()), server.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, serving) = (tls.clone(), serving.clone());
                std::thread::spawn(move || serving.serve(socket, tls));
            }
        });
        server.json("/.well-known/terraform.json", &json!({"providers.v1": "/providers/", "modules.v1": "/modules/"}));
        server
    }

    fn serve(&self, socket: TcpStream, tls: Arc<rustls::ServerConfig>) -> Option<()> {
        let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(tls).ok()?, socket);
        let head: Vec<_> =
            BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let path = head.first()?.split([' ', '?']).nth(1)?.to_owned();
        let authorization = head.iter().find_map(|line| line.strip_prefix("authorization: ")).map(String::from);
        let response = match self.answers.lock().unwrap().get_mut(&path) {
            Some(answers) if answers.len() > 1 => answers.pop_front()?,
            Some(answers) => answers[0].clone(),
            None => answer(404, "", b""),
        };
        self.requests.lock().unwrap().push(Request { path, authorization });
        stream.write_all(&response).ok()?;
        stream.conn.send_close_notify();
        stream.flush().ok()
    }

    /// The workspace, trusting the certificate that all of these servers have.
    pub fn trusted_by(workspace: &Workspace) -> Workspace {
        workspace.write("server.pem", CERTIFICATE.cert.pem()).env("SSL_CERT_FILE", workspace.path("server.pem"))
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.host)
    }

    pub fn set(&self, path: &str, answer: Vec<u8>) {
        self.answers.lock().unwrap().insert(path.into(), [answer].into());
    }

    /// Gives `answer` once, before the usual one.
    pub fn first(&self, path: &str, answer: Vec<u8>) {
        self.answers.lock().unwrap().get_mut(path).unwrap().push_front(answer);
    }

    pub fn file(&self, path: &str, contents: &[u8]) {
        self.set(path, answer(200, "", contents));
    }

    pub fn json(&self, path: &str, document: &serde_json::Value) {
        self.set(path, answer(200, "Content-Type: application/json\r\n", document.to_string().as_bytes()));
    }

    /// The body that `path` has now.
    pub fn body(&self, path: &str) -> Vec<u8> {
        let answer = self.answers.lock().unwrap()[path][0].clone();
        answer[answer.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4..].to_vec()
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// Offers these versions of the provider `acme/tool`, with `/files/VERSION/{PLATFORM.zip,sums,signature}`.
    pub fn publish(&self, versions: &[&str]) {
        let platforms =
            [PLATFORM.as_str(), OTHER_PLATFORM].map(|platform| (platform, platform.split_once('_').unwrap()));
        let offered = platforms.map(|(_, (os, arch))| json!({"os": os, "arch": arch}));
        let listed =
            versions.iter().map(|version| json!({"version": version, "protocols": ["6.0"], "platforms": offered}));
        self.json("/providers/acme/tool/versions", &json!({"versions": listed.collect::<Vec<_>>()}));
        let armor = SignedPublicKey::from(KEY.clone()).to_armored_string(Default::default()).unwrap();
        for version in versions {
            let mut sums = String::new();
            for (platform, (os, arch)) in platforms {
                let archive =
                    zip(&[("terraform-provider-tool", &format!("{version} {platform}")), ("docs/README", "Text.")]);
                let (name, sum) = (format!("terraform-provider-tool_{version}_{platform}.zip"), sha256(&archive));
                sums += &format!("{sum}  {name}\n");
                self.file(&format!("/files/{version}/{platform}.zip"), &archive);
                let download = json!({
                    "protocols": ["6.0"], "os": os, "arch": arch, "filename": name, "shasum": sum,
                    "download_url": format!("/files/{version}/{platform}.zip"),
                    "shasums_url": self.url(&format!("/files/{version}/sums")),
                    "shasums_signature_url": format!("/files/{version}/signature"),
                    "signing_keys": {"gpg_public_keys": [{"key_id": "test", "ascii_armor": armor}]},
                });
                self.json(&format!("/providers/acme/tool/{version}/download/{os}/{arch}"), &download);
            }
            self.file(&format!("/files/{version}/sums"), sums.as_bytes());
            self.file(&format!("/files/{version}/signature"), &sign(&KEY, sums.as_bytes()));
        }
    }

    /// A configuration that requires `acme/tool` from this server.
    pub fn requiring(&self, constraints: &str) -> String {
        let source = format!("{}/acme/tool", self.host);
        format!(
            "terraform {{\n required_providers {{\n tool = {{ source = {source:?}, version = {constraints:?} }}\n }}\n}}\n"
        )
    }
}
