//! How an engine and a plugin find each other: some environment variables one way, one line of output the other.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD_INDIFFERENT as BASE64;

use super::wire::Protocol;

/// The variable and the value that tell a plugin that an engine has started it. Not a secret.
pub const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
pub const VERSIONS: &str = "PLUGIN_PROTOCOL_VERSIONS";
pub const SOCKET_DIR: &str = "PLUGIN_UNIX_SOCKET_DIR";
pub const CLIENT_CERTIFICATE: &str = "PLUGIN_CLIENT_CERT";

#[derive(Debug, PartialEq, Eq)]
pub struct Handshake {
    pub protocol: Protocol,
    pub network: String,
    pub address: String,
    /// In DER.
    pub certificate: Option<Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HandshakeError {
    #[error("it printed {0:?}, which is not a plugin's handshake")]
    Malformed(String),
    #[error("it speaks plugin protocol {0}, and settle speaks 5 and 6 over gRPC")]
    Protocol(String),
}

impl Handshake {
    pub fn parse(line: &str) -> Result<Self, HandshakeError> {
        let malformed = || HandshakeError::Malformed(line.trim().into());
        let parts: Vec<_> = line.trim().split('|').collect();
        let ["1", version, network, address, rest @ ..] = parts.as_slice() else { return Err(malformed()) };
        let protocol = version.parse().ok().and_then(Protocol::from_number).filter(|_| rest.first() == Some(&"grpc"));
        let certificate = rest.get(1).filter(|text| !text.is_empty()).map(|text| BASE64.decode(text));
        Ok(Self {
            protocol: protocol.ok_or_else(|| HandshakeError::Protocol(version.to_string()))?,
            network: network.to_string(),
            address: address.to_string(),
            certificate: certificate.transpose().map_err(|_| malformed())?,
        })
    }
}

impl fmt::Display for Handshake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let certificate = BASE64.encode(self.certificate.as_deref().unwrap_or_default());
        write!(f, "1|{}|{}|{}|grpc|{certificate}", self.protocol.number(), self.network, self.address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handshakes_are_read_or_refused() {
        for (line, expected) in [
            ("1|5|unix|/s|grpc|AQI\n", Ok("1|5|unix|/s|grpc|AQI")),
            ("1|6|tcp|127.0.0.1:1|grpc", Ok("1|6|tcp|127.0.0.1:1|grpc|")),
            ("1|6|unix|/s|grpc|AQI=|true\r\n", Ok("1|6|unix|/s|grpc|AQI")),
            ("1|4|unix|/s|netrpc|", Err(HandshakeError::Protocol("4".into()))),
            ("1|5|unix|/s|grpc|!", Err(HandshakeError::Malformed("1|5|unix|/s|grpc|!".into()))),
            ("Usage: tool\n", Err(HandshakeError::Malformed("Usage: tool".into()))),
        ] {
            assert_eq!(Handshake::parse(line).map(|read| read.to_string()), expected.map(String::from));
        }
    }
}
