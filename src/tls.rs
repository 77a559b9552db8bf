//! Which servers a TLS client trusts, and how it proves who it is.
//!
//! Go, and so OpenTofu, accepts some certificates that the rules of the public web do not: a server's own given as the
//! root, and those of X.509 version 1, which `openssl x509 -req` long made. Private servers have both.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::{Certificate, Version};

#[derive(Clone, Default)]
pub struct Tls {
    pub trust: Trust,
    pub name: Name,
    pub identity: Option<Identity>,
}

#[derive(Clone, Debug, Default)]
pub enum Trust {
    /// The system's roots, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
    #[default]
    System,
    Roots(Vec<CertificateDer<'static>>),
    Anyone,
}

/// The name that the server's certificate must have.
#[derive(Clone, Debug, Default)]
pub enum Name {
    #[default]
    Host,
    Other(ServerName<'static>),
    Any,
}

/// A client's certificate and its key.
#[derive(Clone)]
pub struct Identity(Arc<CertifiedKey>);

fn provider() -> Arc<CryptoProvider> {
    Arc::new(crypto::aws_lc_rs::default_provider())
}

fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|found| !found.is_empty())
}

impl Trust {
    /// `None` if the text holds no certificate.
    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        certificates(pem).map(Self::Roots)
    }
}

impl Identity {
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Option<Self> {
        let key = provider().key_provider.load_private_key(PrivateKeyDer::from_pem_slice(key).ok()?).ok()?;
        Some(Self(Arc::new(CertifiedKey::new(certificates(certificate)?, key))))
    }
}

impl Tls {
    pub fn config(self) -> ClientConfig {
        let provider = provider();
        let verifier =
            Verifier { trust: self.trust, name: self.name, provider: provider.clone(), by_web_rules: OnceLock::new() };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        match self.identity {
            Some(Identity(key)) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        }
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    name: Name,
    provider: Arc<CryptoProvider>,
    /// Made at the first handshake, since reading the system's roots takes time.
    by_web_rules: OnceLock<Result<Arc<dyn ServerCertVerifier>, Error>>,
}

impl Verifier {
    fn by_web_rules(&self) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        let Trust::Roots(roots) = &self.trust else {
            return Ok(Arc::new(rustls_platform_verifier::Verifier::new(self.provider.clone())?));
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(store), self.provider.clone()).build();
        Ok(verifier.map_err(|error| Error::General(error.to_string()))?)
    }

    /// Whether the certificate is a root itself, or is of version 1 and signed by one.
    fn is_vouched_for(&self, der: &CertificateDer<'_>, leaf: &Certificate) -> bool {
        let roots = match &self.trust {
            Trust::Roots(roots) => roots.clone(),
            _ => rustls_native_certs::load_native_certs().certs,
        };
        if roots.contains(der) {
            return true;
        }
        let (Version::V1, Ok(signed)) = (leaf.tbs_certificate.version, leaf.tbs_certificate.to_der()) else {
            return false;
        };
        let mut algorithms = self.provider.signature_verification_algorithms.all.to_vec();
        algorithms.retain(|algorithm| is_algorithm(&leaf.signature_algorithm, &algorithm.signature_alg_id()));
        let roots = roots.iter().filter_map(|root| Certificate::from_der(root).ok());
        roots.map(|root| root.tbs_certificate).any(|root| {
            root.subject == leaf.tbs_certificate.issuer
                && has_signed(&root.subject_public_key_info, &algorithms, &signed, leaf.signature.raw_bytes())
        })
    }
}

fn is_algorithm(found: &AlgorithmIdentifierOwned, expected: &[u8]) -> bool {
    let mut encoded = Vec::new();
    found.encode_value(&mut encoded).is_ok() && encoded == expected
}

fn has_signed(
    key: &SubjectPublicKeyInfoOwned,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    algorithms.iter().any(|algorithm| {
        is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    })
}

/// The key of a certificate of version 1, which rustls cannot read.
fn version_1_key(der: &CertificateDer<'_>) -> Option<SubjectPublicKeyInfoOwned> {
    let contents = Certificate::from_der(der).ok()?.tbs_certificate;
    (contents.version == Version::V1).then_some(contents.subject_public_key_info)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if matches!(self.trust, Trust::Anyone) {
            return Ok(ServerCertVerified::assertion());
        }
        let name = if let Name::Other(name) = &self.name { name } else { host };
        let checks_name = !matches!(self.name, Name::Any);
        let by_web_rules = self.by_web_rules.get_or_init(|| self.by_web_rules()).clone()?;
        let refusal = match by_web_rules.verify_server_cert(der, intermediates, name, ocsp, now) {
            // The name is checked last, so the chain is good.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !checks_name => return Ok(ServerCertVerified::assertion()),
            Err(refusal) => refusal,
            accepted => return accepted,
        };

        let leaf = Certificate::from_der(der).ok().filter(|leaf| self.is_vouched_for(der, leaf)).ok_or(refusal)?;
        let validity = leaf.tbs_certificate.validity;
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet.into());
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired.into());
        }
        if checks_name {
            // Version 1 has no place for a host's name.
            let parsed = ParsedCertificate::try_from(der).map_err(|_| CertificateError::NotValidForName)?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let supported = &self.provider.signature_verification_algorithms;
        let Some(key) = version_1_key(leaf) else {
            return crypto::verify_tls12_signature(message, leaf, signed, supported);
        };
        match supported.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme) {
            Some((_, algorithms)) if has_signed(&key, algorithms, message, signed.signature()) => {
                Ok(HandshakeSignatureValid::assertion())
            }
            _ => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let supported = &self.provider.signature_verification_algorithms;
        match version_1_key(leaf).and_then(|key| key.to_der().ok()) {
            Some(key) => crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, supported),
            None => crypto::verify_tls13_signature(message, leaf, signed, supported),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    /// As `openssl req -x509` makes it: marked as an authority.
    fn self_signed(from_year: i32, to_year: i32) -> CertificateDer<'static> {
        let mut parameters = CertificateParams::new(["state.test".into()]).unwrap();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.not_before = date_time_ymd(from_year, 1, 1);
        parameters.not_after = date_time_ymd(to_year, 1, 1);
        parameters.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    #[test]
    fn a_server_that_is_its_own_root_still_needs_its_name_and_its_dates() {
        let (good, expired, early) = (self_signed(2000, 3000), self_signed(2000, 2001), self_signed(2999, 3000));
        for (leaf, root, host, accepted) in [
            (&good, &good, "state.test", true),
            (&good, &good, "other.test", false),
            (&good, &self_signed(2000, 3000), "state.test", false),
            (&expired, &expired, "state.test", false),
            (&early, &early, "state.test", false),
        ] {
            let trust = Trust::Roots(vec![root.clone()]);
            let verifier = Verifier { trust, name: Name::Host, provider: provider(), by_web_rules: OnceLock::new() };
            let outcome = verifier.verify_server_cert(leaf, &[], &host.try_into().unwrap(), &[], UnixTime::now());
            assert_eq!(outcome.is_ok(), accepted, "{host}: {outcome:?}");
        }
    }
}
