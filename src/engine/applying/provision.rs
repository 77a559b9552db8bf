//! Runs an instance's provisioners in order. No command or script runs twice, unless a rule of the user's retries its
//! failure. A host that is not up yet is a refusal, for as long as its connection's `timeout`.

use std::time::Duration;

use tokio::time::Instant;

use super::attempt::Attempt;
use crate::config::{Provisioner, ProvisionerKind};
use crate::diagnostic::Diagnostic;
use crate::engine::error::{Error, Result};
use crate::engine::event::Event;
use crate::engine::providers::ResourceClient;
use crate::engine::run::Run;
use crate::engine::scope::EvalScope;
use crate::engine::watchdog::signalled;
use crate::lifecycle::{CheckedProvisioner, Connection, LocalExec, OverSsh};
use crate::rules::Class;
use crate::scheduler::{Reason, Strategy};
use crate::ssh::SshError;

/// The longest wait between two tries at a host.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// Added to a connection's timeout to give the scheduler's patience, which must not run out first.
const SPARE_PATIENCE: Duration = Duration::from_secs(120);

/// What the attempts at one create or delete share.
#[derive(Default)]
pub struct ProvisionProgress {
    provisioners_done: usize,
    /// Of the provisioner after those.
    scripts_done: usize,
    /// When its host was first tried for the next script.
    waiting_since: Option<Instant>,
    /// The attempts that came before its first failure, and that a rule for that failure must not count.
    attempts_before_failure: Option<u32>,
}

enum Failure {
    /// Nothing has run, and there is this much of the timeout left.
    HostNotUp(String, Duration),
    Other(String),
}

pub async fn provision(
    attempt: Attempt<'_, '_>,
    client: &ResourceClient<'_>,
    scope: &EvalScope<'_, '_>,
    provisioners: &[&Provisioner],
    progress: &mut ProvisionProgress,
) -> Result<()> {
    let (walk, run, task) = (attempt.context.walk, attempt.context.walk.run, attempt.task());
    for block in provisioners.iter().skip(progress.provisioners_done) {
        let (checked, provisioner) = (CheckedProvisioner::new(block)?, block.kind.name());
        let config = scope.evaluate_body(&checked.body)?;
        checked.check(&config)?;
        let connection = checked.connection.as_ref().map(|body| scope.evaluate_body(body)).transpose()?;
        connection.iter().chain([&config]).for_each(|value| run.secrets.learn(value));
        let describe = |message: &str| {
            Diagnostic::error(format!("{provisioner} provisioner error"), message)
                .at(&block.body.span)
                .about(&task.address)
        };
        // What settle cannot do is no failure to go on from.
        if let Some(refusal) = connection.as_ref().and_then(|it| Connection::refusal(it.get("type")?)) {
            return Err(describe(&refusal).into());
        }
        let show = |line: String| {
            run.emit(Event::ProvisionerOutput { task: task.clone(), provisioner, line: run.secrets.redact(&line) });
        };

        attempt.context.journal.before_side_effect().await?;
        let waited_since = progress.waiting_since;
        let is_first_try = waited_since.is_none();
        if is_first_try {
            run.emit(Event::Provisioning { task: task.clone(), provisioner });
        }
        let (config, dir) = (&config, &run.setup.dir);
        let ran = match connection.as_ref().map(Connection::new) {
            _ if block.kind == ProvisionerKind::LocalExec => {
                LocalExec { config, dir }.run(&show).await.map_err(Failure::Other)
            }
            None => Err(Failure::Other(
                "Missing connection configuration: give it, or its resource, a connection block.".into(),
            )),
            Some(Err(fault)) => Err(Failure::Other(fault)),
            Some(Ok(connection)) => {
                if is_first_try && block.kind == ProvisionerKind::RemoteExec {
                    connection.description().into_iter().for_each(&show);
                }
                let remote = OverSsh { config, connection: &connection, dir, show: &show };
                Box::pin(over_ssh(run, block.kind, &remote, progress)).await
            }
        };

        // Before a delete nothing has been written, and what a rule retries has been reached before.
        let is_a_step = !block.on_destroy && progress.attempts_before_failure.is_none();
        let failure = match ran {
            Ok(()) => None,
            Err(Failure::Other(message)) => Some(message),
            Err(Failure::HostNotUp(message, time_left)) => {
                let mut error = client.provisioner_error(message.clone(), describe(&message).into());
                error.got_further = is_a_step && progress.waiting_since != waited_since;
                // A rule of the user's comes first.
                if error.ruling.class == Class::Unrecognised {
                    error.ruling.class = Class::Retry(Reason::Propagating);
                    error.ruling.pacing.max_interval = Some(LONGEST_WAIT);
                    error.ruling.pacing.patience =
                        progress.waiting_since.map(|it| it.elapsed().saturating_add(time_left) + SPARE_PATIENCE);
                }
                if error.refusal().is_some() {
                    return Err(error.into());
                }
                Some(message)
            }
        };
        run.emit(Event::Provisioned { task: task.clone(), provisioner, succeeded: failure.is_none() });
        progress.waiting_since = None;
        if let Some(message) = failure {
            let failure = describe(&message);
            // Ctrl-C reaches the command too, and that is not a failure to go on from.
            if !block.continue_on_failure || run.is_interrupted() {
                let mut error = client.provisioner_error(message, failure.into());
                error.got_further = is_a_step;
                let earlier = *progress.attempts_before_failure.get_or_insert(attempt.number - 1);
                error.ruling.pacing.max_attempts =
                    error.ruling.pacing.max_attempts.map(|it| it.saturating_add(earlier));
                // Unlike a provider's error, one that no rule knows gets no second try.
                return Err(if error.refusal().is_some() { error.into() } else { Error::Failed(error.diagnostics) });
            }
            walk.reporter.report(failure.into_warning());
        }
        progress.provisioners_done += 1;
        progress.scripts_done = 0;
        progress.attempts_before_failure = None;
    }
    Ok(())
}

