//! Runs one call on a thread of its own, and carries its events back to the caller's.
//!
//! The engine needs a deep stack and a runtime to itself, and the caller may have neither.

use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::Duration;

use super::error::Error;
use super::event::Event;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine;
use crate::workdir::Reporter;

/// Where a call puts its events. `None` says that there will be no more.
#[derive(Clone)]
pub struct Outbox(Sender<Option<Event>>);

impl Outbox {
    pub fn progress(&self, now: Duration, event: &engine::Event) {
        if let Some(event) = Event::of_progress(now, event) {
            self.send(Some(event));
        }
    }

    fn send(&self, event: Option<Event>) {
        // Nobody listens once the caller's closure has panicked. The call still ends in order, and saves.
        let _ = self.0.send(event);
    }
}

impl Reporter for Outbox {
    fn warnings(&self, warnings: &Diagnostics) {
        for warning in warnings.iter().filter(|each| !each.is_error()) {
            self.send(Some(Event::of_warning(warning)));
        }
    }

    fn notice(&self, line: &str) {
        self.send(Some(Event::of_notice(line)));
    }

    /// The library's diagnostics quote no source.
    fn conceal(&self, _source_name: &str) {}
}

/// Ends the events however the thread ends.
struct Closing(Outbox);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.send(None);
    }
}

pub fn run<T: Send>(
    call: impl AsyncFnOnce(Outbox) -> Result<T> + Send,
    mut on_event: impl FnMut(&Event),
) -> Result<T, Error> {
    let cannot_start = |error: std::io::Error| Diagnostic::error("Cannot start the engine", format!("{error}."));
    let (sender, events) = channel();
    let closing = Closing(Outbox(sender));
    let work = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
        let outcome = tokio::task::LocalSet::new().block_on(&runtime, call(closing.0.clone()));
        // A name lookup that is still under way must not hold up the caller.
        runtime.shutdown_background();
        drop(closing);
        outcome
    };
    let outcome = thread::scope(|scope| {
        let builder = thread::Builder::new().name("settle".into()).stack_size(crate::STACK_BYTES);
        let worker = builder.spawn_scoped(scope, work).map_err(cannot_start)?;
        for event in events.into_iter().map_while(|event| event) {
            on_event(&event);
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    outcome.map_err(Error::new)
}
