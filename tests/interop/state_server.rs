//! A server for the `http` backend, on loopback. It insists on the password, the checksum and the lock's id.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use md5::{Digest, Md5};

pub struct StateServer {
    _runtime: tokio::runtime::Runtime,
    held: Arc<Mutex<Held>>,
    /// The state is at `/state` and its lock at `/lock`. `/moved` redirects to the state with 302.
    pub url: String,
}

#[derive(Default)]
struct Held {
    state: Bytes,
    lock: Option<Bytes>,
    down: bool,
    during_next_write: Option<Box<dyn FnOnce() + Send>>,
}

fn lock_id(json: &[u8]) -> String {
    serde_json::from_slice::<serde_json::Value>(json).unwrap()["ID"].as_str().unwrap().into()
}

impl Held {
    fn answer(&mut self, request: &http::request::Parts, body: Bytes) -> (u16, Bytes) {
        let has = |name, value: String| request.headers.get(name).is_some_and(|found| *found == value);
        let holder = self.lock.as_deref().map(lock_id);
        let status = match (request.method.as_str(), request.uri.path()) {
            _ if self.down => 503,
            _ if !has("authorization", format!("Basic {}", BASE64_STANDARD.encode("ci:hunter2"))) => 401,
            _ if !has("x-team", "shop".into()) => 403,
            (_, "/moved") => 302,
            ("GET", "/state") if self.state.is_empty() => 404,
            ("GET", "/state") => return (200, self.state.clone()),
            _ if !has("content-md5", BASE64_STANDARD.encode(Md5::digest(&body))) => 400,
            ("POST", "/state") if request.uri.query() == holder.as_ref().map(|id| format!("ID={id}")).as_deref() => {
                self.during_next_write.take().into_iter().for_each(|action| action());
                self.state = body;
                200
            }
            ("LOCK", "/lock") => {
                return (if holder.is_none() { 200 } else { 423 }, self.lock.get_or_insert(body).clone());
            }
            ("UNLOCK", "/lock") if holder == Some(lock_id(&body)) => {
                self.lock = None;
                200
            }
            _ => 409,
        };
        (status, Bytes::new())
    }
}

async fn serve(
    request: http::Request<Incoming>,
    held: Arc<Mutex<Held>>,
) -> Result<http::Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    let (status, body) = held.lock().unwrap().answer(&head, body);
    Ok(http::Response::builder().status(status).header("location", "/state").body(body.into()).unwrap())
}

impl StateServer {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let held = Arc::<Mutex<Held>>::default();
        let shared = held.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let held = shared.clone();
                let service = hyper::service::service_fn(move |request| serve(request, held.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Self { _runtime: runtime, held, url }
    }

    /// The write is answered when `action` has ended.
    pub fn during_next_write(&self, action: impl FnOnce() + Send + 'static) {
        self.held.lock().unwrap().during_next_write = Some(Box::new(action));
    }

    pub fn set_down(&self, down: bool) {
        self.held.lock().unwrap().down = down;
    }
}
