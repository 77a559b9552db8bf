//! Where OpenTofu and Terraform keep a user's settings and plugins.

use std::path::{Path, PathBuf};

use super::Environment;
use crate::install::files;

fn under(environment: &Environment, variable: &str, path: &str) -> Option<PathBuf> {
    environment.get(variable).map(|base| Path::new(base).join(path))
}

/// The CLI configuration files, of which a later one wins. Only one that a variable names may be missing.
pub fn files(environment: &Environment) -> Vec<PathBuf> {
    if let Some(file) = environment.get("TF_CLI_CONFIG_FILE").or(environment.get("TERRAFORM_CONFIG")) {
        return vec![file.into()];
    }
    let first = |places: &[(&str, &str)]| {
        places.iter().filter_map(|(variable, path)| under(environment, variable, path)).find(|path| path.exists())
    };
    let main = first(&[("HOME", ".tofurc"), ("HOME", ".terraformrc"), ("XDG_CONFIG_HOME", "opentofu/tofurc")]);
    let more = first(&[("HOME", ".terraform.d"), ("XDG_CONFIG_HOME", "opentofu")]).into_iter().flat_map(|dir| {
        let names = files::names(&dir).unwrap_or_default().into_iter();
        names.filter(|name| name.ends_with(".tfrc") || name.ends_with(".tfrc.json")).map(move |name| dir.join(name))
    });
    main.into_iter().chain(more).collect()
}

pub fn implied_mirrors(environment: &Environment, root: &Path) -> Vec<PathBuf> {
    let under = |variable, path| under(environment, variable, path);
    let mut dirs = vec![root.join("terraform.d/plugins")];
    dirs.extend(under("HOME", ".terraform.d/plugins"));
    dirs.extend(under("XDG_DATA_HOME", "opentofu/plugins"));
    if cfg!(target_os = "macos") {
        dirs.extend(under("HOME", "Library/Application Support/io.terraform/plugins"));
        dirs.push("/Library/Application Support/io.terraform/plugins".into());
    } else {
        dirs.extend(under("XDG_DATA_HOME", "terraform/plugins").or(under("HOME", ".local/share/terraform/plugins")));
        let shared = environment.get("XDG_DATA_DIRS").map_or("/usr/local/share:/usr/share", String::as_str);
        dirs.extend(std::env::split_paths(shared).map(|dir| dir.join("terraform/plugins")));
    }
    dirs.retain(|dir| dir.is_dir());
    dirs
}

/// Replaces `$NAME` and `${NAME}`.
pub fn expand(path: &str, environment: &Environment) -> PathBuf {
    let variable = regex::Regex::new(r"\$(\{[0-9A-Za-z_]+\}|[0-9A-Za-z_]+)").expect("the pattern is valid");
    let value =
        |found: &regex::Captures<'_>| environment.get(found[1].trim_matches(['{', '}'])).cloned().unwrap_or_default();
    variable.replace_all(path, value).into_owned().into()
}
