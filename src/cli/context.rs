//! What a command works with: the directory, the view, and the questions that it may ask a person.
//!
//! The process has changed into the directory, so relative paths in flags start there too.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use super::args::{InputFlag, VariableFlags};
use super::environment;
use super::view::{Format, View};
use crate::config::Variable;
use crate::diagnostic::{Diagnostic, Result};
use crate::render::text::{STRONG, inert};
use crate::workdir::{FixedWorkspace, Interrupt, Project, Workdir, files, variables};

pub struct Context {
    workdir: Workdir,
    pub view: Arc<View>,
    /// Whether questions may be asked.
    input: bool,
}

impl Deref for Context {
    type Target = Workdir;

    fn deref(&self) -> &Workdir {
        &self.workdir
    }
}

impl Context {
    pub fn enter(chdir: Option<&Path>, view: Arc<View>, interrupt: Interrupt) -> Result<Self> {
        let current = || std::env::current_dir().map_err(|error| files::failure("find", Path::new("."), error));
        let cwd = current()?;
        if let Some(dir) = chdir {
            std::env::set_current_dir(dir).map_err(|error| files::failure("change into", dir, error))?;
        }
        let mut workdir = Workdir::new(current()?, &environment::data_dir(), view.clone(), interrupt);
        workdir.cwd = cwd;
        workdir.variables.environment = true;
        let origin = "TF_WORKSPACE";
        workdir.fixed_workspace = crate::os::variable(origin).map(|name| FixedWorkspace { name, origin });
        workdir.fixed_dialect = crate::os::variable(crate::workdir::dialect::VARIABLE);
        let input = environment::allows_input() && view.format != Format::Stream;
        Ok(Self { workdir, view, input })
    }

    pub fn with_variables(mut self, flags: &VariableFlags) -> Self {
        self.workdir.variables.assignments = flags.0.clone();
        self
    }

    pub fn with_queries(mut self, reads_queries: bool) -> Self {
        self.workdir.reads_queries = reads_queries;
        self
    }

    pub fn with_input(self, flag: &InputFlag) -> Self {
        Self { input: self.input && flag.input, ..self }
    }

    pub fn may_ask(&self) -> bool {
        self.input
    }

    pub fn with_configuration_in(self, dir: &Path) -> Result<Self> {
        Ok(Self { workdir: self.workdir.with_configuration_in(dir)?, ..self })
    }

    /// Asks for each variable that has neither a value nor a default. One that gets no answer is an error.
    pub async fn complete_inputs(&self, mut project: Project) -> Result<Project> {
        let mut answers = Vec::new();
        for variable in project.unset_variables() {
            match self.ask_for(variable).await {
                Some(text) => answers.push((variable.name.clone(), (variables::from_text(variable, text)?, None))),
                None if self.interrupt.is_requested() => return Err(Interrupt::error()),
                None => {}
            }
        }
        project.inputs.extend(answers);
        project.require_variables()?;
        Ok(project)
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
