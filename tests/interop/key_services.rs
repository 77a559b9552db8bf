//! Mocks of Google's Cloud KMS and Azure's Key Vault under `cloud.test`, after their REST references.
//!
//! Neither encrypts. Each keeps what it is given, and hands it back to a request that repeats all that it must.

use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value as Json, json};

use crate::azure_server;
use crate::web_server::{Request, Response, WebServer, header, json_reply, parameter};

pub const GOOGLE_KEY: &str = "projects/shop/locations/global/keyRings/states/cryptoKeys/main";

/// What the two alphabets of base64 write differently.
const TELLTALE: [u8; 3] = [0xfb, 0xff, 0xfe];

fn handle(number: usize) -> Vec<u8> {
    [&TELLTALE[..], &number.to_be_bytes()].concat()
}

fn refusal(status: u16, code: impl Into<Json>, message: &str) -> Response {
    json_reply(status, &json!({ "error": { "code": code.into(), "message": message } }))
}

/// Takes the access token `hunter2`.
pub fn cloud_kms() -> WebServer {
    let kept = Mutex::new(Vec::<(Json, Json)>::new());
    WebServer::start(move |request: Request| {
        if header(&request, "authorization") != "Bearer hunter2" {
            return refusal(401, 401, "Request had invalid authentication credentials.");
        }
        assert_eq!((request.method().as_str(), header(&request, "host")), ("POST", "cloudkms.cloud.test"));
        let mut body: Json = serde_json::from_slice(request.body()).unwrap();
        let mut kept = kept.lock().unwrap();
        match request.uri().path().strip_prefix(&format!("/v1/{GOOGLE_KEY}")) {
            Some(":encrypt") => {
                let plaintext = body.as_object_mut().unwrap().remove("plaintext").unwrap();
                BASE64_STANDARD.decode(plaintext.as_str().unwrap()).unwrap();
                body["ciphertext"] = BASE64_STANDARD.encode(handle(kept.len())).into();
                kept.push((body.clone(), plaintext));
                let name = format!("{GOOGLE_KEY}/cryptoKeyVersions/1");
                json_reply(200, &json!({ "name": name, "ciphertext": body["ciphertext"] }))
            }
            Some(":decrypt") => match kept.iter().find(|(expected, _)| *expected == body) {
                Some((_, plaintext)) => json_reply(200, &json!({ "plaintext": plaintext, "usedPrimary": true })),
                None => refusal(400, 400, "Decryption failed: the ciphertext is invalid."),
            },
            _ => refusal(404, 404, "CryptoKey not found."),
        }
    })
}

/// The vault `shop.cloud.test` with the key `main`, which has a new version for each use, and Azure's logins.
pub fn key_vault() -> WebServer {
    const RESOURCE: &str = "https://cloud.test";
    let kept = Mutex::new(Vec::<(Json, Json)>::new());
    WebServer::start(move |request: Request| {
        let Some(path) = request.uri().path().strip_prefix("/keys/") else { return azure_server::answer(&request) };
        if header(&request, "authorization") != format!("Bearer {}", azure_server::token(RESOURCE)) {
            let resource = if path.starts_with("greedy/") { azure_server::MANAGER } else { RESOURCE };
            let challenge = format!(r#"Bearer authorization="https://login.cloud.test/adfs", resource="{resource}""#);
            let mut response = refusal(401, "Unauthorized", "The request has no bearer token.");
            response.headers_mut().insert("www-authenticate", challenge.parse().unwrap());
            return response;
        }
        assert!(request.method() == "POST" && parameter(&request, "api-version").is_some());
        let body: Json = serde_json::from_slice(request.body()).unwrap();
        let mut kept = kept.lock().unwrap();
        let id = |version: usize| format!("https://shop.cloud.test/keys/main/{version:032}");
        match path.split('/').collect::<Vec<_>>()[..] {
            ["main", "encrypt"] => {
                BASE64_URL_SAFE_NO_PAD.decode(body["value"].as_str().unwrap()).unwrap();
                let opaque = BASE64_URL_SAFE_NO_PAD.encode(handle(kept.len()));
                let mut answer = json!({ "value": opaque });
                if body["alg"].as_str().unwrap().ends_with("GCM") {
                    answer["iv"] = format!("iv--{opaque}").into();
                    answer["tag"] = format!("tag-{opaque}").into();
                }
                let mut expected = answer.clone();
                expected["alg"] = body["alg"].clone();
                answer["kid"] = id(kept.len()).into();
                kept.push((expected, body["value"].clone()));
                json_reply(200, &answer)
            }
            ["main", version, "decrypt"] => {
                let version = version.parse::<usize>().unwrap();
                match kept.get(version).filter(|(expected, _)| *expected == body) {
                    Some((_, value)) => json_reply(200, &json!({ "kid": id(version), "value": value })),
                    None => refusal(400, "BadParameter", "The parameter is incorrect."),
                }
            }
            _ => refusal(404, "KeyNotFound", "There is no such key in this vault."),
        }
    })
}
