//! Runs the program of an `external` key provider or method: it prints a header line, reads JSON and answers in JSON.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::store::settings::Settings;

/// As in OpenTofu.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How much of a program's complaint is shown.
const MAX_COMPLAINT_CHARS: usize = 1000;

pub struct Program {
    name: String,
    arguments: Vec<String>,
    dir: PathBuf,
    /// What its header must call it.
    magic: &'static str,
}

#[derive(Deserialize)]
struct Header {
    magic: String,
    version: u32,
}

impl Program {
    /// From the list in the argument `setting`. It runs in `dir`.
    pub fn new(settings: &Settings, setting: &str, dir: &Path, magic: &'static str) -> Result<Self, String> {
        let mut words = settings.list(setting).into_iter();
        let name = words.next().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| format!("{setting:?} is required, as a list of a program and its arguments"))?;
        Ok(Self { name, arguments: words.collect(), dir: dir.into(), magic })
    }

    /// No error quotes the program's arguments or its standard output.
    pub async fn ask<T: DeserializeOwned>(&self, input: &[u8]) -> Result<T, String> {
        let failed = |how: &str| format!("the program {} {how}", self.name);
        let output = match tokio::time::timeout(TIMEOUT, self.run(input)).await {
            Ok(ended) => ended.map_err(|error| failed(&format!("could not be run: {error}")))?,
            Err(_) => return Err(failed(&format!("did not end within {} s", TIMEOUT.as_secs()))),
        };
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
            let said: String = said.chars().take(MAX_COMPLAINT_CHARS).collect();
            return Err(failed(format!("failed with {}. {said}", output.status).trim_end_matches([' ', '.'])));
        }
        let mut parts = output.stdout.splitn(2, |&byte| byte == b'\n');
        let header = serde_json::from_slice::<Header>(parts.next().unwrap_or_default());
        if !header.is_ok_and(|header| header.magic == self.magic && header.version == 1) {
            return Err(failed(&format!(r#"must first print the line {{"magic":"{}","version":1}}"#, self.magic)));
        }
        let answer = serde_json::Deserializer::from_slice(parts.next().unwrap_or_default()).into_iter().next();
        answer.and_then(Result::ok).ok_or_else(|| failed("did not answer with the JSON that its protocol asks for"))
    }

    async fn run(&self, input: &[u8]) -> std::io::Result<std::process::Output> {
        let path = if self.name.contains('/') { self.dir.join(&self.name) } else { PathBuf::from(&self.name) };
        let mut command = Command::new(path);
        command.args(&self.arguments).current_dir(&self.dir).kill_on_drop(true);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        // A program that needs no input may end without reading it.
        let feed = async move { drop(stdin.write_all(input).await) };
        tokio::join!(feed, child.wait_with_output()).1
    }
}
