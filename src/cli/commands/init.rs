//! `init` and `get`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::init_backend::{self, BackendFlags};
use crate::address::ModulePath;
use crate::cli::args::{InputFlag, TestDirectory, VariableFlags};
use crate::cli::context::Context;
use crate::config::{Config, Module, ModuleCall, TestFile, cleaned};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::install::{Hosts, InitOptions};
use crate::render::text::{GOOD, STRONG};
use crate::workdir::providers::required_by;
use crate::workdir::suite::{self, Helpers};

#[derive(Args)]
#[command(after_help = "Examples:
  settle init -upgrade
  settle init -backend-config=bucket=states -backend-config=prod.hcl
  settle init -plugin-dir=vendor/providers")]
pub struct Flags {
    /// Take the newest modules and providers that the configuration allows
    #[arg(long)]
    upgrade: bool,
    /// Install providers only from this directory; may be repeated
    #[arg(long, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    /// With readonly, verify the lock file but never change it
    #[arg(long, value_name = "MODE", value_parser = ["readonly"], hide_possible_values = true)]
    lockfile: Option<String>,
    /// First fill this directory, which must be empty, with a copy of a module
    #[arg(long, value_name = "SOURCE")]
    from_module: Option<String>,
    /// With =false, fetch no modules
    #[arg(long, default_value_t = true)]
    get: bool,
    #[command(flatten)]
    backend: BackendFlags,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    input: InputFlag,
    /// Print one JSON message a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct GetFlags {
    /// Fetch again the modules that are already installed
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: VariableFlags,
    /// Print one JSON message a line
    #[arg(long)]
    pub json: bool,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables).with_input(&flags.input);
    let view = &*context.view;
    let heading = |text: &str| view.say(&format!("\n{STRONG}{text}{STRONG:#}"));

    let from_module = flags.from_module.as_deref().filter(|source| !source.is_empty());
    if let Some(source) = from_module {
        view.report(&context.installation().copy_module_here(source, &|line| view.progress(line))?);
    }
    let root = context.load_root()?;
    if from_module.is_some_and(|source| source.replace("://", "").contains("//")) {
        refuse_calls_left_behind(&root)?;
    }
    if flags.backend.enabled {
        heading("Initializing the backend...");
    }
    let home = init_backend::set_up(&flags.backend, &root, context).await?;
    context.interrupt.stop_at_once()?;
    let state = match home {
        Some(mut home) => {
            if root.backend.is_some() {
                init_backend::check_workspace(&mut home, context).await?;
            }
            home.read(context).await?.unwrap_or_default()
        }
        None => Default::default(),
    };

    if flags.get && !root.calls.is_empty() {
        heading("Initializing modules...");
    }
    let tests = suite::files_to_install(context, &flags.tests.test_directory);
    let (config, helpers) = match flags.get {
        true => fetch_modules(context, &tests, flags.upgrade)?,
        false => (context.load_config()?, Helpers::installed(context, &tests)?),
    };
    if config.files.is_empty() && tests.is_empty() {
        view.say("\nThere are no .tf files here yet. For something to try, run \"settle example DIR\".");
        return Ok(());
    }

    heading("Initializing provider plugins...");
    let (mut required, stored) = (config.provider_requirements(), required_by(&state));
    let mut hosts = Hosts::of(&config, &stored);
    hosts.shared_with_terraform |= state.is_from_terraform;
    helpers.add_needs_to(&mut required, &mut hosts);
    for (source, any_version) in stored {
        required.entry(source).or_insert(any_version);
    }
    let readonly_lock = flags.lockfile.is_some();
    let options = InitOptions { plugin_dirs: flags.plugin_dir, upgrade: flags.upgrade, readonly_lock, hosts };
    view.report(&context.installation().install_providers(&required, &options, &|line| view.progress(line)).await?);
    view.say(&format!("\n{GOOD}Settle has been successfully initialized!{GOOD:#}"));
    Ok(())
}

/// After a directory of a package has been copied, `../` would lead to whatever happens to lie beside the copy.
fn refuse_calls_left_behind(root: &Module) -> Result<()> {
    let outside = root.calls.values().filter(|call| cleaned(Path::new(&*call.source)).starts_with(".."));
    let refuse = |call: &ModuleCall| {
        let detail = format!(
            "Only one directory of the package has been copied, so {} is not here. Give this call the package's address \
             as its source, and run `settle init`.",
            call.source
        );
        Diagnostic::error("The copied module refers to its parent directory", detail).at(&call.span)
    };
    outside.map(refuse).collect::<Diagnostics>().or(())
}

pub fn get(flags: &GetFlags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    fetch_modules(context, &suite::files_to_install(context, &flags.tests.test_directory), flags.update).map(drop)
}

fn fetch_modules(context: &Context, tests: &[TestFile], upgrade: bool) -> Result<(Config, Helpers)> {
    let view = &*context.view;
    let mut modules = context.installation().modules()?;
    let mut fetch =
        |path: &ModulePath, call: &ModuleCall| modules.fetch(path, call, upgrade, &|line| view.progress(line));
    let config = context.load_config_with(&mut fetch);
    let loaded = config.and_then(|config| Ok((config, Helpers::load(context, tests, &mut fetch)?)));
    view.report(&modules.warnings);
    let (config, helpers) = loaded?;
    modules.save(&config, &helpers.all())?;
    Ok((config, helpers))
}
