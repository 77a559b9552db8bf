//! What a plugin prints: passed on to `tracing`, and kept in part for a crash report.
//!
//! Invariant: log records, which can hold secrets, never reach a crash report.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::Str;

/// Enough for a Go panic and the stack of the goroutine that raised it.
const KEPT_LINES: usize = 60;
/// Longer lines are cut short, so that a plugin cannot fill our memory.
const MAX_LINE_BYTES: u64 = 64 << 10;

/// Tells what plugins print from our own records.
pub const LOG_TARGET: &str = "provider";

pub struct Output {
    provider: Str,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    lines: VecDeque<String>,
    /// The start of a panic says more than its end, so no line is dropped for a later one.
    panicked: bool,
}

/// `None` at the end of the stream.
pub async fn read_line(stream: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let mut line = Vec::new();
    stream.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok().filter(|&read| read > 0)?;
    let mut rest = Vec::new();
    while line.last() != Some(&b'\n') && rest.last() != Some(&b'\n') {
        rest.clear();
        if !matches!(stream.take(MAX_LINE_BYTES).read_until(b'\n', &mut rest).await, Ok(1..)) {
            break;
        }
    }
    Some(String::from_utf8_lossy(&line).trim_end().into())
}

impl Output {
    pub fn new(provider: Str) -> Self {
        Self { provider, kept: Mutex::default() }
    }

    /// Reads to the end. A plugin whose output is not read stalls.
    pub async fn drain(&self, mut stream: impl AsyncBufRead + Unpin) {
        while let Some(line) = read_line(&mut stream).await {
            self.note(&line);
        }
    }

    /// Passes on a stream that may hold log records in any form, so nothing of it is kept.
    pub async fn pass_on(&self, mut stream: impl AsyncBufRead + Unpin) {
        while let Some(line) = read_line(&mut stream).await {
            self.log(&line);
        }
    }

    fn log(&self, line: &str) {
        tracing::debug!(target: LOG_TARGET, provider = &*self.provider, "{line}");
    }

    fn note(&self, line: &str) {
        let provider = &*self.provider;
        match log_level(line) {
            Some("error" | "ERROR") => tracing::error!(target: LOG_TARGET, provider, "{line}"),
            Some("warn" | "WARN") => tracing::warn!(target: LOG_TARGET, provider, "{line}"),
            Some("info" | "INFO") => tracing::info!(target: LOG_TARGET, provider, "{line}"),
            Some("debug" | "DEBUG") => tracing::debug!(target: LOG_TARGET, provider, "{line}"),
            Some(_) => tracing::trace!(target: LOG_TARGET, provider, "{line}"),
            None => {
                self.log(line);
                self.kept().push(line);
            }
        }
    }

    pub fn last_words(&self) -> String {
        self.kept().lines.make_contiguous().join("\n")
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kept {
    fn push(&mut self, line: &str) {
        // Go starts its dump with one of these, or with the name of a signal.
        let starts_dump = |word: &str| {
            matches!(word, "panic" | "fatal error")
                || word.starts_with("SIG") && word.bytes().all(|it| it.is_ascii_uppercase())
        };
        if !self.panicked && line.split_once(": ").is_some_and(|(word, _)| starts_dump(word)) {
            *self = Self { lines: VecDeque::new(), panicked: true };
        }
        if self.lines.len() == KEPT_LINES {
            if self.panicked {
                return;
            }
            self.lines.pop_front();
        }
        self.lines.push_back(line.into());
    }
}

/// The level of a log record, which is JSON or has `[LEVEL]` after its time.
fn log_level(line: &str) -> Option<&str> {
    if line.starts_with("{\"@") {
        return Some(line.split_once("\"@level\":\"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or("trace"));
    }
    let (level, _) = line.split_once('[')?.1.split_once(']')?;
    ["TRACE", "DEBUG", "INFO", "WARN", "ERROR"].contains(&level).then_some(level)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn last_words(printed: &str) -> String {
        let output = Output::new("test".into());
        output.drain(printed.as_bytes()).await;
        output.last_words()
    }

    #[tokio::test]
    async fn log_records_stay_out_of_the_report_however_long_they_are() {
        let long = "secret ".repeat(30_000);
        let printed = format!("{{\"@level\":\"debug\",\"x\":\"{long}\"}}\n2026/01/01 [DEBUG] secret\nno such file");
        assert_eq!(last_words(&printed).await, "no such file");
    }

    #[tokio::test]
    async fn the_start_of_a_long_panic_is_kept() {
        for start in ["panic: nil map", "SIGSEGV: segmentation violation"] {
            let report = last_words(&format!("{}{start}\n{}", "noise\n".repeat(99), "frame\n".repeat(999))).await;
            assert!(report.starts_with(&format!("{start}\nframe")), "{report}");
            assert_eq!(report.lines().count(), KEPT_LINES);
        }
    }
}
