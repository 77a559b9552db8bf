//! The `connection` block: its arguments, their defaults, and the route that they stand for.

use std::sync::LazyLock;
use std::time::Duration;

use crate::config::syntax::Body;
use crate::diagnostic::Diagnostics;
use crate::eval::CheckedBody;
use crate::os;
use crate::schema::{Attribute, Block};
use crate::ssh::{Agent, Host, Platform, Proxy, Route};
use crate::value::{Type, Value, go};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const SSH_PORT: u16 = 22;

static SCHEMA: LazyLock<Block> = LazyLock::new(|| {
    // The last three flags and `cacert` are WinRM's, which is refused only where it would be used.
    let texts = "type user password timeout script_path target_platform private_key certificate host_key \
                 agent_identity proxy_scheme proxy_host proxy_user_name proxy_user_password bastion_host \
                 bastion_host_key bastion_user bastion_password bastion_private_key bastion_certificate cacert";
    let optional =
        |names: &'static str, ty: Type| names.split(' ').map(move |it| (it, Attribute::optional(ty.clone())));
    Block::of(
        optional(texts, Type::String)
            .chain(optional("port proxy_port bastion_port", Type::Number))
            .chain(optional("agent https insecure use_ntlm", Type::Bool))
            .chain([("host", Attribute::required(Type::String))]),
    )
});

pub struct Connection {
    pub route: Route,
    /// How long to wait for the host to come up.
    pub timeout: Duration,
    /// With `%RAND%` for a random number.
    pub script_path: String,
}

impl Connection {
    pub fn body(connection: &Body) -> Result<CheckedBody, Diagnostics> {
        CheckedBody::new(connection, &SCHEMA)
    }

    /// Why a connection with this `type` cannot be made.
    pub fn refusal(kind: &Value) -> Option<String> {
        match &**kind.as_str()? {
            "" | "ssh" => None,
            "winrm" => Some("settle does not connect over WinRM. Use SSH, with target_platform = \"windows\".".into()),
            _ => Some("The type of a connection must be \"ssh\".".into()),
        }
    }

    /// `config` is a value of its [`body`](Self::body). The error is a whole sentence, and quotes no value.
    pub fn new(config: &Value) -> Result<Self, String> {
        if let Some(refusal) = config.get("type").and_then(Self::refusal) {
            return Err(refusal);
        }
        let given = Arguments(config);
        let (platform, script_path) = match given.text("target_platform").as_deref() {
            None | Some("unix") => (Platform::Unix, "/tmp/terraform_%RAND%.sh"),
            Some("windows") => (Platform::Windows, "C:/windows/temp/terraform_%RAND%.cmd"),
            Some(_) => return Err("The connection's target_platform must be \"unix\" or \"windows\".".into()),
        };
        let target = Host {
            name: given.host("host").ok_or("The connection's host is empty.")?,
            port: given.port("port")?.unwrap_or(SSH_PORT),
            user: given.text("user").unwrap_or_else(|| "root".into()),
            password: given.text("password"),
            private_key: given.text("private_key"),
            certificate: given.text("certificate"),
            key: given.text("host_key"),
        };
        let route =
            Route { bastion: given.bastion(&target)?, proxy: given.proxy()?, agent: given.agent()?, target, platform };
        // As in OpenTofu, what is not a duration, such as a bare number, counts as the default.
        let timeout = given.text("timeout").and_then(|text| go::duration(&text));
        let timeout = timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.try_into().unwrap_or_default());
        Ok(Self { route, timeout, script_path: given.text("script_path").unwrap_or_else(|| script_path.into()) })
    }

    /// What to tell the user before connecting. It says which secrets there are, and gives none.
    pub fn description(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let bastion = self.route.bastion.iter().map(|host| ("Using configured bastion host...", host));
        for (heading, host) in [("Connecting to remote host via SSH...", &self.route.target)].into_iter().chain(bastion)
        {
            lines.extend([
                heading.into(),
                format!("  Host: {}", host.name),
                format!("  User: {}", host.user),
                format!("  Password: {}", host.password.is_some()),
                format!("  Private key: {}", host.private_key.is_some()),
                format!("  Certificate: {}", host.certificate.is_some()),
                format!("  SSH Agent: {}", self.route.agent.is_some()),
                format!("  Checking Host Key: {}", host.key.is_some()),
            ]);
        }
        lines
    }
}

struct Arguments<'a>(&'a Value);

impl Arguments<'_> {
    /// An empty one counts as not given.
    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name)?.as_str().filter(|text| !text.is_empty()).map(ToString::to_string)
    }

    fn host(&self, name: &str) -> Option<String> {
        Some(self.text(name)?.trim_start_matches('[').trim_end_matches(']').into())
    }

    fn port(&self, name: &str) -> Result<Option<u16>, String> {
        let Some(number) = self.0.get(name).and_then(Value::as_number) else { return Ok(None) };
        match number.to_i64().and_then(|whole| u16::try_from(whole).ok()) {
            Some(port) => Ok((port != 0).then_some(port)),
            None => Err(format!("The connection's {name} must be a whole number from 1 to 65535.")),
        }
    }

    /// What is not said of the bastion is as for the target.
    fn bastion(&self, target: &Host) -> Result<Option<Host>, String> {
        let Some(name) = self.host("bastion_host") else { return Ok(None) };
        let target = target.clone();
        let own_key = self.text("bastion_private_key");
        let same_certificate = target.certificate.filter(|_| own_key.is_none() || own_key == target.private_key);
        Ok(Some(Host {
            name,
            port: self.port("bastion_port")?.unwrap_or(target.port),
            user: self.text("bastion_user").unwrap_or(target.user),
            password: self.text("bastion_password").or(target.password),
            private_key: own_key.or(target.private_key),
            certificate: self.text("bastion_certificate").or(same_certificate),
            key: self.text("bastion_host_key").or(target.key),
        }))
    }

    fn proxy(&self) -> Result<Option<Proxy>, String> {
        let Some(name) = self.host("proxy_host") else { return Ok(None) };
        let is_socks = match self.text("proxy_scheme").as_deref() {
            // The peers use no TLS towards the proxy under either name.
            None | Some("http" | "https") => false,
            Some("socks5") => true,
            Some(_) => return Err("The connection's proxy_scheme must be \"http\", \"https\" or \"socks5\".".into()),
        };
        let port = self.port("proxy_port")?.ok_or("A connection with a proxy_host needs a proxy_port.")?;
        let login =
            self.text("proxy_user_name").map(|user| (user, self.text("proxy_user_password").unwrap_or_default()));
        Ok(Some(Proxy { is_socks, name, port, login }))
    }

    fn agent(&self) -> Result<Option<Agent>, String> {
        match (self.0.get("agent").and_then(Value::as_bool), os::variable("SSH_AUTH_SOCK")) {
            (Some(false), _) | (None, None) => Ok(None),
            (Some(true), None) => Err("The connection has agent = true, but SSH_AUTH_SOCK names no agent.".into()),
            (_, Some(socket)) => Ok(Some(Agent { socket: socket.into(), identity: self.text("agent_identity") })),
        }
    }
}
