//! Reaches a PostgreSQL server from a connection string, in either of libpq's forms, and the `PG*` variables.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use super::tls;
use crate::diagnostic::Result;
use crate::os;
use crate::store::backends::settings::invalid;
use crate::store::slot::{BackendResult, Failure};

pub type Parameters = BTreeMap<String, String>;

const VARIABLES: [(&str, &str); 15] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslrootcert", "PGSSLROOTCERT"),
    // These two are not built, and are read so that they are refused by name.
    ("service", "PGSERVICE"),
    ("passfile", "PGPASSFILE"),
];

/// TLS is required unless it is turned off, as in OpenTofu. The times, in seconds, let a run notice a dead server.
const DEFAULTS: [(&str, &str); 7] = [
    ("host", "localhost"),
    ("port", "5432"),
    ("sslmode", "require"),
    ("application_name", "settle"),
    ("connect_timeout", "30"),
    ("keepalives_idle", "30"),
    ("tcp_user_timeout", "120"),
];

/// The parameters that are for the client. It refuses by name those that it has not built.
const FOR_CLIENT: &str = "user password dbname options application_name sslmode sslnegotiation host hostaddr port \
    connect_timeout tcp_user_timeout keepalives keepalives_idle keepalives_interval keepalives_retries \
    target_session_attrs channel_binding load_balance_hosts service passfile krbsrvname krbspn sslsni sslpassword";
/// These tune the workings of OpenTofu's driver, and change nothing that is stored.
const WITHOUT_EFFECT: [&str; 3] = ["binary_parameters", "disable_prepared_binary_result", "fallback_application_name"];

pub struct Server {
    config: Config,
    tls: MakeRustlsConnect,
    name: String,
}

impl Server {
    pub fn new(conn_str: &str) -> Result<Self> {
        let refuse = |cause| invalid("conn_str", format!("cannot be used: {cause}"));
        let mut parameters =
            parse(conn_str).ok_or_else(|| refuse("it is neither a postgres:// URL nor key=value pairs".into()))?;
        let from_env = VARIABLES.into_iter().filter_map(|(key, variable)| Some((key, os::variable(variable)?)));
        for (key, value) in from_env.chain(DEFAULTS.map(|(key, value)| (key, value.into()))) {
            parameters.entry(key.into()).or_insert(value);
        }
        let tls = MakeRustlsConnect::new(tls::configure(&mut parameters).map_err(refuse)?.config());
        pass_to_server(&mut parameters);
        let escaped = |value: &str| value.replace('\\', "\\\\").replace('\'', "\\'");
        let pairs: String = parameters.iter().map(|(key, value)| format!("{key}='{}' ", escaped(value))).collect();
        let config = pairs.parse().map_err(|error: tokio_postgres::Error| refuse(Failure::from(error).to_string()))?;
        let part = |key| parameters.get(key).map(String::as_str);
        let name = [part("host"), Some(":"), part("port"), Some("/"), part("dbname").or(part("user"))];
        Ok(Self { config, tls, name: name.into_iter().flatten().collect() })
    }

    /// `host:port/database`.
    pub fn name(&self) -> String {
        self.name.clone()
    }

    /// The session ends when the client is dropped.
    pub async fn connect(&self) -> BackendResult<Client> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

/// As in OpenTofu, any other parameter is a setting of the session, such as `search_path`.
fn pass_to_server(parameters: &mut Parameters) {
    parameters.retain(|key, _| !WITHOUT_EFFECT.contains(&&**key));
    let settings: Vec<_> = parameters.extract_if(.., |key, _| !FOR_CLIENT.split(' ').any(|own| own == key)).collect();
    for (key, value) in settings {
        let options = parameters.entry("options".into()).or_default();
        *options += &format!(" -c {key}=");
        for c in value.chars() {
            if c == '\\' || c.is_ascii_whitespace() {
                options.push('\\');
            }
            options.push(c);
        }
    }
}

/// The client library reads both forms too, but refuses the TLS parameters and cannot tell which ones were left out.
fn parse(conn_str: &str) -> Option<Parameters> {
    let is_url = conn_str.starts_with("postgres://") || conn_str.starts_with("postgresql://");
    let mut parameters = if is_url { parse_url(conn_str)? } else { parse_pairs(conn_str)? };
    parameters.retain(|_, value| !value.is_empty());
    parameters
        .keys()
        .all(|key| key.bytes().all(|byte| b"_.".contains(&byte) || byte.is_ascii_alphanumeric()))
        .then_some(parameters)
}

fn parse_url(text: &str) -> Option<Parameters> {
    // The parser refuses a user or a port without a host, as for a socket, so it is given one to drop again.
    const NO_HOST: &str = "no-host.invalid";
    let (scheme, rest) = text.split_once("://")?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (user, address) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let filler = if address.is_empty() || address.starts_with(':') { NO_HOST } else { "" };
    let url = Url::parse(&format!("{scheme}://{user}{filler}{address}{tail}")).ok()?;
    let port = url.port().map(|port| port.to_string()).unwrap_or_default();
    let parts = [
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
        ("host", url.host_str().filter(|_| filler.is_empty()).unwrap_or_default().trim_matches(['[', ']'])),
        ("port", &port),
        ("dbname", url.path().trim_start_matches('/')),
    ];
    let parts = parts.map(|(key, value)| (key.into(), percent_decode_str(value).decode_utf8_lossy().into()));
    Some(parts.into_iter().chain(url.query_pairs().into_owned()).collect())
}

fn parse_pairs(mut text: &str) -> Option<Parameters> {
    let mut parameters = Parameters::new();
    while !text.trim().is_empty() {
        let (key, rest) = text.split_once('=')?;
        let quoted = rest.trim_start().strip_prefix('\'');
        let mut chars = quoted.unwrap_or(rest.trim_start()).chars();
        let mut value = String::new();
        loop {
            match (chars.next(), quoted) {
                (Some('\\'), _) => value.push(chars.next()?),
                (Some('\''), Some(_)) | (None, None) => break,
                (Some(space), None) if space.is_whitespace() => break,
                (plain, _) => value.push(plain?),
            }
        }
        parameters.insert(key.trim().into(), value);
        text = chars.as_str();
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_parameters() {
        let expected = [
            ("dbname", "d"),
            ("host", "::1"),
            ("password", "a '@"),
            ("port", "1"),
            ("sslmode", "disable"),
            ("user", "u"),
        ];
        for text in [
            "postgres://u:a%20'%40@[::1]:1/d?sslmode=disable",
            "postgres://u:a%20'%40@/d?sslmode=disable&host=::1&port=1",
            "postgres://u:a%20'%40@:1/d?sslmode=disable&host=::1",
            r"user=u password = 'a \'@'  host=::1 port=1 dbname=d sslmode=disable options='' ",
        ] {
            assert_eq!(parse(text), Some(expected.map(|(key, value)| (key.into(), value.into())).into()), "{text}");
        }
        for text in ["password='open", "host", "mysql://u:p@h/d?a=b", "postgres://u:p@h:port/d"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
