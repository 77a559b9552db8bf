//! `taint` and `untaint`.

use std::sync::Arc;

use clap::Args;

use crate::address::{InstanceAddr, Mode};
use crate::cli::args::{StateFlags, VariableFlags};
use crate::cli::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::store::Recorder;

#[derive(Args)]
#[command(after_help = "To see the replacement before anything is recorded, use \"settle apply -replace=ADDRESS\".")]
pub struct Flags {
    /// An instance of a managed resource
    address: InstanceAddr,
    /// Succeed even if the state has no such instance
    #[arg(long)]
    allow_missing: bool,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    state: StateFlags,
}

pub async fn run(flags: Flags, tainted: bool, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let (address, verb) = (&flags.address, if tainted { "taint" } else { "untaint" });
    let refusal = |detail: &str| Diagnostic::error(format!("Cannot {verb} {address}"), detail);
    if address.mode() != Mode::Managed {
        return Err(refusal("Only an instance of a managed resource can be tainted.").into());
    }
    let home = context.find_state(flags.state.file.path.as_deref()).await?;
    home.locked(context, verb, &flags.state, async |store, mut state| {
        let instance = state.instance_mut(address);
        let Some(object) = instance.and_then(|instance| instance.current.as_mut()) else {
            let missing = refusal("The state has no such instance. \"settle state list\" shows those that it has.");
            if !flags.allow_missing {
                return Err(missing.into());
            }
            context.view.report(&missing.into_warning().into());
            return Ok(());
        };
        if !tainted && !object.tainted {
            return Err(refusal("It is not tainted.").into());
        }
        Arc::make_mut(object).tainted = tainted;
        store.save(&state).await?;
        let news = if tainted { "marked as tainted" } else { "successfully untainted" };
        context.view.say(&format!("Resource instance {address} has been {news}."));
        Ok(())
    })
    .await
}
