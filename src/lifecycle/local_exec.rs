//! The `local-exec` provisioner.

use std::collections::VecDeque;
use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::schema::{Attribute, Block};
use crate::value::{Type, Value};

/// How many of a failed command's last lines its error repeats.
pub const LINES_KEPT: usize = 50;

/// A command may leave a daemon behind that holds its output open, so after it ends we read only this much longer.
const LAST_OUTPUT: Duration = Duration::from_millis(100);

pub static SCHEMA: LazyLock<Block> = LazyLock::new(|| {
    Block::of([
        ("command", Attribute::required(Type::String)),
        ("interpreter", Attribute::optional(Type::list(Type::String))),
        ("working_dir", Attribute::optional(Type::String)),
        ("environment", Attribute::optional(Type::map(Type::String))),
        ("quiet", Attribute::optional(Type::Bool)),
    ])
});

/// One command, from a value of [`SCHEMA`].
pub struct LocalExec<'a> {
    pub config: &'a Value,
    pub dir: &'a Path,
}

impl LocalExec<'_> {
    /// Runs the command, passing on each line that may be shown. The error is a whole sentence.
    pub async fn run(&self, show: &dyn Fn(String)) -> Result<(), String> {
        let text = |name| self.config.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
        let script = text("command").ok_or("The command must be a string that is not empty.")?;
        let given = self.config.get("interpreter").and_then(Value::items).unwrap_or_default();
        let mut words: Vec<&str> = given.iter().filter_map(Value::as_str).map(|word| &**word).collect();
        if words.is_empty() {
            words = vec!["/bin/sh", "-c"];
        }
        words.push(script);

        let secret = !self.config.marks_deep().is_empty();
        if secret {
            show("(output suppressed due to a sensitive or ephemeral value in config)".into());
        } else if self.config.get("quiet").and_then(Value::as_bool) == Some(true) {
            show("Executing: Suppressed by quiet=true".into());
        } else {
            show(format!(
                "Executing: [{}]",
                words.iter().map(|word| format!("{word:?}")).collect::<Vec<_>>().join(" ")
            ));
        }

        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.dir.join(text("working_dir").map_or("", |dir| dir)));
        let environment = self.config.get("environment").and_then(Value::fields).into_iter().flat_map(|it| it.iter());
        command.envs(environment.filter_map(|(name, value)| Some((&**name, &**value.as_str()?))));

        let mut tail = VecDeque::new();
        let status = execute(command, |line| {
            if !secret {
                show(line.clone());
                tail.push_back(line);
                tail.drain(..tail.len().saturating_sub(LINES_KEPT));
            }
        });
        let cause = match status.await {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => status.to_string().replace("status:", "status"),
            Err(error) => format!("cannot run {:?}: {error}", words[0]),
        };
        if secret {
            return Err(format!("Error running the command: {cause}. The command and its output are sensitive."));
        }
        Err(format!("Error running command '{script}': {cause}. Output: {}", Vec::from(tail).join("\n")))
    }
}

async fn execute(mut command: Command, mut each_line: impl FnMut(String)) -> std::io::Result<std::process::ExitStatus> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn()?;
    let mut stdout = BufReader::new(child.stdout.take().expect("stdout is piped")).split(b'\n');
    let mut stderr = BufReader::new(child.stderr.take().expect("stderr is piped")).split(b'\n');
    let mut output = std::pin::pin!(async {
        loop {
            let line = tokio::select! {
                Ok(Some(line)) = stdout.next_segment() => line,
                Ok(Some(line)) = stderr.next_segment() => line,
                else => break,
            };
            each_line(String::from_utf8_lossy(&line).trim_end().to_owned());
        }
    });
    tokio::select! {
        () = &mut output => child.wait().await,
        status = child.wait() => {
            tokio::time::timeout(LAST_OUTPUT, output).await.ok();
            status
        }
    }
}
