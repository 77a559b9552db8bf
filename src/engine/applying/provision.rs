//! Runs an instance's provisioners in order. None runs twice, unless a rule of the user's retries its failure.

use super::{Applier, Attempt};
use crate::config::Provisioner;
use crate::diagnostic::Diagnostic;
use crate::engine::drive::{Setback, Work};
use crate::engine::event::Event;
use crate::engine::visit::{Judged, Visit};
use crate::engine::world::Site;
use crate::lifecycle::LocalExec;
use crate::rules::Activity;

impl Applier<'_, '_> {
    pub(super) async fn provision(
        &self,
        attempt: Attempt<'_>,
        visit: &Visit<'_, '_>,
        site: &Site<'_, '_>,
        provisioners: &[&Provisioner],
    ) -> Result<(), Setback> {
        let engine = self.world.engine;
        let task = self.task(attempt.op).expect("writes and deletes are tasks");
        for provisioner in provisioners.iter().skip(self.remember(attempt.op, |memory| memory.provisioned)) {
            let config = site.fill(&LocalExec::form(provisioner)?)?;
            self.sync().await?;
            self.unless_interrupted()?;
            engine.emit(Event::Provisioning { task: task.clone() });
            let show = |line: String| {
                engine.emit(Event::ProvisionerOutput { task: task.clone(), line: engine.secrets.redact(&line) })
            };
            let ran = LocalExec { config: &config, dir: &engine.setup.dir }.run(&show).await;
            engine.emit(Event::Provisioned { task: task.clone(), succeeded: ran.is_ok() });
            if let Err(message) = ran {
                let error = Diagnostic::error("local-exec provisioner error", &message)
                    .at(&provisioner.body.span)
                    .about(&task.address);
                // Ctrl-C reaches the command too, and that is not a failure to go on from.
                if !provisioner.continue_on_failure || engine.is_interrupted() {
                    let judged = Judged {
                        ruling: visit.classify(Activity::Provision, &message),
                        message,
                        diagnostics: error.into(),
                    };
                    return Err(if judged.refusal().is_some() {
                        self.setback(attempt, judged)
                    } else {
                        judged.diagnostics.into()
                    });
                }
                self.world.report(error.into_warning());
            }
            self.remember(attempt.op, |memory| memory.provisioned += 1);
        }
        Ok(())
    }
}
