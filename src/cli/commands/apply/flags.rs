//! The flags of `apply`, `destroy` and `refresh`.

use std::path::PathBuf;

use clap::Args;

use crate::cli::args::{ModeFlags, RunFlags, StateFlags};
use crate::plan::PlanMode;
use crate::render::report::Operation;

#[derive(Args)]
#[command(after_help = "Examples:
  settle apply
  settle apply next.plan
  settle apply -resume next.plan
  settle apply -auto-approve -patience=5m -deadline=30m")]
pub struct Flags {
    /// A file from "plan -out", which is applied without asking
    pub(super) plan: Option<PathBuf>,
    /// If an apply of the saved plan stopped partway, do what remains of it
    #[arg(long)]
    pub(super) resume: bool,
    /// Do not ask before changing anything
    #[arg(long)]
    pub(super) auto_approve: bool,
    /// Write a page with the timeline of every attempt, refusal and wait
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,
    /// Exit with 2 if a saved plan leaves work for another round
    #[arg(long)]
    pub(super) detailed_exitcode: bool,
    /// Exit with 0 even if a destroy only forgets objects that have destroy = false
    #[arg(long)]
    pub(super) suppress_forget_errors: bool,
    #[command(flatten)]
    pub(super) mode: ModeFlags,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub(super) state: StateFlags,
    #[arg(skip = Operation::Apply)]
    pub(super) operation: Operation,
}

#[derive(Args)]
#[command(after_help = "Example:\n  settle destroy -target=module.staging")]
pub struct DestroyFlags {
    /// Do not ask before deleting anything
    #[arg(long)]
    auto_approve: bool,
    /// Write a page with the timeline of every attempt, refusal and wait
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// With =false, trust the state and read no existing object
    #[arg(long, default_value_t = true)]
    refresh: bool,
    /// Has no effect, since a destroy changes every object
    #[arg(long, hide = true)]
    minimal_refresh: bool,
    /// Exit with 0 even if objects that have destroy = false are only forgotten
    #[arg(long)]
    suppress_forget_errors: bool,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    state: StateFlags,
}

#[derive(Args)]
#[command(after_help = "To see the changes before they are recorded, use \"settle apply -refresh-only\".")]
pub struct RefreshFlags {
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub(super) state: StateFlags,
}

impl From<DestroyFlags> for Flags {
    fn from(
        DestroyFlags { auto_approve, html, refresh, minimal_refresh, suppress_forget_errors, run, state }: DestroyFlags,
    ) -> Self {
        Self {
            plan: None,
            resume: false,
            auto_approve,
            html,
            detailed_exitcode: false,
            suppress_forget_errors,
            mode: ModeFlags { refresh, minimal_refresh, ..ModeFlags::only(PlanMode::Destroy) },
            run,
            state,
            operation: Operation::Destroy,
        }
    }
}
