//! What installing packages needs of the file system: links, modes, and whether a file has changed.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Which file this is, and which version of it. No program can set the change time, so any write gives a new stamp.
#[derive(Debug, PartialEq, Eq)]
pub struct Stamp {
    /// Fit for a file name.
    pub file: String,
    pub version: String,
    pub changed: SystemTime,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let (modified, changed) =
            ((metadata.mtime(), metadata.mtime_nsec()), (metadata.ctime(), metadata.ctime_nsec()));
        Self {
            file: format!("{}-{}", metadata.dev(), metadata.ino()),
            version: format!("{} {modified:?} {changed:?}", metadata.size()),
            changed: UNIX_EPOCH + Duration::from_secs(metadata.ctime().try_into().unwrap_or(0)),
        }
    }
}

/// Makes a file that does not exist yet. Of `mode`, only whether it is executable counts.
pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(if mode & 0o111 == 0 { 0o666 } else { 0o777 }).open(path)
}

/// Makes a directory for this user alone, or checks that nobody else can write to the one that is there.
pub fn own_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = path.metadata()?;
    let is_own = metadata.uid() == nix::unistd::geteuid().as_raw() && metadata.mode() & 0o022 == 0;
    if is_own { Ok(()) } else { Err(io::Error::other("other users can write to it")) }
}
