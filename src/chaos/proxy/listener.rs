//! The side of the proxy that a provider connects to: a port on loopback, with or without TLS.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock};

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use reqwest::Body;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use super::Sent;

/// Where the proxy listens, and the name in its certificate.
pub const FRONT_HOST: &str = "127.0.0.1";
/// Requests are held in memory. This is above the largest archive that a cloud takes in one request.
const MAX_REQUEST_BYTES: usize = 256 << 20;

/// It is its own authority. The key never leaves this process's memory.
static OWN: LazyLock<rcgen::CertifiedKey<rcgen::KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed([FRONT_HOST.to_owned()]).expect("the address is valid"));

/// In PEM form.
pub fn front_certificate() -> String {
    OWN.cert.pem()
}

/// How a provider is to connect.
pub struct Door {
    pub uses_tls: bool,
    /// Anyone on this machine can connect. Where the proxy adds a client's certificate to what it passes on, it serves
    /// only paths that begin with a secret.
    pub is_locked: bool,
}

fn acceptor() -> Result<TlsAcceptor, rustls::Error> {
    let key = PrivatePkcs8KeyDer::from(OWN.signing_key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![OWN.cert.der().clone()], key.into())?;
    Ok(Arc::new(config).into())
}

/// Serves for as long as the runtime lives, and gives the URL. An error from `answer` closes the connection unanswered.
pub fn listen<F>(door: &Door, answer: impl Fn(Sent) -> F + Clone + Send + 'static) -> io::Result<String>
where
    F: Future<Output = io::Result<http::Response<Body>>> + Send + 'static,
{
    let tls = door.uses_tls.then(acceptor).transpose().map_err(io::Error::other)?;
    let secret = if door.is_locked { format!("/{}", uuid::Uuid::new_v4()) } else { String::new() };
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let url = format!("{}://{}{secret}", if door.uses_tls { "https" } else { "http" }, listener.local_addr()?);
    let listener = tokio::net::TcpListener::from_std(listener)?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, secret, answer) = (tls.clone(), secret.clone(), answer.clone());
            tokio::spawn(async move {
                stream.set_nodelay(true)?;
                match tls {
                    Some(tls) => serve(tls.accept(stream).await?, secret, answer).await,
                    None => serve(stream, secret, answer).await,
                }
            });
        }
    });
    Ok(url)
}

async fn serve<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    secret: String,
    answer: impl Fn(Sent) -> F + Clone + Send + 'static,
) -> io::Result<()>
where
    F: Future<Output = io::Result<http::Response<Body>>> + Send + 'static,
{
    let service = hyper::service::service_fn(move |request| {
        let (secret, answer) = (secret.clone(), answer.clone());
        // A task of its own, so that a write is accounted for even if the provider hangs up meanwhile.
        let served = tokio::spawn(async move {
            let sent = receive(request, &secret).await?;
            answer(sent).await
        });
        async { served.await.map_err(io::Error::other)? }
    });
    let connection = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
    connection.await.map_err(io::Error::other)
}

/// The whole request, without the secret.
async fn receive(request: http::Request<Incoming>, secret: &str) -> io::Result<Sent> {
    let (mut parts, body) = request.into_parts();
    if !secret.is_empty() {
        let rest = parts.uri.path_and_query().and_then(|path| path.as_str().strip_prefix(secret));
        parts.uri = rest.and_then(|rest| rest.parse().ok()).ok_or(io::ErrorKind::PermissionDenied)?;
    }
    let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await.map_err(io::Error::other)?;
    Ok(Sent::from_parts(parts, body.to_bytes()))
}
