//! The file operations that the journal and the local backend use, so that a simulated disk can stand in.
//!
//! Nothing survives a power cut until it is synced: a file's content by [`DiskFile::sync`], its name by
//! [`Disk::sync_name`]. Every file that is created here is private.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::Path;

use crate::os::{lock, private};

pub trait Disk: Send + Sync {
    /// `None` if there is no such file.
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>>;
    fn exists(&self, path: &Path) -> bool;
    /// Replaces the file's content.
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<Box<dyn DiskFile>>;
    /// Creates the file and its directory if need be.
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;
    /// Opens the file and locks it until it is dropped. `None` if another holds the lock.
    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn DiskFile>>>;
    fn is_locked(&self, path: &Path) -> bool;
    /// Succeeds if there is no such file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Syncs the directory that holds `path`.
    fn sync_name(&self, path: &Path) -> io::Result<()>;
}

pub trait DiskFile: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&mut self, size: u64) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
}

pub struct RealDisk;

impl RealDisk {
    fn open_file(&self, path: &Path) -> io::Result<File> {
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|dir| !or_current(dir).exists()).collect();
        for dir in missing.into_iter().rev() {
            fs::create_dir_all(dir)?;
            self.sync_name(dir)?;
        }
        private::options().create(true).open(path)
    }
}

fn or_current(dir: &Path) -> &Path {
    if dir.as_os_str().is_empty() { Path::new(".") } else { dir }
}

/// `None` in place of "not found".
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl Disk for RealDisk {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        if_present(fs::read(path))
    }

    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(private::write(path, bytes)?))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(self.open_file(path)?))
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn DiskFile>>> {
        // The last holder may remove the file between our open and our lock.
        loop {
            let file = self.open_file(path)?;
            if !lock::try_lock(&file)? {
                return Ok(None);
            }
            if lock::is_at(&file, path)? {
                return Ok(Some(Box::new(file)));
            }
        }
    }

    fn is_locked(&self, path: &Path) -> bool {
        File::open(path).and_then(|file| lock::is_locked(&file)).unwrap_or(false)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if_present(fs::remove_file(path)).map(drop)
    }

    fn sync_name(&self, path: &Path) -> io::Result<()> {
        match File::open(or_current(path.parent().unwrap_or(path)))?.sync_all() {
            // Some network and shared-folder file systems cannot sync a directory.
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
            other => other,
        }
    }
}

impl DiskFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(offset))?;
        self.write_all(bytes)
    }

    fn truncate(&mut self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}
