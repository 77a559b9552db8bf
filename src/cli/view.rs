//! What a command says, in the format that was asked for.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::args::Display;
use super::json_file::JsonFile;
use super::terminal::Terminal;
use crate::diagnostic::{Diagnostics, Result};
use crate::render::text::inert;
use crate::render::{diagnostics, stream};
use crate::workdir::Reporter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For people. As in OpenTofu, warnings go to standard output.
    Prose,
    /// Standard output is what a script reads, so warnings go to standard error.
    Data,
    /// One JSON message a line, diagnostics included.
    Stream,
    /// One JSON document, for which the command collects the diagnostics with [`View::take_diagnostics`].
    Document,
}

pub struct View {
    pub terminal: Arc<Terminal>,
    pub format: Format,
    options: Mutex<diagnostics::Options>,
    collected: Mutex<Vec<serde_json::Value>>,
    /// For `-json-into`, with the format that `-json` would have chosen.
    copy: OnceLock<(Format, JsonFile)>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl View {
    pub fn new(format: Format, display: &Display) -> Self {
        let terminal = Terminal::new(display.no_color);
        if format == Format::Stream {
            terminal.print(&stream::version());
        }
        let options = diagnostics::Options {
            compact_warnings: display.compact_warnings,
            consolidate_warnings: display.consolidate_warnings,
            consolidate_errors: display.consolidate_errors,
            concealed: Default::default(),
        };
        Self { terminal, format, options: Mutex::new(options), collected: Mutex::default(), copy: OnceLock::new() }
    }

    pub fn copy_into(&self, path: &Path, format: Format) -> Result<()> {
        let file = JsonFile::create(path)?;
        self.copy.get_or_init(|| (format, file));
        self.copy_stream(stream::version);
        Ok(())
    }

    pub fn has_copy(&self) -> bool {
        self.copy.get().is_some()
    }

    /// Writes messages to the file of `-json-into`, if that holds a stream.
    pub fn copy_stream(&self, messages: impl FnOnce() -> String) {
        if let Some((Format::Stream, file)) = self.copy.get() {
            file.write(&messages());
        }
    }

    /// Writes the command's one document to the file of `-json-into`, if there is one.
    pub fn copy_document(&self, document: impl FnOnce() -> Result<String>) -> Result<()> {
        if let Some((_, file)) = self.copy.get() {
            file.write(&(document()? + "\n"));
        }
        Ok(())
    }

    pub fn finish_copy(&self) -> Result<()> {
        self.copy.get().map_or(Ok(()), |(_, file)| file.finish())
    }

    /// Says a line or a paragraph, which may have styles.
    pub fn say(&self, text: &str) {
        let message = || stream::log(anstream::adapter::strip_str(text).to_string().trim());
        self.copy_stream(message);
        self.terminal.print(&match self.format {
            Format::Stream => message(),
            _ => format!("{text}\n"),
        });
    }

    /// Says a line that may quote a server or a package.
    pub fn progress(&self, line: &str) {
        self.say(&inert(line));
    }

    /// Prints a result for a script, exactly as it is, and ends the line.
    pub fn data(&self, text: &str) {
        self.terminal.print_exactly(text.as_bytes());
        if !text.ends_with('\n') {
            self.terminal.print_exactly(b"\n");
        }
    }

    /// Writes a document of any size as it is serialised.
    pub fn json_line(&self, document: &impl serde::Serialize) {
        let out = std::io::BufWriter::new(&*self.terminal);
        serde_json::to_writer(out, document).expect("our documents have string keys, and the terminal never fails");
        self.terminal.print_exactly(b"\n");
    }

    pub fn json(&self, document: &impl serde::Serialize) {
        self.data(&serde_json::to_string_pretty(document).expect("our documents have string keys"));
    }

    pub fn report(&self, all: &Diagnostics) {
        let options = locked(&self.options);
        self.copy_stream(|| all.iter().map(|each| stream::diagnostic(each, &options)).collect());
        if let Some((Format::Document, _)) = self.copy.get() {
            locked(&self.collected).extend(all.iter().map(|each| diagnostics::json(each, &options)));
        }
        match self.format {
            Format::Stream => all.iter().for_each(|each| self.terminal.print(&stream::diagnostic(each, &options))),
            Format::Document => {
                locked(&self.collected).extend(all.iter().map(|each| diagnostics::json(each, &options)))
            }
            Format::Prose | Format::Data => {
                for each in diagnostics::text(all, &options) {
                    if each.is_error || self.format == Format::Data {
                        self.terminal.complain(&each.text);
                    } else {
                        self.terminal.print(&each.text);
                    }
                }
            }
        }
    }

    /// How diagnostics are to be shown, for a command that shows some itself.
    pub fn options(&self) -> diagnostics::Options {
        locked(&self.options).clone()
    }

    pub fn take_diagnostics(&self) -> Vec<serde_json::Value> {
        std::mem::take(&mut locked(&self.collected))
    }
}

impl Reporter for View {
    fn warnings(&self, warnings: &Diagnostics) {
        self.report(warnings);
    }

    fn notice(&self, line: &str) {
        self.say(line);
    }

    fn conceal(&self, source_name: &str) {
        locked(&self.options).concealed.insert(source_name.into());
    }
}
