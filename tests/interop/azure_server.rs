//! Azure on loopback, as the cloud `cloud.test`: Azurite for blobs, and a mock of the logins and the Resource Manager.
//! All tests share Azurite, each with a container of its own.

use std::sync::LazyLock;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use crate::shared_process::{self, free_ports};
use crate::web_server::{Request, Response, WebServer, header, json_reply, parameter, send};
use crate::workspace::peers;

pub const STORAGE: &str = "https://storage.azure.com";
pub const MANAGER: &str = "https://manager.cloud.test";
/// The client secret, and every other proof that the mock takes.
const PROOF: &str = "hunter2";
const FAR_FUTURE: u64 = 4_000_000_000;

static PORT: LazyLock<u16> = LazyLock::new(|| {
    let [port] = free_ports();
    let azurite = format!(
        "AZURITE_ACCOUNTS=shop:{} azurite-blob --blobHost 127.0.0.1 --blobPort {port} --cert tls.crt --key tls.key \
         --oauth basic --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent",
        Azure::KEY
    );
    let is_ready = || send("GET", &format!("https://127.0.0.1:{port}/"), &[], String::new()).is_some();
    shared_process::start(&peers().join("azurite/node_modules/.bin"), &[azurite], &[], is_ready);
    port
});

/// Azurite checks a token's claims, but not its signature.
pub fn token(resource: &str) -> String {
    let claims =
        json!({ "aud": resource, "iss": "https://sts.windows.net/test/", "iat": 1, "nbf": 1, "exp": FAR_FUTURE });
    let parts = [json!({ "alg": "RS256", "typ": "JWT" }), claims, json!("unsigned")];
    parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
}

pub struct Azure {
    container: String,
    pub front: WebServer,
}

impl Azure {
    pub const KEY: &str = "hunter2hunter2hunter2hunter2hunt";

    pub fn start() -> Self {
        let front = WebServer::in_front_of(Some(("shop.blob.cloud.test", *PORT)), |request| answer(&request));
        let azure = Self { container: uuid::Uuid::new_v4().to_string(), front };
        azure.blobs("PUT", "?restype=container", &[]);
        azure
    }

    /// The backend's settings for the container.
    pub fn place(&self) -> String {
        format!(
            r#"metadata_host = "manager.cloud.test"; storage_account_name = "shop"; container_name = "{}""#,
            self.container
        )
    }

    /// A request that must succeed, to what follows the container's name.
    #[track_caller]
    pub fn blobs(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> http::Response<String> {
        let bearer = format!("Bearer {}", token(STORAGE));
        let headers = [headers, &[("authorization", &bearer), ("x-ms-version", "2023-11-03")]].concat();
        let url = format!("https://127.0.0.1:{}/shop/{}{path}", *PORT, self.container);
        let reply = send(method, &url, &headers, String::new()).unwrap();
        assert!(reply.status().is_success(), "{method} {path}: {reply:?}");
        reply
    }

    /// A shared access signature for the account, with these permissions.
    pub fn sas(permissions: &str) -> String {
        let (expiry, version) = ("2099-01-01T00:00:00Z", "2019-12-12");
        let signed = format!("shop\n{permissions}\nb\nsco\n\n{expiry}\n\n\n{version}\n");
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(Self::KEY).unwrap());
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, signed.as_bytes()));
        let fields =
            [("sv", version), ("ss", "b"), ("srt", "sco"), ("sp", permissions), ("se", expiry), ("sig", &signature)];
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
    }
}

/// The tenant is `adfs`, the one for which OpenTofu does not ask Microsoft whether the login's host is genuine.
pub fn answer(request: &Request) -> Response {
    const ACCOUNT: &str = "/subscriptions/s-1/resourceGroups/states/providers/Microsoft.Storage/storageAccounts/shop";
    let is = |name, value: &str| parameter(request, name).as_deref() == Some(value);
    let bears = |token: &str| header(request, "authorization") == format!("Bearer {token}");
    let grant = |resource: &str| json!({ "access_token": token(resource), "token_type": "Bearer", "expires_in": 3600, "expires_on": FAR_FUTURE.to_string() });
    let resource = parameter(request, "resource").unwrap_or_default();
    let body = match (request.method().as_str(), request.uri().path()) {
        ("GET", "/metadata/endpoints") => json!({
            "authentication": { "loginEndpoint": "https://login.cloud.test", "audiences": [MANAGER] },
            "resourceManager": MANAGER,
            "suffixes": { "storage": "cloud.test" },
        }),
        ("GET", "/adfs/.well-known/openid-configuration") => json!({
            "issuer": "https://login.cloud.test/adfs",
            "authorization_endpoint": "https://login.cloud.test/adfs/oauth2/v2.0/authorize",
            "token_endpoint": "https://login.cloud.test/adfs/oauth2/v2.0/token",
        }),
        ("POST", "/adfs/oauth2/v2.0/token")
            if is("grant_type", "client_credentials")
                && is("client_id", "app")
                && (is("client_secret", PROOF)
                    || is("client_assertion", PROOF)
                        && is("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")) =>
        {
            grant(parameter(request, "scope").unwrap().split_once("/.default").unwrap().0)
        }
        ("GET", "/github") if bears("job") && is("audience", "api://AzureADTokenExchange") => json!({ "value": PROOF }),
        ("POST", "/pipelines") if bears("job") && is("serviceConnectionId", "c-1") => json!({ "oidcToken": PROOF }),
        ("GET", "/app-service") if header(request, "x-identity-header") == PROOF && is("client_id", "app") => {
            grant(&resource)
        }
        ("POST", "/cloud-shell") | ("GET", "/metadata/identity/oauth2/token")
            if header(request, "metadata") == "true" =>
        {
            grant(&resource)
        }
        ("POST", path) if path == format!("{ACCOUNT}/listKeys") && bears(&token(MANAGER)) => {
            json!({ "keys": [{ "keyName": "key1", "value": Azure::KEY }] })
        }
        ("GET", ACCOUNT) if bears(&token(MANAGER)) => {
            json!({ "properties": { "primaryEndpoints": { "blob": "https://shop.blob.cloud.test/" } } })
        }
        _ => return json_reply(401, &json!({ "error": "invalid_client", "error_description": "Not recognised." })),
    };
    json_reply(200, &body)
}
