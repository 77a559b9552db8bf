//! Runs a program that keeps credentials: the user's `credentials_helper`, or one of Docker's.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::Value as Json;

use crate::install::error::{Error, Result};

/// How much of a program's complaint is shown.
const MAX_COMPLAINT_CHARS: usize = 1000;

#[derive(Clone)]
pub struct Helper {
    pub program: PathBuf,
    /// They come before those of each call.
    pub arguments: Vec<String>,
}

impl Helper {
    /// Whatever its exit code. There is no time limit, since it may wait for a person to unlock a keychain.
    pub fn run(&self, arguments: &[&str], input: &str) -> Result<Output> {
        let run = || {
            let mut command = Command::new(&self.program);
            command.args(&self.arguments).args(arguments);
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            // It may end without reading, and its exit code then says how that went.
            let _ = child.stdin.take().expect("stdin is piped").write_all(input.as_bytes());
            child.wait_with_output()
        };
        run().map_err(|cause| self.failure(&format!("could not be run: {cause}")))
    }

    /// No error quotes standard output, which may hold a secret.
    pub fn check(&self, output: &Output) -> Result<()> {
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
        let said: String = said.chars().take(MAX_COMPLAINT_CHARS).collect();
        Err(self.failure(format!("failed with {}. {said}", output.status).trim_end_matches([' ', '.'])))
    }

    /// The object that it printed.
    pub fn answer(&self, output: &Output) -> Result<Json> {
        self.check(output)?;
        let object = serde_json::from_slice(&output.stdout).ok().filter(Json::is_object);
        object.ok_or_else(|| self.failure("did not answer with a JSON object"))
    }

    fn failure(&self, how: &str) -> Error {
        Error::Invalid(format!("the credentials helper {} {how}", self.program.display()))
    }
}
