//! Says why operations did not get done: what is stuck, on what, and what was skipped behind it.

use std::collections::BTreeMap;

use super::work::{Driven, LastFailure, Work};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::error::{Cause, Error};
use crate::engine::event::Task;
use crate::engine::run::Run;
use crate::rules::error_code;
use crate::scheduler::{Ending, Fate, OpId, Outcome, Reason, Refusal, Strategy};

/// The longest that a provider's error may be in a line of progress.
const LONGEST_REASON: usize = 240;

/// How many skipped operations an error names.
const MOST_NAMED: usize = 5;

/// Why an attempt was refused, in one line that is safe to show.
pub fn reason_of(run: &Run, failure: &LastFailure) -> (Option<Reason>, String) {
    let reason = if let Outcome::NotReadyYet(refusal) = &failure.outcome { Some(refusal.reason) } else { None };
    (reason, in_one_line(run, failure.error.message()))
}

/// A provider's words without secrets, cut to a length that a report can hold.
pub fn in_one_line(run: &Run, message: &str) -> String {
    let mut line = run.secrets.redact(message).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() > LONGEST_REASON {
        // Providers wrap the cloud's words in their own, so the end says the most.
        let head = line.floor_char_boundary(LONGEST_REASON / 3);
        let tail = line.floor_char_boundary(line.len() - LONGEST_REASON * 2 / 3);
        line.replace_range(head..tail, " ... ");
    }
    line
}

/// The cloud's code for the error, from the whole of its message.
pub fn code_of(run: &Run, failure: &LastFailure) -> Option<String> {
    let line = run.secrets.redact(failure.error.message()).split_whitespace().collect::<Vec<_>>().join(" ");
    error_code(&line).map(String::from)
}

/// The errors of all that failed or is stuck, and of a run that was cut short.
pub fn explain(run: &Run, driven: &Driven, work: &impl Work) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    let converged = driven.report.converged();
    if !converged {
        explain_failures(run, driven, work, &mut diagnostics);
    }
    if run.is_interrupted() {
        let detail = "Nothing more was started, and the calls in flight were waited for.";
        diagnostics.push(Diagnostic::error("Interrupted", detail));
    } else if !converged && driven.report.ending() == Ending::Deadline {
        let detail = "The time that -deadline allows has run out, so nothing more was started.";
        diagnostics.push(Diagnostic::error("Deadline passed", detail));
    } else if driven.report.ending() == Ending::NoProgress {
        let unstarted = driven.report.fates().filter(|(_, fate)| *fate == Fate::Unstarted);
        let unstarted: Vec<Task> = unstarted.filter_map(|(op, _)| work.task(op)).collect();
        if !unstarted.is_empty() {
            let detail = format!(
                "Every call was throttled for the whole patience, so these were not tried: {}.\n\
                 Run it again when the account has room, or allow more with -patience.",
                name_some(&unstarted)
            );
            diagnostics.push(Diagnostic::error("The cloud throttles everything", detail));
        }
    }
    diagnostics
}

