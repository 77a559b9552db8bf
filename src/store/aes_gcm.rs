//! AES-GCM in OpenTofu's layout: a random nonce of 12 bytes, the ciphertext, and a tag of 16.

use aws_lc_rs::aead::{AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

pub struct AesGcm(LessSafeKey);

/// Bytes from the system's generator, fit for keys and salts.
pub fn random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has random bytes");
    bytes
}

impl AesGcm {
    /// `None` unless the key has 16, 24 or 32 bytes.
    pub fn new(key: &[u8]) -> Option<Self> {
        let algorithm = [&AES_128_GCM, &AES_192_GCM, &AES_256_GCM].into_iter().find(|it| it.key_len() == key.len())?;
        Some(Self(LessSafeKey::new(UnboundKey::new(algorithm, key).ok()?)))
    }

    /// `context` is not stored, but [`Self::open`] needs the same.
    pub fn seal(&self, plain: &[u8], context: &[u8]) -> Vec<u8> {
        let mut sealed = random_bytes(NONCE_LEN);
        let nonce = Nonce::try_assume_unique_for_key(&sealed).expect("it has a nonce's length");
        sealed.extend_from_slice(plain);
        let tag = self.0.seal_in_place_separate_tag(nonce, Aad::from(context), &mut sealed[NONCE_LEN..]);
        sealed.extend_from_slice(tag.expect("what fits in memory is below the limit of 64 GiB").as_ref());
        sealed
    }

    /// `None` if the key or the context is another, or a byte was changed.
    pub fn open(&self, sealed: &[u8], context: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_at_checked(NONCE_LEN)?;
        let mut plain = rest.to_vec();
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        let length = self.0.open_in_place(nonce, Aad::from(context), &mut plain).ok()?.len();
        plain.truncate(length);
        Some(plain)
    }
}
