//! The `-json` stream: OpenTofu's machine-readable UI, with our own types for parking, retrying and deferring.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::board::Reminder;
use super::json::{action_reason, deferral_reason};
use super::plan::{is_sensitive, postponed};
use super::report::{self, Operation};
use super::stream_address::resource;
use super::totals::Totals;
use super::{dependencies, diagnostics, outputs, progress, stream_actions};
use crate::COMPATIBLE_VERSION;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Event, GivingUp, Label, Report, Retried, Task, Verb};
use crate::plan::{Action, Change, MissingDependency, Plan, Why};
use crate::provider::ImportKey;
use crate::state::State;

/// The version of OpenTofu's format that this follows.
const UI_VERSION: &str = "1.2";

pub(super) fn message(level: &str, kind: &str, text: &str, fields: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Message<'a, Fields> {
        #[serde(rename = "@level")]
        level: &'a str,
        #[serde(rename = "@message")]
        text: &'a str,
        #[serde(rename = "@module")]
        module: &'a str,
        #[serde(rename = "@timestamp")]
        timestamp: String,
        #[serde(flatten)]
        fields: Fields,
        #[serde(rename = "type")]
        kind: &'a str,
    }
    let timestamp = format!("{:.6}", jiff::Timestamp::now());
    serde_json::to_string(&Message { level, text, module: "tofu.ui", timestamp, fields, kind })
        .expect("the fields are a JSON object")
        + "\n"
}

pub(super) fn info(kind: &str, text: &str, fields: impl Serialize) -> String {
    message("info", kind, text, fields)
}

pub fn version() -> String {
    let fields = json!({
        "tofu": COMPATIBLE_VERSION,
        "terraform": COMPATIBLE_VERSION,
        "settle": env!("CARGO_PKG_VERSION"),
        "ui": UI_VERSION,
    });
    info("version", &format!("Settle {COMPATIBLE_VERSION}"), fields)
}

pub fn log(text: &str) -> String {
    info("log", text, json!({}))
}

pub fn diagnostic(diagnostic: &Diagnostic, options: &diagnostics::Options) -> String {
    let (level, word) = if diagnostic.is_error() { ("error", "Error") } else { ("warn", "Warning") };
    let fields = json!({"diagnostic": diagnostics::json(diagnostic, options)});
    message(level, "diagnostic", &format!("{word}: {}", diagnostic.summary), fields)
}

fn subject(task: &Task) -> Json {
    let action = if task.verb == Verb::Forget { "remove" } else { progress::verb(task) };
    json!({"resource": resource(&task.address), "action": action})
}

fn hook(kind: &str, text: &str, task: &Task, label: Option<&Label>, more: Json) -> String {
    let mut hook = subject(task);
    if let Some((key, value)) = label {
        hook["id_key"] = json!(key);
        hook["id_value"] = json!(value);
    }
    if let (Json::Object(hook), Json::Object(more)) = (&mut hook, more) {
        hook.extend(more);
        if kind.starts_with("refresh_") || kind.starts_with("provision_") {
            hook.shift_remove("action");
        }
    }
    info(kind, text, json!({"hook": hook}))
}

pub fn event(now: Duration, event: &Event) -> Option<String> {
    if let Some((kind, text, hook)) = stream_actions::hook(event) {
        return Some(info(kind, &text, json!({"hook": hook})));
    }
    let by_verb = |task: &Task, [refresh, ephemeral, apply]: [&'static str; 3]| match task.verb {
        Verb::Refresh => refresh,
        Verb::Open | Verb::Close => ephemeral,
        _ => apply,
    };
    let (kind, task, label, more) = match event {
        Event::Applying { .. } | Event::ActionProgress { .. } => return None,
        Event::Started { task, attempt: 1, label } => {
            (by_verb(task, ["refresh_start", "ephemeral_action_started", "apply_start"]), task, label, json!({}))
        }
        Event::Started { task, attempt, label } => ("retry_start", task, label, json!({"attempt": attempt})),
        Event::Done { task, label, took } => {
            let kind = by_verb(task, ["refresh_complete", "ephemeral_action_complete", "apply_complete"]);
            (kind, task, label, json!({"elapsed_seconds": took.as_secs()}))
        }
        Event::Failed { task, took, .. } => ("apply_errored", task, &None, json!({"elapsed_seconds": took.as_secs()})),
        Event::Parked { task, reason, code, message, retry_at, gives_up, waits_for } => {
            let time_left = match gives_up {
                Some(GivingUp::At { time, .. }) => Some(time.saturating_sub(now).as_secs_f64()),
                _ => None,
            };
            let more = json!({
                "reason": progress::reason_name(*reason),
                "error": message,
                "retry_in_seconds": retry_at.map(|at| at.saturating_sub(now).as_secs_f64()),
                "waits_for": waits_for.as_ref().map(subject),
                "code": code,
                "gives_up_in_seconds": time_left,
            });
            ("parked", task, &None, more)
        }
        Event::Deferred { task } => ("apply_deferred", task, &None, json!({})),
        Event::Provisioning { task, provisioner } => {
            ("provision_start", task, &None, json!({"provisioner": provisioner}))
        }
        Event::ProvisionerOutput { task, provisioner, line } => {
            ("provision_progress", task, &None, json!({"provisioner": provisioner, "output": line}))
        }
        Event::Provisioned { task, provisioner, succeeded } => {
            let kind = if *succeeded { "provision_complete" } else { "provision_errored" };
            (kind, task, &None, json!({"provisioner": provisioner}))
        }
    };
    Some(hook(kind, &progress::line(now, event)?, task, label.as_ref(), more))
}

pub fn reminder(reminder: &Reminder) -> String {
    hook("apply_progress", &reminder.line, &reminder.task, None, json!({"elapsed_seconds": reminder.elapsed.as_secs()}))
}

