//! Which blocks the language itself defines, where, and with how many labels.
//!
//! Invariant: after [`expand`], those are blocks even in JSON, and have the right number of labels.

use crate::config::report::Report;
use crate::config::syntax::Body;

pub const FILE: &str = "";
pub const TEST_FILE: &str = "test file";
/// A mock file has the same shape.
pub const MOCK: &str = "mock_provider";

/// The kinds of block inside a block of this kind, with their labels.
pub fn nested(kind: &str) -> &'static [(&'static str, &'static [&'static str])] {
    const NAME: &[&str] = &["NAME"];
    const TYPE: &[&str] = &["TYPE"];
    const BOTH: &[&str] = &["TYPE", "NAME"];
    match kind {
        FILE => &[
            ("terraform", &[]),
            ("language", &[]),
            ("provider", NAME),
            ("variable", NAME),
            ("locals", &[]),
            ("output", NAME),
            ("module", NAME),
            ("resource", BOTH),
            ("data", BOTH),
            ("ephemeral", BOTH),
            ("action", BOTH),
            ("check", NAME),
            ("moved", &[]),
            ("removed", &[]),
            ("import", &[]),
        ],
        "terraform" => &[
            ("required_providers", &[]),
            ("provider_meta", NAME),
            ("backend", TYPE),
            ("cloud", &[]),
            ("encryption", &[]),
        ],
        "language" => &[("compatible_with", &[])],
        "encryption" => &[
            ("key_provider", BOTH),
            ("method", BOTH),
            ("state", &[]),
            ("plan", &[]),
            ("remote_state_data_sources", &[]),
        ],
        "remote_state_data_sources" => &[("default", &[]), ("remote_state_data_source", NAME)],
        "state" | "plan" | "default" | "remote_state_data_source" | "fallback" => &[("fallback", &[])],
        "variable" => &[("validation", &[])],
        "output" => &[("precondition", &[])],
        "resource" | "ephemeral" => {
            &[("lifecycle", &[]), ("connection", &[]), ("provisioner", TYPE), ("_", &[]), ("locals", &[])]
        }
        "data" | "provider" | "module" => &[("lifecycle", &[]), ("_", &[]), ("locals", &[])],
        "action" => &[("config", &[])],
        "lifecycle" => &[("precondition", &[]), ("postcondition", &[]), ("action_trigger", &[])],
        "provisioner" => &[("connection", &[]), ("_", &[]), ("lifecycle", &[])],
        "removed" => &[("lifecycle", &[]), ("connection", &[]), ("provisioner", TYPE)],
        "check" => &[("data", BOTH), ("assert", &[])],
        TEST_FILE => &[
            ("test", &[]),
            ("variable", NAME),
            ("variables", &[]),
            ("provider", NAME),
            (MOCK, NAME),
            ("override_resource", &[]),
            ("override_data", &[]),
            ("override_module", &[]),
            ("run", NAME),
        ],
        MOCK => &[("mock_resource", TYPE), ("mock_data", TYPE), ("override_resource", &[]), ("override_data", &[])],
        "run" => &[
            ("plan_options", &[]),
            ("variables", &[]),
            ("module", &[]),
            ("override_resource", &[]),
            ("override_data", &[]),
            ("override_module", &[]),
            ("assert", &[]),
        ],
        _ => &[],
    }
}

pub fn expand(kind: &str, body: &mut Body, report: &mut Report) {
    let labels_of = |name: &str| nested(kind).iter().find(|(kind, _)| *kind == name).map(|(_, labels)| *labels);
    body.attributes.retain(|attribute| {
        let Some(labels) = labels_of(&attribute.name).filter(|_| attribute.from_json) else { return true };
        body.blocks.extend(report.found.keep(attribute.json_blocks(labels.len())).unwrap_or_default());
        false
    });
    body.blocks.retain_mut(|block| {
        let Some(labels) = labels_of(&block.kind) else { return true };
        if labels.len() != block.labels.len() {
            let form: String = labels.iter().map(|label| format!("{label:?} ")).collect();
            report.error(&block.body.span, "Wrong number of labels", format!("Write {} {form}{{.", block.kind));
            return false;
        }
        expand(&block.kind, &mut block.body, report);
        true
    });
}
