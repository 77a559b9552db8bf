//! `fix`.

use clap::Args;
use serde_json::{Value as Json, json};

use super::fmt::print_diff;
use crate::address::BlockAddr;
use crate::cli::args::{InputFlag, LockFlags, StateFile, VariableFlags};
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::presenter::quiet_conduct;
use crate::cli::view::View;
use crate::config::Edit;
use crate::diagnostic::{Result, Span};
use crate::plan::{MissingDependency, PlanMode};
use crate::render::dependencies;
use crate::render::text::counted;
use crate::workdir::fixing::{self, Fixes};
use crate::workdir::{Conduct, Purpose, Run};

#[derive(Args)]
#[command(
    after_help = "It plans with and without each edit, so it needs what plan needs. It changes no object and no state.

Examples:
  settle fix
  settle fix -check -diff"
)]
pub struct Flags {
    /// Change nothing, and exit with 3 if a file would be changed
    #[arg(long)]
    check: bool,
    /// Show the edits
    #[arg(long)]
    diff: bool,
    /// Print one JSON document
    #[arg(long, conflicts_with = "diff")]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    input: InputFlag,
    #[command(flatten)]
    locking: LockFlags,
    #[command(flatten)]
    state: StateFile,
}

pub async fn run(flags: Flags, context: Context) -> Result<Exit> {
    let input = InputFlag { input: flags.input.input && !flags.json };
    let context = &context.with_variables(&flags.variables).with_input(&input);
    let project = context.complete_inputs(context.load_to_plan(PlanMode::Normal)?).await?;
    let run = Run::new(context, project, flags.state.path.as_deref()).await?;
    let conduct = || {
        let quiet = quiet_conduct(context);
        if flags.json { Conduct { observer: Box::new(|_, _| {}), ..quiet } } else { quiet }
    };
    let fixes = run
        .locked(Purpose::Plan, &flags.locking, conduct(), async |session, _, state| {
            fixing::find(context, session, state, &conduct).await
        })
        .await?;
    if !flags.check {
        fixing::write(context, &fixes.files)?;
    }
    if flags.json {
        context.view.json(&document(&fixes, !flags.check));
    } else {
        describe(&fixes, &flags, &context.view);
    }
    Ok(if flags.check && !fixes.files.is_empty() { Exit::WouldRewrite } else { Exit::Success })
}

fn describe(fixes: &Fixes, flags: &Flags, view: &View) {
    for (missing, edit) in &fixes.mended {
        let change = match edit {
            Edit::Reference { literal, reference } => format!("{reference} in place of {}", literal.text()),
            Edit::DependsOn { entry, .. } => format!("{entry} in depends_on"),
        };
        view.progress(&format!("{}\n  {}: {change}", dependencies::line(missing), edit.span()));
    }
    for (missing, obstacle) in &fixes.left {
        view.progress(&format!("{}\n  Left as it is. {obstacle}", dependencies::line(missing)));
    }
    if !fixes.now_created_first.is_empty() {
        view.progress(&format!("These now inherit create_before_destroy: {}.", listed(&fixes.now_created_first)));
    }
    for sleep in &fixes.sleeps {
        view.progress(&format!(
            "{} looks needless under settle, which retries {} until it can use {}\n  {}: left in place. Other engines \
             still need it. If you remove it, keep the order that it gives.",
            sleep.block,
            listed(&sleep.before),
            listed(&sleep.after),
            sleep.span
        ));
    }
    if fixes.deferred > 0 {
        let parts = counted(fixes.deferred, "part");
        view.say(&format!("The plan defers {parts} of the configuration. Run fix again after an apply."));
    }
    for file in fixes.files.iter().filter(|_| flags.diff) {
        print_diff(&file.path.to_string_lossy(), &file.old, &file.new, view);
    }
    let files = counted(fixes.files.len(), "file");
    view.say(&match (fixes.files.is_empty(), flags.check) {
        (true, _) if fixes.left.is_empty() => "No missing dependency was found.".into(),
        (true, _) => "No file was changed.".into(),
        (false, true) => format!("\"settle fix\" would change {files}, and not the plan."),
        (false, false) => format!("Changed {files}. The plan is the same."),
    });
}

fn listed(blocks: &[BlockAddr]) -> String {
    blocks.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn document(fixes: &Fixes, written: bool) -> Json {
    let place = |span: &Span| json!({"file": span.source.name, "line": span.line()});
    let with = |missing: &MissingDependency, name: &str, value: Json| {
        let mut fields = json!(missing);
        fields[name] = value;
        fields
    };
    let edits = fixes.mended.iter().map(|(missing, edit)| {
        let mut fields = place(edit.span());
        match edit {
            Edit::Reference { reference, .. } => fields["reference"] = json!(reference),
            Edit::DependsOn { entry, .. } => fields["depends_on"] = json!(entry),
        }
        with(missing, "edit", fields)
    });
    let left = fixes.left.iter().map(|(missing, obstacle)| with(missing, "why", json!(obstacle.to_string())));
    let sleeps = fixes.sleeps.iter().map(
        |sleep| json!({"address": sleep.block, "at": place(&sleep.span), "after": sleep.after, "before": sleep.before}),
    );
    json!({
        "format_version": "1.0",
        "written": written && !fixes.files.is_empty(),
        "fixes": edits.collect::<Json>(),
        "left": left.collect::<Json>(),
        "inherit_create_before_destroy": fixes.now_created_first,
        "needless_sleeps": sleeps.collect::<Json>(),
        "deferred": fixes.deferred,
    })
}
