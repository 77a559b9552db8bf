//! Hashes, UUIDs and password hashing.
//!
//! Invariant: all randomness comes from the scope, so that a retry sends the same values.

use aws_lc_rs::digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512};
use md5::{Digest, Md5};
use rand::Rng;
use uuid::Uuid;

use super::encoding::to_base64;
use super::files::read;
use super::signature::*;
use super::{Arguments, Failure, Function, Result, rsa};
use crate::value::{Type, Value};

pub static FUNCTIONS: &[Function] = &[
    function("base64sha256", &[TEXT], TO_TEXT, |args| Ok(to_base64(sha(&SHA256, args.text(0))))),
    function("base64sha512", &[TEXT], TO_TEXT, |args| Ok(to_base64(sha(&SHA512, args.text(0))))),
    function("bcrypt", &[TEXT], TO_TEXT, bcrypt).optional(NUMBER, 1),
    function("filebase64sha256", &[TEXT], TO_TEXT, |args| Ok(to_base64(sha(&SHA256, read(args)?)))),
    function("filebase64sha512", &[TEXT], TO_TEXT, |args| Ok(to_base64(sha(&SHA512, read(args)?)))),
    function("filemd5", &[TEXT], TO_TEXT, |args| Ok(to_hex(Md5::digest(read(args)?)))),
    function("filesha1", &[TEXT], TO_TEXT, |args| Ok(to_hex(sha(&SHA1_FOR_LEGACY_USE_ONLY, read(args)?)))),
    function("filesha256", &[TEXT], TO_TEXT, |args| Ok(to_hex(sha(&SHA256, read(args)?)))),
    function("filesha512", &[TEXT], TO_TEXT, |args| Ok(to_hex(sha(&SHA512, read(args)?)))),
    function("md5", &[TEXT], TO_TEXT, |args| Ok(to_hex(Md5::digest(args.text(0))))),
    function("rsadecrypt", &[TEXT, TEXT], TO_TEXT, rsa::decrypt),
    function("sha1", &[TEXT], TO_TEXT, |args| Ok(to_hex(sha(&SHA1_FOR_LEGACY_USE_ONLY, args.text(0))))),
    function("sha256", &[TEXT], TO_TEXT, |args| Ok(to_hex(sha(&SHA256, args.text(0))))),
    function("sha512", &[TEXT], TO_TEXT, |args| Ok(to_hex(sha(&SHA512, args.text(0))))),
    function("uuid", &[], TO_TEXT, |args| match random_bytes(args) {
        Some(bytes) => Ok(Uuid::from_bytes(bytes).to_string().into()),
        None => Ok(Value::unknown(Type::String)),
    }),
    function("uuidv5", &[TEXT, TEXT], TO_TEXT, uuidv5),
];

fn sha(algorithm: &'static Algorithm, bytes: impl AsRef<[u8]>) -> digest::Digest {
    digest::digest(algorithm, bytes.as_ref())
}

fn to_hex(bytes: impl AsRef<[u8]>) -> Value {
    hex::encode(bytes).into()
}

fn random_bytes(args: &Arguments) -> Option<[u8; 16]> {
    let mut bytes = [0; 16];
    args.scope.chance()?.rng.borrow_mut().fill_bytes(&mut bytes);
    Some(bytes)
}

fn bcrypt(args: &Arguments) -> Result<Value> {
    const DEFAULT_COST: u32 = 10;
    const LEAST_COST: u32 = 4;
    /// Each step doubles the time. This one takes many seconds, and the 31 that bcrypt allows would take days.
    const MAX_COST: u32 = 18;
    const MAX_PASSWORD_BYTES: usize = 72;
    if args.text(0).len() > MAX_PASSWORD_BYTES {
        return Err(Failure::at(0, format!("bcrypt takes at most {MAX_PASSWORD_BYTES} bytes")));
    }
    let cost = if args.len() > 1 { u32::try_from(args.integer(1)?.max(0)).unwrap_or(u32::MAX) } else { DEFAULT_COST };
    if cost > MAX_COST {
        return Err(Failure::past_limit(format!("the cost may be at most {MAX_COST}")));
    }
    let Some(salt) = random_bytes(args) else { return Ok(Value::unknown(Type::String)) };
    let hash = bcrypt::hash_with_salt(args.text(0), if cost < LEAST_COST { DEFAULT_COST } else { cost }, salt);
    let hash = hash.map_err(|error| Failure::new("cannot hash the password").detail(error))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

fn uuidv5(args: &Arguments) -> Result<Value> {
    let namespace = match args.text(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => {
            Uuid::parse_str(other).map_err(|_| Failure::at(0, "not dns, url, oid, x500 or a UUID").quoting(other))?
        }
    };
    Ok(Uuid::new_v5(&namespace, args.text(1).as_bytes()).to_string().into())
}
