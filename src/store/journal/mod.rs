//! The journal's format: a line with its version, then one line for each entry, `LENGTH CRC32 JSON`.
//!
//! The first entry marks the snapshot that the run started from. The records after any mark apply to the snapshot that
//! it marks. Reading stops at the first line that fails its checksum. If a crash tore it, nothing from there on had
//! been synced. If it was damaged in another way, what follows may have been acted on, and the journal is refused.
//!
//! Version 2 adds headings, which give the entries after them a run and a number, so that the copies of an entry in the
//! file and in the backend are known for one. It also adds encrypted entries, which `sealing` writes and opens.

mod runs;
pub(super) mod segments;
mod shipper;
mod writer;

use std::collections::BTreeMap;

pub use runs::{Run, Runs};
use serde::{Deserialize, Serialize};
pub use shipper::{Setback, Shipper};
pub use writer::{Journal, Pace, Writer};

use super::envelope::{Base64, Envelope};
use crate::state::Record;

const TITLE: &str = "settle journal ";

/// A journal is written in the oldest version that can hold it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    One = 1,
    Two = 2,
}

impl Version {
    fn title(self) -> Vec<u8> {
        format!("{TITLE}{}\n", self as u8).into_bytes()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Mark(Mark),
    Record(Record),
    Run(Heading),
    /// A stored state has taken in so many entries of each run.
    Done(Counts),
    /// The key of the sealed entries after it, encrypted as the state is.
    Key(Box<Envelope>),
    Sealed(Base64),
}

/// By the run's id.
pub type Counts = BTreeMap<String, u64>;

/// Says whose marks and records follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    pub run: String,
    /// The number of the next one in its run, from 0.
    pub first: u64,
    /// Whether the run sends its entries to the backend.
    pub shipped: bool,
}

/// Names a snapshot. The lineage is empty when nothing is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub lineage: String,
    pub serial: u64,
    /// The CRC-32 of a snapshot that is yet to be stored. If it never is, another tool may use its serial.
    pub checksum: Option<u32>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FormatError {
    #[error("it does not start as a journal does")]
    NotAJournal,
    #[error("it has version {0}, and this version of settle reads only versions 1 and 2")]
    Version(String),
    #[error("line {0} has a good checksum but cannot be understood")]
    Entry(usize),
    #[error("line {0} is damaged")]
    Damaged(usize),
}

#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    pub entries: Vec<Entry>,
    /// How many bytes are sound. The rest is a torn tail.
    pub length: usize,
}

fn write_line(entry: &Entry, out: &mut Vec<u8>) {
    let json = serde_json::to_vec(entry).expect("an entry has only string keys");
    out.extend_from_slice(format!("{:08x} {:08x} ", json.len(), crc32fast::hash(&json)).as_bytes());
    out.extend_from_slice(&json);
    out.push(b'\n');
}

/// The JSON of the first line, and what follows that line.
fn read_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    fn number(bytes: &[u8]) -> Option<(u32, &[u8])> {
        let (digits, rest) = bytes.split_at_checked(8)?;
        Some((u32::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()?, rest.strip_prefix(b" ")?))
    }
    let (length, rest) = number(bytes)?;
    let (checksum, rest) = number(rest)?;
    let (json, rest) = rest.split_at_checked(usize::try_from(length).ok()?)?;
    (crc32fast::hash(json) == checksum).then_some((json, rest.strip_prefix(b"\n")?))
}

pub fn parse(bytes: &[u8]) -> Result<Contents, FormatError> {
    let titles = [Version::One, Version::Two].map(Version::title);
    let Some(mut rest) = titles.iter().find_map(|title| bytes.strip_prefix(&**title)) else {
        let first_line = bytes.split(|byte| matches!(byte, b'\n' | 0)).next().unwrap_or_default();
        let is_torn = titles.iter().any(|title| title.starts_with(first_line));
        return match first_line.strip_prefix(TITLE.as_bytes()) {
            _ if is_torn && bytes.get(first_line.len()) != Some(&b'\n') => Ok(Contents::default()),
            Some(version) => Err(FormatError::Version(version.escape_ascii().to_string())),
            None => Err(FormatError::NotAJournal),
        };
    };
    let mut entries = Vec::new();
    while let Some((json, after)) = read_line(rest) {
        entries.push(serde_json::from_slice(json).map_err(|_| FormatError::Entry(entries.len() + 2))?);
        rest = after;
    }
    if is_damaged(rest) {
        return Err(FormatError::Damaged(entries.len() + 2));
    }
    Ok(Contents { entries, length: bytes.len() - rest.len() })
}

/// Whether the bad line that `tail` starts with, or one after it, is there to its end. After a power cut that can only
/// be so across blocks that were never written, which read as zeros.
fn is_damaged(tail: &[u8]) -> bool {
    let before_any_hole = tail.split(|&byte| byte == 0).next().unwrap_or_default();
    let is_whole = |line: &[u8]| line.ends_with(b"\n") && line.trim_ascii_end().ends_with(b"}");
    before_any_hole.split_inclusive(|&byte| byte == b'\n').any(is_whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &[u8] = include_bytes!("../../../tests/fixtures/journal-v1");

    const VERSION_2: &[u8] = include_bytes!("../../../tests/fixtures/journal-v2");

    #[test]
    fn each_version_is_read_and_written_unchanged() {
        for (version, fixture, entries) in [(Version::One, VERSION_1, 10), (Version::Two, VERSION_2, 5)] {
            let contents = parse(fixture).unwrap();
            assert_eq!((contents.entries.len(), contents.length), (entries, fixture.len()));
            let mut written = version.title();
            contents.entries.iter().for_each(|entry| write_line(entry, &mut written));
            assert_eq!(written, fixture);
        }
    }

    #[test]
    fn a_tail_that_is_cut_or_zeroed_anywhere_leaves_the_lines_before_it() {
        let all = parse(VERSION_1).unwrap().entries;
        for at in 0..VERSION_1.len() {
            let lines = VERSION_1[..at].iter().filter(|&&byte| byte == b'\n').count().saturating_sub(1);
            let mut holed = VERSION_1.to_vec();
            holed[at] = 0;
            assert_eq!(parse(&VERSION_1[..at]).unwrap().entries, all[..lines]);
            assert_eq!(parse(&holed).unwrap().entries, all[..lines]);
        }
    }

    #[test]
    fn a_changed_line_does_not_pass_for_a_torn_tail() {
        let lines: Vec<_> = VERSION_1.split_inclusive(|&byte| byte == b'\n').collect();
        for number in 2..=lines.len() {
            let start = lines[..number - 1].concat().len();
            // Without its closing brace, the last line is no different from one that was cut.
            let ending = if number == lines.len() { "}\n" } else { "\n" };
            for at in start..start + lines[number - 1].len() - ending.len() {
                let mut changed = VERSION_1.to_vec();
                changed[at] = b'~';
                assert_eq!(parse(&changed), Err(FormatError::Damaged(number)));
            }
        }
        let records = String::from_utf8(lines[1..].concat()).unwrap();
        assert_eq!(parse(&[lines[0], records.replace('\n', "\r\n").as_bytes()].concat()), Err(FormatError::Damaged(2)));
    }

    #[test]
    fn other_files_and_versions_are_refused() {
        assert_eq!(parse(b"settle journal 12\n"), Err(FormatError::Version("12".into())));
        assert_eq!(parse(b"{}"), Err(FormatError::NotAJournal));
        assert_eq!(parse(b"settle journal 1\n00000002 a3a6bf43 {}\n"), Err(FormatError::Entry(2)));
    }
}
