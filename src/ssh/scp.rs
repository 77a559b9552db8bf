//! Feeds files to the `scp` program on the host, which is what hosts that are set up for Terraform have.
//!
//! Each step is a line, or a file's bytes and a zero. It is answered with a zero, or with another byte and a message.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use walkdir::WalkDir;

use super::command::{Command, Ending};
use super::route::{Platform, SshError};

const CHUNK_BYTES: usize = 256 << 10;
/// What a shell's exit status is for a program that it cannot find.
const NOT_FOUND: u32 = 127;

#[derive(Clone, Copy)]
pub enum Upload<'a> {
    Bytes(&'a [u8]),
    /// The same, for the user alone to read and run.
    Script(&'a [u8]),
    File(&'a Path),
    /// A directory, under its own name.
    Directory(&'a Path),
    /// What a directory holds.
    Contents(&'a Path),
}

enum Trouble {
    /// The program has ended.
    Ended,
    Said(String),
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Said(error.to_string())
    }
}

impl Upload<'_> {
    /// The command line of the program that receives this.
    pub(super) fn receiver(self, destination: &str, platform: Platform) -> Result<String, SshError> {
        let (flags, place) = match self {
            Self::Directory(_) | Self::Contents(_) => ("-rt", destination),
            // With -p, the mode is also set on a file that is there already.
            Self::Script(_) if platform == Platform::Unix => ("-pdt", split(destination, platform).0),
            _ => ("-dt", split(destination, platform).0),
        };
        let place = if place.starts_with('-') { format!("./{place}") } else { place.into() };
        platform.command_line(&["scp", flags, &place])
    }

    pub(super) async fn feed(self, mut scp: Command, destination: &str, platform: Platform) -> Result<(), SshError> {
        let fed = self.send(&mut scp, split(destination, platform).1).await;
        let cause = match fed {
            Err(Trouble::Said(cause)) => cause,
            Ok(()) | Err(Trouble::Ended) => {
                scp.end_input().await;
                while scp.listen().await {}
                let errors = String::from_utf8_lossy(scp.heard.errors.make_contiguous()).trim().to_owned();
                match &scp.heard.ending {
                    Ending::Status(0) if fed.is_ok() => return Ok(()),
                    // Sent again, it only takes the place of what arrived.
                    Ending::Lost => {
                        return Err(SshError::NotUp(format!(
                            "The connection was lost while copying to {destination}."
                        )));
                    }
                    Ending::Status(NOT_FOUND) => "the host has no scp program".into(),
                    ending if errors.is_empty() => ending.to_string(),
                    _ => errors,
                }
            }
        };
        Err(SshError::Failed(format!("Upload failed for {destination}: {cause}")))
    }

    async fn send(self, scp: &mut Command, name: &str) -> Result<(), Trouble> {
        answer(scp).await?;
        match self {
            Self::Bytes(mut bytes) => send_bytes(scp, "0644", name, bytes.len() as u64, &mut bytes).await,
            Self::Script(mut bytes) => send_bytes(scp, "0700", name, bytes.len() as u64, &mut bytes).await,
            Self::File(path) => send_file(scp, path, name).await,
            // `.` and `..` are no names to give a directory.
            Self::Directory(path)
                if !path.as_os_str().as_encoded_bytes().ends_with(b"/.") && path.file_name().is_some() =>
            {
                send_tree(scp, path, 0).await
            }
            Self::Directory(path) | Self::Contents(path) => send_tree(scp, path, 1).await,
        }
    }
}

/// The directory and the name. As in OpenTofu, `/tmp/` is a file named `tmp` in `/tmp`.
fn split(path: &str, platform: Platform) -> (&str, &str) {
    let is_separator = |c: char| c == '/' || (c == '\\' && platform == Platform::Windows);
    let name = path.trim_end_matches(is_separator).rsplit(is_separator).next().unwrap_or(path);
    (path.rfind(is_separator).map_or(".", |at| &path[..=at]), name)
}

async fn send_tree(scp: &mut Command, root: &Path, first_depth: usize) -> Result<(), Trouble> {
    let mut depth = first_depth;
    for entry in WalkDir::new(root).min_depth(first_depth).follow_links(true).sort_by_file_name() {
        let entry = entry.map_err(|error| Trouble::Said(error.to_string()))?;
        while depth > entry.depth() {
            step(scp, "E").await?;
            depth -= 1;
        }
        let unfit = |what| Trouble::Said(format!("{} {what}", entry.path().display()));
        let name = entry.file_name().to_str().ok_or_else(|| unfit("has a name that is not UTF-8"))?;
        if entry.file_type().is_dir() {
            step(scp, &format!("D0755 0 {name}")).await?;
            depth += 1;
        } else if entry.file_type().is_file() {
            send_file(scp, entry.path(), name).await?;
        } else {
            return Err(unfit("is neither a file nor a directory"));
        }
    }
    for _ in first_depth..depth {
        step(scp, "E").await?;
    }
    Ok(())
}

async fn send_file(scp: &mut Command, path: &Path, name: &str) -> Result<(), Trouble> {
    let mut file = File::open(path).map_err(|error| Trouble::Said(format!("{}: {error}", path.display())))?;
    send_bytes(scp, "0644", name, file.metadata()?.len(), &mut file).await
}

async fn send_bytes(scp: &mut Command, mode: &str, name: &str, size: u64, from: &mut dyn Read) -> Result<(), Trouble> {
    step(scp, &format!("C{mode} {size} {name}")).await?;
    let (mut left, mut chunk) = (size, Vec::new());
    while left > 0 {
        chunk.resize(usize::try_from(left).map_or(CHUNK_BYTES, |left| left.min(CHUNK_BYTES)), 0);
        from.read_exact(&mut chunk)?;
        left -= chunk.len() as u64;
        if !scp.send(&chunk).await {
            return Err(Trouble::Ended);
        }
    }
    scp.send(&[0]).await;
    answer(scp).await
}

async fn step(scp: &mut Command, line: &str) -> Result<(), Trouble> {
    // The rest of the name would be read as a further step.
    if line.contains('\n') {
        return Err(Trouble::Said("scp cannot take a name with a line break in it".into()));
    }
    scp.send(format!("{line}\n").as_bytes()).await;
    answer(scp).await
}

async fn answer(scp: &mut Command) -> Result<(), Trouble> {
    let first = scp.byte().await.ok_or(Trouble::Ended)?;
    if first == 0 {
        return Ok(());
    }
    // Any other than 1 or 2 begins something that the user's shell prints.
    let mut message = if first > 2 { vec![first] } else { Vec::new() };
    while let Some(byte) = scp.byte().await.filter(|byte| !matches!(byte, b'\n' | 0)) {
        message.push(byte);
    }
    Err(Trouble::Said(String::from_utf8_lossy(&message).into()))
}
