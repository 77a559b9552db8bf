//! What a command asks a person: the values of variables, and approval.

use super::{Project, Workdir};
use crate::cli::interrupt::Interrupt;
use crate::cli::variables;
use crate::config::Variable;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::render::text::{STRONG, inert};

impl Workdir {
    /// Asks for each variable that has neither a value nor a default.
    pub async fn complete_inputs(&self, project: &mut Project) -> Result<()> {
        let mut missing = Diagnostics::default();
        for variable in project.config.root().variables.values() {
            if variable.default.is_some() || project.inputs.contains_key(&variable.name) {
                continue;
            }
            match self.ask_for(variable).await {
                Some(text) => {
                    let value = variables::from_text(variable, text)?;
                    project.inputs.insert(variable.name.clone(), (value, None));
                }
                None if self.interrupt.is_requested() => return Err(Interrupt::error()),
                None => {
                    let name = &variable.name;
                    let detail =
                        format!("The variable {name:?} has no default. Set it with -var, -var-file or TF_VAR_{name}.");
                    missing.push(Diagnostic::error("No value for required variable", detail).at(&variable.span));
                }
            }
        }
        missing.or(())
    }

    async fn ask_for(&self, variable: &Variable) -> Option<String> {
        if !self.input {
            return None;
        }
        let description = variable.description.as_ref().map(|text| format!("\n  {}", inert(text))).unwrap_or_default();
        let question = format!("{STRONG}var.{}{STRONG:#}{description}", variable.name);
        self.view.terminal.ask(&question, variables::is_secret(variable), &self.interrupt).await.ok()
    }

    /// Whether the user answers `question` with "yes". `flag` is what answers it in advance.
    pub async fn confirm(&self, question: &str, details: &str, flag: &str) -> Result<bool> {
        let unanswered =
            |why: &str| Diagnostic::error("Approval is needed", format!("{why} To go on without asking, add {flag}."));
        if !self.input {
            return Err(unanswered(&format!("\"{question}\" cannot be asked, because input is turned off.")).into());
        }
        let question =
            format!("\n{STRONG}{question}{STRONG:#}\n  {details}\n  Only 'yes' will be accepted to approve.");
        match self.view.terminal.ask(&question, false, &self.interrupt).await {
            Ok(answer) => Ok(answer.trim() == "yes"),
            Err(interrupted) if self.interrupt.is_requested() => Err(interrupted),
            Err(_) => Err(unanswered("No answer could be read from standard input.").into()),
        }
    }
}
