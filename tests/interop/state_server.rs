//! A server for the `http` backend, on loopback. It insists on the password, the checksum and the lock's id.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use md5::{Digest, Md5};

use crate::web_server::WebServer;

pub struct StateServer {
    _server: WebServer,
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

impl StateServer {
    pub fn start() -> Self {
        let held = Arc::<Mutex<Held>>::default();
        let shared = held.clone();
        let server = WebServer::start(move |request| {
            let (head, body) = request.into_parts();
            let (status, body) = shared.lock().unwrap().answer(&head, body);
            http::Response::builder().status(status).header("location", "/state").body(body).unwrap()
        });
        Self { url: format!("http://{}", server.host), _server: server, held }
    }

    /// The write is answered when `action` has ended.
    pub fn during_next_write(&self, action: impl FnOnce() + Send + 'static) {
        self.held.lock().unwrap().during_next_write = Some(Box::new(action));
    }

    pub fn set_down(&self, down: bool) {
        self.held.lock().unwrap().down = down;
    }
}
