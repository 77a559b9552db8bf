//! The one gRPC connection to a plugin. Everything here runs on the plugins' thread.
//!
//! Invariant: a lost connection is never made again, so no call is sent twice.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::uri::{PathAndQuery, Uri};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use super::handshake::{Handshake, HandshakeError};
use super::process::Process;
use super::wire::{MAX_MESSAGE_BYTES, Method, Protocol, calls};
use super::{Location, tls};
use crate::address::ProviderSource;
use crate::diagnostic::Diagnostic;
use crate::os;

/// How long a plugin may take to start. The largest ones need seconds on a cold disk.
const START_LIMIT: Duration = Duration::from_secs(60);
/// How long a plugin that was asked to exit may take, before it is killed.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
/// A plugin answers a health check at once however long its other calls take, so one that is silent this long has frozen.
const FROZEN_AFTER: Duration = Duration::from_secs(5);
/// How much of what a plugin prints may wait to be logged.
const PRINTED_BYTES: usize = 8 << 10;

pub struct Connection {
    pub source: ProviderSource,
    pub protocol: Protocol,
    sender: SendRequest<Body>,
    /// `None` if someone else started it.
    process: Option<Process>,
    has_frozen: AtomicBool,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The plugin is alive, and answered with a gRPC error.
    #[error("The call {method:?} failed: {}", .status.message())]
    Refused { method: Method, status: Status },
    #[error("The provider stopped during the call {method:?}.{post_mortem}")]
    Crashed { method: Method, post_mortem: String },
}

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Handshake(#[from] HandshakeError),
    #[error("{0}")]
    Tls(#[from] rustls::Error),
    #[error("{0}")]
    Http(#[from] hyper::Error),
    #[error("it gave no handshake")]
    Silent,
    #[error("it did not answer within {} seconds", START_LIMIT.as_secs())]
    Slow,
    #[error("it offered no certificate; set TF_DISABLE_PLUGIN_TLS=1 to do without")]
    NoCertificate,
    #[error("it listens on a network of kind {0:?}, not on unix or tcp")]
    Network(String),
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Connection {
    pub async fn open(
        source: ProviderSource,
        location: Location,
        dir: PathBuf,
        socket_dir: PathBuf,
    ) -> Result<Arc<Self>, Diagnostic> {
        let mut process = None;
        let connect = async {
            let handshake = match &location {
                Location::Executable(path) => launch(&source, path, &dir, &socket_dir, &mut process).await?,
                Location::Running { protocol, network, address } => Handshake {
                    protocol: Protocol::from_number(*protocol).ok_or(HandshakeError::Protocol(protocol.to_string()))?,
                    network: network.clone(),
                    address: address.clone(),
                    certificate: None,
                },
            };
            Ok((handshake.protocol, dial(handshake).await?))
        };
        match timeout(START_LIMIT, connect).await.unwrap_or(Err(StartError::Slow)) {
            Ok((protocol, sender)) => {
                let connection = Arc::new(Self { source, protocol, sender, process, has_frozen: false.into() });
                connection.follow_output();
                Ok(connection)
            }
            Err(cause) => {
                let detail = format!("Could not use {location}: {cause}.{}", post_mortem(process.as_ref()).await);
                Err(Diagnostic::error(format!("Provider {source} did not start"), detail))
            }
        }
    }

    pub async fn call<Q, A>(self: Arc<Self>, method: Method, request: Q) -> Result<A, CallError>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        tracing::trace!(provider = &*self.source.name, "sending {method:?}");
        let reply = self.client().unary(Request::new(request), self.path(method), ProstCodec::default()).await;
        self.conclude(method, reply.map(tonic::Response::into_inner)).await
    }

    /// Reads the stream that answers a call to its end, or as far as the first message for which `is_last`.
    pub async fn collect<Q, A>(
        self: Arc<Self>,
        method: Method,
        request: Q,
        mut is_last: impl FnMut(&A) -> bool,
    ) -> Result<Vec<A>, CallError>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        tracing::trace!(provider = &*self.source.name, "sending {method:?}");
        let receive = async {
            let (mut client, codec) = (self.client(), ProstCodec::<Q, A>::default());
            let mut stream = client.server_streaming(Request::new(request), self.path(method), codec).await?;
            let mut messages = Vec::new();
            while let Some(message) = stream.get_mut().message().await? {
                let ends = is_last(&message);
                messages.push(message);
                if ends {
                    break;
                }
            }
            Ok(messages)
        };
        let received = receive.await;
        self.conclude(method, received).await
    }

    async fn conclude<A>(&self, method: Method, reply: Result<A, Status>) -> Result<A, CallError> {
        match reply {
            Ok(reply) => Ok(reply),
            // A status with a source was made on our side, from a broken transport.
            Err(status) if status.source().is_some() || self.sender.is_closed() => {
                tracing::debug!(provider = &*self.source.name, "{method:?} got no answer: {status:?}");
                let post_mortem = if self.has_frozen.load(Ordering::SeqCst) {
                    format!(" It gave no sign of life for {} seconds, so settle ended it.", FROZEN_AFTER.as_secs())
                } else {
                    post_mortem(self.process.as_ref()).await
                };
                Err(CallError::Crashed { method, post_mortem })
            }
            Err(status) => Err(CallError::Refused { method, status }),
        }
    }

    /// Kills a process of our own that gives no answer at all. An error is an answer too.
    pub async fn end_if_frozen(self: Arc<Self>) {
        let Some(process) = &self.process else { return };
        let mut client = self.client();
        let ask = client.unary::<(), (), _>(Request::new(()), self.path(Method::Health), ProstCodec::default());
        if timeout(FROZEN_AFTER, ask).await.is_err() {
            self.has_frozen.store(true, Ordering::SeqCst);
            process.kill();
        }
    }

    /// Asks a process of our own to exit, and holds on to it while it does.
    pub async fn shut_down(self: Arc<Self>) {
        let Some(process) = &self.process else { return };
        let mut client = self.client();
        let ask = client.unary::<(), (), _>(Request::new(()), self.path(Method::Shutdown), ProstCodec::default());
        // Plugins hang up rather than answer.
        let _ = tokio::join!(timeout(EXIT_LIMIT, ask), process.ended(EXIT_LIMIT));
    }

    /// After the handshake a plugin sends what it prints over gRPC, and stalls if nobody listens.
    fn follow_output(&self) {
        let Some(output) = self.process.as_ref().map(|process| process.output.clone()) else { return };
        let (mut client, path) = (self.client(), self.path(Method::StreamStdio));
        tokio::spawn(async move {
            let codec = ProstCodec::<(), calls::Printed>::default();
            let Ok(mut stream) = client.server_streaming(Request::new(()), path, codec).await else { return };
            // The pieces end anywhere, and a secret is masked only if it is logged whole.
            let (mut pieces, lines) = tokio::io::duplex(PRINTED_BYTES);
            let receive = async move {
                while let Ok(Some(printed)) = stream.get_mut().message().await {
                    pieces.write_all(&printed.data).await.expect("the lines are read to their end");
                }
            };
            tokio::join!(receive, output.pass_on(BufReader::new(lines)));
        });
    }

    fn client(&self) -> Grpc<Transport> {
        Grpc::with_origin(Transport(self.sender.clone()), Uri::from_static("http://localhost"))
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES)
    }

    fn path(&self, method: Method) -> PathAndQuery {
        PathAndQuery::from_static(method.path(self.protocol))
    }
}

