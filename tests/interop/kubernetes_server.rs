//! A real Kubernetes API server on loopback, with etcd and nothing else: no controllers and no nodes. All tests share
//! it, each in a namespace of its own.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use crate::shared_process::{self, free_ports};
use crate::web_server::{WebServer, reply, send};
use crate::workspace::{Workspace, peers};

/// May do anything.
pub const ADMIN_TOKEN: &str = "hunter2";
/// That of the user `deployer`, who may do nothing until a role allows it.
pub const DEPLOYER_TOKEN: &str = "hunter2-deployer";
/// The name under which a namespace's proxy leads to the server.
const HOST: &str = "kubernetes.cloud.test";

/// The server has the tests' one certificate, and trusts the clients that it has signed.
pub static PORT: LazyLock<u16> = LazyLock::new(|| {
    let [port, clients, members] = free_ports();
    let etcd = format!(
        "etcd --data-dir etcd --listen-peer-urls http://127.0.0.1:{members} \
         --listen-client-urls http://127.0.0.1:{clients} --advertise-client-urls http://127.0.0.1:{clients}"
    );
    // A loopback address may be advertised only with the endpoint reconciler off.
    let api = format!(
        "kube-apiserver --etcd-servers http://127.0.0.1:{clients} --bind-address 127.0.0.1 --secure-port {port} \
         --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 127.1.0.0/24 \
         --tls-cert-file tls.crt --tls-private-key-file tls.key --client-ca-file tls.crt \
         --token-auth-file tokens.csv --authorization-mode RBAC --service-account-issuer https://{HOST} \
         --service-account-key-file tls.crt --service-account-signing-key-file tls.key"
    );
    let tokens = format!("{ADMIN_TOKEN},admin,1,system:masters\n{DEPLOYER_TOKEN},deployer,2\n");
    let is_ready = || request(port, "GET", "/readyz", String::new()).is_some_and(|reply| reply.status() == 200);
    shared_process::start(&peers().join("servers/bin"), &[etcd, api], &[("tokens.csv", &tokens)], is_ready);
    port
});

fn request(port: u16, method: &str, path: &str, body: String) -> Option<http::Response<String>> {
    let headers = [("authorization", &*format!("Bearer {ADMIN_TOKEN}")), ("content-type", "application/json")];
    send(method, &format!("https://127.0.0.1:{port}{path}"), &headers, body)
}

/// A request by the administrator that must succeed.
#[track_caller]
pub fn api(method: &str, path: &str, body: &Json) -> Json {
    let reply = request(*PORT, method, path, if body.is_null() { String::new() } else { body.to_string() }).unwrap();
    assert!(reply.status().is_success(), "{method} {path}: {}", reply.body());
    serde_json::from_str(reply.body()).unwrap()
}

pub struct Namespace {
    pub name: String,
    /// A proxy of its own, which a test can take down.
    pub front: WebServer,
}

impl Namespace {
    pub fn create() -> Self {
        let name = uuid::Uuid::new_v4().to_string();
        api("POST", "/api/v1/namespaces", &json!({ "metadata": { "name": name } }));
        Self { name, front: WebServer::in_front_of(Some((HOST, *PORT)), |_| reply(404, "")) }
    }

    /// The backend's settings for a state here.
    pub fn place(&self) -> String {
        format!(r#"secret_suffix = "shop"; namespace = "{}""#, self.name)
    }

    /// The same directory, with the administrator's `kubeconfig`.
    pub fn serve(&self, workspace: &Workspace) -> Workspace {
        self.front.serve(workspace.write("kubeconfig", kubeconfig(&json!({ "token": ADMIN_TOKEN }))))
    }

    /// Gives `deployer` these verbs on secrets and leases.
    pub fn allow(&self, verbs: &[&str], names: &[&str]) {
        let (rbac, name) = (format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}", self.name), verbs.join("-"));
        let rule = json!({
            "apiGroups": ["", "coordination.k8s.io"], "resources": ["secrets", "leases"], "verbs": verbs, "resourceNames": names,
        });
        api("POST", &format!("{rbac}/roles"), &json!({ "metadata": { "name": name }, "rules": [rule] }));
        let binding = json!({
            "metadata": { "name": name },
            "roleRef": { "kind": "Role", "name": name },
            "subjects": [{ "kind": "User", "name": "deployer" }],
        });
        api("POST", &format!("{rbac}/rolebindings"), &binding);
    }

    pub fn secrets(&self) -> Vec<Json> {
        api("GET", &format!("/api/v1/namespaces/{}/secrets", self.name), &Json::Null)["items"]
            .as_array()
            .unwrap()
            .clone()
    }
}

/// For a directory that a namespace serves.
pub fn kubeconfig(user: &Json) -> String {
    format!(
        "apiVersion: v1
kind: Config
current-context: test
preferences: {{}}
contexts:
- name: test
  context: {{cluster: test, user: test}}
clusters:
- name: test
  cluster:
    server: https://{HOST}
    certificate-authority: server.pem
users:
- name: test
  user: {user}
"
    )
}
