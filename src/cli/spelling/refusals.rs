//! What OpenTofu's command line has and ours does not, with what to do instead.

pub fn command(name: &str) -> Option<&'static str> {
    Some(match name {
        "env" => "Use \"settle workspace\".",
        _ => return None,
    })
}

/// `command` is the words after the program's name, such as `state mv`.
pub fn flag(command: &str, name: &str) -> Option<&'static str> {
    Some(match (command, name) {
        (_, "state-out") => {
            "The state is written where it was read. Copy the file first, and name the copy with -state."
        }
        (_, "backup-out") => "The previous state is always kept beside the file, as NAME.backup.",
        (_, "ignore-remote-version") => "It concerns the remote and cloud backends, which settle does not have.",
        ("test", "cloud-run") => "It needs HCP Terraform. Leave it out to run the tests here.",
        (_, "deprecation") => "Use -compact-warnings to make warnings shorter.",
        ("console", "scope") | ("graph", "format") | ("state show" | "workspace list", "json") => {
            "It came with Terraform 1.16, and settle does not support it yet."
        }
        (_, "policies") => "It came with Terraform 1.17. Check the JSON of a saved plan with a policy tool instead.",
        ("import", "config") => "Use -chdir=DIR before the command.",
        ("import", "parallelism") => "An import concerns one object, so leave it out.",
        ("graph", "plan" | "type" | "draw-cycles" | "module-depth") => {
            "The graph is that of the configuration and the state. A cycle is reported as an error, with its path."
        }
        ("show", "module") => "Use \"settle -chdir=DIR show -config -json\".",
        _ => return None,
    })
}
