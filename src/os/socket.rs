//! Sockets in the file system, which plugins listen on.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

pub use tokio::net::{UnixListener as Listener, UnixStream as Stream};

/// A socket's path may have about 104 bytes. This leaves room for our directory and the plugin's file name.
const MAX_PARENT_BYTES: usize = 64;

/// A new directory that only this user can enter, with a path short enough for a socket.
pub fn private_dir() -> io::Result<tempfile::TempDir> {
    let usual = std::env::temp_dir();
    let fits = usual.is_absolute() && usual.as_os_str().len() <= MAX_PARENT_BYTES;
    let parent = if fits { usual } else { PathBuf::from("/tmp") };
    tempfile::Builder::new().prefix("settle-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}
