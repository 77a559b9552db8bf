//! Keeps a world in a file that several processes share: a header, then one line of JSON for each call.
//!
//! Invariant: lines are only added, under a lock, by a process that has read all before them. A last line that breaks off
//! is from a process that was killed, and its call never happened.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::world::{Entry, World};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    simulated_cloud: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the simulated cloud in {}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line} is damaged ({error}). Delete the file to start with an empty cloud")]
    Damaged { line: usize, error: serde_json::Error },
    #[error("it has format {0}, and this release reads format {FORMAT}")]
    Format(u32),
}

#[derive(Debug)]
pub struct WorldFile {
    path: PathBuf,
    /// The bytes and lines that the world has been told of.
    bytes_read: u64,
    lines_read: usize,
}

impl WorldFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, bytes_read: 0, lines_read: 0 }
    }

    /// Brings `world` up to date, lets `decide` look at it, and stores the entry that it gives, all under the lock.
    pub fn transact<T>(
        &mut self,
        world: &mut World,
        decide: impl FnOnce(&World) -> (Option<Entry>, T),
    ) -> Result<T, FileError> {
        let attempt = || {
            let mut file = open(&self.path)?;
            file.lock()?;
            self.catch_up(&file, world)?;
            let (entry, result) = decide(world);
            if let Some(entry) = entry {
                self.bytes_read += append(&mut file, &entry)?;
                self.lines_read += 1;
                world.apply(entry);
            }
            Ok(result)
        };
        attempt().map_err(|cause| FileError { path: self.path.clone(), cause })
    }

    fn catch_up(&mut self, file: &File, world: &mut World) -> Result<(), Cause> {
        if file.metadata()?.len() < self.bytes_read {
            // Someone deleted the file to empty the cloud.
            (*world, self.bytes_read, self.lines_read) = (World::default(), 0, 0);
        }
        let mut reader = BufReader::new(file);
        reader.seek(SeekFrom::Start(self.bytes_read))?;
        loop {
            let mut line = Vec::new();
            let length = reader.read_until(b'\n', &mut line)?;
            let damaged = |error| Cause::Damaged { line: self.lines_read + 1, error };
            if self.lines_read == 0 {
                let Header { simulated_cloud: format } = serde_json::from_slice(&line).map_err(damaged)?;
                if format != FORMAT {
                    return Err(Cause::Format(format));
                }
            } else if length == 0 {
                return Ok(());
            } else {
                match serde_json::from_slice(&line) {
                    Ok(entry) => world.apply(entry),
                    Err(_) if !line.ends_with(b"\n") => return Ok(file.set_len(self.bytes_read)?),
                    Err(error) => return Err(damaged(error)),
                }
            }
            self.bytes_read += length as u64;
            self.lines_read += 1;
            if !line.ends_with(b"\n") {
                reader.get_mut().write_all(b"\n")?;
                self.bytes_read += 1;
            }
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    if !path.try_exists()? {
        // A temporary file is private to its owner, as parameters' values need, and appears with its header whole.
        let directory = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut fresh = tempfile::NamedTempFile::new_in(directory)?;
        append(fresh.as_file_mut(), &Header { simulated_cloud: FORMAT })?;
        match fresh.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => return Err(lost.error),
            _ => {}
        }
    }
    File::options().read(true).append(true).open(path)
}

/// Gives the number of bytes written.
fn append(file: &mut File, record: &impl Serialize) -> io::Result<u64> {
    let mut line = serde_json::to_vec(record)?;
    line.push(b'\n');
    file.write_all(&line)?;
    Ok(line.len() as u64)
}
