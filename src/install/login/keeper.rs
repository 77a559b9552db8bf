//! Where a host's token is kept: in `credentials.tfrc.json`, or by the user's credentials helper.
//!
//! Invariant: the file is replaced whole, by one that only its owner can read, and all else in it is kept.

use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json, json};

use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::install::error::{AtPath, Error};
use crate::install::settings::{Helper, Settings, host_name};

const CREDENTIALS: &str = "credentials";

type Object = Map<String, Json>;

pub struct Keeper<'a> {
    /// As `credentials` blocks name it.
    pub host: String,
    place: Place<'a>,
    settings: &'a Settings,
}

enum Place<'a> {
    File(PathBuf),
    Helper(&'a str, &'a Helper),
}

impl<'a> Keeper<'a> {
    pub(super) fn of(host: &str, settings: &'a Settings) -> Result<Self> {
        let no_home = || Diagnostic::error("No place for credentials", "Neither HOME nor XDG_CONFIG_HOME is set.");
        let file = settings.credentials_file().ok_or_else(no_home)?;
        if let Some((_, other)) = settings.tokens.in_files.get(host).filter(|(_, origin)| *origin != file) {
            let detail = format!("{} has a credentials block for it, which only you can change.", other.display());
            return Err(Diagnostic::error(format!("The credentials for {host} are configured by hand"), detail).into());
        }
        let (_, tokens) = read(&file).map_err(|error| error.report("Could not read the credentials"))?;
        let place = match &settings.tokens.helper {
            // The file would hide what the helper has.
            Some((name, helper)) if !tokens.keys().any(|written| host_name(written) == host) => {
                let detail = format!("~/.terraform.d/plugins has no terraform-credentials-{name}.");
                let missing = || Diagnostic::error("The credentials helper is not installed", detail);
                Place::Helper(name, helper.as_ref().ok_or_else(missing)?)
            }
            _ => Place::File(file),
        };
        Ok(Self { host: host.into(), place, settings })
    }

    /// Gives warnings of what would hide the token.
    pub fn store(&self, token: &str) -> Result<Diagnostics> {
        self.replace(Some(json!({ "token": token }))).map_err(|error| error.report("Could not save the token"))?;
        let hidden = |detail: String| Diagnostic::warning("The new token is not in use", detail);
        let mut warnings = Diagnostics::default();
        if self.settings.tokens.in_variables.contains_key(&self.host) {
            warnings.push(hidden(format!("The TF_TOKEN_ variable for {} comes before it.", self.host)));
        }
        if let (Place::File(file), Some(named)) = (&self.place, self.settings.named_file())
            && file != named
        {
            warnings.push(hidden(format!("While TF_CLI_CONFIG_FILE is set, {} is not read.", file.display())));
        }
        Ok(warnings)
    }

    /// False if there certainly was no token.
    pub fn forget(&self) -> Result<bool> {
        Ok(self.replace(None).map_err(|error| error.report("Could not remove the token"))?)
    }

    /// Whether anything may have changed.
    fn replace(&self, credentials: Option<Json>) -> Result<bool, Error> {
        match (&self.place, credentials) {
            (Place::Helper(_, helper), Some(new)) => {
                helper.check(&helper.run(&["store", &self.host], &new.to_string())?)?
            }
            (Place::Helper(_, helper), None) => helper.check(&helper.run(&["forget", &self.host], "")?)?,
            (Place::File(file), credentials) => {
                let (mut document, before) = read(file)?;
                let mut tokens = before.clone();
                tokens.retain(|written, _| host_name(written) != self.host);
                tokens.extend(credentials.map(|new| (self.host.clone(), new)));
                if tokens == before {
                    return Ok(false);
                }
                document.insert(CREDENTIALS.into(), tokens.into());
                write(file, &format!("{:#}\n", Json::from(document))).at(file)?;
            }
        }
        Ok(true)
    }
}

/// The whole document, and its credentials by host. No error quotes it.
fn read(file: &Path) -> Result<(Object, Object), Error> {
    let text = match std::fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text.at(file)?,
    };
    let text = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    let invalid =
        || Error::Invalid(format!("{} is not a JSON object with the {CREDENTIALS} of each host", file.display()));
    let document: Object = serde_json::from_str(text).map_err(|_| invalid())?;
    let tokens = document.get(CREDENTIALS).map_or(Some(Map::new()), |tokens| tokens.as_object().cloned());
    Ok((document, tokens.ok_or_else(invalid)?))
}

fn write(file: &Path, text: &str) -> io::Result<()> {
    // People keep such files elsewhere, and link to them.
    let target = file.canonicalize().unwrap_or_else(|_| file.into());
    let dir = target.parent().unwrap_or(&target);
    std::fs::create_dir_all(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&target).map(drop).map_err(|failure| failure.error)
}

/// Where it is, for the user to read.
impl fmt::Display for Keeper<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::File(file) => write!(f, "the plain text file {}", file.display()),
            Place::Helper(name, _) => write!(f, "the credentials helper {name:?}"),
        }
    }
}