fn explain_failures(run: &Run, driven: &Driven, work: &impl Work, diagnostics: &mut Diagnostics) {
    let fates: BTreeMap<OpId, Fate> = driven.report.fates().collect();
    let is_undone = |op: &OpId| fates.get(op) != Some(&Fate::Done);
    let mut skipped: BTreeMap<OpId, Vec<Task>> = BTreeMap::new();
    for (&op, fate) in &fates {
        if let (Fate::Skipped { behind }, Some(task)) = (fate, work.task(op)) {
            skipped.entry(*behind).or_default().push(task);
        }
    }

    for (op, failure) in driven.failures.iter().filter(|(op, _)| is_undone(op)) {
        let said = failure.error.diagnostics();
        let what = match driven.configuring.get(op) {
            Some(provider) => Some(("configure", provider.to_string())),
            None => work.task(*op).map(|task| (task.verb.word(), task.address.to_string())),
        };
        let (Outcome::NotReadyYet(refusal), Some((verb, subject))) = (&failure.outcome, what) else {
            match &failure.error {
                Error::Provider(error) => diagnostics.extend(error.diagnostics_with_rule()),
                _ => diagnostics.extend(said.iter().cloned()),
            }
            continue;
        };
        if let Error::Provider(error) = &failure.error
            && error.cause == Cause::Unmet
        {
            let wait = error.ruling.rule.as_deref().unwrap_or_default();
            let mut story = waited_in_vain(run, failure, wait);
            if let Some(skipped) = skipped.get(op) {
                story += &format!("\nSkipped behind it: {}", name_some(skipped));
            }
            // The condition's own error says the most.
            let mut said = said.to_vec();
            if let Some(last) = said.iter_mut().rfind(|it| it.is_error()) {
                last.detail = format!("{}\n\n{story}", last.detail).trim_start().into();
            }
            diagnostics.extend(said);
            continue;
        }
        let unfinished = refusal.suspects.iter().filter(|op| is_undone(op));
        let unfinished: Vec<Task> = unfinished.filter_map(|&op| work.task(op)).collect();
        let mut detail = history(failure, refusal) + &prospects(run, failure, refusal, &unfinished);
        if let Error::Provider(error) = &failure.error
            && let Some(diagnosis) = work.diagnosis(*op, error)
        {
            detail += &format!("\n{diagnosis}");
        }
        if let Some(skipped) = skipped.get(op) {
            detail += &format!("\nSkipped behind it: {}", name_some(skipped));
        }
        let error = Diagnostic::error(format!("could not {verb} {subject}"), detail).about(subject);
        diagnostics.push(Diagnostic { span: said.iter().find_map(|it| it.span.clone()), ..error });
        diagnostics.extend(said.iter().filter(|it| !it.is_error()).cloned());
    }
}

fn waited_in_vain(run: &Run, LastFailure { attempts, took, .. }: &LastFailure, wait: &str) -> String {
    if run.setup.policy.strategy == Strategy::Strict {
        return format!("-strategy=strict never retries, so {wait} had no effect.");
    }
    let plural = if *attempts == 1 { "" } else { "s" };
    format!(
        "Under {wait}, settle looked {attempts} time{plural} in {}s. To wait longer, give that block patience_seconds.",
        took.as_secs()
    )
}

fn history(LastFailure { error, attempts, took, .. }: &LastFailure, refusal: &Refusal) -> String {
    let plural = if *attempts == 1 { "" } else { "s" };
    format!(
        "The provider refused {attempts} attempt{plural} in {}s ({}). It last said:\n  {}\n\n",
        took.as_secs(),
        refusal.reason,
        error.message().replace('\n', "\n  ")
    )
}

/// Why there was no further attempt, and what the user can do.
fn prospects(run: &Run, failure: &LastFailure, refusal: &Refusal, unfinished: &[Task]) -> String {
    if run.setup.policy.strategy == Strategy::Strict {
        "-strategy=strict never retries. The default strategy would have tried again.".into()
    } else if run.is_interrupted() {
        "The run was interrupted before it could try again.".into()
    } else if !unfinished.is_empty() {
        format!("It may be waiting for {}, which did not finish.", name_some(unfinished))
    } else if refusal.needs_suspect && refusal.suspects.is_empty() && !refusal.outside_suspect {
        "Nothing that this run changes can explain that, so settle waited only for the grace, and not for the whole \
         patience. Look for a misspelt name, or for an object outside this configuration. If that object is only slow, \
         allow more with -grace."
            .into()
    } else if matches!(&failure.error, Error::Provider(error) if error.ruling.is_denial) {
        "A new grant can take a while to work, so settle waited. Check that the caller has been granted this. If it has, \
         run it again, or allow more with -patience."
            .into()
    } else {
        "settle has stopped waiting. If the cloud is only slow, run it again, or allow more with -patience.".into()
    }
}

fn name_some(tasks: &[Task]) -> String {
    let named: Vec<String> = tasks.iter().take(MOST_NAMED).map(Task::describe).collect();
    match tasks.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
