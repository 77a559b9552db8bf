//! The Vault provider, which takes most of its settings from the environment.

use std::fs;
use std::path::Path;

use super::settings::{Changes, Settings};
use crate::chaos::loopback::http_url;
use crate::chaos::proxy::{Access, Api, Dialect, FRONT_HOST, Fronts};
use crate::diagnostic::Diagnostic;

/// Vault's client obeys these whatever the provider's address is.
const DETOURS: [&str; 3] = ["VAULT_AGENT_ADDR", "VAULT_PROXY_ADDR", "VAULT_HTTP_PROXY"];
/// The ways to log in that ask nobody but Vault.
const LOCAL_LOGINS: [&str; 5] = ["cert", "jwt", "radius", "token_file", "userpass"];

pub fn route(settings: &Settings<'_>, fronts: &dyn Fronts) -> Result<Changes<'static>, Diagnostic> {
    let Some(address) = settings.text_or_env("address", "VAULT_ADDR") else {
        return settings.unrouted("neither its address nor VAULT_ADDR is set");
    };
    settings.require_loopback("address", address)?;
    settings.refuse_if(logs_in_elsewhere(settings), "its login asks another service than Vault")?;
    if let Some(variable) = DETOURS.iter().find(|name| settings.variable(name).is_some()) {
        return settings.unrouted(&format!("{variable} is set"));
    }
    let Some(url) = http_url(address) else {
        return settings.unrouted("its address is not an HTTP URL");
    };

    let api = settings.api(url, Dialect::Vault);
    if api.url.scheme() == "http" {
        return Ok(vec![("address", fronts.front(&api)?.into())]);
    }
    Ok(vec![
        ("address", fronts.front(&Api { access: access(settings)?, ..api })?.into()),
        ("ca_cert_file", fronts.certificate_file()?.into()),
        ("tls_server_name", FRONT_HOST.into()),
    ])
}

fn logs_in_elsewhere(settings: &Settings<'_>) -> bool {
    let names = settings.config.fields().into_iter().flat_map(|fields| fields.iter()).map(|(name, _)| &**name);
    let mut methods =
        names.filter(|name| !settings.each(name).is_empty()).filter_map(|it| it.strip_prefix("auth_login_"));
    // The general block signs its request with AWS's credentials, if that is its method.
    let mut general = settings.each("auth_login").iter();
    methods.any(|method| !LOCAL_LOGINS.contains(&method))
        || general.any(|login| settings.within(login).text("method") == Some("aws"))
}

fn access(settings: &Settings<'_>) -> Result<Access, Diagnostic> {
    let unreadable = |path: &Path, error| settings.invalid(format!("{} cannot be read: {error}", path.display()));
    let read = |path: &Path| fs::read_to_string(path).map_err(|error| unreadable(path, error));

    let roots = if let Some(file) = settings.text_or_env("ca_cert_file", "VAULT_CACERT") {
        Some(read(&settings.path(file))?)
    } else if let Some(pem) = settings.variable("VAULT_CACERT_BYTES") {
        Some(pem.to_owned())
    } else if let Some(dir) = settings.text_or_env("ca_cert_dir", "VAULT_CAPATH").map(|dir| settings.path(dir)) {
        let mut all = Vec::new();
        for entry in walkdir::WalkDir::new(&dir).sort_by_file_name() {
            let entry = entry.map_err(|error| unreadable(&dir, error.into()))?;
            if entry.path().is_file() {
                all.push(read(entry.path())?);
            }
        }
        Some(all.join("\n"))
    } else {
        None
    };

    let block = settings.each("auth_login_cert").first().or(settings.each("client_auth").first());
    let files = match block.map(|block| settings.within(block)) {
        Some(block) => block.text("cert_file").zip(block.text("key_file")),
        None => settings.variable("VAULT_CLIENT_CERT").zip(settings.variable("VAULT_CLIENT_KEY")),
    };
    let identity = match files {
        Some((certificate, key)) => Some((read(&settings.path(certificate))?, read(&settings.path(key))?)),
        None => None,
    };
    Ok(Access {
        roots,
        insecure: settings.flag_or_env("skip_tls_verify", "VAULT_SKIP_VERIFY"),
        server_name: settings.text_or_env("tls_server_name", "VAULT_TLS_SERVER_NAME").map(String::from),
        identity,
    })
}
