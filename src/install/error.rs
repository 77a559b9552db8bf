//! Why a package could not be installed.

use std::io;
use std::path::{Path, PathBuf};

use crate::diagnostic::Diagnostic;

/// No URL in one of these has a password or a query, which may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", .path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("could not get {url}: {cause}")]
    Network { url: String, cause: String },
    #[error("{url} answered {status}{}", advice(*.status))]
    Status {
        url: String,
        status: http::StatusCode,
        /// How the server asks us to log in.
        challenge: Option<String>,
    },
    /// A server, an archive or an address is not what it should be.
    #[error("{0}")]
    Invalid(String),
    /// A package is not the one that was signed or locked.
    #[error("{0}")]
    Unverified(String),
    #[error("settle does not support {0}")]
    Unsupported(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

fn advice(status: http::StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => {
            ". Check the host's token, in its `credentials` block or its TF_TOKEN_ variable, or run `settle login HOST`"
        }
        _ => "",
    }
}

impl Error {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Status { status: http::StatusCode::NOT_FOUND, .. })
    }

    pub fn report(self, summary: impl Into<String>) -> Diagnostic {
        Diagnostic::error(summary, format!("Cause: {self}."))
    }
}

/// Names the file in an error of the file system.
pub trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File { path: path.into(), cause })
    }
}
