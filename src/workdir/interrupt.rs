//! What a request to stop does.
//!
//! Until a command has something to put in order, such as a lock or a muted terminal, the first signal ends the
//! process. From then on the first only asks, and the second ends it, unless it is a hangup.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::watch;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::os::signals::Stop;

#[derive(Clone, Default)]
pub struct Interrupt {
    requested: watch::Sender<bool>,
    orderly: Arc<AtomicBool>,
}

impl Interrupt {
    /// Promises that the command now watches for the request, and ends soon after it.
    pub fn stop_in_order(&self) {
        self.orderly.store(true, Ordering::SeqCst);
    }

    /// Takes that promise back, once all is in order. Fails if a signal came meanwhile.
    pub fn stop_at_once(&self) -> Result<(), Diagnostics> {
        self.orderly.store(false, Ordering::SeqCst);
        if self.is_requested() { Err(Self::error()) } else { Ok(()) }
    }

    /// Passes a signal on. False if the process must exit at once.
    pub fn request(&self, stop: Stop) -> bool {
        let is_first = !self.requested.send_replace(true);
        (is_first || stop == Stop::HungUp) && self.orderly.load(Ordering::SeqCst)
    }

    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.requested.subscribe()
    }

    pub fn is_requested(&self) -> bool {
        *self.requested.borrow()
    }

    pub async fn wait(&self) {
        self.subscribe().wait_for(|requested| *requested).await.expect("we hold the sender");
    }

    pub fn error() -> Diagnostics {
        Diagnostic::error("Interrupted", "A signal stopped this command.").into()
    }
}
