//! Standard output, standard error and prompts.
//!
//! Invariant: no failure to write ends a command. Text reaches the two streams in the order in which it was given.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::diagnostic::{Diagnostic, Result};
use crate::os::echo::Modes;
use crate::render::text::legible;
use crate::workdir::Interrupt;

/// Short enough to look immediate, and long enough to put many lines into one write.
const FLUSH_INTERVAL: Duration = Duration::from_millis(40);
/// The size of a pipe's buffer.
const BUFFER_BYTES: usize = 64 * 1024;

pub struct Terminal {
    styles_stdout: bool,
    styles_stderr: bool,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    bytes: Vec<u8>,
    /// The lines that are redrawn below all other output.
    live: Option<ProgressBar>,
    failure: Option<io::Error>,
}

impl Pending {
    fn around_live(&self, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        match &self.live {
            Some(live) => live.suspend(write),
            None => write(),
        }
    }

    fn flush(&mut self) {
        if !self.bytes.is_empty() && self.failure.is_none() {
            let mut stdout = io::stdout();
            self.failure = self.around_live(|| stdout.write_all(&self.bytes).and_then(|()| stdout.flush())).err();
        }
        self.bytes.clear();
    }
}

/// Standard output, byte for byte. [`Terminal::finish`] tells of any failure.
impl Write for &Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.print_exactly(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Terminal {
    pub fn new(no_color: bool) -> Arc<Self> {
        let terminal = Arc::new(Self {
            styles_stdout: !no_color && AutoStream::choice(&io::stdout()) != ColorChoice::Never,
            styles_stderr: !no_color && AutoStream::choice(&io::stderr()) != ColorChoice::Never,
            pending: Mutex::default(),
        });
        let weak = Arc::downgrade(&terminal);
        std::thread::spawn(move || {
            while weak.upgrade().map(|terminal| terminal.flush()).is_some() {
                std::thread::sleep(FLUSH_INTERVAL);
            }
        });
        terminal
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes text that may have styles to standard output.
    pub fn print(&self, text: &str) {
        self.print_exactly(styled(text, self.styles_stdout).as_bytes());
    }

    /// Writes data to standard output, byte for byte.
    pub fn print_exactly(&self, bytes: &[u8]) {
        let mut pending = self.pending();
        pending.bytes.extend_from_slice(bytes);
        if pending.bytes.len() >= BUFFER_BYTES {
            pending.flush();
        }
    }

    /// Writes text that may have styles to standard error.
    pub fn complain(&self, text: &str) {
        let mut pending = self.pending();
        pending.flush();
        // There is nowhere left to report a failure here.
        let _ = pending.around_live(|| io::stderr().write_all(styled(text, self.styles_stderr).as_bytes()));
    }

    pub fn flush(&self) {
        self.pending().flush();
    }

    /// Flushes, and fails if output was lost for any reason but a reader that had seen enough.
    pub fn finish(&self) -> io::Result<()> {
        self.show_live("");
        let mut pending = self.pending();
        pending.flush();
        pending.failure.take().filter(|error| error.kind() != io::ErrorKind::BrokenPipe).map_or(Ok(()), Err)
    }

    /// The width of the screen, if output goes to one that a person watches and that can be redrawn.
    pub fn live_width(&self) -> Option<usize> {
        let watched = io::stdout().is_terminal() && !super::environment::in_automation();
        (watched && !ProgressDrawTarget::stdout().is_hidden()).then(|| usize::from(console::Term::stdout().size().1))
    }

    /// Replaces the lines at the bottom of the screen. Empty text removes them.
    pub fn show_live(&self, text: &str) {
        let mut pending = self.pending();
        if text.is_empty() {
            pending.live.take().inspect(|live| live.finish_and_clear());
            return;
        }
        let live = pending.live.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout()).with_style(style)
        });
        live.set_message(styled(text, self.styles_stdout).into_owned());
    }

    /// Asks for one line. What is typed for a `secret` is not shown.
    pub async fn ask(&self, question: &str, secret: bool, interrupt: &Interrupt) -> Result<String> {
        interrupt.stop_in_order();
        let _muted = secret.then(Modes::muted);
        self.print(&format!("{question}\n\n  Enter a value: "));
        self.flush();
        let (sender, answer) = tokio::sync::oneshot::channel();
        // A read cannot be cancelled, so it gets a thread that nothing waits for.
        std::thread::spawn(move || sender.send(io::stdin().lines().next()));
        let answer = tokio::select! {
            answer = answer => answer.expect("the reader always answers"),
            () = interrupt.wait() => return Err(Interrupt::error()),
        };
        self.print("\n");
        match answer {
            Some(Ok(line)) => Ok(line),
            Some(Err(error)) => Err(Diagnostic::error("Cannot read the answer", error.to_string()).into()),
            None => {
                Err(Diagnostic::error("No answer", "Standard input ended before the question was answered.").into())
            }
        }
    }
}

fn styled(text: &str, keep_styles: bool) -> Cow<'_, str> {
    let text = legible(text);
    if keep_styles || !text.contains('\x1b') {
        text
    } else {
        anstream::adapter::strip_str(&text).collect::<String>().into()
    }
}
