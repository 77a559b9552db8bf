//! Decides whether a host is the one that the configuration means.

use std::borrow::Cow;

use russh::Preferred;
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::{Algorithm, HashAlg, PublicKey, PublicKeyOrCertificate};

use super::route::{Host, SshError};

#[derive(Clone)]
pub struct HostKey {
    key: PublicKey,
    host_name: String,
}

impl HostKey {
    pub fn of(host: &Host) -> Result<Option<Self>, SshError> {
        let Some(text) = &host.key else { return Ok(None) };
        let key = PublicKey::from_openssh(text.trim()).map_err(|error| {
            host.unusable("host key", format!("it must be one public key, as in a .pub file ({error})"))
        })?;
        Ok(Some(Self { key, host_name: host.name.clone() }))
    }

    /// A host has several keys, and shows the first kind that is asked for.
    pub fn asking_for_key(&self) -> Preferred {
        let is_wanted = |algorithm: &Algorithm| match algorithm {
            Algorithm::Rsa { .. } => self.key.algorithm().is_rsa(),
            other => *other == self.key.algorithm(),
        };
        let mut algorithms = Preferred::DEFAULT.key.to_vec();
        algorithms.sort_by_key(|algorithm| !is_wanted(algorithm));
        Preferred { key: Cow::Owned(algorithms), ..Preferred::DEFAULT }
    }

    pub fn asking_for_certificate() -> Preferred {
        Preferred { host_key_certificates: Preferred::DEFAULT.key, ..Preferred::DEFAULT }
    }

    pub fn accepts(&self, shown: &PublicKeyOrCertificate) -> bool {
        match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } => key.key_data() == self.key.key_data(),
            PublicKeyOrCertificate::Certificate(certificate) => {
                let names = certificate.valid_principals();
                // `validate` checks the signature, the signer and the dates, and leaves the rest to us.
                certificate.validate([&self.key.fingerprint(HashAlg::Sha256)]).is_ok()
                    && certificate.cert_type() == CertType::Host
                    && certificate.critical_options().is_empty()
                    && (names.is_empty() || names.contains(&self.host_name))
            }
        }
    }
}
