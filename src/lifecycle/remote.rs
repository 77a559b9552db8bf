//! The `remote-exec` and `file` provisioners.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::connection::Connection;
use super::local_exec::LINES_KEPT;
use crate::schema::{Attribute, Block};
use crate::ssh::{Session, SshError, Upload};
use crate::value::{Type, Value};

pub static EXEC_SCHEMA: LazyLock<Block> = LazyLock::new(|| {
    Block::of([
        ("inline", Attribute::optional(Type::list(Type::String))),
        ("script", Attribute::optional(Type::String)),
        ("scripts", Attribute::optional(Type::list(Type::String))),
    ])
});

pub static FILE_SCHEMA: LazyLock<Block> = LazyLock::new(|| {
    Block::of([
        ("source", Attribute::optional(Type::String)),
        ("content", Attribute::optional(Type::String)),
        ("destination", Attribute::required(Type::String)),
    ])
});

/// One try at one of the two.
pub struct OverSsh<'a> {
    /// A value of either schema.
    pub config: &'a Value,
    pub connection: &'a Connection,
    pub dir: &'a Path,
    pub show: &'a dyn Fn(String),
}

/// What is wrong with a value of either schema, as far as it is known.
pub fn fault_in(config: &Value) -> Option<&'static str> {
    let (choices, fault): (&[&str], _) = match config.get("destination") {
        Some(_) => (&["source", "content"], "A file provisioner needs exactly one of source and content."),
        None => (&["inline", "script", "scripts"], "remote-exec needs exactly one of inline, script and scripts."),
    };
    let given: Vec<&Value> = choices.iter().filter_map(|name| config.get(name)).filter(|it| !it.is_null()).collect();
    // One that is not known yet may turn out null.
    (given.is_empty() || given.iter().filter(|it| it.is_known()).count() > 1).then_some(fault)
}

impl OverSsh<'_> {
    /// `done` counts the scripts that earlier tries have run to their end, and is kept up to date.
    pub async fn run_scripts(&self, done: &mut usize) -> Result<(), SshError> {
        let scripts = self.scripts().map_err(SshError::Failed)?;
        let session = Session::open(&self.connection.route, self.connection.timeout).await?;
        let is_secret = !self.config.marks_deep().is_empty();
        (self.show)("Connected!".into());
        if is_secret {
            (self.show)("(output suppressed due to a sensitive or ephemeral value in config)".into());
        }
        for script in scripts.iter().skip(*done) {
            let path = self.connection.script_path.replace("%RAND%", &(rand::random::<u32>() >> 1).to_string());
            let mut tail = VecDeque::new();
            let mut each_line = |line: String| {
                if !is_secret {
                    (self.show)(line.clone());
                    tail.push_back(line);
                    tail.drain(..tail.len().saturating_sub(LINES_KEPT));
                }
            };
            match session.run_script(script, &path, &mut each_line).await {
                Ok(()) => *done += 1,
                Err(SshError::Failed(cause)) if !tail.is_empty() => {
                    return Err(SshError::Failed(format!("{cause}. Output: {}", Vec::from(tail).join("\n"))));
                }
                Err(error) => return Err(error),
            }
        }
        session.close().await;
        Ok(())
    }

    pub async fn copy(&self) -> Result<(), SshError> {
        let text = |name| self.config.get(name).and_then(Value::as_str);
        let empty = |name| SshError::Failed(format!("The {name} is empty."));
        let destination = text("destination").filter(|it| !it.is_empty()).ok_or_else(|| empty("destination"))?;
        let path;
        let upload = if let Some(content) = text("content") {
            Upload::Bytes(content.as_bytes())
        } else {
            let source = text("source").filter(|it| !it.is_empty()).ok_or_else(|| empty("source"))?;
            path = self.local_path(source);
            let found = path.metadata().map_err(|error| SshError::Failed(format!("Cannot read {source}: {error}.")))?;
            match (found.is_dir(), source.ends_with('/')) {
                (true, true) => Upload::Contents(&path),
                (true, false) => Upload::Directory(&path),
                (false, _) => Upload::File(&path),
            }
        };
        let session = Session::open(&self.connection.route, self.connection.timeout).await?;
        session.upload(upload, destination).await?;
        session.close().await;
        Ok(())
    }

    /// All are read before any runs.
    fn scripts(&self) -> Result<Vec<Vec<u8>>, String> {
        let given = |name| self.config.get(name).filter(|it| !it.is_null());
        let texts = |name: &str, items: &[Value]| -> Result<Vec<String>, String> {
            let texts = items.iter().map(|item| item.as_str().filter(|it| !it.is_empty()).map(ToString::to_string));
            texts.collect::<Option<_>>().ok_or_else(|| format!("{name} has a string that is null or empty."))
        };
        if let Some(lines) = given("inline").and_then(Value::items) {
            return Ok(vec![(texts("inline", lines)?.join("\n") + "\n").into()]);
        }
        let paths = match given("script") {
            Some(path) => texts("script", std::slice::from_ref(path))?,
            None => texts("scripts", given("scripts").and_then(Value::items).unwrap_or_default())?,
        };
        let read = |path: &String| {
            std::fs::read(self.local_path(path)).map_err(|error| format!("Cannot read the script {path}: {error}."))
        };
        paths.iter().map(read).collect()
    }

    fn local_path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.dir.join(path),
        }
    }
}
