//! Changes to the file system that leave either the old thing or the new one, never half of either.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::error::{AtPath, Result};

/// Makes the directory that will hold `path`, and gives it.
fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).at(parent).map(|()| parent)
}

pub fn write(path: &Path, contents: &str) -> Result<()> {
    let mut draft = tempfile::Builder::new().make_in(make_parent(path)?, |draft| File::create_new(draft)).at(path)?;
    draft.write_all(contents.as_bytes()).at(path)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error).at(path)
}

/// Removes whatever is there. A link is not followed.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).at(path),
        Ok(_) => fs::remove_file(path).at(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error).at(path),
    }
}

/// The names in a directory, sorted. One that does not exist has none.
pub fn names(dir: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        entries => entries.at(dir)?,
    };
    let names = entries.map(|entry| Ok(entry.at(dir)?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// A place beside a destination in which to build what goes there. Dropping it removes what is left.
pub struct Stage {
    dir: tempfile::TempDir,
    destination: PathBuf,
}

impl Stage {
    pub fn beside(destination: &Path) -> Result<Self> {
        let parent = make_parent(destination)?;
        Ok(Self { dir: tempfile::tempdir_in(parent).at(parent)?, destination: destination.into() })
    }

    /// Where to build it. Nothing is there yet.
    pub fn draft(&self) -> PathBuf {
        self.dir.path().join("draft")
    }

    /// Where to keep an archive meanwhile.
    pub fn download(&self) -> PathBuf {
        self.dir.path().join("download")
    }

    /// Gives it another destination, on the same file system.
    pub fn redirect(&mut self, destination: &Path) -> Result<()> {
        make_parent(destination)?;
        self.destination = destination.into();
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        remove(&self.destination)?;
        fs::rename(self.draft(), &self.destination).at(&self.destination)
    }
}

/// Makes `link` lead to `target`, in place of whatever it was.
pub fn link(target: &Path, link: &Path) -> Result<()> {
    let target = std::path::absolute(target).at(target)?;
    // A mirror or a cache may be the very directory that we install to.
    if link.canonicalize().is_ok_and(|link| target.canonicalize().is_ok_and(|same| same == link)) {
        return Ok(());
    }
    let stage = Stage::beside(link)?;
    crate::os::packages::symlink(&target, stage.draft()).at(link)?;
    stage.commit()
}
