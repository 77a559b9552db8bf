//! A signature's packet: what it claims, and the bytes that it covers.

use super::algorithms::{Hash, PublicKey};
use super::packets::{Problem, Reader, Result};

pub const TAG: u8 = 2;

/// What a signature says of the bytes that it covers.
pub mod kind {
    pub const BINARY: u8 = 0x00;
    pub const TEXT: u8 = 0x01;
    pub const SUBKEY_BINDING: u8 = 0x18;
    pub const PRIMARY_KEY_BINDING: u8 = 0x19;
    pub const KEY_REVOCATION: u8 = 0x20;
    pub const SUBKEY_REVOCATION: u8 = 0x28;
}

const CREATED: u8 = 2;
const ISSUER_ID: u8 = 16;
const KEY_FLAGS: u8 = 27;
const EMBEDDED_SIGNATURE: u8 = 32;
const ISSUER_FINGERPRINT: u8 = 33;
/// The two times of expiry, which are passed over on purpose.
const EXPIRIES: [u8; 2] = [3, 9];
/// A signature with any other critical subpacket must not be believed.
const UNDERSTOOD: [u8; 7] =
    [CREATED, ISSUER_ID, KEY_FLAGS, EMBEDDED_SIGNATURE, ISSUER_FINGERPRINT, EXPIRIES[0], EXPIRIES[1]];

/// Among the key flags.
const MAY_SIGN: u8 = 0x02;

struct Subpacket<'a> {
    kind: u8,
    is_critical: bool,
    body: &'a [u8],
}

pub struct Signature<'a> {
    pub kind: u8,
    algorithm: u8,
    hash: u8,
    /// The start of the packet, which the signature covers too.
    covered: &'a [u8],
    hashed: Vec<Subpacket<'a>>,
    /// Anybody can change these.
    unhashed: Vec<Subpacket<'a>>,
    numbers: &'a [u8],
}

fn subpackets<'a>(packet: &mut Reader<'a>) -> Result<Vec<Subpacket<'a>>> {
    let length = packet.number(2)?;
    let mut area = Reader(packet.take(length)?);
    let mut all = Vec::new();
    while !area.0.is_empty() {
        let length = area.length()?;
        let mut subpacket = Reader(area.take(length)?);
        let kind = subpacket.byte()?;
        all.push(Subpacket { kind: kind & 0x7f, is_critical: kind & 0x80 != 0, body: subpacket.0 });
    }
    Ok(all)
}

/// The kind of any version of signature, even one that cannot be checked.
pub fn kind_of(body: &[u8]) -> Option<u8> {
    match body {
        [2 | 3, _, kind, ..] | [(4..), kind, ..] => Some(*kind),
        _ => None,
    }
}

impl<'a> Signature<'a> {
    pub fn read(body: &'a [u8]) -> Result<Self> {
        let mut packet = Reader(body);
        let version = packet.byte()?;
        if version != 4 {
            return Err(Problem::Unsupported(format!("OpenPGP signatures of version {version}")));
        }
        let (kind, algorithm, hash) = (packet.byte()?, packet.byte()?, packet.byte()?);
        let hashed = subpackets(&mut packet)?;
        let covered = &body[..body.len() - packet.0.len()];
        let unhashed = subpackets(&mut packet)?;
        let _start_of_digest = packet.take(2)?;
        Ok(Self { kind, algorithm, hash, covered, hashed, unhashed, numbers: packet.0 })
    }

    fn vouched(&self, kind: u8) -> Option<&'a [u8]> {
        self.hashed.iter().rfind(|each| each.kind == kind).map(|each| each.body)
    }

    /// For what is checked in another way, and so need not be covered.
    fn anywhere(&self, kind: u8) -> Option<&'a [u8]> {
        self.vouched(kind).or_else(|| self.unhashed.iter().rfind(|each| each.kind == kind).map(|each| each.body))
    }

    pub fn hash(&self) -> Result<Hash> {
        Hash::numbered(self.hash)
    }

    /// Big-endian seconds, which sort as the times do.
    pub fn created(&self) -> Option<&'a [u8]> {
        self.vouched(CREATED)
    }

    /// False if it names another key as its maker.
    pub fn may_be_from(&self, fingerprint: &[u8]) -> bool {
        let named = self.anywhere(ISSUER_FINGERPRINT).and_then(|body| body.get(1..)).or(self.anywhere(ISSUER_ID));
        named.is_none_or(|named| fingerprint.ends_with(named))
    }

    /// Of a subkey's binding.
    pub fn allows_signing(&self) -> bool {
        self.vouched(KEY_FLAGS).is_none_or(|flags| flags.first().is_some_and(|first| first & MAY_SIGN != 0))
    }

    pub fn embedded(&self) -> Option<Result<Self>> {
        self.anywhere(EMBEDDED_SIGNATURE).map(Self::read)
    }

    pub fn is_by(&self, key: &PublicKey, signed: &[u8]) -> Result<bool> {
        if let Some(unknown) = self.hashed.iter().find(|each| each.is_critical && !UNDERSTOOD.contains(&each.kind)) {
            return Err(Problem::Unsupported(format!("OpenPGP signatures with critical subpacket {}", unknown.kind)));
        }
        let length = u32::try_from(self.covered.len()).expect("its subpackets have a length of two bytes");
        let message = [signed, self.covered, &[4, 0xff], &length.to_be_bytes()].concat();
        key.verifies(self.algorithm, self.hash()?, &message, Reader(self.numbers))
    }
}
