//! `init` and `get`.

use std::path::PathBuf;

use clap::Args;

use super::init_backend::{self, BackendFlags};
use crate::cli::args::{InputFlag, VariableFlags};
use crate::cli::context::Context;
use crate::config::Config;
use crate::diagnostic::Result;
use crate::install::InitOptions;
use crate::render::text::{GOOD, STRONG};
use crate::workdir::providers::required_by;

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
    /// With =false, fetch no modules
    #[arg(long, default_value_t = true)]
    get: bool,
    #[command(flatten)]
    backend: BackendFlags,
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
    variables: VariableFlags,
    /// Print one JSON message a line
    #[arg(long)]
    pub json: bool,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables).with_input(&flags.input);
    let view = &*context.view;
    let heading = |text: &str| view.say(&format!("\n{STRONG}{text}{STRONG:#}"));

    let root = context.load_root()?;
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
    let config = if flags.get { fetch_modules(context, flags.upgrade)? } else { context.load_config()? };
    if config.files.is_empty() {
        view.say("\nThere are no .tf files here yet. For something to try, run \"settle example DIR\".");
        return Ok(());
    }

    heading("Initializing provider plugins...");
    let mut required = required_by(&state);
    required.extend(config.provider_requirements());
    let options =
        InitOptions { plugin_dirs: flags.plugin_dir, upgrade: flags.upgrade, readonly_lock: flags.lockfile.is_some() };
    view.report(&context.installation().install_providers(&required, &options, &|line| view.progress(line)).await?);
    view.say(&format!("\n{GOOD}Settle has been successfully initialized!{GOOD:#}"));
    Ok(())
}

pub fn get(flags: &GetFlags, context: Context) -> Result<()> {
    fetch_modules(&context.with_variables(&flags.variables), flags.update).map(drop)
}

fn fetch_modules(context: &Context, upgrade: bool) -> Result<Config> {
    let view = &*context.view;
    let mut modules = context.installation().modules()?;
    let config =
        context.load_config_with(&mut |path, call| modules.fetch(path, call, upgrade, &|line| view.progress(line)))?;
    modules.save(&config)?;
    Ok(config)
}
