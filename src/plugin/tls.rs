//! Mutual TLS between an engine and a plugin, each of which knows the other's certificate byte for byte.
//!
//! The usual checks do not fit, because plugins present a self-signed authority as their own certificate.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// The name that both sides put in their certificates.
pub const HOST: &str = "localhost";

static CRYPTO: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::aws_lc_rs::default_provider()));

/// This process's key, which never leaves its memory.
static OWN: LazyLock<rcgen::CertifiedKey<rcgen::KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed([HOST.to_owned()]).expect("the host name is valid"));

pub fn certificate() -> &'static rcgen::Certificate {
    &OWN.cert
}

fn own_key() -> PrivateKeyDer<'static> {
    PrivatePkcs8KeyDer::from(OWN.signing_key.serialize_der()).into()
}

pub fn connector(server: CertificateDer<'static>) -> Result<TlsConnector, Error> {
    let mut config = rustls::ClientConfig::builder_with_provider(CRYPTO.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Pinned(server)))
        .with_client_auth_cert(vec![certificate().der().clone()], own_key())?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok(Arc::new(config).into())
}

pub fn acceptor(client: CertificateDer<'static>) -> Result<TlsAcceptor, Error> {
    let mut config = rustls::ServerConfig::builder_with_provider(CRYPTO.clone())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(Arc::new(Pinned(client)))
        .with_single_cert(vec![certificate().der().clone()], own_key())?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok(Arc::new(config).into())
}

/// Accepts the one peer that presents this certificate and proves that it holds the key.
#[derive(Debug)]
struct Pinned(CertificateDer<'static>);

impl Pinned {
    fn check(&self, presented: &CertificateDer<'_>) -> Result<(), Error> {
        if *presented == self.0 { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }
}

/// The methods that the two verifier traits have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls12_signature(message, certificate, signature, &CRYPTO.signature_verification_algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, certificate, signature, &CRYPTO.signature_verification_algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            CRYPTO.signature_verification_algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(presented).map(|()| ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(presented).map(|()| ClientCertVerified::assertion())
    }

    verify_signatures!();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_side_accepts_only_the_certificate_that_it_was_told_of() {
        let own = certificate().der();
        let other = rcgen::generate_simple_self_signed([HOST.to_owned()]).unwrap().cert;
        for (server, client, accepted) in [(own, own, true), (other.der(), own, false), (own, other.der(), false)] {
            let (near, far) = tokio::io::duplex(1 << 16);
            let connect = connector(server.clone()).unwrap().connect(HOST.try_into().unwrap(), near);
            let (connected, served) = tokio::join!(connect, acceptor(client.clone()).unwrap().accept(far));
            assert_eq!(connected.is_ok() && served.is_ok(), accepted);
        }
    }
}