/// HTTP/2 as it is, without the queue and the reconnection that tonic's own channel adds.
struct Transport(SendRequest<Body>);

impl tower::Service<http::Request<Body>> for Transport {
    type Response = http::Response<hyper::body::Incoming>;
    type Error = hyper::Error;
    type Future = futures_util::future::BoxFuture<'static, hyper::Result<Self::Response>>;

    fn poll_ready(&mut self, context: &mut std::task::Context<'_>) -> std::task::Poll<hyper::Result<()>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        Box::pin(self.0.send_request(request))
    }
}

async fn post_mortem(process: Option<&Process>) -> String {
    match process {
        Some(process) => process.post_mortem().await,
        None => String::new(),
    }
}

/// Leaves the process in `started` also when it fails, for its last words.
async fn launch(
    source: &ProviderSource,
    executable: &Path,
    dir: &Path,
    socket_dir: &Path,
    started: &mut Option<Process>,
) -> Result<Handshake, StartError> {
    let secure = crate::os::variable("TF_DISABLE_PLUGIN_TLS").is_none();
    let (process, greeting) = Process::spawn(&source.name, executable, dir, socket_dir, secure)?;
    *started = Some(process);
    let handshake = Handshake::parse(&greeting.await.map_err(|_| StartError::Silent)?)?;
    if secure && handshake.certificate.is_none() {
        return Err(StartError::NoCertificate);
    }
    Ok(handshake)
}

async fn dial(handshake: Handshake) -> Result<SendRequest<Body>, StartError> {
    let mut stream: Box<dyn Stream> = match &*handshake.network {
        "unix" => Box::new(os::socket::Stream::connect(&handshake.address).await?),
        "tcp" => {
            let stream = tokio::net::TcpStream::connect(&handshake.address).await?;
            stream.set_nodelay(true)?;
            Box::new(stream)
        }
        _ => return Err(StartError::Network(handshake.network)),
    };
    if let Some(certificate) = handshake.certificate {
        let host = tls::HOST.try_into().expect("the host name is valid");
        stream = Box::new(tls::connector(certificate.into())?.connect(host, stream).await?);
    }
    let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}
