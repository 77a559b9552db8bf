//! `import`.

use clap::Args;

use crate::address::InstanceAddr;
use crate::cli::args::{InputFlag, StateFlags, VariableFlags};
use crate::cli::context::Context;
use crate::cli::presenter::quiet_conduct;
use crate::diagnostic::Result;
use crate::render::text::GOOD;
use crate::store::Recorder;
use crate::workdir::{Purpose, Run};

#[derive(Args)]
#[command(after_help = "Example:\n  settle import 'aws_s3_bucket.logs[\"eu\"]' acme-logs-eu")]
pub struct Flags {
    /// An instance of a resource in the configuration
    address: InstanceAddr,
    /// The id by which the provider finds the object
    id: String,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    input: InputFlag,
    #[command(flatten)]
    state: StateFlags,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables).with_input(&flags.input);
    let project = context.complete_inputs(context.load_to_run()?).await?;
    let run = Run::new(context, project, flags.state.file.path.as_deref()).await?;
    run.locked(Purpose::Import, &flags.state, quiet_conduct(context), async |session, store, state| {
        let (state, warnings) = session.engine.import(state, &flags.address, &flags.id).await?;
        context.view.report(&warnings);
        store.save(&state).await
    })
    .await?;
    context.view.say(&format!("{GOOD}Import successful!{GOOD:#} {} is now in the state.", flags.address));
    Ok(())
}
