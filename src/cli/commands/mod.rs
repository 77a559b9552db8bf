//! One file for each command: its flags and what it does.

pub mod apply;
pub mod chaos;
pub mod compare;
pub mod console;
pub mod example;
pub mod fmt;
pub mod graph;
pub mod import;
pub mod init;
mod init_backend;
pub mod output;
pub mod plan;
pub mod providers;
pub mod rules;
pub mod show;
pub mod state;
pub mod taint;
pub mod validate;
pub mod version;
pub mod workspace;

use super::Exit;
use super::args::{self, Command};
use super::view::Format;
use super::workdir::Workdir;
use crate::diagnostic::Result;

pub fn format(command: &Command) -> Format {
    let prose_or = |json: bool, format| if json { format } else { Format::Prose };
    match command {
        Command::Init(flags) => prose_or(flags.json, Format::Stream),
        Command::Get(flags) => prose_or(flags.json, Format::Stream),
        Command::Plan(flags) => prose_or(flags.run.json, Format::Stream),
        Command::Apply(flags) => prose_or(flags.run.json, Format::Stream),
        Command::Destroy(flags) => prose_or(flags.run.json, Format::Stream),
        Command::Refresh(flags) => prose_or(flags.run.json, Format::Stream),
        Command::Validate(flags) => prose_or(flags.json, Format::Document),
        _ => Format::Data,
    }
}

pub async fn run(command: Command, workdir: Workdir) -> Result<Exit> {
    let done = match command {
        Command::Validate(flags) => return validate::run(flags, workdir).await,
        Command::Plan(flags) => return plan::run(flags, workdir).await,
        Command::Apply(flags) => return apply::run(flags, workdir).await,
        Command::Destroy(flags) => return apply::run(flags.into(), workdir).await,
        Command::Chaos(flags) => return chaos::run(flags, workdir).await,
        Command::Fmt(flags) => return Ok(fmt::run(&flags, &workdir.view)),
        Command::Init(flags) => init::run(flags, workdir).await,
        Command::Refresh(flags) => apply::refresh(flags, workdir).await,
        Command::Output(flags) => output::run(flags, workdir).await,
        Command::Show(flags) => show::run(flags, workdir).await,
        Command::Graph(flags) => graph::run(flags, workdir).await,
        Command::Import(flags) => import::run(flags, workdir).await,
        Command::Taint(flags) => taint::run(flags, true, workdir).await,
        Command::Untaint(flags) => taint::run(flags, false, workdir).await,
        Command::State(command) => state::run(command, workdir).await,
        Command::Workspace(command) => workspace::run(command, workdir).await,
        Command::ForceUnlock(flags) => state::force_unlock(flags, workdir).await,
        Command::Console(flags) => console::run(flags, workdir).await,
        Command::Get(flags) => init::get(&flags, workdir),
        Command::Providers(flags) => providers::run(flags, workdir).await,
        Command::Rules(command) => rules::run(command, &workdir),
        Command::Compare(flags) => compare::run(flags, workdir).await,
        Command::Example(flags) => example::run(&flags, &workdir.view),
        Command::Version(flags) => version::run(&flags, &workdir),
        Command::Completions { shell } => {
            workdir.view.data(&args::completions(shell));
            Ok(())
        }
    };
    done.map(|()| Exit::Success)
}
