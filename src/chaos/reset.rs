//! Empties an API between two runs.

use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use url::Url;

use super::proxy::direct_client;
use crate::diagnostic::Diagnostic;
use crate::os;
use crate::tls::Tls;

/// Enough for a cluster to delete its namespaces, or for a server to start again.
const TIMEOUT: Duration = Duration::from_secs(300);
/// How much of a failed command's standard error is shown.
const SHOWN_LINES: usize = 10;

#[derive(Clone)]
pub enum Reset {
    Post(Url),
    /// A line for the shell, and the directory to run it in.
    Command(String, PathBuf),
}

impl Reset {
    pub async fn run(&self) -> Result<(), Diagnostic> {
        let failure = |cause: String| Diagnostic::error("Cannot reset the API", cause);
        match self {
            Self::Post(url) => post(url).await.map_err(|error| failure(format!("{}.", error.without_url()))),
            Self::Command(line, dir) => {
                let mut command = std::process::Command::new("sh");
                command.args(["-c", line]).current_dir(dir);
                run(command).await.map_err(|error| failure(format!("The command of -reset-command failed: {error}")))
            }
        }
    }
}

async fn post(url: &Url) -> reqwest::Result<()> {
    direct_client(Tls::default())?.post(url.clone()).timeout(TIMEOUT).send().await?.error_for_status().map(drop)
}

async fn run(mut command: std::process::Command) -> io::Result<()> {
    // A pipe would stay open for as long as a server that the command has started.
    let mut complaints = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(complaints.try_clone()?);
    os::child::tether(&mut command);
    let mut child = tokio::process::Command::from(command).spawn()?;
    let Ok(status) = tokio::time::timeout(TIMEOUT, child.wait()).await else {
        child.id().map(os::child::kill_group).transpose()?;
        return Err(io::Error::other(format!("it did not end in {} s.", TIMEOUT.as_secs())));
    };
    let status = status?;
    if status.success() {
        return Ok(());
    }
    let mut said = Vec::new();
    complaints.rewind()?;
    complaints.read_to_end(&mut said)?;
    let said = String::from_utf8_lossy(&said);
    let lines: Vec<&str> = said.lines().collect();
    let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
    Err(io::Error::other(format!("{status}.\n{last}").trim_end().to_owned()))
}
