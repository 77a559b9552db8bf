//! A host on loopback that gives out tokens, and a stand-in for the browser. The interop tests include this file too.

#![allow(dead_code, reason = "each test crate uses a part")]

use std::io::{BufRead, BufReader, Write};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value as Json, json};
use url::Url;

use crate::web_server::{Request, Response, WebServer, header, json_reply, parameter, reply, send};
use crate::workspace::{Run, Workspace};

pub const TOKEN: &str = "hunter2";
pub const CREDENTIALS: &str = "../home/.terraform.d/credentials.tfrc.json";

pub struct LoginHost {
    pub name: String,
    _front: WebServer,
}

/// The same directory, with the CLI configuration of its home directory, and with no browser to be found.
pub fn at_home(workspace: &Workspace) -> Workspace {
    workspace.env("TF_CLI_CONFIG_FILE", "").env("PATH", workspace.path("no-programs"))
}

impl LoginHost {
    pub fn with_oauth() -> (Self, Workspace) {
        let offer =
            json!({ "client": "cli", "authz": "/authorize?tenant=a", "token": "/token", "scopes": ["read", "pull"] });
        Self::offering(json!({ "login.v1": offer }))
    }

    pub fn offering(services: Json) -> (Self, Workspace) {
        let front = WebServer::start(move |request| answer(&request, &services));
        let workspace = at_home(&front.serve(&Workspace::new()));
        (Self { name: front.host.clone(), _front: front }, workspace)
    }

    /// Where the host sends a user who has agreed on this page. Its code is the challenge, so it need remember nothing.
    pub fn approve(&self, page: &Url) -> String {
        let field = |name| page.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned();
        let fixed = ["tenant", "client_id", "response_type", "code_challenge_method", "scope"].map(field);
        assert_eq!(fixed, ["a", "cli", "code", "S256", "read pull"]);
        let callback = field("redirect_uri").replace("//localhost:", "//127.0.0.1:");
        format!("{callback}?state={}&code={}", field("state"), field("code_challenge"))
    }
}

fn answer(request: &Request, services: &Json) -> Response {
    let field = |name| parameter(request, name).unwrap_or_default();
    match request.uri().path() {
        "/.well-known/terraform.json" => json_reply(200, services),
        "/token" => {
            let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, field("code_verifier").as_bytes()));
            let is_sound = field("grant_type") == "authorization_code" && field("redirect_uri").ends_with("/login");
            if is_sound && field("code") == challenge {
                return json_reply(200, &json!({ "access_token": TOKEN, "token_type": "bearer" }));
            }
            json_reply(400, &json!({ "error": "invalid_grant" }))
        }
        "/api/v2/account/details" if header(request, "authorization") == format!("Bearer {TOKEN}") => {
            json_reply(200, &json!({ "data": { "type": "users", "id": "1", "attributes": { "username": "robin" } } }))
        }
        "/api/v2/ping" => reply(204, ""),
        _ => reply(401, ""),
    }
}

/// Gives the status.
pub fn visit(url: &str) -> u16 {
    send("GET", url, &[], String::new()).unwrap().status().as_u16()
}

/// Runs `login`, agrees, and has `browse` deal with the page that it names.
pub fn log_in(workspace: &Workspace, host: &str, browse: impl FnOnce(&Url)) -> Run {
    let mut child = workspace.start(&format!("login {host}"));
    child.stdin.as_mut().unwrap().write_all(b"yes\n").unwrap();
    let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let Some(page) =
        lines.into_iter().find_map(|line| Url::parse(line.trim()).ok().filter(|url| url.query().is_some()))
    else {
        panic!("no page was named: {:?}", Run::finish(child));
    };
    browse(&page);
    Run::finish(child)
}
