//! The values of root variables, from every source.
//!
//! The last of these wins: `TF_VAR_*`, `terraform.tfvars`, `terraform.tfvars.json`, `*.auto.tfvars` and
//! `*.auto.tfvars.json` by name, and then `-var` and `-var-file` as they were given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files;
use super::reporter::Reporter;
use crate::Str;
use crate::config::syntax::Attribute;
use crate::config::{self, Module, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source, Span, did_you_mean};
use crate::eval;
use crate::value::Value;

/// A file that several configurations share can set hundreds of variables that this one lacks.
const MAX_UNDECLARED_NAMED: usize = 5;

/// Each value, unconverted, with the place in a file that gave it.
pub type Inputs = BTreeMap<Str, (Value, Option<Span>)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assignment {
    /// `NAME=VALUE`.
    Pair(String),
    Named {
        name: String,
        text: String,
    },
    File(PathBuf),
}

/// Where values come from.
pub struct Sources {
    /// Holds the automatic files, and is where the paths of others start.
    pub dir: PathBuf,
    /// Whether `TF_VAR_*` counts.
    pub environment: bool,
    pub assignments: Vec<Assignment>,
}

/// Only the value that wins is evaluated.
enum Given {
    Text(String),
    InFile(Attribute),
}

struct Collector<'a> {
    root: &'a Module,
    dir: &'a Path,
    reporter: &'a dyn Reporter,
    given: BTreeMap<Str, Given>,
    diagnostics: Diagnostics,
}

impl Sources {
    /// The values from all sources, and warnings.
    pub fn gather(&self, root: &Module, reporter: &dyn Reporter) -> Result<(Inputs, Diagnostics)> {
        let mut collector = Collector::new(root, &self.dir, reporter);
        if self.environment {
            collector.add_environment();
        }
        automatic_files(&self.dir)?.iter().for_each(|path| collector.add_file(path));
        collector.add_assignments(&self.assignments);
        collector.finish()
    }

    /// With the automatic files of a directory below, which come after its own and before any assignment.
    pub fn with_files_in(&self, below: Option<&PathBuf>) -> Result<Self> {
        let mut assignments = Vec::new();
        if let Some(below) = below.filter(|below| self.dir.join(below).is_dir()) {
            let found = automatic_files(&self.dir.join(below))?;
            assignments.extend(found.iter().map(|name| Assignment::File(below.join(name))));
        }
        assignments.extend(self.assignments.iter().cloned());
        Ok(Self { dir: self.dir.clone(), environment: self.environment, assignments })
    }

    /// Without the `NAME=VALUE` pairs whose names are picked.
    pub fn without_pairs(&self, is_picked: impl Fn(&str) -> bool) -> Self {
        let mut assignments = self.assignments.clone();
        assignments.retain(
            |it| !matches!(it, Assignment::Pair(pair) if pair.split_once('=').is_some_and(|it| is_picked(it.0))),
        );
        Self { dir: self.dir.clone(), environment: self.environment, assignments }
    }

    /// The values from these assignments alone.
    pub fn gather_only(&self, assignments: &[Assignment], root: &Module, reporter: &dyn Reporter) -> Result<Inputs> {
        let mut collector = Collector::new(root, &self.dir, reporter);
        collector.add_assignments(assignments);
        Ok(collector.finish()?.0)
    }
}

fn automatic_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in dir.read_dir().map_err(|error| files::failure("list", dir, error))? {
        let name = entry.map_err(|error| files::failure("list", dir, error))?.file_name();
        let text = name.to_string_lossy();
        let stem = text.strip_suffix(".json").unwrap_or(&text);
        if stem == "terraform.tfvars" || stem.ends_with(".auto.tfvars") {
            found.push((stem != "terraform.tfvars", name));
        }
    }
    found.sort();
    Ok(found.into_iter().map(|(_, name)| name.into()).collect())
}

pub fn is_secret(variable: &Variable) -> bool {
    variable.sensitive || variable.ephemeral
}

/// Text from the environment, a flag or a prompt is a string, unless the declared type needs an expression.
pub fn from_text(variable: &Variable, text: String) -> Result<Value> {
    if variable.ty.as_ref().is_none_or(|ty| ty.is_primitive()) {
        return Ok(text.into());
    }
    let source = Source::new(format!("<value for var.{}>", variable.name), text);
    config::parse_expression(&source)
        .and_then(|expr| eval::constant(&expr))
        .map_err(|errors| without_secrets(errors, variable, &variable.span))
}

