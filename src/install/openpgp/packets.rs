//! OpenPGP's armour, packets and fields, as RFC 4880 lays them out.

use base64::prelude::{BASE64_STANDARD, Engine};

const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const END: &str = "-----END PGP PUBLIC KEY BLOCK-----";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    Malformed(&'static str),
    /// What follows "settle does not support".
    Unsupported(String),
}

pub type Result<T> = std::result::Result<T, Problem>;

pub struct Packet<'a> {
    pub tag: u8,
    pub body: &'a [u8],
}

/// The bytes of every block of public keys in `text`. Their checksums are passed over, as the signatures do that work.
pub fn dearmor(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for block in text.split(BEGIN).skip(1) {
        let (block, _) = block.split_once(END).ok_or(Problem::Malformed("its armour has no end"))?;
        let is_checksum = |line: &str| line.starts_with('=') && line.len() == "=CRC4".len();
        let is_data = |line: &&str| !line.contains(':') && !is_checksum(line);
        let data: String = block.lines().map(str::trim).filter(is_data).collect();
        BASE64_STANDARD.decode_vec(data, &mut bytes).map_err(|_| Problem::Malformed("its armour is not base64"))?;
    }
    Ok(bytes)
}

pub fn split(bytes: &[u8]) -> Result<Vec<Packet<'_>>> {
    let mut reader = Reader(bytes);
    let mut packets = Vec::new();
    while !reader.0.is_empty() {
        let header = reader.byte()?;
        let (tag, length) = match header >> 6 {
            0b11 if matches!(reader.0.first(), Some(224..=254)) => {
                return Err(Problem::Malformed("a packet comes in parts, which no key or signature may"));
            }
            0b11 => (header & 0x3f, reader.length()?),
            0b10 if header & 0b11 == 0b11 => ((header >> 2) & 0x0f, reader.0.len()),
            0b10 => ((header >> 2) & 0x0f, reader.number(1 << (header & 0b11))?),
            _ => return Err(Problem::Malformed("it is not OpenPGP data")),
        };
        packets.push(Packet { tag, body: reader.take(length)? });
    }
    Ok(packets)
}

/// The bytes that are still to be read.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or(Problem::Malformed("it is cut short"))
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// Big-endian, of at most four bytes.
    pub fn number(&mut self, bytes: usize) -> Result<usize> {
        Ok(self.take(bytes)?.iter().fold(0, |number, &byte| (number << 8) | usize::from(byte)))
    }

    /// The length of a subpacket, or of a packet in the new format.
    pub fn length(&mut self) -> Result<usize> {
        match self.number(1)? {
            short @ ..192 => Ok(short),
            255 => self.number(4),
            high => Ok(((high - 192) << 8) + self.number(1)? + 192),
        }
    }

    /// A multiprecision integer, big-endian and without leading zeros.
    pub fn integer(&mut self) -> Result<&'a [u8]> {
        let bits = self.number(2)?;
        let bytes = self.take(bits.div_ceil(8))?;
        Ok(&bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..])
    }
}
