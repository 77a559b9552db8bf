//! Checks a detached OpenPGP signature, which is all that a registry asks of OpenPGP.
//!
//! Invariant: a document passes only with a signature of it that verifies under a given key, or under a subkey bound to
//! one, and neither is revoked. Expiry does not count, or old releases would stop installing.

mod algorithms;
mod keys;
mod packets;
mod signature;
#[cfg(test)]
mod tests;

use self::algorithms::Hash;
use self::keys::{Certificate, Key};
use self::packets::Problem;
use self::signature::{Signature, kind};
use super::error::{Error, Result};

/// The id of the primary key that vouches for `document`. Any one of the signatures in the file will do.
pub fn signer(armored_keys: &[&str], document: &[u8], signature_file: &[u8]) -> Result<String> {
    let packets = packets::split(signature_file).map_err(|problem| explained("signature", problem))?;
    let signatures: Vec<_> = packets.iter().filter(|packet| packet.tag == signature::TAG).collect();
    if signatures.is_empty() {
        return Err(explained("signature", Problem::Malformed("it holds none")));
    }

    // What is wrong with one key or one signature is said only if no other will do.
    let mut failure = Error::Unverified("the checksums are not signed by any key that the registry gives".into());
    let rings: Vec<_> = armored_keys.iter().map(|text| packets::dearmor(text)).collect();
    let mut certificates = Vec::new();
    for ring in &rings {
        match ring.as_deref().map_err(Clone::clone).and_then(keys::read) {
            Ok(ring) => certificates.extend(ring),
            Err(problem) => failure = explained("key", problem),
        }
    }
    for packet in signatures {
        for (primary, key) in every_key(&certificates) {
            match vouches(primary, key, packet.body, document) {
                Ok(false) => {}
                Ok(true) => match [primary, key].into_iter().find(|each| is_revoked(each, &certificates)) {
                    None => return Ok(primary.id()),
                    Some(revoked) => {
                        let id = revoked.id();
                        failure = Error::Unverified(format!("the checksums are signed by key {id}, which is revoked"));
                    }
                },
                Err(problem) => failure = explained("signature or key", problem),
            }
        }
    }
    Err(failure)
}

/// Each key, subkeys included, after its primary key.
fn every_key<'c, 'a>(certificates: &'c [Certificate<'a>]) -> impl Iterator<Item = (&'c Key<'a>, &'c Key<'a>)> {
    certificates
        .iter()
        .flat_map(|each| [&each.primary].into_iter().chain(&each.subkeys).map(|key| (&each.primary, key)))
}

/// A registry may list a key twice, as it was before and after its revocation.
fn is_revoked(key: &Key, certificates: &[Certificate]) -> bool {
    every_key(certificates).any(|(_, copy)| copy.fingerprint == key.fingerprint && copy.is_revoked())
}

fn vouches(primary: &Key, key: &Key, signature: &[u8], document: &[u8]) -> packets::Result<bool> {
    let signature = Signature::read(signature)?;
    if !signature.may_be_from(&key.fingerprint) {
        return Ok(false);
    }
    // Two documents can be made to share a SHA-1 digest. That does not help to forge a binding, which the owner writes.
    if signature.hash()? == Hash::Sha1 {
        return Err(Problem::Unsupported("OpenPGP signatures with SHA-1".into()));
    }
    let is_signed = match signature.kind {
        kind::BINARY => key.has_made(&signature, document)?,
        kind::TEXT => key.has_made(&signature, &with_crlf(document))?,
        _ => false,
    };
    Ok(is_signed && (std::ptr::eq(key, primary) || primary.delegates_to(key)?))
}

fn with_crlf(text: &[u8]) -> Vec<u8> {
    let mut canonical = Vec::with_capacity(text.len());
    for &byte in text {
        if byte == b'\n' && canonical.last() != Some(&b'\r') {
            canonical.push(b'\r');
        }
        canonical.push(byte);
    }
    canonical
}

fn explained(what: &str, problem: Problem) -> Error {
    match problem {
        Problem::Malformed(cause) => Error::Unverified(format!("the registry's {what} cannot be read: {cause}")),
        Problem::Unsupported(what) => Error::Unsupported(what),
    }
}
