//! A web server on loopback that answers by a function. One port speaks HTTP and HTTPS, and is also a proxy that takes
//! itself for every host, so that a client can use a name under `.test` without asking DNS.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedKey, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};

use crate::workspace::Workspace;

pub type Request = http::Request<Bytes>;
pub type Response = http::Response<Bytes>;
type Answer = Arc<dyn Fn(Request) -> Response + Send + Sync>;

pub static CERTIFICATE: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| self_signed(&["127.0.0.1", "*.cloud.test", "*.blob.cloud.test", "storage.googleapis.com"]));

/// As `openssl req -x509` makes it: marked as an authority, which the rules of the web forbid for a server.
pub fn self_signed(names: &[&str]) -> CertifiedKey<KeyPair> {
    let mut parameters = CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let signing_key = KeyPair::generate().unwrap();
    CertifiedKey { cert: parameters.self_signed(&signing_key).unwrap(), signing_key }
}

pub fn reply(status: u16, body: impl Into<Bytes>) -> Response {
    http::Response::builder().status(status).body(body.into()).unwrap()
}

pub fn json_reply(status: u16, body: &serde_json::Value) -> Response {
    let response = http::Response::builder().status(status).header("content-type", "application/json");
    response.body(body.to_string().into()).unwrap()
}

pub fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

/// A field of the query, or of a form in the body.
pub fn parameter(request: &Request, name: &str) -> Option<String> {
    let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    query.chain(url::form_urlencoded::parse(request.body())).find(|(key, _)| key == name).map(|(_, value)| value.into())
}

/// Sends one request to a server on loopback. `None` if nothing answers.
pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: String) -> Option<http::Response<String>> {
    let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
    let request = client.request(method.parse().unwrap(), url).body(body);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let response = request.send().await.ok()?;
        let (mut head, ()) = http::Response::new(()).into_parts();
        (head.status, head.headers) = (response.status(), response.headers().clone());
        Some(http::Response::from_parts(head, response.text().await.ok()?))
    })
}

pub struct WebServer {
    /// Dropping it ends the server.
    _alive: oneshot::Sender<()>,
    down: watch::Sender<bool>,
    /// `127.0.0.1:PORT`.
    pub host: String,
}

impl WebServer {
    pub fn start(answer: impl Fn(Request) -> Response + Send + Sync + 'static) -> Self {
        Self::in_front_of(None, answer)
    }

    /// As a proxy, it joins connections for the host in `behind` to that port of loopback.
    pub fn in_front_of(
        behind: Option<(&'static str, u16)>,
        answer: impl Fn(Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let (answer, (down, is_down)): (Answer, _) = (Arc::new(answer), watch::channel(false));
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (answer, mut is_down) = (answer.clone(), is_down.clone());
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = is_down.wait_for(|down| *down) => {}
                        _ = accept(stream, behind, answer) => {}
                    }
                });
            }
        });
        let (alive, dropped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(dropped));
        Self { _alive: alive, down, host }
    }

    /// While it is down, it drops every connection.
    pub fn set_down(&self, down: bool) {
        self.down.send_replace(down);
    }

    /// The same directory, with this server's certificate as the system's only root, and all HTTPS sent through it.
    pub fn serve(&self, workspace: &Workspace) -> Workspace {
        workspace.write("server.pem", CERTIFICATE.cert.pem());
        workspace.env("SSL_CERT_FILE", workspace.path("server.pem")).env("HTTPS_PROXY", format!("http://{}", self.host))
    }
}

async fn accept(mut stream: TcpStream, behind: Option<(&str, u16)>, answer: Answer) -> std::io::Result<()> {
    const TLS_HANDSHAKE: u8 = 0x16;
    let mut first = [0];
    stream.set_nodelay(true)?;
    stream.peek(&mut first).await?;
    if first == *b"C" {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await?);
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        if let Some((_, port)) = behind.filter(|(host, _)| head.starts_with(format!("CONNECT {host}:").as_bytes())) {
            let mut onward = TcpStream::connect(("127.0.0.1", port)).await?;
            onward.set_nodelay(true)?;
            return tokio::io::copy_bidirectional(&mut stream, &mut onward).await.map(drop);
        }
    } else if first != [TLS_HANDSHAKE] {
        return converse(stream, answer).await;
    }
    let key = PrivatePkcs8KeyDer::from(CERTIFICATE.signing_key.serialize_der());
    let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![CERTIFICATE.cert.der().clone()], key.into());
    converse(tokio_rustls::TlsAcceptor::from(Arc::new(tls.unwrap())).accept(stream).await?, answer).await
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, answer: Answer) -> std::io::Result<()> {
    let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
        let answer = answer.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await?.to_bytes();
            Ok::<_, hyper::Error>(answer(Request::from_parts(head, body)).map(Full::new))
        }
    });
    http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.map_err(std::io::Error::other)
}
