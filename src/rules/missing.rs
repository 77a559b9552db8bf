//! Finds what an error says is missing, where that is something which the object's own arguments name.

use super::{Failure, Rules, token};
use crate::Str;
use crate::value::Value;

impl Rules {
    /// "The role does not exist" gives nothing, and "role biling does not exist" gives `biling` if an argument has it.
    pub fn missing_names(&self, failure: &Failure<'_>) -> Vec<Str> {
        let Some(arguments) = failure.arguments else { return Vec::new() };
        let message = failure.message.split_whitespace().collect::<Vec<_>>().join(" ");
        let own = self.names_of(failure.provider, failure.type_name, arguments);
        let mut names: Vec<Str> = Vec::new();
        for place in self.wording(failure.provider).flat_map(|entry| entry.missing_names.ranges(&message)) {
            let Some(name) = message.get(place).map(|name| name.trim_end_matches(['.', ',', ':'])) else { continue };
            let is_own = token(name).is_none_or(|name| own.contains(&name));
            if !is_own && has_argument(arguments, name) && !names.iter().any(|known| **known == *name) {
                names.push(name.into());
            }
        }
        names
    }
}

/// Whether a string in `arguments` is `name`, or a path that ends in it.
pub fn has_argument(arguments: &Value, name: &str) -> bool {
    let mut found = false;
    arguments.each_string(&mut |text| {
        found |= text.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with(['/', ':']));
    });
    found
}
