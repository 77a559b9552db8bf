//! Keys and signatures that GnuPG made: see `scripts/make-openpgp-fixtures`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{packets, signer};

const NOT_SIGNED: &str = "not signed by any key";

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/openpgp/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn key(name: &str) -> String {
    String::from_utf8(fixture(&format!("{name}.asc"))).unwrap()
}

fn signature(name: &str) -> Vec<u8> {
    fixture(&format!("{name}.sig"))
}

fn armored(bytes: &[u8]) -> String {
    let data = BASE64_STANDARD.encode(bytes);
    format!("-----BEGIN PGP PUBLIC KEY BLOCK-----\r\nComment: x\r\n\r\n{data}\r\n-----END PGP PUBLIC KEY BLOCK-----")
}

/// In the new format, which GnuPG does not write for keys.
fn packet(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[0xc0 | tag, 0xff], &u32::try_from(body.len()).unwrap().to_be_bytes()[..], body].concat()
}

fn verdict(keys: &[&str], document: &[u8], signature: &[u8]) -> String {
    signer(keys, document, signature).map_or_else(|error| error.to_string(), |id| format!("signed by {id}"))
}

#[test]
fn a_signature_passes_or_is_refused_with_its_reason() {
    const SIGNED: &str = "signed by";
    for (keys, signatures, expected) in [
        ("rsa2048", "rsa2048", SIGNED),
        ("rsa2048", "rsa2048-sha384", SIGNED),
        ("rsa4096", "rsa4096", SIGNED),
        ("dsa2048", "dsa2048", SIGNED),
        ("ed25519", "ed25519", SIGNED),
        ("ed25519", "ed25519-text", SIGNED),
        ("nistp256", "nistp256", SIGNED),
        ("nistp256", "nistp256-sha512", SIGNED),
        ("nistp384", "nistp384", SIGNED),
        ("nistp521", "nistp521", SIGNED),
        ("expired", "expired", SIGNED),
        ("subkey", "subkey", SIGNED),
        ("old-subkey", "old-subkey", SIGNED),
        ("brainpoolP256r1 rsa2048 ed25519", "ed25519", SIGNED),
        ("rsa2048", "ed25519 rsa2048-ripemd160 rsa2048", SIGNED),
        ("ed25519-revoked rsa2048", "ed25519 rsa2048", SIGNED),
        ("rsa4096 ed25519", "rsa2048", "the checksums are not signed by any key"),
        ("ed25519-revoked", "ed25519", "the checksums are signed by key"),
        ("ed25519 ed25519-revoked", "ed25519", "the checksums are signed by key"),
        ("subkey-revoked", "subkey", "the checksums are signed by key"),
        ("rsa1024", "rsa1024", "settle does not support OpenPGP keys with 1024-bit RSA"),
        ("brainpoolP256r1", "brainpoolP256r1", "settle does not support OpenPGP keys with a Brainpool curve"),
        ("rsa2048", "rsa2048-sha1", "settle does not support OpenPGP signatures with SHA-1"),
        ("rsa2048", "rsa2048-ripemd160", "settle does not support OpenPGP signatures with RIPEMD-160"),
        ("ed25519", "ed25519-critical", "settle does not support OpenPGP signatures with critical subpacket 20"),
    ] {
        let listed: Vec<_> = keys.split(' ').map(key).collect();
        let file: Vec<_> = signatures.split(' ').flat_map(signature).collect();
        let in_one_text = listed.concat();
        for given in [listed.iter().map(String::as_str).collect(), vec![&*in_one_text]] {
            let got = verdict(&given, &fixture("sums"), &file);
            assert!(got.starts_with(expected), "{keys} and {signatures}: {got}");
            assert!(signer(&given, b"one line\nand another\n\n", &file).is_err(), "{keys} and {signatures}");
        }
    }
}

#[test]
fn a_subkey_signs_under_the_id_of_its_primary_key() {
    let fingerprint = String::from_utf8(fixture("subkey.fingerprint")).unwrap();
    assert_eq!(signer(&[&key("subkey")], &fixture("sums"), &signature("subkey")).unwrap(), fingerprint[24..40]);
}

#[test]
fn a_subkey_needs_its_binding_and_must_have_agreed_to_it() {
    let (own, other) = (packets::dearmor(&key("subkey")).unwrap(), packets::dearmor(&key("ed25519")).unwrap());
    let framed = |bytes| packets::split(bytes).unwrap().iter().map(|it| packet(it.tag, it.body)).collect::<Vec<_>>();
    let [primary, _name, _certification, subkey, binding] = &framed(&own)[..] else { panic!("GnuPG writes five") };
    // Its consent is the one long thing in the binding, and lies outside what the binding covers.
    let mut without_consent = binding.clone();
    without_consent[binding.len() / 2] ^= 1;
    for (parts, expected) in [
        (vec![primary, subkey, binding], "signed by "),
        (vec![primary, subkey], NOT_SIGNED),
        (vec![primary, subkey, &without_consent], NOT_SIGNED),
        (vec![&other, subkey, binding], NOT_SIGNED),
    ] {
        let ring = armored(&parts.into_iter().flatten().copied().collect::<Vec<_>>());
        let got = verdict(&[&ring], &fixture("sums"), &signature("subkey"));
        assert!(got.contains(expected) && (expected == NOT_SIGNED) == got.contains(NOT_SIGNED), "{got}");
    }
}

#[test]
fn a_signature_of_a_key_does_not_pass_for_one_of_a_document() {
    let ring = packets::dearmor(&key("subkey")).unwrap();
    let parts = packets::split(&ring).unwrap();
    let framed = |body: &[u8]| [&[0x99], &u16::try_from(body.len()).unwrap().to_be_bytes()[..], body].concat();
    let what_the_binding_covers = [framed(parts[0].body), framed(parts[3].body)].concat();
    assert!(verdict(&[&key("subkey")], &what_the_binding_covers, &packet(2, parts[4].body)).contains(NOT_SIGNED));
}

#[test]
fn damage_to_a_signature_or_a_key_is_refused() {
    let sums = fixture("sums");
    for name in ["rsa2048", "dsa2048", "ed25519", "nistp256"] {
        let (text, whole) = (key(name), signature(name));
        let ring = packets::dearmor(&text).unwrap();
        // After the packet's header come four bytes, the hashed subpackets with their length, and at the end the numbers.
        let header = whole.len() - packets::split(&whole).unwrap()[0].body.len();
        let covered = header + 6 + usize::from(whole[header + 5]);
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 0x10;
            let passes = signer(&[&text], &sums, &damaged).is_ok();
            assert!(!passes || (covered..whole.len() - 30).contains(&at), "{name} passes with byte {at} changed");
            assert!(signer(&[&text], &sums, &whole[..at]).is_err(), "{name} passes cut at {at}");
        }
        for at in 0..packets::split(&ring).unwrap()[0].body.len() {
            let mut damaged = ring.clone();
            damaged[at] ^= 0x10;
            assert!(signer(&[&armored(&damaged)], &sums, &whole).is_err(), "{name} passes with key byte {at} changed");
            assert!(signer(&[&armored(&ring[..at])], &sums, &whole).is_err(), "{name} passes with its key cut at {at}");
        }
    }
    assert!(verdict(&["no key"], &sums, &signature("rsa2048")).contains("key cannot be read"));
}
