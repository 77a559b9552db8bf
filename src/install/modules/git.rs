//! Clones a module's repository with the user's own `git`, and so with their keys and credential helpers.
//!
//! Invariant: nothing from a source string reaches git where it could be read as an option.

use std::path::Path;
use std::process::{Command, Stdio};

use url::Url;

use super::source::take_parameter;
use crate::install::error::{AtPath, Error, Result};

/// A hook that runs us has these set for its own repository.
const OUTER_REPOSITORY: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// `into` must not exist yet.
pub fn clone(source: &Url, into: &Path) -> Result<()> {
    let mut url = source.clone();
    let reference = take_parameter(&mut url, "ref").filter(|reference| !reference.is_empty());
    let depth = take_parameter(&mut url, "depth").map(|depth| depth.parse::<u32>()).transpose();
    let depth = depth.map_err(|_| Error::Invalid("depth must be a whole number".into()))?.filter(|&depth| depth > 0);
    let depth = depth.map(|depth| format!("--depth={depth}"));
    if let Some((name, _)) = url.query_pairs().next() {
        return Err(Error::Unsupported(format!("the parameter {name:?} in a git source; ref and depth are supported")));
    }
    if reference.as_ref().is_some_and(|reference| reference.starts_with('-')) {
        return Err(Error::Invalid("a ref must not start with a dash".into()));
    }

    std::fs::create_dir(into).at(into)?;
    let git = |arguments: &[&[&str]]| run(into, &arguments.concat(), &url);
    let shallow = depth.as_deref();
    match (&reference, shallow) {
        (None, _) => git(&[&["clone"], shallow.as_slice(), &["--", url.as_str(), "."]])?,
        (Some(reference), Some(depth)) => {
            git(&[&["clone", depth, &format!("--branch={reference}"), "--", url.as_str(), "."]])?
        }
        // Unlike `--branch`, this also takes a commit.
        (Some(reference), None) => {
            git(&[&["clone", "--no-checkout", "--", url.as_str(), "."]])?;
            git(&[&["checkout", reference, "--"]])?;
        }
    }
    if into.join(".gitmodules").exists() {
        git(&[&["submodule", "update", "--init", "--recursive"], shallow.as_slice()])?;
    }
    Ok(())
}

fn run(dir: &Path, arguments: &[&str], url: &Url) -> Result<()> {
    let mut command = Command::new("git");
    command.current_dir(dir).args(arguments).stdin(Stdio::null());
    for variable in OUTER_REPOSITORY {
        command.env_remove(variable);
    }
    let output = command.output().map_err(|cause| Error::Invalid(format!("git could not be run: {cause}")))?;
    if output.status.success() {
        return Ok(());
    }
    let login = &url[url::Position::BeforeUsername..url::Position::BeforeHost];
    let said = String::from_utf8_lossy(&output.stderr);
    let said = if login.is_empty() { said.into_owned() } else { said.replace(login, "") };
    Err(Error::Invalid(format!("git failed, and said:\n{}", said.trim_end().trim_end_matches('.'))))
}