async fn over_ssh(
    run: &Run,
    kind: ProvisionerKind,
    remote: &OverSsh<'_>,
    progress: &mut ProvisionProgress,
) -> Result<(), Failure> {
    let tries = async {
        loop {
            let (mut since, done_before) =
                (*progress.waiting_since.get_or_insert_with(Instant::now), progress.scripts_done);
            let ran = match kind {
                ProvisionerKind::File => remote.copy().await,
                _ => remote.run_scripts(&mut progress.scripts_done).await,
            };
            let cause = match ran {
                Ok(()) => return Ok(()),
                Err(SshError::Failed(message)) => return Err(Failure::Other(message)),
                Err(SshError::NotUp(cause)) => cause,
            };
            // A script may have restarted the host, which then gets the whole timeout again.
            if progress.scripts_done > done_before {
                since = *progress.waiting_since.insert(Instant::now());
            }
            let time_left = remote.connection.timeout.saturating_sub(since.elapsed());
            if time_left.is_zero() || run.deadline().is_some_and(|at| at <= Instant::now()) {
                return Err(Failure::Other(format!(
                    "timeout after {}s - last error: {cause}",
                    since.elapsed().as_secs()
                )));
            }
            if run.setup.policy.strategy != Strategy::Strict {
                return Err(Failure::HostNotUp(cause, time_left));
            }
            // That strategy parks nothing, but OpenTofu waits for a host too.
            tokio::time::sleep(time_left.min(Duration::from_secs(1))).await;
        }
    };
    // Ctrl-C does not reach the host, so the connection is dropped, which hangs up on the script.
    tokio::select! {
        ran = tries => ran,
        () = signalled(&run.setup.interrupt) => Err(Failure::Other("It was interrupted, and may have run in part.".into())),
    }
}