fn action_name(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}

fn reason_name(why: &Why) -> &'static str {
    match why {
        Why::Tainted => "tainted",
        Why::Requested => "requested",
        Why::Triggered => "replace_triggered_by",
        Why::CannotUpdate => "cannot_update",
        // The format has no name for what is ours alone.
        Why::ContainerReplaced(_) | Why::AttachmentReplaced(_) | Why::SharedWith(_) => "unknown",
        _ => action_reason(why),
    }
}

/// The name of what a change does, and its fields. `None` if it does nothing.
fn change(change: &Change) -> Option<(&'static str, Json)> {
    let action = match change.action {
        Action::NoOp if change.importing.is_some() => "import",
        Action::NoOp if change.moved_from.is_some() => "move",
        Action::NoOp => return None,
        action => action_name(action),
    };
    let mut fields = json!({"resource": resource(&change.address), "action": action});
    if let Some(previous) = &change.moved_from {
        fields["previous_resource"] = resource(previous);
    }
    if let Some(why) = &change.why {
        fields["reason"] = json!(reason_name(why));
    }
    match &change.importing {
        Some(ImportKey::Id(id)) => fields["importing"] = json!({"id": id}),
        Some(ImportKey::Identity(_)) => fields["importing"] = json!({}),
        None => {}
    }
    Some((action, json!({"change": fields})))
}

pub fn plan(plan: &Plan) -> String {
    let mut lines = String::new();
    for each in &plan.drift {
        if let Some((action, fields)) = change(each) {
            lines += &info("resource_drift", &format!("{}: Drift detected ({action})", each.address), fields);
        }
    }
    for each in &plan.changes {
        if let Some((action, mut fields)) = change(each) {
            if let Some(block) = plan.request.generated.get(&each.address) {
                fields["change"]["generated_config"] = json!(block.trim_end());
            }
            lines += &info("planned_change", &format!("{}: Plan to {action}", each.address), fields);
        }
    }
    for each in &plan.invocations {
        let text = format!("planned action invocation: {}", each.address.action);
        lines +=
            &info("planned_action_invocation", &text, json!({"invocation": stream_actions::planned(&each.address)}));
    }
    for each in &plan.deferred {
        let (reason, detail) = (deferral_reason(&each.why), postponed(&each.why));
        let fields = json!({"deferred": {"addr": each.target, "reason": reason, "detail": detail}});
        lines += &info("deferred_change", &format!("{}: Deferred to a later round", each.target), fields);
    }

    let totals = Totals::planned(plan);
    lines += &summary(&format!("Plan: {}.", totals.to_do()), "plan", &totals, plan.deferred.len());

    if !plan.outputs.is_empty() {
        let outputs = plan.outputs.iter().map(|(name, output)| {
            (name, json!({"sensitive": is_sensitive(output), "action": action_name(output.action)}))
        });
        let fields = json!({"outputs": outputs.collect::<BTreeMap<_, _>>()});
        lines += &info("outputs", &format!("Outputs: {}", plan.outputs.len()), fields);
    }
    lines
}

fn summary(text: &str, operation: &str, totals: &Totals, deferred: usize) -> String {
    let mut changes = json!(totals);
    changes["operation"] = json!(operation);
    if deferred > 0 {
        changes["deferred"] = json!(deferred);
    }
    info("change_summary", text, json!({"changes": changes}))
}

pub fn missing_dependencies(missing: &[MissingDependency]) -> String {
    let message = |each: &MissingDependency| {
        let fields = json!({"missing_dependency": each});
        info("missing_dependency", &dependencies::line(each), fields)
    };
    missing.iter().map(message).collect()
}

/// What was retried, what is left and what is missing. Empty if there is nothing to say.
pub fn retries(report: &Report) -> String {
    retry_summary(report) + &missing_dependencies(&report.missing)
}

fn retry_summary(report: &Report) -> String {
    let Report { retried, failed, stuck, skipped, .. } = report;
    if retried.is_empty() && failed.is_empty() && stuck.is_empty() && skipped.is_empty() {
        return String::new();
    }
    let retry = |each: &Retried| {
        let mut fields = subject(&each.task);
        fields["attempts"] = json!(each.attempts);
        fields["elapsed_seconds"] = json!(each.took.as_secs_f64());
        fields["reason"] = json!(progress::reason_name(each.reason));
        fields["error"] = json!(each.message);
        fields["advice"] = json!(each.advice());
        fields["cause"] = json!(each.findings.first().map(dependencies::cause_name));
        fields["findings"] =
            each.findings.iter().map(|it| dependencies::finding_json(it, subject(&it.other))).collect();
        fields
    };
    let list = |tasks: &[Task]| tasks.iter().map(subject).collect::<Json>();
    let text =
        format!("{} retried, {} failed, {} stuck, {} skipped", retried.len(), failed.len(), stuck.len(), skipped.len());
    let retried: Json = retried.iter().map(retry).collect();
    let fields = json!({"retried": retried, "failed": list(failed), "stuck": list(stuck), "skipped": list(skipped)});
    info("retry_summary", &text, fields)
}

/// The end of an apply in which nothing failed. `deferred` counts what a saved plan has left for another round.
pub fn applied(report: &Report, operation: Operation, deferred: usize) -> String {
    let text =
        if deferred > 0 { report::partial(report, operation, deferred) } else { report::complete(report, operation) };
    summary(&text, &operation.name().to_lowercase(), &Totals::applied(report), deferred)
}

pub fn outputs(state: &State, show_sensitive: bool) -> Result<String> {
    let fields = BTreeMap::from([("outputs", outputs::json(state, show_sensitive)?)]);
    Ok(info("outputs", &format!("Outputs: {}", state.outputs.len()), fields))
}
