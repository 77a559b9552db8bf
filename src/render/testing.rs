//! The results of tests as text, as the peers' JSON messages, and as JUnit XML.

use std::fmt::Write;

use askama::Template;
use serde_json::{Value as Json, json};

use super::stream::message;
use super::text::{BAD, FAINT, GOOD, counted, inert};
use super::{diagnostics, plan_json, plan_text, state_json, state_text};
use crate::diagnostic::{Diagnostic, Result};
use crate::testing::{Case, FileOutcome, Left, Outcome, Shown, Status, Suite};

/// A file, or a run in it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a str,
    pub run: Option<&'a str>,
}

#[derive(Default)]
pub struct Totals {
    passed: usize,
    failed: usize,
    errored: usize,
    skipped: usize,
    pub status: Status,
}

impl Totals {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a FileOutcome>) -> Self {
        let mut totals = Self { status: Status::Pass, ..Self::default() };
        for file in files {
            totals.status = totals.status.max(file.status());
            for run in &file.runs {
                match run.status {
                    Status::Pass => totals.passed += 1,
                    Status::Fail => totals.failed += 1,
                    Status::Error => totals.errored += 1,
                    Status::Skip => totals.skipped += 1,
                }
            }
        }
        totals
    }

    pub fn text(&self) -> String {
        let (style, word) = if self.status == Status::Pass { (GOOD, "Success!") } else { (BAD, "Failure!") };
        let skipped = if self.skipped > 0 { format!(", {} skipped", self.skipped) } else { String::new() };
        format!("{style}{word}{style:#} {} passed, {} failed{skipped}.", self.passed, self.failed + self.errored)
    }

    pub fn json(&self) -> String {
        let Self { passed, failed, errored, skipped, status } = self;
        let summary =
            json!({"status": status, "passed": passed, "failed": failed, "errored": errored, "skipped": skipped});
        message("info", "test_summary", &plain(&self.text()), json!({"test_summary": summary}))
    }
}

fn plain(styled: &str) -> String {
    anstream::adapter::strip_str(styled).to_string()
}

pub fn abstract_json(suite: &Suite) -> String {
    let runs = |case: &Case| case.file.runs.iter().map(|run| json!(run.name)).collect::<Json>();
    let files: serde_json::Map<_, _> = suite.cases.iter().map(|case| (case.file.name.clone(), runs(case))).collect();
    let count = suite.cases.iter().map(|case| case.file.runs.len()).sum();
    let text = format!("Found {} and {}", counted(files.len(), "file"), counted(count, "run block"));
    message("info", "test_abstract", &text, json!({"test_abstract": files}))
}

impl Place<'_> {
    /// Without a status, it has begun.
    pub fn text(self, status: Option<Status>) -> String {
        let (style, word) = match status {
            None => (FAINT, "in progress"),
            Some(Status::Skip) => (FAINT, "skip"),
            Some(Status::Pass) => (GOOD, "pass"),
            Some(Status::Fail | Status::Error) => (BAD, "fail"),
        };
        let name = self.run.map_or_else(|| inert(self.file).into_owned(), |run| format!("  run {run:?}"));
        format!("{name}... {style}{word}{style:#}")
    }

    pub fn json(self, status: Option<Status>) -> String {
        let mut fields = json!({"path": self.file});
        if let Some(run) = self.run {
            fields["run"] = json!(run);
        }
        fields["progress"] = json!(if status.is_some() { "complete" } else { "starting" });
        if let Some(status) = status {
            fields["status"] = json!(status);
        }
        let kind = if self.run.is_some() { "test_run" } else { "test_file" };
        self.message("info", kind, plain(&self.text(status)).replace("  run ", "  ").as_str(), fields)
    }

    /// `content` goes under the name of the message's type.
    fn message(self, level: &str, kind: &str, text: &str, content: impl serde::Serialize) -> String {
        #[derive(serde::Serialize)]
        struct Fields<'a, Content> {
            #[serde(rename = "@testfile")]
            file: &'a str,
            #[serde(rename = "@testrun", skip_serializing_if = "Option::is_none")]
            run: Option<&'a str>,
            #[serde(flatten)]
            content: std::collections::BTreeMap<&'a str, Content>,
        }
        message(level, kind, text, Fields { file: self.file, run: self.run, content: [(kind, content)].into() })
    }

    pub fn diagnostic_json(self, diagnostic: &Diagnostic, options: &diagnostics::Options) -> String {
        let (level, word) = if diagnostic.is_error() { ("error", "Error") } else { ("warn", "Warning") };
        let text = format!("{word}: {}", diagnostic.summary);
        self.message(level, "diagnostic", &text, diagnostics::json(diagnostic, options))
    }

    pub fn shown_json(self, shown: &Shown) -> Result<String> {
        let (what, document) = match &shown.state {
            Some(state) => ("state", state_json(Some(state), &shown.schemas)?),
            None => ("plan", plan_json(&shown.plan, &shown.config, &shown.schemas)?),
        };
        Ok(self.message("info", &format!("test_{what}"), &format!("-verbose flag enabled, printing {what}"), document))
    }

    pub fn left_json(self, text: &str, instances: &[String]) -> String {
        let failed: Json = instances.iter().map(|instance| json!({"instance": instance})).collect();
        self.message("error", "test_cleanup", text, json!({"failed_resources": failed}))
    }
}

