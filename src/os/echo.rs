//! Keeps a secret off the screen while it is typed, and puts the terminal's modes back afterwards.

use std::io::stdin;

use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

/// The terminal gets these modes back when this is dropped.
pub struct Modes(Termios);

impl Modes {
    /// `None` where standard input is not a terminal.
    pub fn saved() -> Option<Self> {
        tcgetattr(stdin()).ok().map(Self)
    }

    /// Has the terminal show only line ends meanwhile.
    pub fn muted() -> Option<Self> {
        let before = Self::saved()?;
        let mut muted = before.0.clone();
        muted.local_flags.remove(LocalFlags::ECHO);
        muted.local_flags.insert(LocalFlags::ECHONL);
        tcsetattr(stdin(), SetArg::TCSANOW, &muted).ok()?;
        Some(before)
    }
}

impl Drop for Modes {
    fn drop(&mut self) {
        // A terminal that has gone needs no restoring.
        let _ = tcsetattr(stdin(), SetArg::TCSANOW, &self.0);
    }
}
