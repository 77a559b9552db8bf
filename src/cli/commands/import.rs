//! `import`.

use clap::Args;

use crate::address::InstanceAddr;
use crate::cli::args::{InputFlag, StateFlags, VariableFlags};
use crate::cli::session::Session;
use crate::cli::workdir::Workdir;
use crate::diagnostic::Result;
use crate::render::text::GOOD;
use crate::store::Recorder;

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

pub async fn run(flags: Flags, workdir: Workdir) -> Result<()> {
    let workdir = &workdir.with_variables(&flags.variables).with_input(&flags.input);
    let project = workdir.load_with_inputs().await?;
    let home = workdir.state_home(project.config.root(), flags.state.file.path.as_deref()).await?;
    let providers = workdir.providers(&project.config)?;
    home.changing(workdir, "import", &flags.state, async |store, state| {
        let session = Session::start(workdir, &project, providers, &state, None).await?;
        let (state, warnings) =
            session.run(async |session| session.engine.import(state, &flags.address, &flags.id).await).await?;
        workdir.view.report(&warnings);
        store.save(&state).await
    })
    .await?;
    workdir.view.say(&format!("{GOOD}Import successful!{GOOD:#} {} is now in the state.", flags.address));
    Ok(())
}
