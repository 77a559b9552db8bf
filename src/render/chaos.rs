//! A chaos report as text and as JUnit XML.

use askama::Template;

use super::text::{BAD, CAUTION, FAINT, GOOD, counted, inert};
use crate::chaos::{Finding, Injection, Oracle, Report, Stopped};

fn heading(finding: &Finding) -> String {
    let resource = finding.resource.as_ref().map(|resource| format!(" at {resource}")).unwrap_or_default();
    inert(&format!("{}{resource}, in the {}", finding.oracle, finding.step)).into_owned()
}

fn details(finding: &Finding) -> String {
    let mut lines = vec![finding.message.clone(), String::new()];
    let first = format!("Met in {}, first with seed {}.", counted(finding.runs as usize, "run"), finding.seed);
    lines.push(match (finding.faults.len(), finding.reproduced) {
        (0, _) => format!("{first} It takes no injected fault."),
        (count, true) if count == finding.shrunk_from => format!("{first} It takes:"),
        (count, true) => format!("{first} It takes {} of the {} that struck:", count, finding.shrunk_from),
        (_, false) => format!("{first} It was not seen again, so these are all the faults that struck:"),
    });
    lines.extend(finding.faults.iter().map(|Injection { fault, call, resource }| {
        format!("  {fault}: {call}{}", resource.as_ref().map(|it| format!(", for {it}")).unwrap_or_default())
    }));
    lines
        .extend(finding.call.iter().filter(|_| finding.faults.is_empty()).map(|call| format!("Its last call: {call}")));
    let replay = |path: &std::path::PathBuf| shell_words::quote(&path.to_string_lossy()).into_owned();
    lines.extend(finding.replay.iter().map(|path| format!("To run it again: settle chaos -replay={}", replay(path))));
    inert(&lines.join("\n")).into_owned()
}

fn why_stopped(stopped: Stopped) -> &'static str {
    match stopped {
        Stopped::Interrupted => "A signal stopped the search.",
        Stopped::FailsWithoutFaults => "No faults were tried, because a run without any has a finding.",
        Stopped::ObjectsLeft => {
            "The search stopped, because a run may have left objects in the API. Remove them, and give -reset or \
             -reset-command a way to empty it."
        }
    }
}

pub fn text(report: &Report) -> String {
    let mut lines = Vec::new();
    for finding in &report.findings {
        lines.push(format!("{BAD}Finding:{BAD:#} {}", heading(finding)));
        lines.extend(details(finding).lines().map(|line| format!("  {line}").trim_end().to_owned()));
        lines.push(String::new());
    }
    if report.doubtful_runs > 0 {
        let runs = counted(report.doubtful_runs as usize, "run");
        lines.push(format!("{FAINT}{runs} ended early, at a create in doubt that was reported by name.{FAINT:#}"));
    }
    if !report.untracked.is_empty() {
        let kinds = report.untracked.iter().map(|kind| inert(kind)).collect::<Vec<_>>().join(", ");
        lines.push(format!(
            "{CAUTION}Not checked for leaks or losses,{CAUTION:#} since the traffic of a run without faults does not \
             account for them: {kinds}."
        ));
    }
    lines.extend(report.stopped.map(|stopped| format!("{CAUTION}{}{CAUTION:#}", why_stopped(stopped))));
    let (style, found) = match report.findings.len() {
        0 if report.stopped.is_some() => (CAUTION, "Cut short, with no findings".to_owned()),
        0 => (GOOD, "No findings".to_owned()),
        count => (BAD, counted(count, "finding")),
    };
    let (runs, faults) = (counted(report.runs as usize, "run"), counted(report.faults, "fault"));
    lines.push(format!("{style}{found}{style:#} in {runs} with {faults}."));
    lines.join("\n")
}

#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="settle chaos" tests="{{ cases.len() }}" failures="{{ failures }}">
  {%- for case in cases %}
    <testcase classname="settle.chaos" name="{{ case.name }}">
    {%- if let Some(failure) = case.failure -%}
      <failure message="{{ case.name }}">{{ failure }}</failure>
    {%- endif -%}
    </testcase>
  {%- endfor %}
  </testsuite>
</testsuites>
"#
)]
struct Junit {
    cases: Vec<Case>,
    failures: usize,
}

struct Case {
    name: String,
    failure: Option<String>,
}

/// A case for each finding, for each oracle without one, and for a search that was cut short.
pub fn junit(report: &Report, oracles: &[Oracle]) -> String {
    let found = report.findings.iter().map(|it| Case { name: heading(it), failure: Some(details(it)) });
    let passed = oracles.iter().filter(|&&oracle| report.findings.iter().all(|it| it.oracle != oracle));
    let stopped = report.stopped.map(|it| Case { name: "completes".into(), failure: Some(why_stopped(it).into()) });
    let cases: Vec<_> =
        found.chain(stopped).chain(passed.map(|it| Case { name: it.to_string(), failure: None })).collect();
    let failures = cases.iter().filter(|case| case.failure.is_some()).count();
    Junit { cases, failures }.render().expect("writing to a string cannot fail")
}
