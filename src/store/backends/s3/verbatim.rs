//! Sends a request whose path has `.` or `..` steps, which the usual client would resolve away.

use std::sync::OnceLock;

use bytes::Bytes;
use http::header::{HeaderValue, USER_AGENT};
use http_body_util::{BodyExt, Full};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;

use crate::store::backends::web::{self, READ_TIMEOUT, Reply};
use crate::store::slot::{BackendResult, Failure};
use crate::tls::Tls;

/// For the one host of a bucket.
pub struct Verbatim {
    tls: Tls,
    proxies: Matcher,
    route: OnceLock<Route>,
}

enum Route {
    Direct(Client<HttpsConnector<HttpConnector>, Full<Bytes>>),
    Proxied(Client<HttpsConnector<Tunnel<HttpsConnector<HttpConnector>>>, Full<Bytes>>),
}

pub fn is_needed(path: &str) -> bool {
    path.split('/').any(|step| matches!(step, "." | ".."))
}

fn client<C: Connect + Clone>(connector: C) -> Client<C, Full<Bytes>> {
    Client::builder(TokioExecutor::new()).build(connector)
}

impl Verbatim {
    pub fn new(tls: Tls, proxies: Matcher) -> Self {
        Self { tls, proxies, route: OnceLock::new() }
    }

    fn route(&self, to: &http::Uri) -> Route {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let direct = HttpsConnector::from((tcp, self.tls.clone().config()));
        let Some(proxy) = self.proxies.intercept(to) else { return Route::Direct(client(direct)) };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(password) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(password.clone());
        }
        Route::Proxied(client(HttpsConnector::from((tunnel, self.tls.clone().config()))))
    }

    pub async fn send(&self, mut request: http::Request<Bytes>) -> BackendResult<Reply> {
        request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(web::AGENT));
        let route = self.route.get_or_init(|| self.route(request.uri()));
        let response = match route {
            Route::Direct(client) => client.request(request.map(Full::new)),
            Route::Proxied(client) => client.request(request.map(Full::new)),
        };
        let whole = async {
            let (head, body) = response.await.map_err(|error| Failure::with_causes(&error))?.into_parts();
            let body = body.collect().await.map_err(|error| Failure::with_causes(&error))?.to_bytes();
            Ok(Reply { status: head.status, headers: head.headers, body })
        };
        tokio::time::timeout(READ_TIMEOUT, whole).await.map_err(|error| Failure::with_causes(&error))?
    }
}
