//! `settle fix`: which edit it picks, how it leaves a file, and when it leaves it alone.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::workspace::Workspace;

const PROVIDER: &str = "provider \"sim\" {\n  lag_seconds     = 0\n  latency_seconds = 0\n}\n";
const BUCKET: &str = "resource \"sim_bucket\" \"b\" { name = \"assets\" }\n";
const COUNTED_BUCKET: &str = "resource \"sim_bucket\" \"b\" {\ncount = 1\nname = \"assets\"\n}\n";
const OBJECT: &str = "resource \"sim_bucket_object\" \"o\" {\n  bucket = \"assets\"\n  key    = \"assets\"\n}\n";
const ROLE: &str = "resource \"sim_role\" \"r\" { name = \"r\" }\n";

fn workspace(files: &[(&str, &str)]) -> Workspace {
    let w = Workspace::new();
    w.write("provider.tf", PROVIDER);
    for (name, text) in files {
        w.write(name, text);
    }
    w
}

/// `fix` must turn `name` from `before` into `after`, touch no other file, and then find nothing more.
#[track_caller]
fn check(others: &[(&str, &str)], name: &str, before: &str, after: &str) {
    let w = workspace(others);
    w.write(name, before).ok("fix");
    assert_eq!(w.read(name), after);
    for (name, text) in others {
        assert_eq!(w.read(name), *text);
    }
    w.ok("fix -check").says("No missing dependency");
}

/// `fix` must change none of the files, and give this reason.
#[track_caller]
fn check_left(files: &[(&str, &str)], why: &str) {
    let w = workspace(files);
    w.ok("fix").says("Left as it is").says(why).says("No file was changed");
    for (name, text) in files {
        assert_eq!(w.read(name), *text);
    }
}

fn referring(text: &str, reference: &str) -> String {
    text.replace("bucket = \"assets\"", &format!("bucket = {reference}"))
}

fn depending(block: &str, entries: &str) -> String {
    format!("{}\n  depends_on = [{entries}]\n}}\n", block.strip_suffix("}\n").unwrap())
}

#[test]
fn check_and_diff_show_what_fix_then_writes() {
    let w = workspace(&[("bucket.tf", BUCKET), ("main.tf", OBJECT)]);
    std::fs::set_permissions(w.path("main.tf"), PermissionsExt::from_mode(0o664)).unwrap();
    w.run("fix -check -diff").exits(3).says("main.tf:2").says("- bucket = \"assets\" + bucket = sim_bucket.b.name");
    let document = w.run("fix -check -json").exits(3).json();
    assert_eq!(document["fixes"][0]["edit"], json!({"file": "main.tf", "line": 2, "reference": "sim_bucket.b.name"}));
    assert_eq!(w.read("main.tf"), OBJECT);

    // It is still missing once the objects are there.
    w.apply("");
    let state = w.read("terraform.tfstate");
    w.ok("fix").says("Changed 1 file");
    assert_eq!(w.read("main.tf"), referring(OBJECT, "sim_bucket.b.name"));
    assert_eq!(w.path("main.tf").metadata().unwrap().permissions().mode() & 0o777, 0o664);
    assert_eq!(w.read("terraform.tfstate"), state);
    w.expect_no_changes("");
}

#[test]
fn a_reference_is_written_only_where_it_means_the_same_under_any_variables() {
    let named = |name: &str| BUCKET.replace("\"assets\"", name);
    let from_local = named("local.name") + "locals { name = \"assets\" }";
    check(&[("bucket.tf", &from_local)], "main.tf", OBJECT, &referring(OBJECT, "sim_bucket.b.name"));

    let from_variable = named("var.name") + "variable \"name\" { default = \"assets\" }";
    let keyed = "resource \"sim_bucket\" \"b\" {\nfor_each = toset([\"assets\", \"logs\"])\nname = each.key\n}";
    // A reference would make the argument sensitive, which is another plan.
    for bucket in [&from_variable, COUNTED_BUCKET, keyed, &named("sensitive(\"assets\")")] {
        check(&[("bucket.tf", bucket)], "main.tf", OBJECT, &depending(OBJECT, "sim_bucket.b"));
    }
    let shared = referring(OBJECT, "local.name");
    check(&[("bucket.tf", &from_local)], "main.tf", &shared, &depending(&shared, "sim_bucket.b"));
}

