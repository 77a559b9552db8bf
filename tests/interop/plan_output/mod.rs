//! Plans, states and schemas as we show them, beside OpenTofu's. OpenTofu applies, so both start from one state.

use serde_json::Value as Json;

use crate::workspace::Workspace;

/// The text from the first object to the last output, without the paragraphs that each engine words in its own way.
fn layout(text: &str) -> String {
    let kept = |line: &&str| {
        line.starts_with([' ', '-', '+'])
            || ["Plan:", "Changes to Outputs:", "No changes.", "Note: Objects"]
                .iter()
                .any(|start| line.starts_with(start))
    };
    let paragraphs = text.split("\n\n").map(|paragraph| paragraph.lines().filter(kept).collect::<Vec<_>>().join("\n"));
    paragraphs.filter(|each| !each.is_empty()).collect::<Vec<_>>().join("\n\n").replace("OpenTofu", "settle") + "\n"
}

/// Leaves out what differs from run to run, and what only settle writes.
fn comparable(mut plan: Json, args: &str) -> Json {
    let parts = plan.as_object_mut().unwrap();
    assert!(parts.remove("timestamp").is_some());
    for not_in_opentofu in ["global_ids", "applyable", "complete"] {
        parts.remove(not_in_opentofu);
    }
    // These two are known to differ in the modes that make nothing new.
    if ["-destroy", "-refresh-only"].contains(&args) {
        parts.remove("checks");
        parts.remove("relevant_attributes");
    }
    // OpenTofu gives these in no fixed order.
    let sort =
        |list: Option<&mut Json>| list.and_then(Json::as_array_mut).map(|list| list.sort_by_key(Json::to_string));
    sort(parts.get_mut("relevant_attributes"));
    for change in parts.get_mut("resource_changes").and_then(Json::as_array_mut).into_iter().flatten() {
        sort(change["change"].get_mut("replace_paths"));
    }
    plan
}

/// Collects the differences, so that one run reports them all.
#[derive(Default)]
struct Differences(String);

impl Differences {
    fn text(&mut self, what: &str, theirs: &str, ours: &str) {
        if theirs != ours {
            self.0 += &format!("\n=== {what}\n{}", similar::TextDiff::from_lines(theirs, ours).unified_diff());
        }
    }

    fn json(&mut self, what: &str, theirs: Json, ours: Json) {
        let [theirs, ours] = [theirs, ours].map(|mut json| {
            json.sort_all_objects();
            format!("{json:#}\n")
        });
        self.text(what, &theirs, &ours);
    }

    fn plans(&mut self, w: &Workspace, stage: &str, args: &str) {
        let [theirs, ours] = [&w.tofu(), w].map(|engine| {
            let json = comparable(engine.plan_json(args), args);
            (layout(&engine.ok("show -no-color saved.plan").stdout), json)
        });
        assert!(theirs.0.lines().count() > 3, "{stage}: {}", theirs.0);
        self.text(stage, &theirs.0, &ours.0);
        self.json(stage, theirs.1, ours.1);
    }
}

#[test]
fn plans_and_states_read_as_opentofus_do() {
    let w = Workspace::with(include_str!("first.tf"));
    w.write("child/main.tf", include_str!("child.tf"));
    w.tofu().init_from_mirror("");
    let mut differences = Differences::default();
    differences.plans(&w, "create", "");

    w.tofu().apply("");
    for args in ["show -no-color", "state show -no-color terraform_data.mixed", "output -no-color"] {
        differences.text(args, &w.tofu().ok(args).stdout, &w.ok(args).stdout);
    }
    differences.json("state", w.tofu().ok("show -json").json(), w.ok("show -json").json());
    let [theirs, ours] = [&w.tofu(), &w].map(|engine| {
        let mut json = engine.ok("providers schema -json").json();
        // Each engine describes its built-in provider in its own words.
        json["provider_schemas"].as_object_mut().unwrap().remove("terraform.io/builtin/terraform").unwrap();
        // Only Terraform has actions, and `actions.rs` compares their schemas with its.
        for provider in json["provider_schemas"].as_object_mut().unwrap().values_mut() {
            provider.as_object_mut().unwrap().shift_remove("action_schemas");
        }
        json
    });
    differences.json("schemas", theirs, ours);
    differences.plans(&w, "destroy", "-destroy");

    w.write("main.tf", include_str!("second.tf"));
    differences.plans(&w, "change", "-replace=terraform_data.counted[2]");

    w.write("main.tf", include_str!("first.tf"));
    std::fs::remove_file(w.path("note.txt")).unwrap();
    differences.plans(&w, "drift", "-refresh-only");
    assert!(differences.0.is_empty(), "- is OpenTofu's, + is ours:{}", differences.0);
}
