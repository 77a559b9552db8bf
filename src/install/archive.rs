//! Unpacks zip and tar archives.
//!
//! Invariant: nothing is written outside the folder, and no link leads out of it. Links are made last, so nothing is
//! ever written through one.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use super::error::{Error, Result};
use crate::os::packages::{create_file, symlink};

/// Several times the largest provider. An archive past either bound is taken to be a bomb.
const MAX_BYTES: u64 = 8 << 30;
pub const MAX_ENTRIES: usize = 200_000;
/// The longest path that Linux accepts.
const MAX_LINK_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Zip,
    Tar,
    TarGz,
}

/// `folder` must not exist yet.
pub fn unpack(archive: &Path, format: Format, folder: &Path) -> Result<()> {
    let unpack = || {
        let file = BufReader::new(File::open(archive)?);
        fs::create_dir(folder)?;
        let mut folder = Folder { root: folder, links: Vec::new(), bytes_left: MAX_BYTES, entries: 0 };
        match format {
            Format::Zip => folder.fill_from_zip(file),
            Format::Tar => folder.fill_from_tar(file),
            Format::TarGz => folder.fill_from_tar(flate2::bufread::MultiGzDecoder::new(file)),
        }?;
        folder.links.iter().try_for_each(|(target, link)| symlink(target, link))
    };
    unpack().map_err(|cause| Error::Invalid(format!("the archive cannot be unpacked: {cause}")))
}

struct Folder<'a> {
    root: &'a Path,
    /// Each target, with the link to make.
    links: Vec<(PathBuf, PathBuf)>,
    bytes_left: u64,
    entries: usize,
}

fn refuse<T>(name: &Path, cause: &str) -> io::Result<T> {
    Err(io::Error::other(format!("its entry {name:?} {cause}")))
}

fn descends(part: Component<'_>) -> bool {
    matches!(part, Component::Normal(_) | Component::CurDir)
}

impl Folder<'_> {
    fn fill_from_zip(&mut self, file: BufReader<File>) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            let name = PathBuf::from(&*entry.name()?);
            if entry.is_dir() {
                fs::create_dir_all(self.place(&name)?)?;
            } else if entry.is_symlink() {
                self.link(&name, io::read_to_string(entry.take(MAX_LINK_BYTES))?.into())?;
            } else {
                self.file(&name, entry.unix_mode().unwrap_or(0), &mut entry)?;
            }
        }
        Ok(())
    }

    fn fill_from_tar(&mut self, stream: impl Read) -> io::Result<()> {
        use tar::EntryType;

        for entry in tar::Archive::new(stream).entries()? {
            let mut entry = entry?;
            let (name, mode) = (entry.path()?.into_owned(), entry.header().mode().unwrap_or(0));
            let target = entry.link_name()?.unwrap_or_default().into_owned();
            match entry.header().entry_type() {
                EntryType::Directory => fs::create_dir_all(self.place(&name)?)?,
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    self.file(&name, mode, &mut entry)?
                }
                EntryType::Symlink => self.link(&name, target)?,
                EntryType::Link => {
                    let mut original = File::open(self.place(&target)?)?;
                    self.file(&name, mode, &mut original)?;
                }
                EntryType::XGlobalHeader => {}
                _ => return refuse(&name, "is not a file, a directory or a link"),
            }
        }
        Ok(())
    }

    /// Where an entry goes. Its directory then exists.
    fn place(&mut self, name: &Path) -> io::Result<PathBuf> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return refuse(name, &format!("is past the limit of {MAX_ENTRIES} entries"));
        }
        if !name.components().all(descends) {
            return refuse(name, "lies outside the archive's folder");
        }
        fs::create_dir_all(self.root.join(name.parent().unwrap_or(name)))?;
        Ok(self.root.join(name))
    }

    fn file(&mut self, name: &Path, mode: u32, contents: &mut impl Read) -> io::Result<()> {
        let path = self.place(name)?;
        if path.is_file() {
            fs::remove_file(&path)?;
        }
        let mut file = io::BufWriter::with_capacity(256 << 10, create_file(&path, mode)?);
        let written = io::copy(&mut contents.take(self.bytes_left + 1), &mut file)?;
        let Some(left) = self.bytes_left.checked_sub(written) else {
            return refuse(name, &format!("is past the limit of {} GiB in all", MAX_BYTES >> 30));
        };
        self.bytes_left = left;
        io::Write::flush(&mut file)
    }

    /// A target may first climb the real directories above the link, and from there only descend. Climbing after a
    /// step that may itself be a link could lead anywhere.
    fn link(&mut self, name: &Path, target: PathBuf) -> io::Result<()> {
        let link = self.place(name)?;
        let depth = name.components().filter(|part| *part != Component::CurDir).count();
        let steps = || target.components().filter(|part| *part != Component::CurDir);
        let climbs = steps().take_while(|part| *part == Component::ParentDir).count();
        if climbs >= depth || !steps().skip(climbs).all(descends) {
            return refuse(name, "is a link that may lead outside the archive's folder");
        }
        self.links.push((target, link));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Entries are `name` for a file and `name>target` for a link.
    fn pack(entries: &str, format: Format, path: &Path) {
        let entries = entries.split(' ').map(|entry| entry.split_once('>').unwrap_or((entry, "")));
        let file = File::create(path).unwrap();
        if format == Format::Zip {
            let (mut zip, options) = (zip::ZipWriter::new(file), zip::write::SimpleFileOptions::default());
            for (name, target) in entries {
                if target.is_empty() {
                    zip.start_file(name, options).unwrap();
                    zip.write_all(b"x").unwrap();
                } else {
                    zip.add_symlink(name, target, options).unwrap();
                }
            }
            zip.finish().unwrap();
        } else {
            let mut tar = tar::Builder::new(file);
            for (name, target) in entries {
                let mut header = tar::Header::new_old();
                header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
                header.set_link_name_literal(target).unwrap();
                header.set_entry_type(if target.is_empty() {
                    tar::EntryType::Regular
                } else {
                    tar::EntryType::Symlink
                });
                let contents: &[u8] = if target.is_empty() { b"x" } else { b"" };
                header.set_size(contents.len() as u64);
                header.set_cksum();
                tar.append(&header, contents).unwrap();
            }
            tar.finish().unwrap();
        }
    }

    #[test]
    fn an_archive_stays_in_its_folder() {
        for (entries, readable) in [
            ("./a/b/c", Some("a/b/c")),
            ("a/link>../file file", Some("a/link")),
            ("a/file link>a", Some("link/file")),
            ("../escaped", None),
            ("a/../../escaped", None),
            ("DIR/escaped", None),
            ("link>.. link/escaped", None),
            ("link>DIR", None),
            ("a/link>../..", None),
            ("here>. link>here/..", None),
            ("a/up>.. a/up/link>../escaped", None),
        ] {
            for format in [Format::Zip, Format::Tar] {
                let dir = tempfile::tempdir().unwrap();
                let (archive, folder) = (dir.path().join("archive"), dir.path().join("folder"));
                pack(&entries.replace("DIR", dir.path().to_str().unwrap()), format, &archive);
                let unpacked = unpack(&archive, format, &folder);
                assert_eq!(unpacked.is_ok(), readable.is_some(), "{entries} as {format:?}: {unpacked:?}");
                assert!(readable.is_none_or(|path| fs::read(folder.join(path)).unwrap() == b"x"), "{entries}");
                assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2, "{entries}");
            }
        }
    }
}
