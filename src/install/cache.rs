//! The user's cache directory: the digests of large files, and the schemas of providers.
//!
//! Invariant: without it everything works the same, only slower.

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest;

use super::error::{AtPath, Result};
use super::files;
use crate::os::packages::{Stamp, own_dir};

/// Smaller files are hashed about as fast as they are looked up.
const MIN_REMEMBERED_BYTES: u64 = 1 << 20;
/// File times are coarse. A file that changed this recently could change again and keep its stamp.
const SETTLING_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub struct Cache(Option<PathBuf>);

impl Cache {
    pub fn of_user() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let base = variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
        let dir = base
            .filter(|base| base.is_absolute() && variable("SETTLE_NO_CACHE").is_none())
            .map(|base| base.join("settle"));
        Self(dir.filter(|dir| {
            own_dir(dir).inspect_err(|error| tracing::debug!("not using {}: {error}", dir.display())).is_ok()
        }))
    }

    /// Where the stacks of this user tell each other what they have just written.
    pub fn recent_writes_dir() -> Option<PathBuf> {
        Some(Self::of_user().0?.join("recent"))
    }

    /// Where to keep the schemas of the package with this checksum.
    pub fn schema_file(&self, provider: &str, checksum: &str) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join("schemas").join(format!("{provider}-{}", sha256(checksum.as_bytes()))))
    }

    /// The file's SHA-256 in hex, from memory if the file has not changed since it was last read.
    pub fn sha256(&self, path: &Path) -> Result<String> {
        self.sha256_at(path, SystemTime::now()).at(path)
    }

    fn sha256_at(&self, path: &Path, now: SystemTime) -> io::Result<String> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let stamp = Stamp::of(&metadata);
        let worth_it = metadata.len() >= MIN_REMEMBERED_BYTES && stamp.changed + SETTLING_TIME <= now;
        let Some(memo) = self.0.as_ref().filter(|_| worth_it).map(|dir| dir.join("digests").join(&stamp.file)) else {
            return sha256_of(&file);
        };
        if let Ok(remembered) = std::fs::read_to_string(&memo)
            && let Some((digest, version)) = remembered.split_once(' ')
            && version == stamp.version
        {
            return Ok(digest.into());
        }
        let digest = sha256_of(&file)?;
        if let Err(error) = files::write(&memo, &format!("{digest} {}", stamp.version)) {
            tracing::debug!("could not remember a digest: {error}");
        }
        Ok(digest)
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

/// The SHA-256 of a file, in hex, read afresh.
pub fn sha256_of_file(path: &Path) -> Result<String> {
    File::open(path).and_then(|file| sha256_of(&file)).at(path)
}

fn sha256_of(mut file: &File) -> io::Result<String> {
    let mut context = digest::Context::new(&digest::SHA256);
    let mut buffer = vec![0; 128 << 10];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(context.finish())),
            read => context.update(&buffer[..read]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_remembered_only_for_a_settled_file_and_only_until_it_changes() {
        let dir = tempfile::tempdir().unwrap();
        let (cache, path, digests) =
            (Cache(Some(dir.path().into())), dir.path().join("big"), dir.path().join("digests"));
        let later = SystemTime::now() + Duration::from_secs(3600);
        let mut contents = vec![0; 1 << 20];
        std::fs::write(&path, &contents).unwrap();
        let stamp = || Stamp::of(&path.metadata().unwrap());
        assert_eq!(cache.sha256_at(&path, stamp().changed).unwrap(), sha256(&contents));
        assert!(!digests.exists());

        assert_eq!(cache.sha256_at(&path, later).unwrap(), sha256(&contents));
        let memo = digests.join(stamp().file);
        std::fs::write(&memo, std::fs::read_to_string(&memo).unwrap().replace(&sha256(&contents), "remembered"))
            .unwrap();
        assert_eq!(cache.sha256_at(&path, later).unwrap(), "remembered");

        // Same size, same modification time: only the change time tells.
        let (before, modified) = (stamp(), path.metadata().unwrap().modified().unwrap());
        contents[0] = 1;
        std::fs::write(&path, &contents).unwrap();
        while {
            File::open(&path).unwrap().set_modified(modified).unwrap();
            stamp() == before
        } {}
        assert_eq!(cache.sha256_at(&path, later).unwrap(), sha256(&contents));
    }
}
