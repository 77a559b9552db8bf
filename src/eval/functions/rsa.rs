//! `rsadecrypt`, with a key in PKCS #1, PKCS #8 or OpenSSH form.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{
    KeyPair, KeyPairComponents, Pkcs1PrivateDecryptingKey, PrivateDecryptingKey, PublicKeyComponents,
};
use dashu_int::UBig;

use super::encoding::{base64_argument, from_base64, utf8};
use super::{Arguments, Failure, Result};
use crate::value::Value;

pub fn decrypt(args: &Arguments) -> Result<Value> {
    let ciphertext = base64_argument(args)?;
    let key = key(args.text(1));
    let key =
        key.ok_or_else(|| Failure::at(1, "an unencrypted RSA private key of 2048 to 8192 bits, in PEM, is required"))?;
    let mut buffer = vec![0; key.min_output_size()];
    let plain =
        key.decrypt(&ciphertext, &mut buffer).map_err(|_| Failure::new("the key does not decrypt this text"))?;
    utf8(plain)
}

fn key(pem: &str) -> Option<Pkcs1PrivateDecryptingKey> {
    let (label, rest) = pem.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let bytes = from_base64(&rest.split_once("-----END ")?.0.replace([' ', '\t'], ""))?;
    let pair = match label {
        "RSA PRIVATE KEY" => KeyPair::from_der(&bytes).ok()?,
        "PRIVATE KEY" => KeyPair::from_pkcs8(&bytes).ok()?,
        "OPENSSH PRIVATE KEY" => openssh(&bytes)?,
        _ => return None,
    };
    Pkcs1PrivateDecryptingKey::new(PrivateDecryptingKey::from_pkcs8(pair.as_der().ok()?.as_ref()).ok()?).ok()
}

/// The layout is in OpenSSH's `PROTOCOL.key`.
fn openssh(bytes: &[u8]) -> Option<KeyPair> {
    let mut rest = bytes.strip_prefix(b"openssh-key-v1\0")?;
    let [cipher, _derivation, _options] = strings(&mut rest)?;
    let [_public, private] = strings(&mut rest.strip_prefix(&1u32.to_be_bytes())?)?;
    let [kind, numbers @ ..] = strings::<7>(&mut private.get(8..)?)?;
    let [n, e, d, inverse, p, q] = numbers.map(UBig::from_be_bytes);
    if cipher != b"none" || kind != b"ssh-rsa" || p <= UBig::ONE || q <= UBig::ONE {
        return None;
    }
    let (dp, dq) = (&d % (&p - 1u8), &d % (&q - 1u8));
    let [n, e, d, p, q, dp, dq, inverse] = [n, e, d, p, q, dp, dq, inverse].map(|number| number.to_be_bytes());
    let public_key = PublicKeyComponents { n, e };
    KeyPair::from_components(&KeyPairComponents { public_key, d, p, q, dP: dp, dQ: dq, qInv: inverse }).ok()
}

/// Takes strings that each follow their length.
fn strings<'a, const N: usize>(rest: &mut &'a [u8]) -> Option<[&'a [u8]; N]> {
    let mut strings = [&[][..]; N];
    for string in &mut strings {
        let (length, after) = rest.split_first_chunk()?;
        (*string, *rest) = after.split_at_checked(usize::try_from(u32::from_be_bytes(*length)).ok()?)?;
    }
    Some(strings)
}
