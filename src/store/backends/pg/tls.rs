//! The TLS that libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey` ask for.

use std::fmt::Display;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::connection::Parameters;

/// Takes the TLS parameters out, and leaves an `sslmode` that says only whether to use TLS.
pub fn configure(parameters: &mut Parameters) -> Result<ClientConfig, String> {
    let [mut mode, roots, certificate, key] =
        ["sslmode", "sslrootcert", "sslcert", "sslkey"].map(|key| parameters.remove(key));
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

    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let chain = verifies.then(|| chain_verifier(roots.as_deref(), provider.clone())).transpose()?;
    let verifier = Verifier { chain, checks_name: mode == "verify-full", provider: provider.clone() };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(about("TLS"))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    match (certificate, key) {
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(&key).map_err(about(&key))?;
            builder.with_client_auth_cert(certificates(&certificate)?, key).map_err(about(&certificate))
        }
        (None, None) => Ok(builder.with_no_client_auth()),
        _ => Err("sslcert and sslkey must be given together".into()),
    }
}

fn about<E: Display>(subject: &str) -> impl Fn(E) -> String {
    move |error| format!("{subject}: {error}")
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(about(path))
}

fn chain_verifier(roots: Option<&str>, provider: Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>, String> {
    let Some(path) = roots.filter(|&path| path != "system") else {
        return Ok(Arc::new(
            rustls_platform_verifier::Verifier::new(provider).map_err(about("the system's certificates"))?,
        ));
    };
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates(path)?);
    Ok(WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider).build().map_err(about(path))?)
}

#[derive(Debug)]
struct Verifier {
    /// `None` accepts any certificate, as `require` does.
    chain: Option<Arc<dyn ServerCertVerifier>>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(chain) = &self.chain else { return Ok(ServerCertVerified::assertion()) };
        match chain.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // The name is checked last, so the chain is good.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            other => other,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, leaf, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, leaf, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
