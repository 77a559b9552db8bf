//! `metadata functions`, which editors and linters read.

use clap::Subcommand;

use crate::cli::view::View;
use crate::diagnostic::{Diagnostic, Result};
use crate::render::functions_json;

#[derive(Subcommand)]
pub enum Command {
    /// Print the signature and a description of each built-in function
    Functions {
        /// Print JSON, which is the only form
        #[arg(long)]
        json: bool,
    },
}

pub fn run(Command::Functions { json }: Command, view: &View) -> Result<()> {
    if !json {
        return Err(Diagnostic::error("Invalid flags", "\"metadata functions\" needs -json.").into());
    }
    view.data(&functions_json());
    Ok(())
}
