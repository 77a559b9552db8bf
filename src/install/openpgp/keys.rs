//! Public keys with their subkeys, and which of those may sign.

use super::algorithms::{Hash, PublicKey};
use super::packets::{self, Problem, Reader, Result};
use super::signature::{self, Signature, kind};

const PRIMARY_KEY_TAG: u8 = 6;
const SUBKEY_TAG: u8 = 14;
const ID_BYTES: usize = 8;

/// A primary key or a subkey.
pub struct Key<'a> {
    /// As signatures cover it.
    framed: Vec<u8>,
    pub fingerprint: Vec<u8>,
    /// A key that cannot be used matters only if a signature needs it.
    pub public: Result<PublicKey<'a>>,
    /// The signatures that follow it, unread.
    signatures: Vec<&'a [u8]>,
}

pub struct Certificate<'a> {
    pub primary: Key<'a>,
    pub subkeys: Vec<Key<'a>>,
}

pub fn read(bytes: &[u8]) -> Result<Vec<Certificate<'_>>> {
    let mut certificates: Vec<Certificate> = Vec::new();
    for packet in packets::split(bytes)? {
        match (packet.tag, certificates.last_mut()) {
            (PRIMARY_KEY_TAG, _) => {
                certificates.push(Certificate { primary: Key::read(packet.body)?, subkeys: Vec::new() })
            }
            (SUBKEY_TAG, Some(certificate)) => certificate.subkeys.push(Key::read(packet.body)?),
            (signature::TAG, Some(Certificate { primary, subkeys })) => {
                // Wherever it stands, this concerns the primary key.
                let revokes_all = signature::kind_of(packet.body) == Some(kind::KEY_REVOCATION);
                subkeys.last_mut().filter(|_| !revokes_all).unwrap_or(primary).signatures.push(packet.body);
            }
            _ => {}
        }
    }
    if certificates.is_empty() { Err(Problem::Malformed("it holds no public key")) } else { Ok(certificates) }
}

impl<'a> Key<'a> {
    fn read(body: &'a [u8]) -> Result<Self> {
        let length = u16::try_from(body.len()).map_err(|_| Problem::Malformed("a key in it is too long"))?;
        let framed = [&[0x99], &length.to_be_bytes()[..], body].concat();
        let mut fields = Reader(body);
        let (version, _created, algorithm) = (fields.byte()?, fields.take(4)?, fields.byte()?);
        let public = match version {
            4 => PublicKey::read(algorithm, &mut fields),
            _ => Err(Problem::Unsupported(format!("OpenPGP keys of version {version}"))),
        };
        Ok(Self { fingerprint: Hash::Sha1.of(&framed).as_ref().into(), framed, public, signatures: Vec::new() })
    }

    pub fn id(&self) -> String {
        hex::encode_upper(&self.fingerprint[self.fingerprint.len() - ID_BYTES..])
    }

    /// A revocation is believed unchecked, since it may be by a key that we lack, and can only make us refuse.
    pub fn is_revoked(&self) -> bool {
        let mut kinds = self.signatures.iter().filter_map(|body| signature::kind_of(body));
        kinds.any(|each| each == kind::KEY_REVOCATION || each == kind::SUBKEY_REVOCATION)
    }

    pub fn has_made(&self, signature: &Signature, signed: &[u8]) -> Result<bool> {
        signature.is_by(self.public.as_ref().map_err(Clone::clone)?, signed)
    }

    /// Whether the newest binding by this primary key lets `subkey` sign, and the subkey has agreed to it.
    pub fn delegates_to(&self, subkey: &Key) -> Result<bool> {
        let both = [&self.framed[..], &subkey.framed].concat();
        let mut bindings = Vec::new();
        for body in subkey.signatures.iter().filter(|body| signature::kind_of(body) == Some(kind::SUBKEY_BINDING)) {
            let binding = Signature::read(body)?;
            if self.has_made(&binding, &both)? {
                bindings.push(binding);
            }
        }
        let newest = bindings.into_iter().max_by_key(Signature::created);
        // Without its consent, anybody could claim another's subkey, and all that it has signed.
        let Some(consent) = newest.filter(Signature::allows_signing).and_then(|it| it.embedded()).transpose()? else {
            return Ok(false);
        };
        Ok(consent.kind == kind::PRIMARY_KEY_BINDING && subkey.has_made(&consent, &both)?)
    }
}
