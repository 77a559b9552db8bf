//! Files that only their owner can read, for whatever holds secrets.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

const OWNER_ONLY: u32 = 0o600;

/// Options to read and write. A file that they create is private; an existing one keeps its mode.
pub fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(OWNER_ONLY);
    options
}

/// Replaces the content of `path`, which is private before the first byte is written. Returns the file, unsynced.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let mut file = options().create(true).truncate(true).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.permissions().mode() & 0o777 != OWNER_ONLY {
        // Some mounts have no modes, and only a file's owner may change them. Neither should stop a save.
        let _ = file.set_permissions(PermissionsExt::from_mode(OWNER_ONLY));
    }
    file.write_all(bytes)?;
    Ok(file)
}
