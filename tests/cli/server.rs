//! An HTTPS server on loopback that gives canned answers, and the registry protocols on top of it.

#![allow(dead_code, reason = "each test crate uses a part")]

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use aws_lc_rs::signature::Ed25519KeyPair;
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
    /// The seconds before the answer at each path.
    delays: Arc<Mutex<BTreeMap<String, u64>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// Stand-ins for `registry.terraform.io` and `registry.opentofu.org`.
pub struct PublicRegistries {
    pub terraform: Server,
    pub opentofu: Server,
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
    hex::encode(digest(&SHA256, bytes))
}

/// A detached OpenPGP signature by an Ed25519 key that GnuPG has exported. Its first packet has the public key in 51
/// bytes, of which 4 are its time, and then the seed as an integer.
fn sign(secret_key: &[u8], document: &[u8]) -> Vec<u8> {
    let (public, created) = (&secret_key[2..53], &secret_key[3..7]);
    let key = Ed25519KeyPair::from_seed_unchecked(&secret_key[56..88]).unwrap();
    let fingerprint = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&[0x99, 0, 51], public].concat());
    // Version 4, of binary data, by EdDSA with SHA-256; then subpackets for the time and the issuer.
    let covered = [&[4, 0, 22, 8, 0, 16], &[5, 2][..], created, &[9, 16], &fingerprint.as_ref()[12..]].concat();
    let hash = digest(&SHA256, &[document, &covered, &[4, 0xff, 0, 0, 0, covered.len() as u8]].concat());
    let signature = key.sign(hash.as_ref());
    let (r, s) = signature.as_ref().split_at(32);
    let body = [&covered[..], &[0, 0], &hash.as_ref()[..2], &[1, 0], r, &[1, 0], s].concat();
    [&[0xc2, body.len() as u8], &body[..]].concat()
}

pub fn strangers_signature(document: &[u8]) -> Vec<u8> {
    sign(include_bytes!("../fixtures/openpgp/stranger.secret"), document)
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            host: listener.local_addr().unwrap().to_string(),
            answers: Arc::default(),
            delays: Arc::default(),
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
        let delay = self.delays.lock().unwrap().get(&path).copied().unwrap_or(0);
        self.requests.lock().unwrap().push(Request { path, authorization });
        std::thread::sleep(Duration::from_secs(delay));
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

    pub fn delay(&self, path: &str, seconds: u64) {
        self.delays.lock().unwrap().insert(path.into(), seconds);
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

    /// Offers these versions of the provider `acme/tool`, with `/tool/VERSION/{PLATFORM.zip,sums,signature}`.
    pub fn publish(&self, versions: &[&str]) {
        self.publish_packages("acme/tool", versions, &|version, platform| {
            zip(&[("terraform-provider-tool", &format!("{version} {platform}")), ("docs/README", "Text.")])
        });
    }

    /// `build` gives the archive of a version for a platform. No two providers may differ only in their namespace.
    pub fn publish_packages(&self, provider: &str, versions: &[&str], build: &dyn Fn(&str, &str) -> Vec<u8>) {
        let (_, kind) = provider.split_once('/').unwrap();
        let platforms =
            [PLATFORM.as_str(), OTHER_PLATFORM].map(|platform| (platform, platform.split_once('_').unwrap()));
        let offered = platforms.map(|(_, (os, arch))| json!({"os": os, "arch": arch}));
        let listed =
            versions.iter().map(|version| json!({"version": version, "protocols": ["6.0"], "platforms": offered}));
        self.json(&format!("/providers/{provider}/versions"), &json!({"versions": listed.collect::<Vec<_>>()}));
        let armor = include_str!("../fixtures/openpgp/registry.asc");
        let secret_key = include_bytes!("../fixtures/openpgp/registry.secret");
        for version in versions {
            let mut sums = String::new();
            for (platform, (os, arch)) in platforms {
                let archive = build(version, platform);
                let (name, sum) = (format!("terraform-provider-{kind}_{version}_{platform}.zip"), sha256(&archive));
                sums += &format!("{sum}  {name}\n");
                self.file(&format!("/{kind}/{version}/{platform}.zip"), &archive);
                let download = json!({
                    "protocols": ["6.0"], "os": os, "arch": arch, "filename": name, "shasum": sum,
                    "download_url": format!("/{kind}/{version}/{platform}.zip"),
                    "shasums_url": self.url(&format!("/{kind}/{version}/sums")),
                    "shasums_signature_url": format!("/{kind}/{version}/signature"),
                    "signing_keys": {"gpg_public_keys": [{"key_id": "test", "ascii_armor": armor}]},
                });
                self.json(&format!("/providers/{provider}/{version}/download/{os}/{arch}"), &download);
            }
            self.file(&format!("/{kind}/{version}/sums"), sums.as_bytes());
            self.file(&format!("/{kind}/{version}/signature"), &sign(secret_key, sums.as_bytes()));
        }
    }

    /// Offers these versions of a module, each with its own number as a comment in `main.tf`.
    pub fn publish_module(&self, module: &str, versions: &[&str]) {
        let listed: Vec<_> = versions.iter().map(|version| json!({"version": version})).collect();
        self.json(&format!("/modules/{module}/versions"), &json!({"modules": [{"versions": listed}]}));
        for version in versions {
            let archive = format!("/{module}/{version}.zip");
            self.file(&archive, &zip(&[("main.tf", &format!("# {version}"))]));
            let location = format!("X-Terraform-Get: {}\r\n", self.url(&archive));
            self.set(&format!("/modules/{module}/{version}/download"), answer(204, &location, b""));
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

impl PublicRegistries {
    pub fn start() -> Self {
        Self { terraform: Server::start(), opentofu: Server::start() }
    }

    /// The same directory, with these as the registries. Any other host is behind a proxy at a closed port.
    pub fn serve(&self, workspace: &Workspace) -> Workspace {
        let block = |(host, server): (&str, &Server)| {
            format!("host {host:?} {{\n services = {{ \"providers.v1\" = {:?} }}\n}}\n", server.url("/providers/"))
        };
        let hosts = [("registry.terraform.io", &self.terraform), ("registry.opentofu.org", &self.opentofu)].map(block);
        let workspace = Server::trusted_by(workspace).with_cli_configuration(&hosts.concat());
        workspace.env("HTTPS_PROXY", "http://127.0.0.1:1").env("NO_PROXY", "127.0.0.1,localhost")
    }
}
