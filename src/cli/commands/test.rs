//! `test`.

use std::io::IsTerminal;
use std::ops::Range;
use std::path::PathBuf;

use clap::Args;

use crate::cli::args::{InputFlag, PolicyFlags, TestFlags, VariableFlags};
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::experiment;
use crate::cli::monitor::Monitor;
use crate::cli::view::{Format, View};
use crate::config::TestRun;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::render::testing::{self as render, Place, Totals};
use crate::render::text::{GOOD, counted};
use crate::scheduler::Strategy;
use crate::testing::{FileOutcome, Left, Outcome, Status, Suite};
use crate::workdir::suite::{self, Selection};
use crate::workdir::{Conduct, Interrupt, Leftover, Project, TestSession, files};

#[derive(Args)]
#[command(after_help = "Examples:
  settle test -filter=tests/shop.tftest.hcl -verbose
  settle test -strategy=random -seeds=20      Find assertions that depend on order
  settle test -cleanup                        Destroy what a killed test has left")]
pub struct Flags {
    #[command(flatten)]
    tests: TestFlags,
    #[command(flatten)]
    variables: VariableFlags,
    /// Show each run's plan or state
    #[arg(long)]
    verbose: bool,
    /// Print one JSON message a line
    #[arg(long)]
    pub json: bool,
    /// Also write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit_xml: Option<PathBuf>,
    /// With -strategy=random, run each file with N seeds from 0, or those from A up to but not including B
    #[arg(long, value_name = "N|A..B", value_parser = experiment::seeds, conflicts_with = "seed")]
    seeds: Option<Range<u64>>,
    /// Destroy what earlier tests have left, without asking, and run no test
    #[arg(long, conflicts_with_all = ["filter", "seeds", "junit_xml"])]
    cleanup: bool,
    /// With -cleanup, also destroy the only object that matches a create in doubt, though it may be somebody else's twin
    #[arg(long, requires = "cleanup")]
    adopt_matches: bool,
    #[command(flatten)]
    policy: PolicyFlags,
    #[command(flatten)]
    input: InputFlag,
}

pub async fn run(flags: Flags, context: Context) -> Result<Exit> {
    let context = &context.with_variables(&flags.variables).with_input(&flags.input);
    let (view, policy) = (&*context.view, flags.policy.policy());
    if flags.seeds.is_some() && policy.strategy != Strategy::Random {
        return Err(Diagnostic::error("Invalid flags", "-seeds needs -strategy=random.").into());
    }
    let (project, suite) = suite::load(context, &flags.tests.selection())?;
    context.use_encryption_of(project.config.root(), None)?;
    let monitor = Monitor::start(&context.view, true);
    let conduct =
        || Conduct { policy: policy.clone(), patience: flags.policy.patience(), observer: monitor.observer() };

    let is_clean = see_to_leftovers(&flags, context, &project, &conduct).await?;
    if flags.cleanup {
        return Ok(if is_clean { Exit::Success } else { Exit::Failure });
    }

    let mut session = TestSession::new(context, &project, &suite, &conduct)?;
    session.verbose = flags.verbose;
    if policy.strategy == Strategy::Random && flags.seeds.is_none() {
        view.say(&format!("The seed is {}.", policy.seed));
    }
    // The last seed of all has no range of its own.
    let first = policy.seed.min(u64::MAX - 1);
    let outcomes = run_all(&session, &suite, flags.seeds.clone().unwrap_or(first..first + 1), context).await;
    session.close().await;

    let mut totals = Totals::of(&outcomes);
    let mut troubles = Diagnostics::default();
    if context.interrupt.is_requested() {
        totals.status = Status::Error;
        troubles.extend(Interrupt::error());
    }
    if let Some(path) = &flags.junit_xml {
        let report = render::junit(&suite, &outcomes, &view.options());
        troubles.keep(files::write(&context.dir.join(path), &report));
    }
    match view.format {
        Format::Stream => view.terminal.print(&totals.json()),
        _ => view.say(&format!("\n{}", totals.text())),
    }
    troubles.or(if totals.status == Status::Pass { Exit::Success } else { Exit::Failure })
}

async fn run_all(session: &TestSession<'_>, suite: &Suite, seeds: Range<u64>, context: &Context) -> Vec<FileOutcome> {
    let view = &*context.view;
    if view.format == Format::Stream {
        view.terminal.print(&render::abstract_json(suite));
    }
    let mut outcomes = Vec::new();
    for case in &suite.cases {
        let file = Place { file: &case.file.name, run: None };
        show_status(view, file, None);
        let ended = &|run: &TestRun, outcome: &Outcome| show_run(view, Place { run: Some(&run.name), ..file }, outcome);
        let outcome = session.run(case, seeds.clone(), ended).await;
        outcome.left.iter().for_each(|left| show_left(view, &case.file.name, left));
        show_status(view, file, Some(outcome.status()));
        outcomes.push(outcome);
    }
    outcomes
}

