//! `example`: the quickstart, for those who have the binary but no checkout.

use std::path::PathBuf;

use clap::Args;

use crate::cli::view::View;
use crate::diagnostic::Result;
use crate::workdir::files;

const FILES: [(&str, &str); 2] = [
    ("main.tf", include_str!("../../../examples/quickstart/main.tf")),
    ("change.tfvars", include_str!("../../../examples/quickstart/change.tfvars")),
];

#[derive(Args)]
#[command(after_help = "Example:\n  settle example demo && settle -chdir=demo apply")]
pub struct Flags {
    /// A new or empty directory
    dir: PathBuf,
}

pub fn run(Flags { dir }: &Flags, view: &View) -> Result<()> {
    files::create_dir(dir)?;
    if dir.read_dir().map_err(|error| files::failure("list", dir, error))?.next().is_some() {
        return Err(files::failure("write the example into", dir, "The directory is not empty"));
    }
    for (name, text) in FILES {
        files::write(&dir.join(name), text)?;
    }
    let dir = dir.to_string_lossy();
    let settle = format!("settle -chdir={}", shell_words::quote(&dir));
    view.say(&format!(
        "Wrote the quickstart to {dir}. It runs on a simulated cloud, so it needs no account and no init.\n\n  \
         {settle} apply\n  {settle} destroy"
    ));
    Ok(())
}
