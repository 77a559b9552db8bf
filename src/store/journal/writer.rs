//! Appends to the journal, many entries to one sync.
//!
//! Invariants: the file is created by the first record; it is locked for as long as its run lives, which tells others
//! that it is not left over from a crash; after one failed write nothing more is written, so it has no gaps.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Entry, Version, write_line};
use crate::store::disk::{Disk, DiskFile};

/// How long a quiet journal holds entries that nobody has asked to sync. Syncing them at once would make the next
/// request wait for two syncs.
const LINGER: Duration = Duration::from_millis(100);
/// How long entries gather between writes, unless a sync is asked for. Waking for each would cost more than writing it.
const GATHER: Duration = Duration::from_millis(1);
/// Requests served by one write, so that a steady stream of them cannot put the write off for ever.
const BATCH: usize = 4096;

type Outcome = Result<(), Arc<io::Error>>;

#[expect(clippy::large_enum_variant, reason = "nearly every request is the large one")]
enum Request {
    Append(Entry),
    Sync(oneshot::Sender<Outcome>),
    Close { remove: bool, reply: oneshot::Sender<Outcome> },
}

/// The file and what is yet to be written to it.
pub struct Writer {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    file: Option<Box<dyn DiskFile>>,
    length: u64,
    buffer: Vec<u8>,
    has_records: bool,
    content_synced: bool,
    name_synced: bool,
    outcome: Outcome,
    encode: Box<dyn FnMut(Entry) -> Entry + Send>,
}

impl Writer {
    pub fn new(disk: Arc<dyn Disk>, path: PathBuf, version: Version) -> Self {
        let buffer = version.title();
        Self {
            disk,
            path,
            file: None,
            length: 0,
            buffer,
            has_records: false,
            content_synced: true,
            name_synced: false,
            outcome: Ok(()),
            encode: Box::new(|entry| entry),
        }
    }

    /// Goes on in the locked journal of an interrupted run, after its `length` sound bytes.
    pub fn resume(&mut self, mut file: Box<dyn DiskFile>, length: usize) -> io::Result<()> {
        self.length = length as u64;
        file.truncate(self.length)?;
        if self.buffer == Version::Two.title() {
            file.write_at(0, &self.buffer)?;
        }
        // Otherwise a second crash could bring back lines from beyond the tear, behind ours.
        file.sync()?;
        self.buffer.clear();
        self.file = Some(file);
        Ok(())
    }

    /// Writes `lead`, and from then on what `encode` makes of each entry.
    pub fn encode_with(&mut self, lead: &Entry, encode: impl FnMut(Entry) -> Entry + Send + 'static) {
        write_line(lead, &mut self.buffer);
        self.encode = Box::new(encode);
    }

    fn serve(&mut self, requests: impl IntoIterator<Item = Request>, sync_anyway: bool) {
        let mut waiting = Vec::new();
        for request in requests {
            match request {
                Request::Append(entry) => {
                    self.has_records |= matches!(entry, Entry::Record(_));
                    write_line(&(self.encode)(entry), &mut self.buffer);
                }
                Request::Sync(reply) => waiting.push(reply),
                Request::Close { remove, reply } => drop(reply.send(self.close(remove).map_err(Arc::new))),
            }
        }
        match self.outcome {
            Ok(()) => self.outcome = self.flush(sync_anyway || !waiting.is_empty()).map_err(Arc::new),
            Err(_) => self.buffer.clear(),
        }
        for reply in waiting {
            let _ = reply.send(self.outcome.clone());
        }
    }

    fn flush(&mut self, sync: bool) -> io::Result<()> {
        if self.file.is_none() && self.has_records {
            let file = self.disk.lock(&self.path)?.filter(|file| file.size().is_ok_and(|size| size == 0));
            self.file = Some(file.ok_or_else(|| io::Error::other("another run is applying to this state"))?);
        }
        let Some(file) = &mut self.file else { return Ok(()) };
        if !self.buffer.is_empty() {
            self.content_synced = false;
            file.write_at(self.length, &self.buffer)?;
            self.length += self.buffer.len() as u64;
            self.buffer.clear();
        }
        if sync && !self.content_synced {
            file.sync()?;
            self.content_synced = true;
            if !std::mem::replace(&mut self.name_synced, true) {
                self.disk.sync_name(&self.path)?;
            }
        }
        Ok(())
    }

    fn close(&mut self, remove: bool) -> io::Result<()> {
        self.has_records = false;
        self.file.take().filter(|_| remove).map_or(Ok(()), |_still_locked| self.disk.remove(&self.path))
    }

    fn run(mut self, requests: &mpsc::Receiver<Request>) {
        loop {
            let unsynced = !self.content_synced && self.file.is_some() && self.outcome.is_ok();
            match if unsynced { requests.recv_timeout(LINGER) } else { requests.recv().map_err(Into::into) } {
                Ok(first) => self.serve([first].into_iter().chain(requests.try_iter().take(BATCH)), false),
                Err(RecvTimeoutError::Timeout) => self.serve([], true),
                Err(RecvTimeoutError::Disconnected) => return self.serve([], true),
            }
            thread::park_timeout(GATHER);
        }
    }
}

/// Who does the writing.
#[derive(Clone, Copy)]
pub enum Pace {
    Thread,
    /// The caller, so that a simulation stays on one thread.
    #[cfg(test)]
    Inline,
}

pub struct Journal(Route);

enum Route {
    Thread(mpsc::Sender<Request>, Thread),
    #[cfg(test)]
    Inline(std::sync::Mutex<Writer>),
}

impl Journal {
    pub fn start(writer: Writer, pace: Pace) -> io::Result<Self> {
        Ok(Self(match pace {
            #[cfg(test)]
            Pace::Inline => Route::Inline(writer.into()),
            Pace::Thread => {
                let (sender, requests) = mpsc::channel();
                let writing = thread::Builder::new().name("journal".into()).spawn(move || writer.run(&requests))?;
                Route::Thread(sender, writing.thread().clone())
            }
        }))
    }

    /// A failure is reported by the next sync.
    pub fn append(&self, entry: Entry) {
        self.send(Request::Append(entry));
    }

    pub async fn sync(&self) -> Outcome {
        self.ask(Request::Sync).await
    }

    /// Unlocks the file, and with `remove` removes it first. Another run's file is left alone.
    pub async fn close(self, remove: bool) -> Outcome {
        self.ask(|reply| Request::Close { remove, reply }).await
    }

    async fn ask(&self, request: impl FnOnce(oneshot::Sender<Outcome>) -> Request) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        self.send(request(reply));
        outcome.await.unwrap_or_else(|_| Err(Arc::new(io::Error::other("its writer has stopped"))))
    }

    fn send(&self, request: Request) {
        match &self.0 {
            Route::Thread(sender, writer) => {
                let is_awaited = !matches!(request, Request::Append(_));
                if sender.send(request).is_ok() && is_awaited {
                    writer.unpark();
                }
            }
            #[cfg(test)]
            Route::Inline(writer) => writer.lock().expect("the writer does not panic").serve([request], false),
        }
    }
}