#[test]
fn an_existing_depends_on_keeps_its_layout_and_comments() {
    let others = [("bucket.tf", COUNTED_BUCKET), ("role.tf", ROLE)];
    let with = |list: &str| OBJECT.replace("  bucket", &format!("  depends_on  = {list} # why\n  bucket"));
    for (before, after) in [
        ("[]", "[sim_bucket.b]"),
        ("[sim_role.r]", "[sim_role.r, sim_bucket.b]"),
        ("[sim_role.r, /* ] */]", "[sim_role.r, sim_bucket.b /* ] */]"),
        ("[\n  ]", "[\n    sim_bucket.b,\n  ]"),
        ("[\n\t\tsim_role.r # slow\n  ]", "[\n\t\tsim_role.r, # slow\n\t\tsim_bucket.b,\n  ]"),
        ("[\n    sim_role.r,\n    # none\n  ]", "[\n    sim_role.r,\n    # none\n    sim_bucket.b,\n  ]"),
    ] {
        check(&others, "main.tf", &with(before), &with(after));
    }
}

#[test]
fn a_file_keeps_its_line_endings_its_mark_and_its_canonical_layout() {
    let windows = |text: &str| format!("\u{feff}# größer\n{text}").replace('\n', "\r\n").trim_end().to_owned();
    let after = depending(OBJECT, "sim_bucket.b");
    check(&[("bucket.tf", COUNTED_BUCKET)], "main.tf", &windows(OBJECT), &windows(&after));
    check(&[("bucket.tf", BUCKET)], "main.tf", &windows(OBJECT), &windows(&referring(OBJECT, "sim_bucket.b.name")));

    let commented = OBJECT.replace("\"assets\"\n", "\"assets\" # c\n");
    let realigned = referring(&commented, "sim_bucket.b.name").replace("\"assets\" #", "\"assets\"          #");
    check(&[("bucket.tf", BUCKET)], "main.tf", &commented, &realigned);
}

#[test]
fn json_files_are_edited_in_place() {
    let file = |more: &str, bucket: &str| {
        format!(
            "{{\"resource\": {{\"sim_bucket_object\": [{{\"o\": {{\n\t\"//\": \"assets\",\n\t\"bucket\": \"{bucket}\",\n\t\"key\": \"k\"{more}\n}}}}]}}}}"
        )
    };
    check(&[("bucket.tf", BUCKET)], "main.tf.json", &file("", "assets"), &file("", "${sim_bucket.b.name}"));
    let others = [("bucket.tf", COUNTED_BUCKET), ("role.tf", ROLE)];
    let listing = |entries: &str| file(&format!(",\n\t\"depends_on\": [{entries}]"), "assets");
    check(&others, "main.tf.json", &file("", "assets"), &listing("\"sim_bucket.b\""));
    check(&others, "main.tf.json", &listing(""), &listing("\"sim_bucket.b\""));
    check(&others, "main.tf.json", &listing("\"sim_role.r\""), &listing("\"sim_role.r\", \"sim_bucket.b\""));
}

#[test]
fn a_reference_goes_where_the_literal_takes_effect_and_depends_on_never_into_an_override() {
    let base = referring(OBJECT, "\"other\"");
    let over = "resource \"sim_bucket_object\" \"o\" { bucket = \"assets\" }\n";
    check(&[("bucket.tf", BUCKET), ("main.tf", &base)], "override.tf", over, &referring(over, "sim_bucket.b.name"));
    check(&[("bucket.tf", COUNTED_BUCKET), ("override.tf", over)], "main.tf", &base, &depending(&base, "sim_bucket.b"));
}

#[test]
fn across_modules_the_call_is_edited() {
    let one_line = "module \"site\" { source = \"./site\" } # site\n";
    let opened = |entry| format!("module \"site\" {{\n  source = \"./site\"\n\n  depends_on = [{entry}]\n}} # site\n");
    check(&[("bucket.tf", BUCKET), ("site/main.tf", OBJECT)], "main.tf", one_line, &opened("sim_bucket.b"));

    let store = [("store.tf", "module \"store\" { source = \"./store\" }"), ("store/main.tf", BUCKET)];
    check(&store, "main.tf", OBJECT, &depending(OBJECT, "module.store"));
    check(&[store[0], store[1], ("site/main.tf", OBJECT)], "main.tf", one_line, &opened("module.store"));

    // An input and an output make a finer dependency than one on a whole module.
    let site = referring(OBJECT, "var.bucket") + "variable \"bucket\" {}";
    let output = ("store/outputs.tf", "output \"name\" { value = sim_bucket.b.name }");
    let call = "module \"site\" {\n  source = \"./site\"\n  bucket = \"assets\"\n}\n";
    check(
        &[store[0], store[1], output, ("site/main.tf", &site)],
        "main.tf",
        call,
        &referring(call, "module.store.name"),
    );
}

