//! The floor of the `plugin` workload: the calls that settle makes to the null provider, and nothing else.
//!
//! No configuration is read, no state written, no checksum taken and no TLS spoken.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use walkdir::WalkDir;

/// As many calls at once as OpenTofu makes.
const AT_ONCE: usize = 10;

const NIL: &[u8] = &[0xc0];
const UNKNOWN: &[u8] = &[0xd4, 0, 0];

/// Every field that matters here has a length, so one shape serves all requests and replies.
#[derive(Message)]
struct Fields {
    #[prost(bytes, optional, tag = "1")]
    first: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "2")]
    second: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "3")]
    third: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "4")]
    fourth: Option<Vec<u8>>,
}

fn wrapped(bytes: &[u8]) -> Option<Vec<u8>> {
    Some(Fields { first: Some(bytes.into()), ..Fields::default() }.encode_to_vec())
}

fn text(text: &str) -> Vec<u8> {
    let mut packed = Vec::new();
    rmp::encode::write_str(&mut packed, text).unwrap();
    packed
}

/// `{ id = ..., triggers = { n = ... } }` in msgpack.
fn object(id: &[u8], index: usize) -> Vec<u8> {
    [&[0x82], &*text("id"), id, &text("triggers"), &[0x81], &text("n"), &text(&index.to_string())].concat()
}

struct Provider(SendRequest<Full<Bytes>>);

impl Provider {
    async fn call(&self, method: &str, request: Fields) -> Fields {
        let message = request.encode_to_vec();
        let framed = [&[0], &u32::try_from(message.len()).unwrap().to_be_bytes()[..], &message].concat();
        let request = http::Request::post(format!("http://localhost/tfplugin5.Provider/{method}"));
        let request = request.header("content-type", "application/grpc").body(framed.into()).unwrap();
        let reply = self.0.clone().send_request(request).await.unwrap().collect().await.unwrap();
        assert_eq!(reply.trailers().expect("the call is answered")["grpc-status"], "0", "{method}");
        Fields::decode(&reply.to_bytes()[5..]).unwrap()
    }

    async fn about_resource(&self, method: &str, values: [Option<&[u8]>; 3]) -> Fields {
        let [second, third, fourth] = values.map(|value| wrapped(value?));
        self.call(method, Fields { first: Some("null_resource".into()), second, third, fourth }).await
    }

    async fn validate(&self, config: &[u8]) {
        let diagnostics = self.about_resource("ValidateResourceTypeConfig", [Some(config), None, None]).await.first;
        assert_eq!(diagnostics, None);
    }

    async fn refresh(&self, index: usize) {
        let json = format!(r#"{{"id":"1","triggers":{{"n":"{index}"}}}}"#);
        let upgraded = self.about_resource("UpgradeResourceState", [None, Some(json.as_bytes()), None]).await;
        let read = self.about_resource("ReadResource", [Some(&object(&text("1"), index)), None, None]).await;
        assert_eq!((upgraded.second, read.second), (None, None), "diagnostics");
    }

    async fn plan(&self, values: [&[u8]; 3]) {
        assert_eq!(self.about_resource("PlanResourceChange", values.map(Some)).await.fourth, None, "diagnostics");
    }

    async fn apply(&self, values: [&[u8]; 3]) {
        assert_eq!(self.about_resource("ApplyResourceChange", values.map(Some)).await.third, None, "diagnostics");
    }

    async fn step(&self, step: &str, index: usize) {
        let (config, stored) = (object(NIL, index), object(&text("1"), index));
        match step {
            "apply" => {
                self.validate(&config).await;
                self.plan([NIL, &config, &config]).await;
                self.plan([NIL, &config, &config]).await;
                self.apply([NIL, &object(UNKNOWN, index), &config]).await;
            }
            "no-op plan" => {
                self.validate(&config).await;
                self.refresh(index).await;
                self.plan([&stored, &stored, &config]).await;
            }
            _ => {
                self.refresh(index).await;
                self.plan([&stored, NIL, NIL]).await;
                self.apply([&stored, NIL, NIL]).await;
            }
        }
    }
}

/// The process, and the path of its socket.
fn launch(executable: &Path, socket_dir: &Path) -> (Child, String) {
    let mut command = Command::new(executable);
    command.env("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
    command.env("PLUGIN_PROTOCOL_VERSIONS", "5").env("PLUGIN_UNIX_SOCKET_DIR", socket_dir);
    command.envs(crate::LOGS.map(|log| (log, "off"))).env("GOGC", "400");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut handshake = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut handshake).unwrap();
    (child, handshake.split('|').nth(3).expect("a handshake").to_owned())
}

/// Seconds from the provider's start to its last reply.
#[tokio::main(flavor = "current_thread")]
pub async fn time(mirror: &Path, step: &str, instances: usize) -> f64 {
    let mut files = WalkDir::new(mirror).follow_links(true).into_iter().map(Result::unwrap);
    let executable = files.find(|file| file.file_name().to_string_lossy().starts_with("terraform-provider-null"));
    let executable = executable.expect("the mirror has the null provider");
    let socket_dir = tempfile::tempdir().unwrap();
    let began = Instant::now();
    let (mut child, socket) = launch(executable.path(), socket_dir.path());
    let stream = TokioIo::new(tokio::net::UnixStream::connect(socket).await.unwrap());
    let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    let provider = Provider(sender);
    let configured = provider.call("Configure", Fields { second: wrapped(&[0x80]), ..Fields::default() }).await;
    assert_eq!(configured.first, None, "diagnostics");
    stream::iter(0..instances).for_each_concurrent(AT_ONCE, |index| provider.step(step, index)).await;
    let seconds = began.elapsed().as_secs_f64();
    child.kill().unwrap();
    child.wait().unwrap();
    seconds
}
