//! A real Vault on loopback, in its development mode. All tests share it, each under names of its own.

use std::sync::LazyLock;

use serde_json::Value as Json;

use crate::shared_process::{self, free_ports};
use crate::web_server::{CERTIFICATE, send};
use crate::workspace::{Workspace, peers};

pub const ROOT_TOKEN: &str = "hunter2-root";

/// One port speaks HTTP, and the other HTTPS with the tests' one certificate.
static PORTS: LazyLock<[u16; 2]> = LazyLock::new(|| {
    let ports @ [plain, secure] = free_ports();
    let config = format!(
        r#"disable_clustering = true
        listener "tcp" {{
          address       = "127.0.0.1:{secure}"
          tls_cert_file = "tls.crt"
          tls_key_file  = "tls.key"
        }}"#
    );
    let server = format!(
        "HOME=$PWD vault server -dev -dev-no-store-token -dev-root-token-id={ROOT_TOKEN} \
         -dev-listen-address=127.0.0.1:{plain} -config=vault.hcl"
    );
    // The store at `secret/` is the last thing that it sets up.
    let is_ready = || request(plain, "GET", "secret/config").is_some_and(|reply| reply.status() == 200);
    shared_process::start(&peers().join("servers/bin"), &[server], &[("vault.hcl", &config)], is_ready);
    ports
});

fn request(port: u16, method: &str, path: &str) -> Option<http::Response<String>> {
    send(method, &format!("http://127.0.0.1:{port}/v1/{path}"), &[("x-vault-token", ROOT_TOKEN)], String::new())
}

/// The `data` at a path, or null if there is none.
pub fn read(path: &str) -> Json {
    serde_json::from_str::<Json>(request(PORTS[0], "GET", path).unwrap().body()).unwrap()["data"].take()
}

/// The same directory, with the root token and an HTTP address in the environment.
pub fn serve(workspace: &Workspace) -> Workspace {
    workspace.env("VAULT_ADDR", format!("http://127.0.0.1:{}", PORTS[0])).env("VAULT_TOKEN", ROOT_TOKEN)
}

/// The same over HTTPS. The certificate is trusted by `VAULT_CACERT`.
pub fn serve_with_tls(workspace: &Workspace) -> Workspace {
    let served = serve(workspace.write("vault.pem", CERTIFICATE.cert.pem()));
    served.env("VAULT_ADDR", format!("https://127.0.0.1:{}", PORTS[1])).env("VAULT_CACERT", "vault.pem")
}
