//! `fmt`.

use std::path::{Path, PathBuf};

use clap::Args;
use walkdir::WalkDir;

use crate::cli::exit::Exit;
use crate::cli::view::View;
use crate::config;
use crate::diagnostic::{Diagnostics, Result, Source};
use crate::workdir::{Reporter, files};

const ENDINGS: [&str; 7] = [".tf", ".tofu", ".tfvars", ".tfquery.hcl", ".tftest.hcl", ".tofutest.hcl", ".tfmock.hcl"];

#[derive(Args)]
#[command(after_help = "Examples:
  settle fmt -recursive
  settle fmt -check -diff")]
pub struct Flags {
    /// Files and directories, or - for standard input [default: .]
    targets: Vec<PathBuf>,
    /// Change nothing, and exit with 3 if a file is not in the canonical layout
    #[arg(long)]
    check: bool,
    /// Show the changes
    #[arg(long)]
    diff: bool,
    /// Also format subdirectories
    #[arg(long)]
    recursive: bool,
    /// With =false, do not list the files that differ
    #[arg(long, default_value_t = true)]
    list: bool,
    /// With =false, change no file
    #[arg(long, default_value_t = true)]
    write: bool,
}

pub fn run(flags: &Flags, view: &View) -> Exit {
    let mut errors = Diagnostics::default();
    let mut differs = false;
    let here = [PathBuf::from(".")];
    for target in if flags.targets.is_empty() { &here[..] } else { &flags.targets } {
        if target == Path::new("-") {
            differs |= errors.keep(format_input(flags, view)).unwrap_or(false);
            continue;
        }
        for path in errors.keep(files_in(target, flags.recursive)).unwrap_or_default() {
            differs |= errors.keep(format_file(&path, flags, view)).unwrap_or(false);
        }
    }
    view.report(&errors);
    if errors.has_errors() {
        Exit::Unformattable
    } else if flags.check && differs {
        Exit::WouldRewrite
    } else {
        Exit::Success
    }
}

fn files_in(target: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    let formattable = |path: &Path| ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending));
    let found = target.metadata().map_err(|error| files::failure("format", target, error))?;
    if found.is_file() && !formattable(target) {
        return Err(files::failure("format", target, format!("Only {} files can be formatted", ENDINGS.join(", "))));
    }
    let shown = |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let walk = WalkDir::new(target).max_depth(if recursive { usize::MAX } else { 1 }).sort_by_file_name();
    let mut paths = Vec::new();
    for entry in walk.into_iter().filter_entry(shown) {
        let path = entry.map_err(|error| files::failure("format", target, error))?.into_path();
        if formattable(&path) && !path.is_dir() {
            paths.push(path.strip_prefix(".").unwrap_or(&path).to_owned());
        }
    }
    Ok(paths)
}

/// Whether the file was not in the canonical layout.
fn format_file(path: &Path, flags: &Flags, view: &View) -> Result<bool> {
    let name = path.to_string_lossy();
    if name.ends_with(".tfvars") {
        view.conceal(&name);
    }
    let source = config::read_source(path, &name)?;
    let formatted = config::format(&source)?;
    let differs = formatted != source.text;
    let writes = flags.write && !flags.check;
    if differs && flags.list {
        view.data(&name);
    }
    if differs && writes {
        files::write(path, &formatted)?;
    }
    if flags.diff {
        print_diff(&name, &source.text, &formatted, view);
    } else if !flags.list && !flags.write && !flags.check {
        view.terminal.print_exactly(formatted.as_bytes());
    }
    Ok(differs)
}

fn format_input(flags: &Flags, view: &View) -> Result<bool> {
    const NAME: &str = "<stdin>";
    let original =
        std::io::read_to_string(std::io::stdin()).map_err(|error| files::failure("read", NAME.as_ref(), error))?;
    let formatted = config::format(&Source::new(NAME, &original))?;
    if flags.diff {
        print_diff(NAME, &original, &formatted, view);
    } else if !flags.check {
        view.terminal.print_exactly(formatted.as_bytes());
    }
    Ok(formatted != original)
}

pub(super) fn print_diff(name: &str, old: &str, new: &str, view: &View) {
    let diff = similar::TextDiff::from_lines(old, new);
    let text = diff.unified_diff().header(&format!("old/{name}"), &format!("new/{name}")).to_string();
    view.terminal.print_exactly(text.as_bytes());
}