#[test]
fn a_module_that_is_called_twice_is_edited_once_and_planned_for_both() {
    let calls =
        "module \"a\" {\nsource = \"./m\"\nname = \"assets\"\n}\nmodule \"b\" {\nsource = \"./m\"\nname = \"logs\"\n}";
    let bucket = BUCKET.replace("\"assets\"", "var.name") + "variable \"name\" {}";
    let others = [("main.tf", calls), ("m/bucket.tf", &bucket)];
    let object = referring(OBJECT, "var.name");
    check(&others, "m/main.tf", &object, &depending(&object, "sim_bucket.b"));

    // In `a` a reference would plan the same, and in `b` it would not.
    let object = OBJECT.replace("key    = \"assets\"", "key    = var.name");
    let w = workspace(&others);
    w.write("m/main.tf", &object).ok("fix");
    assert_eq!(w.read("m/main.tf"), depending(&object, "sim_bucket.b"));
    assert!(w.read("main.tf").contains("depends_on = [module.a]"));
}

#[test]
fn an_edit_that_would_do_harm_is_left_out() {
    let reversed = BUCKET.replace("{ name", "{\ndepends_on = [sim_bucket_object.o]\nname").replace(" }", "\n}");
    check_left(&[("bucket.tf", &reversed), ("main.tf", OBJECT)], "cycle");

    let call = ("main.tf", "module \"site\" { source = \"./site\" }");
    let reading = format!("{OBJECT}data \"sim_roles\" \"all\" {{}}");
    check_left(&[("bucket.tf", BUCKET), call, ("site/main.tf", &reading)], "change the plan for module.site.data");
    check_left(&[("bucket.tf", BUCKET), call, ("site/main.tf", &format!("{OBJECT}{PROVIDER}"))], "cause an error");

    // Today's plan would be the same, but the same code could no longer be applied from nothing.
    let counted =
        format!("{reading}\nresource \"terraform_data\" \"each\" {{ count = length(data.sim_roles.all.ids) }}");
    let w = workspace(&[("bucket.tf", BUCKET), call, ("site/main.tf", &counted)]);
    w.apply("");
    w.ok("fix").says("a first apply could not plan module.site.terraform_data.each");
    assert_eq!(w.read("main.tf"), call.1);
}

#[test]
fn one_bad_edit_does_not_hold_back_the_others() {
    let second = OBJECT.replace("\"o\"", "\"p\"").replace("key    = \"assets\"", "key    = \"p\"");
    let site = format!("{second}data \"sim_roles\" \"all\" {{}}");
    let call = "module \"site\" { source = \"./site\" }";
    let w = workspace(&[("bucket.tf", BUCKET), ("main.tf", OBJECT), ("site.tf", call), ("site/main.tf", &site)]);
    w.ok("fix").says("Left as it is").says("Changed 1 file");
    assert_eq!((w.read("main.tf"), w.read("site.tf")), (referring(OBJECT, "sim_bucket.b.name"), call.into()));
}

#[test]
fn a_downloaded_module_is_never_edited() {
    let text = format!("{BUCKET}{OBJECT}");
    let w =
        workspace(&[("vendor/inner/main.tf", &text), ("vendor/main.tf", "module \"inner\" { source = \"./inner\" }")]);
    w.write("main.tf", format!("module \"m\" {{ source = {:?} }}", w.path("vendor")));
    w.ok("init");
    w.ok("fix").says("Both are within module.m, which is downloaded");
    assert_eq!(w.read("vendor/inner/main.tf"), text);
    assert_eq!(w.read(".terraform/modules/m/inner/main.tf"), text);
}

#[test]
fn a_link_is_written_through_and_a_read_only_file_stops_everything() {
    let second = OBJECT.replace("\"o\"", "\"p\"").replace("key    = \"assets\"", "key    = \"p\"");
    let w = workspace(&[("bucket.tf", BUCKET), ("shared/object.txt", OBJECT), ("z.tf", &second)]);
    std::os::unix::fs::symlink("shared/object.txt", w.path("main.tf")).unwrap();
    std::fs::set_permissions(w.path("z.tf"), PermissionsExt::from_mode(0o444)).unwrap();
    w.fails("fix").says("Cannot write z.tf");
    assert_eq!(w.read("main.tf"), OBJECT);

    std::fs::set_permissions(w.path("z.tf"), PermissionsExt::from_mode(0o644)).unwrap();
    w.ok("fix");
    assert!(w.path("main.tf").is_symlink());
    assert_eq!(w.read("shared/object.txt"), referring(OBJECT, "sim_bucket.b.name"));
}

#[test]
fn values_that_differ_in_every_plan_are_no_obstacle_and_side_effects_are_told() {
    let stamped = "resource \"terraform_data\" \"t\" { input = [plantimestamp(), timestamp(), uuid()] }";
    let first = "resource \"sim_bucket_object\" \"o\" {\nbucket = \"assets\"\nkey = \"k\"\nlifecycle { create_before_destroy = true }\n}";
    let w = workspace(&[("bucket.tf", BUCKET), ("main.tf", first), ("time.tf", stamped)]);
    w.ok("fix").says("Changed 1 file").says("inherit create_before_destroy: sim_bucket.b.");
}
