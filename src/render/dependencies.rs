//! Missing dependencies and the causes of retries, in words and as JSON.

use serde_json::{Value as Json, json};

use super::progress::{MESSAGE_WIDTH, named};
use super::text::{STRONG, counted, inert, one_line, tenths};
use crate::engine::{Clue, Finding};
use crate::plan::{Evidence, MissingDependency};

/// The JSON and `settle fix -check` list them all.
const MAX_LISTED: usize = 20;

/// The pair and its evidence, on one line.
pub fn line(missing: &MissingDependency) -> String {
    let by = missing.argument.as_ref().map(|argument| format!(", by its {argument}")).unwrap_or_default();
    let why = match missing.evidence {
        Evidence::IsIn => format!("it is in that object{by}"),
        Evidence::Uses => format!("it uses that object{by}"),
        Evidence::Needs | Evidence::Name => format!("it names that object{by}"),
        Evidence::NeedsBeside => "it cannot be made without one of that type beside it".into(),
        Evidence::RefusedWrite => "it was refused before that had finished".into(),
        Evidence::RefusedDelete => "that could not be deleted while it was there".into(),
        Evidence::Race => "a refusal pointed at that, and nothing orders the two".into(),
    };
    inert(&format!("{} needs {}: {why}", missing.dependent, missing.dependency)).into_owned()
}

/// For the end of a plan or an apply. Empty if nothing is missing.
pub fn section(missing: &[MissingDependency]) -> String {
    if missing.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{STRONG}Missing dependencies:{STRONG:#}\n");
    text.extend(missing.iter().take(MAX_LISTED).map(|each| format!("  {}\n", line(each))));
    if missing.len() > MAX_LISTED {
        text += &format!("  and {}\n", counted(missing.len() - MAX_LISTED, "other"));
    }
    text + "settle orders these by itself. OpenTofu, Terraform and -strategy=strict do not: run \"settle fix\".\n"
}

/// The lines under a retried operation, whose last error was `last_error`.
pub(super) fn finding_lines(finding: &Finding, last_error: &str) -> Vec<String> {
    let other = inert(&named(&finding.other)).into_owned();
    let gap = if finding.gap.as_millis() < 100 { "just".into() } else { tenths(finding.gap) };
    if !finding.was_early {
        return vec![format!("Lag: tried {gap} after {other} had finished, so no dependency would have helped.")];
    }
    let mut lines = vec![format!("Missing dependency: tried {gap} before {other} had finished.")];
    if finding.error != last_error {
        lines.push(format!("  {}", one_line(&finding.error, MESSAGE_WIDTH)));
    }
    let (_, clue) = clue_words(finding.clue);
    let advice = finding.advice.as_deref().unwrap_or("No dependency between the two blocks can order them.");
    lines.push(format!("  {clue} {}", inert(advice)));
    lines
}

/// `other` is the finding's task, as the stream gives one.
pub(super) fn finding_json(finding: &Finding, other: Json) -> Json {
    json!({
        "cause": cause_name(finding),
        "other": other,
        "gap_seconds": finding.gap.as_secs_f64(),
        "clue": clue_words(finding.clue).0,
        "error": finding.error,
        "advice": finding.advice,
    })
}

pub(super) fn cause_name(finding: &Finding) -> &'static str {
    if finding.was_early { "missing_dependency" } else { "lag" }
}

/// Its name in JSON, and a sentence.
fn clue_words(clue: Clue) -> (&'static str, &'static str) {
    match clue {
        Clue::ErrorNamesIt => ("error_names_it", "The error names that object."),
        Clue::ArgumentNamesIt => ("argument_names_it", "The error gives its kind, and an argument its name."),
        Clue::AttachedToNamed => ("attached_to_named", "The error gives its kind, and what it is attached to."),
        Clue::GrantsAccess => ("grants_access", "That object grants the access that was denied."),
        Clue::HeldIt => ("held_it", "That object referred to this one."),
    }
}
