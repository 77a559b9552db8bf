//! The token of each host: from a variable, from a `credentials` block, or else from the `credentials_helper`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::helper::Helper;
use crate::install::error::Result;

#[derive(Default)]
pub struct Tokens {
    pub in_variables: BTreeMap<String, String>,
    /// Each with the file that has it.
    pub in_files: BTreeMap<String, (String, PathBuf)>,
    /// The name in the `credentials_helper` block, and the program if it was found.
    pub helper: Option<(String, Option<Helper>)>,
    /// The helper is asked once for each host.
    answers: Mutex<BTreeMap<String, Option<String>>>,
}

impl Tokens {
    pub fn get(&self, host: &str) -> Result<Option<String>> {
        if let Some(token) = self.in_variables.get(host).or(self.in_files.get(host).map(|(token, _)| token)) {
            return Ok(Some(token.clone()));
        }
        let Some((_, Some(helper))) = &self.helper else { return Ok(None) };
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if !answers.contains_key(host) {
            let answer = helper.answer(&helper.run(&["get", host], "")?)?;
            answers.insert(host.into(), answer["token"].as_str().map(String::from));
        }
        Ok(answers[host].clone())
    }
}
