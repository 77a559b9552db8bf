//! Configurations that would take all memory are refused by name.

use crate::workspace::Workspace;

/// Shares its parts, so it counts for 100 MB and takes almost none.
const LARGE: &str = "locals {\n row = format(\"%100000s\", \"\")\n large = [for n in range(1000) : local.row]\n}\n";

#[test]
fn a_file_that_never_ends_is_refused() {
    for function in ["file", "filebase64", "filesha256"] {
        let w = Workspace::with(&format!("output \"o\" {{ value = {function}(\"/dev/zero\") }}"));
        w.fails("plan").says("larger than 256 MiB").says("main.tf line 1");
    }
}

#[test]
fn values_within_their_own_limits_may_be_too_large_together() {
    let instances = "resource \"terraform_data\" \"a\" {\n count = 250000\n input = local.large\n}";
    Workspace::with(&[LARGE, instances].concat()).fails("plan").says("more than 1 GiB").says("main.tf line 5");
    let output = "output \"o\" { value = [local.large, local.large, local.large] }";
    Workspace::with(&[LARGE, output].concat()).fails("plan").says("at most 256 MiB");
}

#[test]
fn what_module_instances_share_counts_once() {
    let call = "module \"m\" {\n source = \"./m\"\n count = 50\n large = local.large\n}";
    let w = Workspace::with(&[LARGE, call].concat());
    w.write("m/main.tf", "variable \"large\" {}\nlocals { same = var.large }").ok("plan");
}
