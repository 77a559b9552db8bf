//! `providers`, with `schema`, `lock` and `mirror`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use crate::address::{ModulePath, ProviderSource};
use crate::cli::args::{TestDirectory, VariableFlags};
use crate::cli::context::Context;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::install::{Hosts, Origin, Requirements};
use crate::render::schemas_json;
use crate::render::text::GOOD;
use crate::workdir::providers::{ProviderSet, required_by};
use crate::workdir::suite::{self, Helpers};

#[derive(Args)]
#[command(after_help = "Examples:
  settle providers
  settle providers lock -platform=linux_amd64 -platform=darwin_arm64")]
pub struct Flags {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Print the schemas of the providers in use
    Schema {
        /// Print JSON, which is the only form
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        variables: VariableFlags,
    },
    /// Record checksums in the lock file, also for other platforms
    Lock(LockFlags),
    /// Download the required providers into a directory that can serve as a mirror
    Mirror {
        /// The directory to add to
        dir: PathBuf,
        #[command(flatten)]
        packages: PackageFlags,
    },
}

#[derive(Args)]
struct LockFlags {
    /// Only these providers [default: all that are required]
    providers: Vec<ProviderSource>,
    /// Take the packages from this directory
    #[arg(long, value_name = "DIR", conflicts_with = "net_mirror")]
    fs_mirror: Option<PathBuf>,
    /// Take the packages from this network mirror
    #[arg(long, value_name = "URL")]
    net_mirror: Option<String>,
    #[command(flatten)]
    packages: PackageFlags,
}

#[derive(Args)]
struct PackageFlags {
    /// A platform to cover; may be repeated
    #[arg(long, value_name = "OS_ARCH", default_values_t = [crate::install::platform()])]
    platform: Vec<String>,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    match flags.command {
        None => list(&context.with_variables(&flags.variables), &flags.tests).await,
        Some(Command::Schema { json: false, .. }) => {
            Err(Diagnostic::error("Invalid flags", "\"providers schema\" needs -json.").into())
        }
        Some(Command::Schema { variables, .. }) => print_schemas(&context.with_variables(&variables)).await,
        Some(Command::Lock(flags)) => lock(&flags, &context.with_variables(&flags.packages.variables)).await,
        Some(Command::Mirror { dir, packages }) => {
            mirror(&dir, &packages, &context.with_variables(&packages.variables)).await
        }
    }
}

async fn list(context: &Context, tests: &TestDirectory) -> Result<()> {
    let (view, config) = (&context.view, context.load_config()?);
    view.say(&format!("\nProviders required by configuration:\n.\n{}", tree(&config, &ModulePath::default(), "")));
    let (mut in_tests, _) = needs(context, &config, tests)?;
    let configured = config.provider_requirements();
    in_tests.retain(|source, _| !configured.contains_key(source));
    if !in_tests.is_empty() {
        view.say("Providers required only by tests:\n");
        in_tests.keys().for_each(|source| view.say(&format!("    provider[{source}]\n")));
    }
    let in_state = required_by_state(&config, context).await?;
    if !in_state.is_empty() {
        view.say("Providers required by state:\n");
        in_state.keys().for_each(|source| view.say(&format!("    provider[{source}]\n")));
    }
    Ok(())
}

async fn print_schemas(context: &Context) -> Result<()> {
    let config = context.load_config()?;
    let mut providers = ProviderSet::new(context);
    providers.add(context, config.provider_requirements())?;
    providers.add(context, required_by_state(&config, context).await?)?;
    context.view.data(&schemas_json(&providers.all_schemas().await?));
    Ok(())
}

async fn lock(flags: &LockFlags, context: &Context) -> Result<()> {
    let LockFlags { providers, fs_mirror, net_mirror, packages } = flags;
    let (view, (mut required, hosts)) = (&*context.view, needs(context, &context.load_config()?, &packages.tests)?);
    if let Some(unused) = providers.iter().find(|source| !required.contains_key(source)) {
        let detail = format!("The configuration does not require {unused}.");
        return Err(Diagnostic::error("Cannot lock this provider", detail).into());
    }
    required.retain(|source, _| providers.is_empty() || providers.contains(source));
    let origin = match (fs_mirror, net_mirror) {
        (Some(dir), _) => Origin::Directory(context.dir.join(dir)),
        (None, Some(url)) => Origin::network_mirror(url)
            .ok_or_else(|| Diagnostic::error("Invalid mirror", "-net-mirror needs an https URL."))?,
        (None, None) => Origin::Direct,
    };
    let progress = |line: &str| view.progress(line);
    view.report(
        &context.installation().lock_providers(&required, &hosts, &packages.platform, origin, &progress).await?,
    );
    view.say(&format!("\n{GOOD}Success!{GOOD:#} The lock file is up to date."));
    Ok(())
}

async fn mirror(dir: &Path, packages: &PackageFlags, context: &Context) -> Result<()> {
    let (view, (required, hosts)) = (&*context.view, needs(context, &context.load_config()?, &packages.tests)?);
    let progress = |line: &str| view.progress(line);
    view.report(&context.installation().mirror_providers(&required, &hosts, &packages.platform, dir, &progress).await?);
    Ok(())
}

/// The providers of the configuration and of its tests.
fn needs(context: &Context, config: &Config, flag: &TestDirectory) -> Result<(Requirements, Hosts)> {
    let (mut required, mut hosts) = (config.provider_requirements(), Hosts::of(config, &Requirements::new()));
    let tests = suite::files_to_install(context, &flag.test_directory);
    Helpers::installed(context, &tests)?.add_needs_to(&mut required, &mut hosts);
    Ok((required, hosts))
}

async fn required_by_state(config: &Config, context: &Context) -> Result<Requirements> {
    let state = context.state_home(config.root(), None).await?.read(context).await?;
    Ok(state.as_ref().map(required_by).unwrap_or_default())
}

/// A module's providers and then its calls, as branches.
fn tree(config: &Config, path: &ModulePath, indent: &str) -> String {
    let Some(module) = config.modules.get(path) else { return String::new() };
    let used = module.resources.values().map(|resource| (&resource.provider.config.source, String::new()));
    let configured =
        module.providers.iter().filter(|(_, block)| !block.implied).map(|(at, _)| (&at.source, String::new()));
    let declared = module.required_providers.values().map(|each| {
        (&each.source, each.version.as_ref().map(|(constraints, _)| format!(" {constraints}")).unwrap_or_default())
    });
    let providers: BTreeMap<_, _> = used.chain(configured).chain(declared).collect();

    let providers = providers.iter().map(|(source, version)| (format!("provider[{source}]{version}"), None));
    let calls = module.calls.keys().map(|name| (format!("module.{name}"), Some(path.child(name))));
    let mut branches = providers.chain(calls).peekable();
    let mut text = String::new();
    while let Some((label, child)) = branches.next() {
        let (branch, trunk) = if branches.peek().is_some() { ("├── ", "│   ") } else { ("└── ", "    ") };
        text += &format!("{indent}{branch}{label}\n");
        text.extend(child.map(|child| tree(config, &child, &format!("{indent}{trunk}"))));
    }
    text
}
