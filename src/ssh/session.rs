//! A connection to a host that has let us in.

use std::collections::VecDeque;
use std::time::Duration;

use russh::client::Msg;
use russh::{Channel, Disconnect, Pty};

use super::command::{Command, Ending};
use super::connect::{Connected, connect};
use super::route::{Platform, Route, SshError};
use super::scp::Upload;

/// Output without line breaks, such as a progress bar, is passed on in pieces of this size.
const LONGEST_LINE_BYTES: usize = 64 << 10;
/// A script may have restarted the host, so tidying up after it is not waited for longer.
const TIDY_LIMIT: Duration = Duration::from_secs(10);

pub struct Session<'a> {
    route: &'a Route,
    connected: Connected,
}

impl<'a> Session<'a> {
    /// Tries once. `patience` is how long the caller means to go on trying.
    pub async fn open(route: &'a Route, patience: Duration) -> Result<Self, SshError> {
        Ok(Self { route, connected: Box::pin(connect(route, patience)).await? })
    }

    pub async fn upload(&self, upload: Upload<'_>, destination: &str) -> Result<(), SshError> {
        let line = upload.receiver(destination, self.route.platform)?;
        let scp = Command::start(self.channel().await?, line).await;
        upload.feed(scp, destination, self.route.platform).await
    }

    /// Puts the script at `path` and runs it, passing on each line that it prints.
    pub async fn run_script(
        &self,
        script: &[u8],
        path: &str,
        each_line: &mut dyn FnMut(String),
    ) -> Result<(), SshError> {
        let is_unix = self.route.platform == Platform::Unix;
        let shebang: &[u8] = if is_unix && !script.starts_with(b"#!") { b"#!/bin/sh\n" } else { b"" };
        self.upload(Upload::Script(&[shebang, script].concat()), path).await?;

        let (line, channel) = (self.route.platform.command_line(&[path])?, self.channel().await?);
        let lost = |error: russh::Error| self.route.target.not_up(error);
        if self.route.agent.is_some() {
            channel.agent_forward(false).await.map_err(lost)?;
        }
        // `sudo` may insist on a terminal, and with one the script ends when the connection does.
        if is_unix {
            channel.request_pty(false, "xterm", 40, 80, 0, 0, &[(Pty::ECHO, 0)]).await.map_err(lost)?;
        }

        // From here on it may have begun, so no failure is `NotUp`.
        let mut command = Command::start(channel, line).await;
        command.end_input().await;
        let mut goes_on = true;
        while goes_on {
            goes_on = command.listen().await;
            pass_on(&mut command.heard.output, !goes_on, each_line);
            pass_on(&mut command.heard.errors, !goes_on, each_line);
        }
        if command.heard.ending != Ending::Status(0) {
            return Err(SshError::Failed(format!("error executing {path:?}: {}", command.heard.ending)));
        }
        // It may hold secrets.
        tokio::time::timeout(TIDY_LIMIT, self.upload(Upload::Bytes(b""), path)).await.ok();
        Ok(())
    }

    pub async fn close(self) {
        for server in [Some(self.connected.target), self.connected.bastion].into_iter().flatten() {
            // It may be gone already.
            server.disconnect(Disconnect::ByApplication, "", "").await.ok();
        }
    }

    async fn channel(&self) -> Result<Channel<Msg>, SshError> {
        self.connected.target.channel_open_session().await.map_err(|error| self.route.target.not_up(error))
    }
}

/// Takes the whole lines out of `pending` and, at the end, the rest too.
fn pass_on(pending: &mut VecDeque<u8>, is_end: bool, each_line: &mut dyn FnMut(String)) {
    while !pending.is_empty() {
        let length = match pending.iter().position(|&byte| byte == b'\n') {
            Some(at) => at + 1,
            None if is_end || pending.len() > LONGEST_LINE_BYTES => pending.len(),
            None => return,
        };
        let line: Vec<u8> = pending.drain(..length).collect();
        each_line(String::from_utf8_lossy(&line).trim_end().to_owned());
    }
}