pub fn shown_text(shown: &Shown) -> Result<String> {
    match &shown.state {
        Some(state) => state_text(state, None, &shown.schemas, false),
        None => Ok(plan_text(&shown.plan, &shown.schemas, false)),
    }
}

pub fn listed(instances: &[String]) -> String {
    instances.iter().fold(String::new(), |mut text, instance| {
        write!(text, "\n  - {}", inert(instance)).expect("writing to a string cannot fail");
        text
    })
}

pub fn left_text(file: &str, left: &Left) -> String {
    let kept = left.path.as_ref().map(|path| {
        format!("\nTheir state is {}. To try again, run \"settle test -cleanup\".", inert(&path.to_string_lossy()))
    });
    let (file, run) = (inert(file), &left.run);
    format!("The clean-up after {file}, run {run:?}, has left:{}{}", listed(&left.instances), kept.unwrap_or_default())
}

#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
{%- for suite in suites %}
  <testsuite name="{{ suite.name }}" tests="{{ suite.cases.len() }}" skipped="{{ suite.totals.skipped }}" failures="{{ suite.totals.failed }}" errors="{{ suite.totals.errored }}">
  {%- for case in suite.cases %}
    <testcase name="{{ case.name }}" classname="{{ suite.name }}"
    {%- if let Some(began) = case.began %} time="{{ case.seconds }}" timestamp="{{ began }}"{% endif %}>
    {%- if let Some((tag, message)) = case.mark -%}
      <{{ tag }} message="{{ message }}">{{ case.text }}</{{ tag }}>
    {%- else if !case.text.is_empty() -%}
      <system-err>{{ case.text }}</system-err>
    {%- endif -%}
    </testcase>
  {%- endfor %}
  {%- if !suite.left.is_empty() %}
    <system-err>{{ suite.left }}</system-err>
  {%- endif %}
  </testsuite>
{%- endfor %}
</testsuites>
"#
)]
struct Junit<'a> {
    suites: Vec<JunitSuite<'a>>,
}

struct JunitSuite<'a> {
    name: String,
    totals: Totals,
    cases: Vec<JunitCase<'a>>,
    left: String,
}

struct JunitCase<'a> {
    name: &'a str,
    began: Option<String>,
    seconds: f64,
    /// The element that says how it went wrong, and its message.
    mark: Option<(&'static str, String)>,
    text: String,
}

/// `outcomes` has one for each file of `suite`.
pub fn junit(suite: &Suite, outcomes: &[FileOutcome], options: &diagnostics::Options) -> String {
    let text =
        |all: &[Diagnostic]| plain(&diagnostics::text(all, options).into_iter().map(|it| it.text).collect::<String>());
    let mut suites = Vec::new();
    for (case, file) in suite.cases.iter().zip(outcomes) {
        let cases = case.file.runs.iter().zip(&file.runs).map(|(run, outcome)| JunitCase {
            name: &run.name,
            began: outcome.began.map(|began| format!("{began:.0}")),
            seconds: outcome.took.as_secs_f64(),
            mark: mark(outcome),
            text: text(&outcome.diagnostics),
        });
        let left = file.left.iter().filter(|left| left.is_failure());
        let left: String = left.map(|left| text(&left.diagnostics) + &left_text(&case.file.name, left)).collect();
        let (mut cases, mut totals): (Vec<_>, _) = (cases.collect(), Totals::of([file]));
        if !left.is_empty() {
            let mark = Some(("error", "Objects were left behind".into()));
            cases.push(JunitCase { name: "clean-up", began: None, seconds: 0.0, mark, text: String::new() });
            totals.errored += 1;
        }
        let name = inert(&case.file.name).into_owned();
        suites.push(JunitSuite { name, totals, cases, left });
    }
    Junit { suites }.render().expect("writing to a string cannot fail")
}

fn mark(outcome: &Outcome) -> Option<(&'static str, String)> {
    let first = outcome.diagnostics.iter().find(|each| each.is_error());
    let line = |text: Option<&str>| inert(text.and_then(|text| text.lines().next()).unwrap_or_default()).into_owned();
    match outcome.status {
        Status::Pass => None,
        Status::Fail => Some(("failure", line(first.map(|it| &*it.detail)))),
        Status::Error => Some(("error", line(first.map(|it| &*it.summary)))),
        Status::Skip => Some(("skipped", "An earlier run ended in an error, or a signal came".into())),
    }
}
