//! The arithmetic of checking a signature: from OpenPGP's numbers and layouts to those of `aws-lc-rs`.

use aws_lc_rs::digest;
use aws_lc_rs::signature::{self as lc, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use dashu_int::UBig;
use dashu_int::fast_div::ConstDivisor;

use super::packets::{Problem, Reader, Result};

const RSA: u8 = 1;
const RSA_SIGN_ONLY: u8 = 3;
const DSA: u8 = 17;
const ECDSA: u8 = 19;
const EDDSA: u8 = 22;

/// Of an RSA modulus or a DSA prime. Less is too weak, and more would let a key cost any time to check.
const KEY_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;
/// Of a DSA subgroup.
const SUBGROUP_BITS: std::ops::RangeInclusive<usize> = 224..=256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hash {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Clone, Copy)]
pub enum Curve {
    P256,
    P384,
    P521,
}

pub enum PublicKey<'a> {
    Rsa { n: &'a [u8], e: &'a [u8] },
    Dsa { p: UBig, q: UBig, g: UBig, y: UBig },
    Ecdsa { curve: Curve, point: &'a [u8] },
    Ed25519 { point: &'a [u8] },
}

impl Hash {
    pub fn numbered(number: u8) -> Result<Self> {
        let name = match number {
            2 => return Ok(Self::Sha1),
            8 => return Ok(Self::Sha256),
            9 => return Ok(Self::Sha384),
            10 => return Ok(Self::Sha512),
            1 => "MD5".into(),
            3 => "RIPEMD-160".into(),
            11 => "SHA-224".into(),
            12 | 14 => "SHA-3".into(),
            _ => format!("hash algorithm {number}"),
        };
        Err(Problem::Unsupported(format!("OpenPGP signatures with {name}")))
    }

    pub fn of(self, message: &[u8]) -> digest::Digest {
        let algorithm = match self {
            Self::Sha1 => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        };
        digest::digest(algorithm, message)
    }
}

impl<'a> PublicKey<'a> {
    /// `fields` is the rest of a key's packet.
    pub fn read(algorithm: u8, fields: &mut Reader<'a>) -> Result<Self> {
        let unsupported = |what: &str| Err(Problem::Unsupported(format!("OpenPGP keys with {what}")));
        match algorithm {
            RSA | RSA_SIGN_ONLY => {
                let (n, e) = (fields.integer()?, fields.integer()?);
                if KEY_BITS.contains(&bits(n)) {
                    Ok(Self::Rsa { n, e })
                } else {
                    unsupported(&format!("{}-bit RSA", bits(n)))
                }
            }
            DSA => {
                let numbers @ [p, q, ..] = [fields.integer()?, fields.integer()?, fields.integer()?, fields.integer()?];
                if !KEY_BITS.contains(&bits(p)) || !SUBGROUP_BITS.contains(&bits(q)) {
                    return unsupported(&format!("{}-bit DSA and a {}-bit subgroup", bits(p), bits(q)));
                }
                let [p, q, g, y] = numbers.map(UBig::from_be_bytes);
                Ok(Self::Dsa { p, q, g, y })
            }
            ECDSA | EDDSA => {
                let length = fields.number(1)?;
                let (identifier, point) = (hex::encode(fields.take(length)?), fields.integer()?);
                match (algorithm, &*identifier, point) {
                    (ECDSA, "2a8648ce3d030107", _) => Ok(Self::Ecdsa { curve: Curve::P256, point }),
                    (ECDSA, "2b81040022", _) => Ok(Self::Ecdsa { curve: Curve::P384, point }),
                    (ECDSA, "2b81040023", _) => Ok(Self::Ecdsa { curve: Curve::P521, point }),
                    (EDDSA, "2b06010401da470f01", [0x40, point @ ..]) => Ok(Self::Ed25519 { point }),
                    (_, "2b8104000a", _) => unsupported("the curve secp256k1"),
                    (_, "2b6571", _) => unsupported("the curve Ed448"),
                    _ if identifier.starts_with("2b24030302080101") => unsupported("a Brainpool curve"),
                    _ => unsupported(&format!("the curve whose OID is {identifier} in hex")),
                }
            }
            27 => unsupported("Ed25519 in the layout of RFC 9580"),
            28 => unsupported("the curve Ed448"),
            _ => unsupported(&format!("public-key algorithm {algorithm}")),
        }
    }

    /// `fields` is the rest of a signature's packet, which says that it was made with `algorithm`.
    pub fn verifies(&self, algorithm: u8, hash: Hash, message: &[u8], mut fields: Reader) -> Result<bool> {
        Ok(match (self, algorithm) {
            (Self::Rsa { n, e }, RSA | RSA_SIGN_ONLY) => {
                let parameters = match hash {
                    Hash::Sha1 => &lc::RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY,
                    Hash::Sha256 => &lc::RSA_PKCS1_2048_8192_SHA256,
                    Hash::Sha384 => &lc::RSA_PKCS1_2048_8192_SHA384,
                    Hash::Sha512 => &lc::RSA_PKCS1_2048_8192_SHA512,
                };
                RsaPublicKeyComponents { n, e }
                    .verify(parameters, message, &padded(fields.integer()?, n.len())?)
                    .is_ok()
            }
            (Self::Dsa { p, q, g, y }, DSA) => {
                let signature = [fields.integer()?, fields.integer()?].map(UBig::from_be_bytes);
                dsa_verifies([p, q, g, y], hash.of(message).as_ref(), signature)
            }
            (Self::Ecdsa { curve, point }, ECDSA) => {
                let signature = der_pair(fields.integer()?, fields.integer()?)?;
                UnparsedPublicKey::new(ecdsa(*curve, hash)?, point).verify(message, &signature).is_ok()
            }
            // Here it is the digest that is signed.
            (Self::Ed25519 { point }, EDDSA) => {
                let signature = [padded(fields.integer()?, 32)?, padded(fields.integer()?, 32)?].concat();
                UnparsedPublicKey::new(&lc::ED25519, point).verify(hash.of(message).as_ref(), &signature).is_ok()
            }
            _ => false,
        })
    }
}

fn bits(integer: &[u8]) -> usize {
    integer.first().map_or(0, |first| integer.len() * 8 - first.leading_zeros() as usize)
}

const TOO_LARGE: Problem = Problem::Malformed("a number in it is too large");

/// With the leading zeros that OpenPGP drops.
fn padded(integer: &[u8], length: usize) -> Result<Vec<u8>> {
    Ok([&vec![0; length.checked_sub(integer.len()).ok_or(TOO_LARGE)?], integer].concat())
}

fn ecdsa(curve: Curve, hash: Hash) -> Result<&'static dyn VerificationAlgorithm> {
    Ok(match (curve, hash) {
        (_, Hash::Sha1) => return Err(Problem::Unsupported("OpenPGP signatures with ECDSA and SHA-1".into())),
        (Curve::P256, Hash::Sha256) => &lc::ECDSA_P256_SHA256_ASN1,
        (Curve::P256, Hash::Sha384) => &lc::ECDSA_P256_SHA384_ASN1,
        (Curve::P256, Hash::Sha512) => &lc::ECDSA_P256_SHA512_ASN1,
        (Curve::P384, Hash::Sha256) => &lc::ECDSA_P384_SHA256_ASN1,
        (Curve::P384, Hash::Sha384) => &lc::ECDSA_P384_SHA384_ASN1,
        (Curve::P384, Hash::Sha512) => &lc::ECDSA_P384_SHA512_ASN1,
        (Curve::P521, Hash::Sha256) => &lc::ECDSA_P521_SHA256_ASN1,
        (Curve::P521, Hash::Sha384) => &lc::ECDSA_P521_SHA384_ASN1,
        (Curve::P521, Hash::Sha512) => &lc::ECDSA_P521_SHA512_ASN1,
    })
}

