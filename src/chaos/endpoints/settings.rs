//! A provider's settings as the provider will see them, with the environment behind them, and the guard's refusals.

use std::collections::BTreeMap;
use std::path::PathBuf;

use url::Url;

use crate::chaos::loopback::is_loopback;
use crate::chaos::proxy::{Access, Api, Dialect};
use crate::diagnostic::Diagnostic;
use crate::value::Value;

/// New values for some of a provider's settings.
pub type Changes<'a> = Vec<(&'a str, Value)>;

/// What all the providers of a run start with.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub allow_remote: bool,
    pub environment: BTreeMap<String, String>,
    /// Where their relative paths begin.
    pub dir: PathBuf,
}

pub struct Settings<'a> {
    pub provider: &'a str,
    pub config: &'a Value,
    pub surroundings: &'a Surroundings,
}

pub fn forbidden(cause: &str) -> Diagnostic {
    let detail = format!("{cause}\n\nThis command makes and destroys objects. To let it go on, add -allow-remote.");
    Diagnostic::error("Only APIs on loopback may be used", detail)
}

pub fn text_of(value: &Value) -> Option<&str> {
    value.as_str().map(|text| &**text).filter(|text| !text.is_empty())
}

/// `config` with new values for those of the settings that it has.
pub fn with(config: &Value, changes: Changes<'_>) -> Value {
    if changes.is_empty() {
        return config.clone();
    }
    let mut fields: BTreeMap<&str, Value> =
        config.fields().into_iter().flat_map(|it| it.iter()).map(|(name, value)| (&**name, value.clone())).collect();
    for (name, value) in changes {
        fields.entry(name).and_modify(|old| *old = value);
    }
    Value::object(fields)
}

impl<'a> Settings<'a> {
    /// `None` also if it is empty.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.config.get(name).and_then(text_of)
    }

    pub fn variable(&self, name: &str) -> Option<&'a str> {
        self.surroundings.environment.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn text_or_env(&self, name: &str, variable: &str) -> Option<&'a str> {
        self.text(name).or_else(|| self.variable(variable))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.config.get(name)?.as_bool()
    }

    pub fn flag_or_env(&self, name: &str, variable: &str) -> bool {
        let is_true = |text: &str| ["1", "t", "true"].iter().any(|word| word.eq_ignore_ascii_case(text));
        self.flag(name).unwrap_or_else(|| self.variable(variable).is_some_and(is_true))
    }

    /// The items of a list, or the one object of a nested attribute.
    pub fn each(&self, name: &str) -> &'a [Value] {
        match self.config.get(name).filter(|value| !value.is_null()) {
            Some(value) => value.items().unwrap_or(std::slice::from_ref(value)),
            None => &[],
        }
    }

    /// The settings in a nested block or attribute.
    pub fn within<'b>(&'b self, config: &'b Value) -> Settings<'b> {
        Settings { config, ..*self }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/").zip(self.variable("HOME")) {
            Some((rest, home)) => PathBuf::from(home).join(rest),
            None => self.surroundings.dir.join(path),
        }
    }

    pub fn api(&self, url: Url, dialect: Dialect) -> Api {
        Api { url, dialect, access: Access::default(), may_leave_loopback: self.surroundings.allow_remote }
    }

    /// `problem` must not quote a value that may be secret.
    pub fn invalid(&self, problem: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(format!("Cannot route provider {} through the proxy", self.provider), format!("{problem}."))
    }

    pub fn require(&self, holds: bool, cause: &str) -> Result<(), Diagnostic> {
        if holds || self.surroundings.allow_remote { Ok(()) } else { Err(forbidden(cause)) }
    }

    pub fn require_loopback(&self, name: &str, place: &str) -> Result<(), Diagnostic> {
        self.require(is_loopback(place), &format!("The {name} of provider {} is not on loopback.", self.provider))
    }

    /// For a provider that cannot be sent through the proxy. With leave to use remote APIs, it runs as it is.
    pub fn unrouted(&self, reason: &str) -> Result<Changes<'static>, Diagnostic> {
        self.refuse_if(true, reason).map(|()| Changes::new())
    }

    /// Refuses, for this reason, if the provider's calls may go anywhere and there is no leave for that.
    pub fn refuse_if(&self, is_unclear: bool, reason: &str) -> Result<(), Diagnostic> {
        let cause = format!("settle cannot tell where provider {} would send its calls: {reason}.", self.provider);
        self.require(!is_unclear, &cause)
    }
}
