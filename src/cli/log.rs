//! The log that `TF_LOG` asks for: ours and the providers', to standard error or `TF_LOG_PATH`.
//!
//! Invariant: every record is masked as it is written, whoever made it.

use std::io::{self, Write};
use std::sync::Mutex;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::diagnostic::Result;
use crate::engine::Secrets;
use crate::os::variable;
use crate::plugin::LOG_TARGET;
use crate::workdir::files;

pub fn start() -> Result<()> {
    let own = level(variable("TF_LOG").or_else(|| variable("TF_LOG_CORE")));
    let providers = level(variable("TF_LOG_PROVIDER").or_else(|| variable("TF_LOG")));
    if own.max(providers) == LevelFilter::OFF {
        return Ok(());
    }
    let out: Box<dyn Write + Send> = match variable("TF_LOG_PATH") {
        Some(path) => Box::new(files::append_private(path.as_ref())?),
        None => Box::new(io::stderr()),
    };
    let writer = Mutex::new(Masked { out, secrets: Secrets::of_process() });
    // At their finer levels the HTTP and database clients log requests, credentials included.
    let libraries = own.min(LevelFilter::WARN);
    let targets = Targets::new().with_default(libraries).with_target("settle", own).with_target(LOG_TARGET, providers);
    let subscriber =
        tracing_subscriber::fmt().with_max_level(own.max(providers)).with_writer(writer).log_internal_errors(false);
    // A program that embeds us and has its own subscriber keeps it.
    let _ = tracing::subscriber::set_global_default(subscriber.finish().with(targets));
    tracing::info!("settle {}", env!("CARGO_PKG_VERSION"));
    Ok(())
}

/// As in OpenTofu, a word that is no level means everything.
fn level(word: Option<String>) -> LevelFilter {
    let Some(word) = word else { return LevelFilter::OFF };
    word.parse().ok().filter(|_| word.parse::<u8>().is_err()).unwrap_or(LevelFilter::TRACE)
}

/// The subscriber writes each record in one call, so no secret is split between two.
struct Masked {
    out: Box<dyn Write + Send>,
    secrets: &'static Secrets,
}

impl Write for Masked {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        self.out.write_all(self.secrets.redact(&String::from_utf8_lossy(record)).as_bytes())?;
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
