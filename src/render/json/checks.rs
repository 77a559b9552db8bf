//! The results of conditions as JSON.

use super::document::Json;
use crate::address::InstanceAddr;
use crate::state::{CheckKind, CheckResult, CheckStatus, CheckedObject};

pub(super) fn checks(results: &[CheckResult]) -> Json {
    let mut results: Vec<_> = results.iter().collect();
    results.sort_by_key(|&result| &result.config_address);
    Json::list(results.into_iter().map(check))
}

fn status(status: CheckStatus) -> &'static str {
    match status {
        CheckStatus::Pass => "pass",
        CheckStatus::Unknown => "unknown",
        CheckStatus::Fail => "fail",
        CheckStatus::Error => "error",
    }
}

fn check(result: &CheckResult) -> Json {
    let words: Vec<_> = result.config_address.split('.').collect();
    let depth = words.chunks_exact(2).take_while(|step| step[0] == "module").count();
    let (module, local) = words.split_at(2 * depth);
    let kind = match result.kind {
        CheckKind::Resource => "resource",
        CheckKind::Output => "output_value",
        CheckKind::Check => "check",
        CheckKind::Var => "var",
    };
    let mut address = Json::object()
        .with("kind", kind)
        .with_any("module", module.join("."))
        .with("name", local.last().map(Json::text))
        .with("to_display", result.config_address.clone());
    if let (CheckKind::Resource, [mode @ .., type_name, _]) = (result.kind, local) {
        address =
            address.with("mode", Json::text(mode.first().unwrap_or(&"managed"))).with("type", Json::text(type_name));
    }
    let mut objects: Vec<_> = result.objects.iter().collect();
    objects.sort_by_key(|&object| &object.address);
    let local = local.join(".");
    let instances = objects.into_iter().map(|object| instance(object, result.kind, &local));
    Json::object()
        .with("address", address)
        .with("status", status(result.status))
        .with_any("instances", Json::list(instances))
}

/// `local` is the address within the module, without a key.
fn instance(object: &CheckedObject, kind: CheckKind, local: &str) -> Json {
    let address = Json::object().with("to_display", object.address.clone());
    let address = match object.address.parse::<InstanceAddr>() {
        Ok(parsed) if kind == CheckKind::Resource => {
            address.with_any("module", Json::text(&parsed.resource.module)).with("instance_key", &parsed.key)
        }
        _ => address.with("module", object.address.strip_suffix(&format!(".{local}")).map(Json::text)),
    };
    let mut failures = object.failures.clone();
    failures.sort();
    let problems = failures.into_iter().map(|message| Json::object().with("message", message));
    Json::object()
        .with("address", address)
        .with("status", status(object.status))
        .with_any("problems", Json::list(problems))
}
