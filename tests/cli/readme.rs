//! The README's commands work as written.

use crate::workspace::Workspace;

const README: &str = include_str!("../../README.md");

#[test]
fn the_first_command_applies_the_quickstart() {
    let args = README.lines().find_map(|line| line.strip_prefix("cargo run -- ")).unwrap();
    let checkout = Workspace::new();
    checkout.write("examples/quickstart/main.tf", include_str!("../../examples/quickstart/main.tf"));
    checkout.ok(args).says("Apply complete!");
}

#[test]
fn the_commands_for_an_empty_folder_work_in_order() {
    let commands: Vec<&str> = README
        .split("```sh")
        .skip(1)
        .flat_map(|block| block.split("```").next().unwrap().lines())
        .filter_map(|line| line.strip_prefix("settle "))
        .collect();
    assert!(commands.len() > 2);
    let empty = Workspace::new();
    for args in commands {
        empty.ok(args);
    }
}

#[test]
fn the_shop_is_fixed_as_shown() {
    let shown = README.split("$ settle fix -diff\n").nth(1).unwrap().split("```").next().unwrap();
    let shop = Workspace::with(include_str!("../../examples/quickstart/main.tf"));
    let missing = README.lines().skip_while(|line| *line != "Missing dependencies:").nth(1).unwrap();
    shop.apply("").says("Retried").says(missing.trim());
    let fixed = shop.ok("fix -diff").stdout;
    assert!(shown.lines().all(|line| fixed.lines().any(|printed| printed == line)), "{fixed}");
}
