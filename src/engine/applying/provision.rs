//! Runs an instance's provisioners in order. None runs twice, unless a rule of the user's retries its failure.

use super::attempt::Attempt;
use crate::config::Provisioner;
use crate::diagnostic::Diagnostic;
use crate::engine::error::{Error, Result};
use crate::engine::event::Event;
use crate::engine::providers::ResourceClient;
use crate::engine::scope::EvalScope;
use crate::lifecycle::LocalExec;

/// `done` counts those that earlier attempts have run, and is kept up to date.
pub async fn provision(
    attempt: Attempt<'_, '_>,
    client: &ResourceClient<'_>,
    scope: &EvalScope<'_, '_>,
    provisioners: &[&Provisioner],
    done: &mut usize,
) -> Result<()> {
    let (walk, run, task) = (attempt.context.walk, attempt.context.walk.run, attempt.task());
    let show =
        |line: String| run.emit(Event::ProvisionerOutput { task: task.clone(), line: run.secrets.redact(&line) });
    for provisioner in provisioners.iter().skip(*done) {
        let config = scope.evaluate_body(&LocalExec::body(provisioner)?)?;
        attempt.context.journal.before_side_effect().await?;
        run.emit(Event::Provisioning { task: task.clone() });
        let ran = LocalExec { config: &config, dir: &run.setup.dir }.run(&show).await;
        run.emit(Event::Provisioned { task: task.clone(), succeeded: ran.is_ok() });

        if let Err(message) = ran {
            let failure = Diagnostic::error("local-exec provisioner error", &message);
            let failure = failure.at(&provisioner.body.span).about(&task.address);
            // Ctrl-C reaches the command too, and that is not a failure to go on from.
            if !provisioner.continue_on_failure || run.is_interrupted() {
                let error = client.provisioner_error(message, failure.into());
                // Unlike a provider's error, one that no rule knows gets no second try.
                return Err(if error.refusal().is_some() { error.into() } else { Error::Failed(error.diagnostics) });
            }
            walk.reporter.report(failure.into_warning());
        }
        *done += 1;
    }
    Ok(())
}
