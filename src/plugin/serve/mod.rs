//! Serves a [`Provider`] as an ordinary protocol 6 plugin, for any engine to start.

mod service;

use std::convert::Infallible;
use std::env;
use std::io::{self, Write};
use std::sync::Arc;

use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;

use self::service::Service;
use super::handshake::{self, Handshake};
use super::tls;
use super::wire::Protocol;
use crate::os;
use crate::provider::Provider;
use crate::schema::Schemas;

/// Whether an engine has started this process and waits for its handshake.
pub fn is_started_as_plugin() -> bool {
    env::var_os(handshake::COOKIE.0).is_some_and(|cookie| cookie == handshake::COOKIE.1)
}

/// Prints the handshake, then answers calls until the engine asks us to exit or hangs up.
pub fn serve(provider: Arc<dyn Provider>, schemas: Arc<dyn Schemas>) -> io::Result<()> {
    let acceptor = match crate::os::variable(handshake::CLIENT_CERTIFICATE) {
        None => None,
        Some(pem) => {
            let engine = CertificateDer::from_pem_slice(pem.as_bytes()).map_err(io::Error::other)?;
            Some(tls::acceptor(engine).map_err(io::Error::other)?)
        }
    };
    let service = Arc::new(Service { provider, schemas, finished: Notify::new() });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(listen(service, acceptor))
}

async fn listen(service: Arc<Service>, acceptor: Option<TlsAcceptor>) -> io::Result<()> {
    // An interrupt is for the engine, which decides when its providers stop.
    tokio::spawn(async { while tokio::signal::ctrl_c().await.is_ok() {} });

    let dir = os::socket::private_dir()?;
    let socket = dir.path().join("plugin");
    let listener = os::socket::Listener::bind(&socket)?;
    let handshake = Handshake {
        protocol: Protocol::V6,
        network: "unix".into(),
        address: socket.display().to_string(),
        certificate: acceptor.as_ref().map(|_| tls::certificate().der().to_vec()),
    };
    writeln!(io::stdout(), "{handshake}")?;

    // An engine makes one connection, so the socket need not wait for another.
    let (stream, _) = listener.accept().await?;
    drop((listener, dir));
    let served = match acceptor {
        Some(acceptor) => converse(&service, acceptor.accept(stream).await?).await,
        None => converse(&service, stream).await,
    };
    service.provider.close().await;
    served
}

async fn converse(service: &Arc<Service>, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    let answer = hyper::service::service_fn(|request| {
        let service = service.clone();
        async move { Ok::<_, Infallible>(service.answer(request).await) }
    });
    let mut server = http2::Builder::new(TokioExecutor::new());
    // How many calls run at once is the engine's decision.
    let connection = server.max_concurrent_streams(None).serve_connection(TokioIo::new(stream), answer);
    tokio::pin!(connection);
    tokio::select! {
        ended = &mut connection => return ended.map_err(io::Error::other),
        () = service.finished.notified() => connection.as_mut().graceful_shutdown(),
    }
    // An engine kills a plugin whose last answer it did not get. Once it has the answer it hangs up as it likes.
    let _ = connection.await;
    Ok(())
}