/// Lists what earlier tests have left, and destroys it if the user wants. True if nothing is left then.
async fn see_to_leftovers(
    flags: &Flags,
    context: &Context,
    project: &Project,
    conduct: &dyn Fn() -> Conduct,
) -> Result<bool> {
    let view = &*context.view;
    let (leftovers, unreadable) = Leftover::all(context).await;
    let mut is_clean = unreadable.is_empty();
    let notices = unreadable.into_iter().map(|error| if flags.cleanup { error } else { error.into_warning() });
    view.report(&notices.chain(leftovers.iter().map(|each| notice(each, flags.cleanup))).collect());

    // The peers' `test` asks nothing, so a job whose input stays open must not come to hang.
    let may_ask = !leftovers.is_empty() && std::io::stdin().is_terminal();
    let question = ("Destroy what earlier tests have left?", "The tests then run, whatever you answer.");
    let is_wanted =
        flags.cleanup || (may_ask && context.confirm(question.0, question.1, "-cleanup").await.unwrap_or(false));
    if !is_wanted || leftovers.is_empty() {
        for leftover in leftovers {
            leftover.keep().await?;
        }
        if flags.cleanup && is_clean {
            view.say("No earlier test has left anything.");
        }
        return Ok(is_clean && is_wanted);
    }

    let noted = leftovers.iter().filter_map(|each| Some(PathBuf::from(&each.note.as_ref()?.file)));
    let selection = Selection { files: noted.collect(), ..flags.tests.selection() };
    let (_, suite) = suite::load(context, &selection)?;
    let session = TestSession::new(context, project, &suite, conduct)?;
    for leftover in leftovers {
        let (file, count) = (leftover.note.as_ref().map(|note| note.file.clone()), leftover.instances().len());
        match session.destroy(&suite, leftover, flags.adopt_matches).await {
            Ok(left) => {
                let file = file.unwrap_or_default();
                left.iter().for_each(|left| show_left(view, &file, left));
                if left.iter().any(Left::is_failure) {
                    is_clean = false;
                } else {
                    view.say(&format!("{GOOD}Destroyed{GOOD:#} {} that {file} had left.", counted(count, "object")));
                }
            }
            Err(errors) => {
                view.report(&errors);
                is_clean = false;
            }
        }
    }
    session.close().await;
    Ok(is_clean)
}

fn notice(leftover: &Leftover, is_cleaning: bool) -> Diagnostic {
    let origin = leftover.note.as_ref().map_or("A test".into(), |note| format!("{}, run {:?},", note.file, note.run));
    let advice = if is_cleaning { "" } else { " To destroy them, run \"settle test -cleanup\"." };
    let (listed, path) = (render::listed(&leftover.instances()), leftover.path().display());
    let detail = format!("{origin} was killed or could not clean up. It made:{listed}\nTheir state is {path}.{advice}");
    Diagnostic::warning("An earlier test has left objects", detail)
}

fn show_status(view: &View, place: Place<'_>, status: Option<Status>) {
    match view.format {
        Format::Stream => view.terminal.print(&place.json(status)),
        _ => view.say(&place.text(status)),
    }
}

fn show_diagnostics(view: &View, place: Place<'_>, diagnostics: &Diagnostics) {
    if view.format == Format::Stream {
        let options = view.options();
        diagnostics.iter().for_each(|each| view.terminal.print(&place.diagnostic_json(each, &options)));
    } else if !diagnostics.is_empty() {
        view.report(diagnostics);
        view.say("");
    }
}

fn show_run(view: &View, place: Place<'_>, outcome: &Outcome) {
    show_status(view, place, Some(outcome.status));
    if let Some(shown) = &outcome.shown {
        match if view.format == Format::Stream {
            place.shown_json(shown)
        } else {
            render::shown_text(shown).map(|it| it + "\n")
        } {
            Ok(text) => view.terminal.print(&text),
            Err(errors) => show_diagnostics(view, place, &errors.into_iter().map(Diagnostic::into_warning).collect()),
        }
    }
    show_diagnostics(view, place, &outcome.diagnostics);
}

fn show_left(view: &View, file: &str, left: &Left) {
    let place = Place { file, run: Some(&left.run) };
    show_diagnostics(view, place, &left.diagnostics);
    if left.instances.is_empty() {
        return;
    }
    let text = render::left_text(file, left);
    match view.format {
        Format::Stream => view.terminal.print(&place.left_json(&text, &left.instances)),
        _ => view.terminal.complain(&format!("{text}\n")),
    }
}
