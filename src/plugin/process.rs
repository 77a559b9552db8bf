//! One running plugin executable. Everything here but `Drop` runs on the plugins' thread.
//!
//! Invariant: the process is killed when its `Process` is dropped, and at the latest when we exit.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::BufReader;
use tokio::process::{Child, Command};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::output::{self, Output};
use super::{handshake, tls};
use crate::{Str, os};

/// How long the pipes of a dead plugin are still read. A child of the plugin may hold them open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(250);

/// The parts of the providers' SDKs that log. Each follows `TF_LOG_SDK`, but builds its messages unless it is off itself.
const SDK_LOGGERS: [&str; 4] = ["PROTO", "FRAMEWORK", "HELPER_SCHEMA", "MUX"];

pub struct Process {
    child: Arc<Mutex<Child>>,
    /// How it ended, once it has and its output is read.
    ending: watch::Receiver<Option<String>>,
    pub output: Arc<Output>,
}

impl Process {
    /// Also gives the first line that it prints.
    pub fn spawn(
        provider: &Str,
        executable: &Path,
        dir: &Path,
        socket_dir: &Path,
        secure: bool,
    ) -> io::Result<(Self, oneshot::Receiver<String>)> {
        let mut command = Command::new(executable);
        command.current_dir(dir).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env(handshake::COOKIE.0, handshake::COOKIE.1).env(handshake::VERSIONS, "5,6");
        command.env(handshake::SOCKET_DIR, socket_dir).env_remove(handshake::CLIENT_CERTIFICATE);
        if secure {
            command.env(handshake::CLIENT_CERTIFICATE, tls::certificate().pem());
        }
        command.envs(tuning(provider, os::variable));
        os::child::tether(command.as_std_mut());

        let mut child = command.spawn()?;
        let mut stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
        let stderr = BufReader::new(child.stderr.take().expect("stderr is piped"));
        let child = Arc::new(Mutex::new(child));
        let output = Arc::new(Output::new(provider.clone()));
        let (greet, greeting) = oneshot::channel();
        let (end, ending) = watch::channel(None);
        let process = Self { child: child.clone(), ending, output: output.clone() };

        let draining = tokio::spawn(async move {
            let greet_and_drain = async {
                if let Some(line) = output::read_line(&mut stdout).await {
                    let _ = greet.send(line);
                    output.drain(stdout).await;
                }
            };
            tokio::join!(greet_and_drain, output.drain(stderr));
        });
        tokio::spawn(async move {
            let status = reap(&child).await;
            let _ = timeout(LAST_OUTPUT, draining).await;
            end.send_replace(Some(status.map_or_else(|error| error.to_string(), |status| status.to_string())));
        });
        Ok((process, greeting))
    }

    pub fn kill(&self) {
        let child = lock(&self.child);
        if let Some(Err(error)) = child.id().map(os::child::kill_group) {
            tracing::debug!("could not kill a plugin: {error}");
        }
    }

    /// How the process ended, if it does so within `patience`.
    pub async fn ended(&self, patience: Duration) -> Option<String> {
        timeout(patience, self.ending.clone().wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    /// What to add to an error: how the process ended, if it has, and what it last printed.
    pub async fn post_mortem(&self) -> String {
        /// A process closes its socket a moment before it can be reaped.
        const DYING: Duration = Duration::from_secs(1);

        let ending = self.ended(DYING).await.map(|status| format!(" It ended with {status}.")).unwrap_or_default();
        match self.output.last_words() {
            words if words.is_empty() => ending,
            words => format!("{ending} Its last output was:\n\n{words}"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Holds the lock only while polling, so that a kill from another thread never meets a reaped id.
async fn reap(child: &Mutex<Child>) -> io::Result<ExitStatus> {
    std::future::poll_fn(|context| pin!(lock(child).wait()).poll(context)).await
}

fn lock(child: &Mutex<Child>) -> MutexGuard<'_, Child> {
    child.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Settings that make a provider faster, for each of which the user has none.
/// Unless told otherwise a provider logs everything, which takes most of its time.
fn tuning(provider: &str, setting: impl Fn(&str) -> Option<String>) -> Vec<(String, &'static str)> {
    let is_off = |level: Option<String>| level.is_none_or(|level| level.eq_ignore_ascii_case("off"));
    let mut settings = vec![("GOGC".to_owned(), "400")];
    if is_off(setting("TF_LOG_PROVIDER").or(setting("TF_LOG"))) {
        let own_log = format!("TF_LOG_PROVIDER_{}", provider.to_uppercase().replace('-', "_"));
        settings.extend([("TF_LOG_SDK".to_owned(), "off"), (own_log, "off")]);
        if is_off(setting("TF_LOG_SDK")) {
            settings.extend(SDK_LOGGERS.map(|logger| (format!("TF_LOG_SDK_{logger}"), "off")));
        }
    }
    settings.retain(|(name, _)| setting(name).is_none());
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_settings_win() {
        for (name, value, expected) in [
            ("OTHER", "x", "GOGC SDK PROVIDER_A_B SDK_PROTO SDK_FRAMEWORK SDK_HELPER_SCHEMA SDK_MUX"),
            ("TF_LOG", "OFF", "GOGC SDK PROVIDER_A_B SDK_PROTO SDK_FRAMEWORK SDK_HELPER_SCHEMA SDK_MUX"),
            ("TF_LOG", "debug", "GOGC"),
            ("TF_LOG_PROVIDER", "trace", "GOGC"),
            ("TF_LOG_SDK", "warn", "GOGC PROVIDER_A_B"),
            ("TF_LOG_SDK", "off", "GOGC PROVIDER_A_B SDK_PROTO SDK_FRAMEWORK SDK_HELPER_SCHEMA SDK_MUX"),
            ("TF_LOG_SDK_PROTO", "trace", "GOGC SDK PROVIDER_A_B SDK_FRAMEWORK SDK_HELPER_SCHEMA SDK_MUX"),
            ("GOGC", "50", "SDK PROVIDER_A_B SDK_PROTO SDK_FRAMEWORK SDK_HELPER_SCHEMA SDK_MUX"),
        ] {
            let set = tuning("a-b", |asked| (asked == name).then(|| value.into()));
            let names: Vec<&str> = set.iter().map(|(name, _)| name.trim_start_matches("TF_LOG_")).collect();
            assert_eq!(names.join(" "), expected, "{name}={value}");
        }
    }
}
