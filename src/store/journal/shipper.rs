//! Sends a run's entries to the backend, many to a segment and several segments at once.
//!
//! Invariants: a segment starts at the first entry that is not yet durable, so whichever segments arrive, in whatever
//! order, they leave no gap; nothing is sent before the first record; after one failed write nothing more is sent.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::segments::{self, Leftovers};
use super::{Entry, Heading, write_line};
use crate::store::slot::{BackendResult, Segments};

/// How long entries that are in no hurry wait for others to share their write.
const LINGER: Duration = Duration::from_millis(250);
/// How long the others do. Creates that become ready together then share one write.
const GATHER: Duration = Duration::from_millis(5);
/// Writes under way at once. With only one, a create would wait for the write before its own as well.
const WRITES: usize = 8;
/// How often a run that is writing looks whether another has taken over its journal.
const LEASE_CHECK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    /// The backend has refused or failed a write.
    Failed,
    /// Another run has taken this one for dead, and recovered its journal.
    Overtaken,
}

/// The numbers count entries from the start of the run.
#[derive(Default)]
struct Queue {
    /// The entries that are not yet durable.
    lines: VecDeque<Vec<u8>>,
    durable: u64,
    sent: u64,
    /// These are sent without lingering.
    urgent: u64,
    has_records: bool,
    /// Of all that was sent.
    names: Vec<String>,
    unanswered: usize,
    next_lease_check: Option<Instant>,
    failed: bool,
    overtaken: bool,
    closing: bool,
}

impl Queue {
    fn end(&self) -> u64 {
        self.durable + self.lines.len() as u64
    }

    fn has_work(&self) -> bool {
        self.has_records && self.end() > self.sent && !self.closing
    }
}

pub struct Shipper {
    run: String,
    queue: watch::Sender<Queue>,
    task: JoinHandle<()>,
}

impl Shipper {
    pub fn start(segments: Arc<dyn Segments>, run: String) -> Self {
        let queue = watch::Sender::new(Queue::default());
        let sender = Sender { segments, run: run.clone(), queue: queue.clone(), turn: Mutex::new(()) };
        Self { run, queue, task: tokio::spawn(sender.run()) }
    }

    /// [`Self::sync`] waits for an entry that is `urgent`, and for all before it.
    pub fn append(&self, entry: &Entry, urgent: bool) {
        let mut line = Vec::new();
        write_line(entry, &mut line);
        self.queue.send_modify(|queue| {
            queue.has_records |= matches!(entry, Entry::Record(_));
            queue.lines.push_back(line);
            if urgent {
                queue.urgent = queue.end();
            }
        });
    }

    /// Makes every entry so far urgent, if there is a record among them.
    pub fn hurry(&self) {
        self.queue.send_modify(|queue| {
            if queue.has_records {
                queue.urgent = queue.end();
            }
        });
    }

    pub fn has_sent(&self) -> bool {
        self.queue.borrow().sent > 0
    }

    pub fn setback(&self) -> Option<Setback> {
        let queue = self.queue.borrow();
        if queue.overtaken { Some(Setback::Overtaken) } else { queue.failed.then_some(Setback::Failed) }
    }

    pub async fn sync(&self) -> Result<(), Setback> {
        let wanted = self.queue.borrow().urgent;
        until(&self.queue, |queue| queue.durable >= wanted || queue.failed).await;
        self.setback().map_or(Ok(()), Err)
    }

    /// Sends no more, and waits for the writes that are under way.
    pub async fn stop(&self) {
        self.queue.send_modify(|queue| queue.closing = true);
        until(&self.queue, |queue| queue.unanswered == 0 || queue.failed).await;
    }

    /// What it has sent. That is final once it has failed or stopped.
    pub fn leftovers(&self) -> Leftovers {
        let queue = self.queue.borrow();
        let counts = [(self.run.clone(), queue.sent)].into();
        Leftovers { names: queue.names.clone(), counts, may_grow: queue.unanswered > 0 }
    }
}

impl Drop for Shipper {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn until(queue: &watch::Sender<Queue>, holds: impl FnMut(&Queue) -> bool) {
    queue.subscribe().wait_for(holds).await.map(drop).expect("the sender is borrowed");
}

/// The side that runs in the background.
struct Sender {
    segments: Arc<dyn Segments>,
    run: String,
    queue: watch::Sender<Queue>,
    /// Held by the writer that will take the next segment.
    turn: Mutex<()>,
}

impl Sender {
    async fn run(self) {
        if let Err(failure) = self.send_all().await {
            tracing::info!("The journal cannot be kept in {}: {failure}", self.segments.place());
            self.queue.send_modify(|queue| queue.failed = true);
        }
    }

    async fn send_all(&self) -> BackendResult<()> {
        self.wait_for_work().await;
        // A journal is of no use to a role that could not read it, and a burden to one that could not remove it.
        let lease = [segments::lease_name(&self.run)];
        tokio::try_join!(self.segments.get(&lease[0]), self.segments.remove(&lease))?;
        until(&self.queue, Queue::has_work).await;
        self.put(&lease[0], segments::begin(&self.heading(0)).into()).await?;
        self.queue.send_modify(|queue| queue.next_lease_check = Some(Instant::now() + LEASE_CHECK));
        try_join_all((0..WRITES).map(|_| self.write_segments())).await.map(drop)
    }

    async fn wait_for_work(&self) {
        until(&self.queue, Queue::has_work).await;
        let _ = timeout(LINGER, until(&self.queue, |queue| queue.urgent > queue.sent)).await;
        sleep(GATHER).await;
        // The run may be closing by now.
        until(&self.queue, Queue::has_work).await;
    }

    async fn write_segments(&self) -> BackendResult<()> {
        loop {
            let turn = self.turn.lock().await;
            self.wait_for_work().await;
            let (first, end, content) = self.take_segment();
            drop(turn);
            let name = segments::name(&self.run, first, end);
            tokio::join!(self.put(&name, content), self.check_lease()).0?;
            self.queue.send_modify(|queue| {
                while queue.durable < end {
                    queue.lines.pop_front();
                    queue.durable += 1;
                }
            });
        }
    }

    fn take_segment(&self) -> (u64, u64, Bytes) {
        self.queue.send_modify(|queue| queue.sent = queue.end());
        let queue = self.queue.borrow();
        let mut content = segments::begin(&self.heading(queue.durable));
        for line in &queue.lines {
            content.extend_from_slice(line);
        }
        (queue.durable, queue.end(), content.into())
    }

    fn heading(&self, first: u64) -> Entry {
        Entry::Run(Heading { run: self.run.clone(), first, shipped: true })
    }

    async fn put(&self, name: &str, content: Bytes) -> BackendResult<()> {
        self.queue.send_modify(|queue| {
            queue.names.push(name.into());
            queue.unanswered += 1;
        });
        self.segments.put(name, content).await?;
        self.queue.send_modify(|queue| queue.unanswered -= 1);
        Ok(())
    }

    /// Nothing is lost while this lags, since the next run reports what is written after a takeover. So results are
    /// still sent afterwards.
    async fn check_lease(&self) {
        let now = Instant::now();
        if self.queue.borrow().next_lease_check.is_some_and(|due| now < due) {
            return;
        }
        self.queue.send_modify(|queue| queue.next_lease_check = Some(now + LEASE_CHECK));
        if let Ok(None) = self.segments.get(&segments::lease_name(&self.run)).await {
            self.queue.send_modify(|queue| queue.overtaken = true);
        }
    }
}
