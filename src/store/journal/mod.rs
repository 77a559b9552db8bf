//! The journal's format: a line with its version, then one line for each entry, `LENGTH CRC32 JSON`.
//!
//! The first entry marks the snapshot that the run started from. The records after any mark apply to the snapshot that
//! it marks. Reading stops at the first line that fails its checksum. If a crash tore it, nothing from there on had
//! been synced. If it was damaged in another way, what follows may have been acted on, and the journal is refused.

mod writer;

use serde::{Deserialize, Serialize};
pub use writer::{Journal, Pace, Writer};

use crate::state::Record;

const TITLE: &str = "settle journal ";
const VERSION: &str = "1";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Mark(Mark),
    Record(Record),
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
    #[error("it has version {0}, and this version of settle reads only version {VERSION}")]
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

fn title() -> Vec<u8> {
    format!("{TITLE}{VERSION}\n").into_bytes()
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
    let title = title();
    let Some(mut rest) = bytes.strip_prefix(&*title) else {
        let first_line = bytes.split(|byte| matches!(byte, b'\n' | 0)).next().unwrap_or_default();
        return match first_line.strip_prefix(TITLE.as_bytes()) {
            _ if title.starts_with(first_line) && bytes.get(first_line.len()) != Some(&b'\n') => {
                Ok(Contents::default())
            }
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

    #[test]
    fn version_1_is_read_and_written_unchanged() {
        let contents = parse(VERSION_1).unwrap();
        assert_eq!((contents.entries.len(), contents.length), (10, VERSION_1.len()));
        let mut written = title();
        contents.entries.iter().for_each(|entry| write_line(entry, &mut written));
        assert_eq!(written, VERSION_1);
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
