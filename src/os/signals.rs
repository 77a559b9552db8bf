//! The signals that ask a process to end.

use std::io;

use nix::sys::signal::{self, SigHandler};
use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// SIGINT or SIGTERM.
    Asked,
    /// SIGHUP. When a terminal closes, both the kernel and the shell may send one.
    HungUp,
}

/// The signals, which no longer end the process once this exists.
pub struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
    /// `None` under `nohup`.
    hangup: Option<Signal>,
}

impl StopSignals {
    /// Must be called on a tokio runtime.
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: if ignores_hangup()? { None } else { Some(signal(SignalKind::hangup())?) },
        })
    }

    pub async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.interrupt.recv() => Stop::Asked,
            _ = self.terminate.recv() => Stop::Asked,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => Stop::HungUp,
        }
    }
}

fn ignores_hangup() -> io::Result<bool> {
    let ignore = signal::SigAction::new(SigHandler::SigIgn, signal::SaFlags::empty(), signal::SigSet::empty());
    // SAFETY: ignoring runs no code, and the action that is put back is the one that was there.
    let before = unsafe {
        let before = signal::sigaction(signal::SIGHUP, &ignore)?;
        signal::sigaction(signal::SIGHUP, &before)?;
        before
    };
    Ok(matches!(before.handler(), SigHandler::SigIgn))
}