/// The parser's and the evaluator's messages can quote the text that they reject.
fn without_secrets(errors: Diagnostics, variable: &Variable, place: &Span) -> Diagnostics {
    if !is_secret(variable) {
        return errors;
    }
    let name = &variable.name;
    let detail = format!("The value of the sensitive variable {name:?} is not a literal. Text needs quotes.");
    Diagnostic::error("Invalid value for input variable", detail).at(place).into()
}

impl<'a> Collector<'a> {
    fn new(root: &'a Module, dir: &'a Path, reporter: &'a dyn Reporter) -> Self {
        Self { root, dir, reporter, given: BTreeMap::new(), diagnostics: Diagnostics::default() }
    }

    fn add_environment(&mut self) {
        for name in self.root.variables.keys() {
            let key = format!("TF_VAR_{name}");
            match std::env::var(&key) {
                Ok(text) => drop(self.given.insert(name.clone(), Given::Text(text))),
                Err(std::env::VarError::NotPresent) => {}
                Err(std::env::VarError::NotUnicode(_)) => self
                    .diagnostics
                    .push(Diagnostic::error("Invalid value for input variable", format!("{key} is not UTF-8 text."))),
            }
        }
    }

    fn add_assignments(&mut self, assignments: &[Assignment]) {
        for assignment in assignments {
            match assignment {
                Assignment::File(path) => self.add_file(path),
                Assignment::Pair(pair) => self.add_pair(pair),
                Assignment::Named { name, text } => self.add_text(name, text, "Directory::var"),
            }
        }
    }

    fn add_pair(&mut self, pair: &str) {
        let form = "It needs a name, an equals sign and a value: -var size=3.";
        match pair.split_once('=') {
            Some((name, text)) => self.add_text(name, text, "-var"),
            None => self.diagnostics.push(Diagnostic::error("Invalid -var option", form)),
        }
    }

    fn add_text(&mut self, name: &str, text: &str, origin: &str) {
        if self.root.variables.contains_key(name) {
            self.given.insert(name.into(), Given::Text(text.into()));
        } else {
            let detail = self.undeclared(origin, name);
            self.diagnostics.push(Diagnostic::error("Value for undeclared variable", detail));
        }
    }

    fn add_file(&mut self, path: &Path) {
        let file_name = path.to_string_lossy();
        // A syntax error does not say which variable its line was meant for.
        if self.root.variables.values().any(is_secret) {
            self.reporter.conceal(&file_name);
        }
        let parsed =
            config::read_source(&self.dir.join(path), &file_name).and_then(|source| config::parse_values(&source));
        let mut undeclared = Vec::new();
        for attribute in self.diagnostics.keep(parsed).unwrap_or_default() {
            if self.root.variables.contains_key(&attribute.name) {
                self.given.insert(attribute.name.clone(), Given::InFile(attribute));
            } else {
                undeclared.push(attribute);
            }
        }
        if !undeclared.is_empty() {
            // Without source lines: a value may be another configuration's secret.
            let named = undeclared.iter().take(MAX_UNDECLARED_NAMED);
            let mut lines: Vec<_> =
                named.map(|each| self.undeclared(&each.name_span.to_string(), &each.name)).collect();
            if undeclared.len() > lines.len() {
                lines.push(format!("There are {} more in that file.", undeclared.len() - lines.len()));
            }
            self.diagnostics.push(Diagnostic::warning("Value for undeclared variable", lines.join("\n")));
        }
    }

    fn undeclared(&self, place: &str, name: &str) -> String {
        let hint = did_you_mean(name, self.root.variables.keys());
        format!("{place} sets {name:?}, but the root module declares no such variable.{hint}")
    }

    fn finish(mut self) -> Result<(Inputs, Diagnostics)> {
        let mut inputs = Inputs::new();
        for (name, given) in self.given {
            let variable = &self.root.variables[&name];
            let (value, span) = match given {
                Given::Text(text) => (from_text(variable, text), None),
                Given::InFile(Attribute { value: expr, .. }) => {
                    let value = eval::constant(&expr).map_err(|errors| without_secrets(errors, variable, &expr.span));
                    (value, Some(expr.span.clone()))
                }
            };
            inputs.extend(self.diagnostics.keep(value).map(|value| (name, (value, span))));
        }
        if self.diagnostics.has_errors() { Err(self.diagnostics) } else { Ok((inputs, self.diagnostics)) }
    }
}
