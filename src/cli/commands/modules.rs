//! `modules`: the module calls of the configuration, with the versions that are installed.

use clap::Args;
use serde_json::json;

use crate::address::ModulePath;
use crate::cli::args::VariableFlags;
use crate::cli::context::Context;
use crate::config::{Config, ModuleCall};
use crate::diagnostic::Result;
use crate::install::Modules;

#[derive(Args)]
pub struct Flags {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

/// A call, and the branches of the tree that lead to it.
struct Row<'a> {
    branches: String,
    call: &'a ModuleCall,
    source: String,
    version: Option<String>,
}

pub fn run(flags: &Flags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let (view, config, installed) = (&context.view, context.load_config()?, context.installation().modules()?);
    let rows = rows(&config, &installed, &ModulePath::default(), "");
    if flags.json {
        let entry = |row: Row| json!({ "key": &*row.call.name, "source": row.source, "version": row.version.unwrap_or_default() });
        // Terraform gives null for none.
        let modules = (!rows.is_empty()).then(|| rows.into_iter().map(entry).collect::<Vec<_>>());
        view.data(&json!({ "format_version": "1.0", "modules": modules }).to_string());
    } else if rows.is_empty() {
        view.say("No modules found in configuration.");
    } else {
        view.say("\nModules declared by configuration:\n.");
        for Row { branches, call, source, version } in rows {
            let constraints = call.version.as_ref().map(|constraints| format!(" ({constraints})")).unwrap_or_default();
            let version = version.map(|version| format!(" {version}{constraints}")).unwrap_or_default();
            view.progress(&format!("{branches}{:?}[{source}]{version}", call.name));
        }
        view.say("");
    }
    Ok(())
}

/// Each call comes before those of its module.
fn rows<'a>(config: &'a Config, installed: &Modules, path: &ModulePath, indent: &str) -> Vec<Row<'a>> {
    let calls = &config.modules[path].calls;
    let mut all = Vec::new();
    for (position, (name, call)) in calls.iter().enumerate() {
        let (branch, trunk) =
            if position + 1 < calls.len() { ("├── ", "│   ") } else { ("└── ", "    ") };
        let child = path.child(name);
        let (source, version) = installed.describe(&child, call);
        all.push(Row { branches: format!("{indent}{branch}"), call, source, version });
        all.extend(rows(config, installed, &child, &format!("{indent}{trunk}")));
    }
    all
}
