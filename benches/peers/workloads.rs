//! The configurations that are timed.

use crate::workspace::Workspace;

/// Each with its usual number of instances.
pub const ALL: [(&str, usize); 6] =
    [("flat", 1000), ("modules", 1000), ("chain", 200), ("paired", 1000), ("plugin", 1000), ("aws", 10)];

fn resource(kind: &str, name: &str, body: &str) -> String {
    format!("resource \"{kind}\" \"{name}\" {{\n{body}\n}}\n")
}

pub fn write(workspace: &Workspace, name: &str, size: usize) {
    let data = |name: &str, body: &str| resource("terraform_data", name, body);
    let main_tf = match name {
        "flat" => data("a", &format!("count = {size}\ninput = count.index")),
        "plugin" => resource("null_resource", "a", &format!("count = {size}\ntriggers = {{ n = count.index }}")),
        "paired" => {
            let count = format!("count = {}", size / 2);
            data("a", &count) + &data("b", &format!("{count}\ninput = terraform_data.a[count.index].id"))
        }
        "chain" => {
            let links = (1..size).map(|at| data(&format!("r{at}"), &format!("input = terraform_data.r{}.id", at - 1)));
            [data("r0", "")].into_iter().chain(links).collect()
        }
        "modules" => {
            let ends = "variable \"name\" {}\noutput \"ids\" { value = terraform_data.b[*].id }\n";
            let (first, rest) =
                (data("a", "input = upper(var.name)"), data("b", "count = 4\ninput = terraform_data.a.output"));
            workspace.write("m/main.tf", [ends, &first, &rest].concat());
            let call =
                format!("module \"m\" {{\nsource = \"./m\"\ncount = {}\nname = \"m${{count.index}}\"\n}}\n", size / 5);
            call + "output \"all\" { value = length(flatten(module.m[*].ids)) }\n"
        }
        "aws" => {
            let subnet = "vpc_id = aws_vpc.a.id\ncidr_block = cidrsubnet(aws_vpc.a.cidr_block, 8, count.index)";
            resource("aws_vpc", "a", "cidr_block = \"10.0.0.0/16\"")
                + &resource("aws_subnet", "b", &format!("count = {}\n{subnet}", size - 1))
        }
        _ => panic!("no workload is named {name}"),
    };
    workspace.write("main.tf", main_tf);
}
