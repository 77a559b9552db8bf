//! `version`. Tools read the first number as the language's version, so ours comes second.

use clap::Args;
use serde_json::json;

use crate::COMPATIBLE_VERSION;
use crate::cli::context::Context;
use crate::diagnostic::Result;

#[derive(Args)]
#[command(
    after_help = "For a tool that insists on another first word, such as Atlantis, set SETTLE_VERSION_NAME=OpenTofu."
)]
pub struct Flags {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(flags: &Flags, context: &Context) -> Result<()> {
    let (view, ours, platform) = (&context.view, env!("CARGO_PKG_VERSION"), crate::install::platform());
    // A damaged lock file is for the commands that need it to report.
    let providers = context.installation().locked_versions().unwrap_or_default();
    if flags.json {
        view.json(&json!({
            "terraform_version": COMPATIBLE_VERSION,
            "settle_version": ours,
            "platform": platform,
            "provider_selections": providers,
        }));
        return Ok(());
    }
    let name = crate::os::variable("SETTLE_VERSION_NAME").unwrap_or_else(|| "Settle".into());
    view.say(&format!("{name} v{COMPATIBLE_VERSION} (settle {ours})\non {platform}"));
    providers.iter().for_each(|(source, version)| view.say(&format!("+ provider {source} v{version}")));
    Ok(())
}
