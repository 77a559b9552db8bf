//! Where to connect, as whom and by which way, and how that can fail.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

/// A host, with what lets us in and what tells that it is the right one.
#[derive(Clone)]
pub struct Host {
    /// An IPv6 address has no brackets here.
    pub name: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub private_key: Option<String>,
    pub certificate: Option<String>,
    /// The host's public key, or that of the authority which signed its certificate. Without one, any key is taken.
    pub key: Option<String>,
}

pub struct Route {
    pub target: Host,
    pub bastion: Option<Host>,
    /// Leads to the bastion, if there is one.
    pub proxy: Option<Proxy>,
    pub agent: Option<Agent>,
    pub platform: Platform,
}

pub struct Proxy {
    /// If not, it takes HTTP's `CONNECT`.
    pub is_socks: bool,
    pub name: String,
    pub port: u16,
    /// A user's name and password.
    pub login: Option<(String, String)>,
}

pub struct Agent {
    pub socket: PathBuf,
    /// The comment or the file of the key to offer first.
    pub identity: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Unix,
    Windows,
}

/// Each holds a whole sentence.
#[derive(Debug)]
pub enum SshError {
    /// The host cannot be reached or does not let us in, as while it boots.
    NotUp(String),
    Failed(String),
}

/// `name:port`, as a URL has it.
pub fn authority(name: &str, port: u16) -> String {
    if name.contains(':') { format!("[{name}]:{port}") } else { format!("{name}:{port}") }
}

impl Host {
    pub(super) fn not_up(&self, cause: impl fmt::Display) -> SshError {
        SshError::NotUp(format!("Could not connect to {self}: {cause}."))
    }

    pub(super) fn unusable(&self, what: &str, cause: impl fmt::Display) -> SshError {
        SshError::Failed(format!("The {what} for {self} cannot be used: {cause}."))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.user, authority(&self.name, self.port))
    }
}

impl Platform {
    /// The command line that gives a program exactly these words.
    pub(super) fn command_line(self, words: &[&str]) -> Result<String, SshError> {
        if self == Self::Unix {
            // `shell_words` leaves braces bare, and bash expands them.
            let quote = |word: &&str| match shell_words::quote(word) {
                Cow::Borrowed(bare) if bare.contains('{') => format!("'{bare}'"),
                quoted => quoted.into_owned(),
            };
            return Ok(words.iter().map(quote).collect::<Vec<_>>().join(" "));
        }
        let mut quoted = Vec::new();
        for word in words {
            // No way of quoting these holds in both cmd.exe and PowerShell.
            if word.contains(['"', '%', '$', '`', '\n']) {
                return Err(SshError::Failed(format!("The path {word:?} cannot be passed safely to Windows.")));
            }
            let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./\\:".contains(c));
            quoted.push(if is_plain { word.to_string() } else { format!("\"{}\"", word.trim_end_matches('\\')) });
        }
        Ok(quoted.join(" "))
    }
}
