//! Reads lines from a person at a terminal, with the usual keys for editing and a history.
//!
//! Invariant: the terminal is left as it was found, also after a signal. The history is never written to a file, since
//! what is typed may be secret.

use std::sync::{Arc, Mutex, PoisonError};

use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::os::echo::Modes;
use crate::workdir::Interrupt;

const REMEMBERED_LINES: usize = 1000;

pub struct LineEditor(Arc<Mutex<DefaultEditor>>);

pub enum Typed {
    /// With its line end.
    Line(String),
    /// Control-C.
    Dropped,
    End,
}

fn failed(error: ReadlineError) -> Diagnostics {
    Diagnostic::error("Cannot read standard input", error.to_string()).into()
}

impl LineEditor {
    pub fn new() -> Result<Self> {
        let config = Config::builder().max_history_size(REMEMBERED_LINES).map_err(failed)?;
        // Marked as a paste, several lines would come as one.
        let editor = DefaultEditor::with_config(config.auto_add_history(true).bracketed_paste(false).build());
        Ok(Self(Arc::new(Mutex::new(editor.map_err(failed)?))))
    }

    pub async fn read(&self, prompt: &'static str, interrupt: &Interrupt) -> Result<Typed> {
        interrupt.stop_in_order();
        let (editor, _modes) = (self.0.clone(), Modes::saved());
        let (sender, typed) = tokio::sync::oneshot::channel();
        // A read cannot be cancelled, so it gets a thread that nothing waits for.
        std::thread::spawn(move || sender.send(editor.lock().unwrap_or_else(PoisonError::into_inner).readline(prompt)));
        let typed = tokio::select! {
            typed = typed => typed.expect("the reader always answers"),
            () = interrupt.wait() => return Err(Interrupt::error()),
        };
        interrupt.stop_at_once()?;
        match typed {
            Ok(line) => Ok(Typed::Line(line + "\n")),
            Err(ReadlineError::Interrupted) => Ok(Typed::Dropped),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(error) => Err(failed(error)),
        }
    }
}
