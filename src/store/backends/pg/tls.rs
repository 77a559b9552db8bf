//! The TLS that libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey` ask for.

use super::connection::Parameters;
use crate::tls::{Identity, Name, Tls, Trust};

/// Takes the TLS parameters out, and leaves an `sslmode` that says only whether to use TLS.
pub fn configure(parameters: &mut Parameters) -> Result<Tls, String> {
    let [mut mode, roots, certificate, key, inline] =
        ["sslmode", "sslrootcert", "sslcert", "sslkey", "sslinline"].map(|key| parameters.remove(key));
    // A server does not offer TLS on a Unix socket.
    if parameters.get("host").is_some_and(|host| host.starts_with('/')) {
        mode = Some("disable".into());
    }
    let mode = mode.unwrap_or_default();
    let (transport, verifies) = match &*mode {
        "disable" | "prefer" => (&*mode, false),
        "require" => ("require", roots.is_some()),
        "verify-ca" | "verify-full" => ("require", true),
        _ => return Err(format!("sslmode {mode:?} is not one of disable, prefer, require, verify-ca and verify-full")),
    };
    parameters.insert("sslmode".into(), transport.into());

    let pem = |given: &str| match inline.as_deref() {
        Some("true") => Ok(given.into()),
        _ => std::fs::read(given).map_err(|error| format!("{given}: {error}")),
    };
    let trust = match roots.as_deref() {
        _ if !verifies => Trust::Anyone,
        None | Some("system") => Trust::System,
        Some(roots) => Trust::from_pem(&pem(roots)?).ok_or("sslrootcert holds no certificate in PEM form")?,
    };
    let identity = match (certificate, key) {
        (Some(certificate), Some(key)) => {
            Some(Identity::from_pem(&pem(&certificate)?, &pem(&key)?).ok_or("sslcert or sslkey is not in PEM form")?)
        }
        (None, None) => None,
        _ => return Err("sslcert and sslkey must be given together".into()),
    };
    Ok(Tls { trust, name: if mode == "verify-full" { Name::Host } else { Name::Any }, identity })
}
