//! Where OpenTofu and Terraform keep a user's settings and plugins.

use std::path::{Path, PathBuf};

use super::Environment;
use crate::install::files;

fn under(environment: &Environment, variable: &str, path: &str) -> Option<PathBuf> {
    environment.get(variable).map(|base| Path::new(base).join(path))
}

/// The one file to read, if a variable names it.
pub fn named_file(environment: &Environment) -> Option<&String> {
    environment.get("TF_CLI_CONFIG_FILE").or(environment.get("TERRAFORM_CONFIG"))
}

/// It need not exist.
pub fn config_dir(environment: &Environment) -> Option<PathBuf> {
    let in_home = under(environment, "HOME", ".terraform.d");
    in_home.clone().filter(|dir| dir.exists()).or(under(environment, "XDG_CONFIG_HOME", "opentofu")).or(in_home)
}

/// The CLI configuration files, of which a later one wins. Only one that a variable names may be missing.
pub fn files(environment: &Environment) -> Vec<PathBuf> {
    if let Some(file) = named_file(environment) {
        return vec![file.into()];
    }
    let first = |places: &[(&str, &str)]| {
        places.iter().filter_map(|(variable, path)| under(environment, variable, path)).find(|path| path.exists())
    };
    let main = first(&[("HOME", ".tofurc"), ("HOME", ".terraformrc"), ("XDG_CONFIG_HOME", "opentofu/tofurc")]);
    let more = config_dir(environment).into_iter().flat_map(|dir| {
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

/// The newest `terraform-credentials-NAME` among the user's plugins. Its name may end in `_vVERSION`.
pub fn credentials_helper(environment: &Environment, name: &str) -> Option<PathBuf> {
    let stem = format!("terraform-credentials-{name}");
    let bases = [("HOME", ".terraform.d/plugins"), ("XDG_DATA_HOME", "opentofu/plugins")];
    let bases = bases.into_iter().filter_map(|(variable, path)| under(environment, variable, path));
    let mut found = Vec::new();
    for dir in bases.flat_map(|base| [base.clone(), base.join(crate::install::platform())]) {
        for file in files::names(&dir).unwrap_or_default() {
            let ending = file.strip_prefix(&stem).filter(|ending| ending.is_empty() || ending.starts_with("_v"));
            if let Some(ending) = ending.filter(|_| dir.join(&file).is_file()) {
                found.push((ending.strip_prefix("_v").and_then(|it| semver::Version::parse(it).ok()), dir.join(&file)));
            }
        }
    }
    // Among equals, the first.
    found.into_iter().rev().max_by_key(|(version, _)| version.clone()).map(|(_, path)| path)
}

/// Where `docker login` and its like keep credentials. An earlier one wins.
pub fn docker_files(environment: &Environment) -> Vec<PathBuf> {
    let under = |variable, path| under(environment, variable, path);
    let files = [
        under("XDG_RUNTIME_DIR", "containers/auth.json"),
        under("XDG_CONFIG_HOME", "containers/auth.json").or(under("HOME", ".config/containers/auth.json")),
        under("DOCKER_CONFIG", "config.json"),
        under("HOME", ".docker/config.json"),
        under("HOME", ".dockercfg"),
    ];
    files.into_iter().flatten().collect()
}

/// Replaces `$NAME` and `${NAME}`.
pub fn expand(path: &str, environment: &Environment) -> PathBuf {
    let variable = regex::Regex::new(r"\$(\{[0-9A-Za-z_]+\}|[0-9A-Za-z_]+)").expect("the pattern is valid");
    let value =
        |found: &regex::Captures<'_>| environment.get(found[1].trim_matches(['{', '}'])).cloned().unwrap_or_default();
    variable.replace_all(path, value).into_owned().into()
}
