//! A moto server on loopback, which stands in for AWS for as long as the value lives.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::web_server::send;
use crate::workspace::Workspace;

/// Serves one request at a time, because moto's conditional writes are not atomic, and ends with its stdin.
const SERVER: &str = r#"
import io, sys, threading
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

moto, turn, down = DomainDispatcherApplication(create_backend_app), threading.Lock(), False
refusals = []

def app(environ, respond):
    global down
    if environ["PATH_INFO"].startswith("/_refuse/"):
        refusals.append(environ["PATH_INFO"].split("/")[2:])
        respond("200 OK", [("Content-Length", "0")])
        return []
    if refusals and environ.get("CONTENT_LENGTH"):
        body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))
        environ["wsgi.input"] = io.BytesIO(body)
        for action, code in refusals:
            if body.startswith(f"Action={action}&".encode()):
                refusals.remove([action, code])
                error = f"<Response><Errors><Error><Code>{code}</Code></Error></Errors></Response>".encode()
                respond("400 Bad Request", [("Content-Type", "text/xml"), ("Content-Length", str(len(error)))])
                return [error]
    if environ["PATH_INFO"] in ("/_down/true", "/_down/false"):
        down = environ["PATH_INFO"].endswith("true")
    elif not down:
        with turn:
            return moto(environ, respond)
    respond("503 Service Unavailable", [("Content-Length", "0")])
    return []

# The AWS SDK for Go may hang up and resend if a reply's head comes at once and its body apart.
class WholeReplies(WSGIRequestHandler):
    wbufsize = 1 << 16

server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=WholeReplies)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
"#;

pub struct Moto {
    process: Child,
    /// `http://127.0.0.1:PORT`.
    pub url: String,
}

/// What moto answered.
pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub body: String,
}

impl Moto {
    pub fn start() -> Self {
        let mut command = Command::new("python3");
        command.args(["-c", SERVER]).env("AWS_EC2_METADATA_DISABLED", "true");
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut port = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut port).unwrap();
        assert!(!port.is_empty(), "moto did not start: python3 needs the package moto[server]");
        Self { process, url: format!("http://127.0.0.1:{}", port.trim()) }
    }

    /// The same directory, with this server as AWS.
    pub fn serve(&self, workspace: &Workspace) -> Workspace {
        workspace.env("AWS_ENDPOINT_URL", &self.url)
    }

    /// While it is down, it answers everything with 503 and forgets nothing.
    pub fn set_down(&self, down: bool) {
        self.request("s3", "GET", &format!("/_down/{down}"), &[], "");
    }

    /// Answers one more call of this EC2 action with this error code.
    pub fn refuse_once(&self, action: &str, code: &str) {
        self.request("ec2", "GET", &format!("/_refuse/{action}/{code}"), &[], "");
    }

    /// Sends a request to one service. Moto finds the service in the signature, which it does not check.
    pub fn request(&self, service: &str, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let signature = format!(
            "AWS4-HMAC-SHA256 Credential=test/20250101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let headers = [headers, &[("authorization", &signature)]].concat();
        let (head, body) = send(method, &format!("{}{path}", self.url), &headers, body.into()).unwrap().into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body }
    }

    /// A request to S3 that must succeed.
    #[track_caller]
    pub fn s3(&self, method: &str, path: &str) -> Reply {
        let reply = self.request("s3", method, path, &[], "");
        assert!(reply.status < 300, "{method} {path}: {}", reply.body);
        reply
    }

    /// A request to DynamoDB that must succeed.
    #[track_caller]
    pub fn dynamodb(&self, action: &str, request: &serde_json::Value) -> serde_json::Value {
        let target = format!("DynamoDB_20120810.{action}");
        let headers = [("x-amz-target", &*target), ("content-type", "application/x-amz-json-1.0")];
        let reply = self.request("dynamodb", "POST", "/", &headers, &request.to_string());
        assert_eq!(reply.status, 200, "{action}: {}", reply.body);
        serde_json::from_str(&reply.body).unwrap()
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
