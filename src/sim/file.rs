//! Keeps a world in a file that several processes share: a header, then one line of JSON for each call.
//!
//! Invariant: lines are only added, under a lock, by a process that has read all before them. A last line that breaks off
//! is from a process that was killed, and its call never happened.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Fault;
use super::world::{Entry, World};

/// A file keeps the first format until it gets an entry that needs the second, so older releases can share it till then.
const FIRST_FORMAT: u32 = 1;
const LATEST_FORMAT: u32 = 2;
/// The types that came with format 2.
const LATER_TYPES: [&str; 3] = ["sim_firewall", "sim_database", "sim_user"];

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
    #[error("it has format {0}, and this release reads formats {FIRST_FORMAT} to {LATEST_FORMAT}")]
    Format(u32),
}

#[derive(Debug)]
pub struct WorldFile {
    path: PathBuf,
    /// The bytes and lines that the world has been told of.
    bytes_read: u64,
    lines_read: usize,
    /// The length of the first line, without its end.
    header_bytes: usize,
}

impl WorldFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, bytes_read: 0, lines_read: 0, header_bytes: 0 }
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
                if needs_latest_format(&entry) {
                    let header = serde_json::json!(Header { simulated_cloud: LATEST_FORMAT }).to_string();
                    file.rewind()?;
                    file.write_all(format!("{header:0$}", self.header_bytes).as_bytes())?;
                }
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
                if !(FIRST_FORMAT..=LATEST_FORMAT).contains(&format) {
                    return Err(Cause::Format(format));
                }
                self.header_bytes = line.trim_ascii_end().len();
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

fn needs_latest_format(entry: &Entry) -> bool {
    let type_name = entry.call.key.identity.split(' ').next().unwrap_or_default();
    entry.call.fault == Some(Fault::LagError) || LATER_TYPES.contains(&type_name)
}

fn open(path: &Path) -> io::Result<File> {
    if !path.try_exists()? {
        // A temporary file is private to its owner, as parameters' values need, and appears with its header whole.
        let directory = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut fresh = tempfile::NamedTempFile::new_in(directory)?;
        append(fresh.as_file_mut(), &Header { simulated_cloud: FIRST_FORMAT })?;
        match fresh.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => return Err(lost.error),
            _ => {}
        }
    }
    File::options().read(true).write(true).open(path)
}

/// Gives the number of bytes written.
fn append(file: &mut File, record: &impl Serialize) -> io::Result<u64> {
    let mut line = serde_json::to_vec(record)?;
    line.push(b'\n');
    file.seek(SeekFrom::End(0))?;
    file.write_all(&line)?;
    Ok(line.len() as u64)
}
