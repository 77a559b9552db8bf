//! The environment variables that steer the command line. One that is empty counts as not set.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::SubscriberExt;

use super::files;
use crate::diagnostic::Result;

pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

pub fn data_dir() -> PathBuf {
    std::env::var_os("TF_DATA_DIR").filter(|dir| !dir.is_empty()).map_or_else(|| ".terraform".into(), PathBuf::from)
}

/// Whether a program reads our output, so that hints on what to type next are of no use.
pub fn in_automation() -> bool {
    variable("TF_IN_AUTOMATION").is_some()
}

pub fn allows_input() -> bool {
    variable("TF_INPUT").is_none_or(|value| super::args::boolean(&value) != Ok(false))
}

/// Sends `tracing` to standard error or `TF_LOG_PATH`, if `TF_LOG` asks for it.
pub fn start_logging() -> Result<()> {
    let Some(level) = variable("TF_LOG").or_else(|| variable("TF_LOG_CORE")) else { return Ok(()) };
    // As in OpenTofu, any other word means everything.
    let level = level.parse().ok().filter(|_| level.parse::<u8>().is_err()).unwrap_or(LevelFilter::TRACE);
    let writer = match variable("TF_LOG_PATH") {
        Some(path) => BoxMakeWriter::new(Mutex::<File>::new(files::append_private(path.as_ref())?)),
        None => BoxMakeWriter::new(std::io::stderr),
    };
    // At their finer levels the HTTP and database clients log requests, credentials included.
    let targets = Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("settle", level);
    let subscriber = tracing_subscriber::fmt().with_max_level(level).with_writer(writer).log_internal_errors(false);
    // A program that embeds us and has its own subscriber keeps it.
    let _ = tracing::subscriber::set_global_default(subscriber.finish().with(targets));
    tracing::info!("settle {}", env!("CARGO_PKG_VERSION"));
    Ok(())
}
