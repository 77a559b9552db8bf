//! The command line: arguments, signals, the terminal, and what each command says.
//!
//! The calling thread only waits for signals, so that it hears them while the command, on a thread of its own, is busy.

mod args;
mod commands;
mod context;
mod environment;
mod exit;
mod experiment;
mod job_summary;
mod json_file;
mod line_editor;
mod log;
mod monitor;
mod presenter;
mod spelling;
mod state_file;
mod terminal;
mod view;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use commands::Cli;
use context::Context;
use exit::Exit;
use spelling::Parsed;
use tokio::runtime::Builder;
use view::{Format, View};

use crate::os::signals::StopSignals;
use crate::workdir::{Interrupt, providers};

/// Runs the command line, whose first argument is the program's name.
///
/// This takes over the process: it handles the signals that stop one, and `-chdir` changes the current directory. After a
/// signal that allows no delay it returns while the command is still running, and the caller must exit.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let args: Vec<_> = args.into_iter().skip(1).collect();
    let plain_view = || {
        let no_color = args.iter().any(|arg| arg == "-no-color" || arg == "--no-color");
        View::new(Format::Data, &args::Display { no_color, ..Default::default() })
    };
    let exit = match spelling::parse(args.iter().cloned(), &crate::os::variable) {
        _ if args.is_empty() && crate::plugin::is_started_as_plugin() => serve_sim().map(|()| Exit::Success),
        Ok(Parsed::Run(cli)) => supervise(*cli),
        Ok(Parsed::Help(text)) => {
            let view = plain_view();
            view.data(&text);
            view.terminal.finish().map(|()| Exit::Success)
        }
        Ok(Parsed::Incomplete(text)) => {
            plain_view().terminal.complain(&text);
            Ok(Exit::Failure)
        }
        Err(mistake) => {
            plain_view().report(&mistake.into());
            Ok(Exit::Failure)
        }
    };
    let exit = exit.unwrap_or_else(|error| {
        // There is nowhere left to report a failure here.
        let _ = writeln!(io::stderr(), "Error: {error}");
        Exit::Failure
    });
    exit.into()
}

/// Serves the simulated cloud to the engine that has started us as a plugin. It is the one that `settle` sees here.
fn serve_sim() -> io::Result<()> {
    let cloud =
        crate::compare::cloud_for_plugin()?.unwrap_or_else(|| providers::simulated_cloud(&environment::data_dir()));
    crate::plugin::serve(cloud.provider(), crate::sim::schemas())
}

fn supervise(cli: Cli) -> io::Result<Exit> {
    Builder::new_current_thread().enable_io().build()?.block_on(async {
        let mut signals = StopSignals::listen()?;
        let interrupt = Interrupt::default();
        let (sender, mut ended) = tokio::sync::oneshot::channel();
        let for_command = interrupt.clone();
        let thread = std::thread::Builder::new().name("command".into()).stack_size(crate::STACK_BYTES);
        thread.spawn(move || sender.send(execute(cli, for_command)))?;
        loop {
            tokio::select! {
                // A panic has been printed by now.
                exit = &mut ended => return exit.unwrap_or_else(|_| Err(io::Error::other("this is a bug in settle"))),
                stop = signals.next() => if !interrupt.request(stop) {
                    return Ok(Exit::Failure);
                },
            }
        }
    })
}

fn execute(cli: Cli, interrupt: Interrupt) -> io::Result<Exit> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let view = Arc::new(View::new(commands::format(&cli.command), &cli.display));
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, async {
        tokio::task::spawn_local(acknowledge(interrupt.clone(), view.clone()));
        let context = Context::enter(cli.chdir.as_deref(), view.clone(), interrupt)?;
        log::start()?;
        if let Some(path) = &cli.display.json_into {
            view.copy_into(path, commands::format_of_copy(&cli.command)?)?;
        }
        let exit = commands::run(cli.command, context).await?;
        view.finish_copy().map(|()| exit)
    });
    // A name lookup that is still under way must not hold up the exit.
    runtime.shutdown_background();
    let exit = outcome.unwrap_or_else(|diagnostics| {
        view.report(&diagnostics);
        Exit::Failure
    });
    view.terminal.finish().map_err(|error| io::Error::other(format!("cannot write to standard output: {error}")))?;
    Ok(exit)
}

async fn acknowledge(interrupt: Interrupt, view: Arc<View>) {
    interrupt.wait().await;
    view.say(
        "\nInterrupt received. Nothing new will start; waiting for the calls in flight.\n\
         Interrupt again to exit at once. The next command then recovers from the journal.",
    );
}
