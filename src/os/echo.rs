//! Keeps a secret off the screen while it is typed.

use std::io::stdin;

use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

/// The terminal shows only line ends until this is dropped.
pub struct Muted(Termios);

impl Muted {
    /// `None` where standard input is not a terminal.
    pub fn new() -> Option<Self> {
        let before = tcgetattr(stdin()).ok()?;
        let mut muted = before.clone();
        muted.local_flags.remove(LocalFlags::ECHO);
        muted.local_flags.insert(LocalFlags::ECHONL);
        tcsetattr(stdin(), SetArg::TCSANOW, &muted).ok()?;
        Some(Self(before))
    }
}

impl Drop for Muted {
    fn drop(&mut self) {
        // A terminal that has gone needs no restoring.
        let _ = tcsetattr(stdin(), SetArg::TCSANOW, &self.0);
    }
}
