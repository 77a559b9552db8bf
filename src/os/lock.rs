//! Whole-file locks that OpenTofu and Terraform respect.
//!
//! They belong to the open file description: `flock` would not keep those engines out, and a classic `fcntl` lock
//! would vanish as soon as this process closed any other descriptor of the same file.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

const WHOLE_FILE: libc::flock =
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };

/// Locks `file` until it is closed. False if another holds the lock.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match fcntl(file, FcntlArg::F_OFD_SETLK(&WHOLE_FILE)) {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

pub fn is_locked(file: &File) -> io::Result<bool> {
    let mut holder = WHOLE_FILE;
    fcntl(file, FcntlArg::F_OFD_GETLK(&mut holder))?;
    Ok(i32::from(holder.l_type) != libc::F_UNLCK)
}

/// Whether `path` still names `file`. A lock on a file that has been removed guards nothing.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let open = file.metadata()?;
    Ok(path.metadata().is_ok_and(|named| (named.dev(), named.ino()) == (open.dev(), open.ino())))
}

/// `user@host`, as a lock names its holder.
pub fn holder_name() -> String {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
    format!("{}@{}", user.unwrap_or_default(), nix::unistd::gethostname().unwrap_or_default().display())
}