/// An ASN.1 sequence of two positive integers.
fn der_pair(r: &[u8], s: &[u8]) -> Result<Vec<u8>> {
    let element = |tag: u8, content: &[u8]| {
        let length = u8::try_from(content.len()).map_err(|_| TOO_LARGE)?;
        let header: &[u8] = if length < 0x80 { &[tag, length] } else { &[tag, 0x81, length] };
        Ok([header, content].concat())
    };
    let integer = |bytes: &[u8]| element(0x02, &padded(bytes, bits(bytes) / 8 + 1)?);
    element(0x30, &[integer(r)?, integer(s)?].concat())
}

/// As in FIPS 186-4, section 4.7. `aws-lc-rs` has no DSA, and since every number here is public, timing gives nothing away.
fn dsa_verifies([p, q, g, y]: [&UBig; 4], digest: &[u8], [r, s]: [UBig; 2]) -> bool {
    let in_range = |number: &UBig, least: u8, bound: &UBig| *number >= UBig::from(least) && number < bound;
    if !(in_range(&r, 1, q) && in_range(&s, 1, q) && in_range(g, 2, p) && in_range(y, 2, p)) {
        return false;
    }
    let surplus_bits = (digest.len() * 8).saturating_sub(bits(&q.to_be_bytes()));
    let z = UBig::from_be_bytes(digest) >> surplus_bits;
    let (mod_p, mod_q) = (ConstDivisor::new(p.clone()), ConstDivisor::new(q.clone()));
    let Some(w) = mod_q.reduce(s).inv() else { return false };
    let (u1, u2) = ((mod_q.reduce(z) * &w).residue(), (mod_q.reduce(r.clone()) * &w).residue());
    let v = mod_p.reduce(g.clone()).pow(&u1) * mod_p.reduce(y.clone()).pow(&u2);
    v.residue() % q == r
}
