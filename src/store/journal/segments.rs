//! The journal as a backend holds it: segments, each a journal file with some entries of one run.
//!
//! Invariant: segments are removed only behind a tombstone, which says that their entries are done with. So a removal
//! that is cut short leaves nothing that looks like an interrupted run.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Counts, Entry, Heading, Version, parse, write_line};
use crate::store::slot::{BackendResult, Failure, Segments};

/// Ends the name of the segment that a run keeps for as long as it may go on. Whoever takes over its journal removes it.
const LEASE: &str = "-live";
/// Ends the name of a tombstone.
const TOMBSTONE: &str = "-done";
/// Segments read at once.
const READS: usize = 32;

pub fn new_run_id() -> String {
    format!("{:012x}", rand::random::<u64>() >> 16)
}

pub fn lease_name(run: &str) -> String {
    format!("{run}{LEASE}")
}

/// Of the segment that holds the run's entries from `first` up to, but without, `end`.
pub fn name(run: &str, first: u64, end: u64) -> String {
    format!("{run}-{first:06}-{end:06}")
}

/// A segment that starts with `entry`.
pub fn begin(entry: &Entry) -> Vec<u8> {
    let mut content = Version::Two.title();
    write_line(entry, &mut content);
    content
}

/// Segments that a saved state makes needless.
#[derive(Clone, Default)]
pub struct Leftovers {
    pub names: Vec<String>,
    /// How many entries of each run that state accounts for.
    pub counts: Counts,
    /// A write of one of them got no answer, and may yet arrive.
    pub may_grow: bool,
}

impl Leftovers {
    pub fn absorb(&mut self, other: Self) {
        self.names.extend(other.names);
        self.counts.extend(other.counts);
        self.may_grow |= other.may_grow;
    }

    pub async fn remove(&self, segments: &dyn Segments) -> BackendResult<()> {
        if self.names.is_empty() {
            return Ok(());
        }
        if self.names.iter().all(|name| name.ends_with(LEASE) || name.ends_with(TOMBSTONE)) {
            return segments.remove(&self.names).await;
        }
        let tombstone = format!("{}{TOMBSTONE}", new_run_id());
        match segments.put(&tombstone, begin(&Entry::Done(self.counts.clone())).into()).await {
            // At worst, what is left of them is reported as creates in doubt.
            Ok(()) | Err(Failure::NotAllowed(_)) => {}
            Err(failure) => return Err(failure),
        }
        segments.remove(&self.names).await?;
        if self.may_grow { Ok(()) } else { segments.remove(&[tombstone]).await }
    }
}

/// The entries of these segments, each led by its heading. `None` if one has been removed since they were listed.
pub async fn read(segments: &dyn Segments, names: &[String]) -> BackendResult<Option<Vec<Entry>>> {
    let wanted = names.iter().filter(|name| !name.ends_with(LEASE)).cloned();
    let fetch = |name: String| async move { segments.get(&name).await.map(|content| (name, content)) };
    let fetched: Vec<(String, Option<Bytes>)> = stream::iter(wanted).map(fetch).buffered(READS).try_collect().await?;
    let mut entries = Vec::new();
    for (name, content) in fetched {
        let Some(content) = content else { return Ok(None) };
        let damaged = |cause| Failure::Backend(format!("the segment {name:?} cannot be used: {cause}"));
        entries.extend(entries_of(&name, &content).map_err(damaged)?);
    }
    Ok(Some(entries))
}

/// A segment is written whole, so here a torn tail is damage too.
fn entries_of(segment: &str, content: &[u8]) -> Result<Vec<Entry>, String> {
    let contents = parse(content).map_err(|error| error.to_string())?;
    let is_all = match &contents.entries[..] {
        [Entry::Done(_)] => true,
        [Entry::Run(Heading { run, first, .. }), rest @ ..] => {
            segment == name(run, *first, first.saturating_add(rest.len() as u64))
        }
        _ => false,
    };
    if is_all && contents.length == content.len() { Ok(contents.entries) } else { Err("it is cut or renamed".into()) }
}
