//! Reaches a host, directly or through a proxy and a bastion, and logs in.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use russh::client::{self, ChannelOpenHandle, Handle, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, Preferred};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tower::ServiceExt;

use super::host_key::HostKey;
use super::login::Credentials;
use super::route::{Host, Proxy, Route, SshError, authority};
use crate::os;

/// For one try at a host. A firewall that is not open yet drops packets, and a booting server may not answer.
const DIAL_LIMIT: Duration = Duration::from_secs(15);
/// For the handshake and the login, during which an agent may wait for a person to confirm.
const LOGIN_LIMIT: Duration = Duration::from_secs(60);
/// A connection is taken for dead after so many probes without an answer: two minutes.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
const MOST_PROBES: usize = 24;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Answers what a server asks of us.
pub struct Client {
    host_key: Option<HostKey>,
    /// The agent that the server may use.
    forwarded_agent: Option<PathBuf>,
}

pub struct Connected {
    pub target: Handle<Client>,
    /// Carries the target's connection.
    pub bastion: Option<Handle<Client>>,
}

enum Way<'a> {
    Direct,
    Proxy(&'a Proxy),
    Bastion(&'a Handle<Client>),
}

pub async fn connect(route: &Route, patience: Duration) -> Result<Connected, SshError> {
    let agent = route.agent.as_ref();
    let target = Hop::new(&route.target, route, agent.map(|agent| agent.socket.clone()), patience)?;
    let first_way = route.proxy.as_ref().map_or(Way::Direct, Way::Proxy);
    let Some(bastion) = &route.bastion else {
        return Ok(Connected { target: target.connect(&first_way).await?, bastion: None });
    };
    let bastion = Hop::new(bastion, route, None, patience)?.connect(&first_way).await?;
    Ok(Connected { target: target.connect(&Way::Bastion(&bastion)).await?, bastion: Some(bastion) })
}

/// One host on the way.
struct Hop<'a> {
    host: &'a Host,
    host_key: Option<HostKey>,
    credentials: Credentials<'a>,
    forwarded_agent: Option<PathBuf>,
    patience: Duration,
}

impl<'a> Hop<'a> {
    fn new(
        host: &'a Host,
        route: &'a Route,
        forwarded_agent: Option<PathBuf>,
        patience: Duration,
    ) -> Result<Self, SshError> {
        let (host_key, credentials) = (HostKey::of(host)?, Credentials::read(host, route.agent.as_ref())?);
        Ok(Self { host, host_key, credentials, forwarded_agent, patience })
    }

    async fn connect(&self, way: &Way<'_>) -> Result<Handle<Client>, SshError> {
        let preferred = self.host_key.as_ref().map_or(Preferred::DEFAULT, HostKey::asking_for_key);
        let mut server = self.shake_hands(way, preferred).await?;
        // The key may be an authority's, which only a certificate shows.
        if server.is_none() {
            server = self.shake_hands(way, HostKey::asking_for_certificate()).await?;
        }
        // A new host may still be putting its keys in place. It has been told nothing.
        let mismatch =
            "host key mismatch: it shows neither the configured key nor a certificate for its name from that";
        let mut server = server.ok_or_else(|| self.host.not_up(mismatch))?;
        self.within(LOGIN_LIMIT, self.credentials.log_in(&mut server)).await??;
        Ok(server)
    }

    /// `None` if the host is not the one that is meant.
    async fn shake_hands(&self, way: &Way<'_>, preferred: Preferred) -> Result<Option<Handle<Client>>, SshError> {
        let stream = self.within(DIAL_LIMIT, dial(self.host, way)).await?;
        let stream = stream.map_err(|error| self.host.not_up(with_causes(&*error)))?;
        let mut config = client::Config::default();
        config.preferred = preferred;
        config.keepalive_interval = Some(PROBE_INTERVAL);
        config.keepalive_max = MOST_PROBES;
        let client = Client { host_key: self.host_key.clone(), forwarded_agent: self.forwarded_agent.clone() };
        match self.within(LOGIN_LIMIT, client::connect_stream(Arc::new(config), stream, client)).await? {
            Ok(server) => Ok(Some(server)),
            Err(russh::Error::UnknownKey) => Ok(None),
            Err(error @ russh::Error::NoCommonAlgo { .. }) => Err(self.host.unusable("SSH server", error)),
            Err(error) => Err(self.host.not_up(error)),
        }
    }

    async fn within<T>(&self, limit: Duration, step: impl Future<Output = T>) -> Result<T, SshError> {
        // However short the patience, a host that is up gets the time that a slow network needs.
        let limit = limit.min(self.patience.max(DIAL_LIMIT / 3));
        timeout(limit, step).await.map_err(|_| self.host.not_up(format!("no answer within {}s", limit.as_secs())))
    }
}

async fn dial(host: &Host, way: &Way<'_>) -> Result<Box<dyn Stream>, Box<dyn Error>> {
    let stream = match way {
        Way::Direct => TcpStream::connect((&*host.name, host.port)).await?,
        Way::Proxy(proxy) => through_proxy(host, proxy).await?,
        Way::Bastion(bastion) => {
            let opened = bastion.channel_open_direct_tcpip(&host.name, host.port.into(), "0.0.0.0", 0).await;
            return Ok(Box::new(opened.map_err(|error| format!("the bastion answered: {error}"))?.into_stream()));
        }
    };
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

async fn through_proxy(host: &Host, proxy: &Proxy) -> Result<TcpStream, Box<dyn Error>> {
    let uri = |name, port| format!("http://{}", authority(name, port)).parse::<http::Uri>();
    let (via, to) = (uri(&proxy.name, proxy.port)?, uri(&host.name, host.port)?);
    if proxy.is_socks {
        let mut socks = SocksV5::new(via, HttpConnector::new());
        if let Some((user, password)) = proxy.login.clone() {
            socks = socks.with_auth(user, password);
        }
        return Ok(socks.oneshot(to).await?.into_inner());
    }
    let mut tunnel = Tunnel::new(via, HttpConnector::new());
    if let Some((user, password)) = &proxy.login {
        tunnel = tunnel.with_auth(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))).parse()?);
    }
    Ok(tunnel.oneshot(to).await?.into_inner())
}

fn with_causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

impl client::Handler for Client {
    type Error = russh::Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(self.host_key.as_ref().is_none_or(|key| key.accepts(shown)))
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _session: &mut client::Session,
    ) -> Result<(), Self::Error> {
        // To drop the reply is to refuse.
        let Some(socket) = &self.forwarded_agent else { return Ok(()) };
        let Ok(mut agent) = os::socket::Stream::connect(socket).await else { return Ok(()) };
        reply.accept().await;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await });
        Ok(())
    }
}
