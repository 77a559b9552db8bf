//! Tells whether an object that was found is what a create from a configuration would have left.

use super::diff::{Wanted, same};
use super::{CallError, Client};
use crate::Str;
use crate::provider::Remote;
use crate::value::{Data, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FoundBy {
    /// The name that the create asked for.
    Name,
    /// Only its arguments speak for it, so it must have each that a read can show.
    Search,
}

impl Client<'_> {
    /// The arguments in which `found` differs, as far as the provider can tell.
    pub async fn mismatches(&self, found: &Remote, config: &Value, by: FoundBy) -> Result<Vec<Str>, CallError> {
        let is_secret = |name: &str| self.schema.block.attributes.get(name).is_some_and(|it| it.sensitive);
        let differs = |name: &Str, found: &Value, planned: &Value, config: &Value| {
            let has = |object: &Value| object.get(name).is_some_and(is_telling);
            let lacks = || !has(found) && has(config) && has(planned);
            differs(name, found, planned, config) || (by == FoundBy::Search && !is_secret(name) && lacks())
        };
        let diff = self.diff(found, &Wanted::exactly(config)).await?;
        if diff.action.is_replace() {
            // Even if the cause is only that a read cannot see the argument: the next apply would delete the object.
            let paths = diff.replace_paths.iter().map(ToString::to_string);
            return Ok(paths.map(|path| path.trim_start_matches('.').into()).collect());
        }
        let planned = &diff.planned.value;
        let fields = || found.value.fields().into_iter().flat_map(|fields| fields.iter());
        let mut names: Vec<Str> = fields().map(|(name, _)| name.clone()).collect();
        names.retain(|name| differs(name, &found.value, planned, config));
        if names.is_empty() {
            return Ok(names);
        }
        // An import gives a default for what only the provider keeps, such as `force_destroy`. A read leaves those as
        // it is told, and corrects the rest.
        let told = Value::object(fields().map(|(name, value)| {
            (name.clone(), planned.get(name).filter(|_| names.contains(name)).unwrap_or(value).clone())
        }));
        let read = self.refresh(&Remote { value: told, ..found.clone() }).await?.value;
        names.retain(|name| read.is_null() || differs(name, &read, planned, config));
        Ok(names)
    }
}

/// A missing text or number does not count, since providers cannot read a password back, nor does a zero or a false
/// that `config` leaves out.
pub(super) fn differs(name: &str, found: &Value, planned: &Value, config: &Value) -> bool {
    let Some((found, planned)) = found.get(name).zip(planned.get(name)) else { return false };
    let says_something = match config.get(name).filter(|value| !is_empty(value)).map(Value::data) {
        Some(Data::List(..) | Data::Set(..) | Data::Map(..)) => true,
        Some(_) => !is_empty(found),
        None => is_telling(found),
    };
    says_something && planned.is_wholly_known() && !same(found, planned)
}

fn is_telling(value: &Value) -> bool {
    !is_empty(value) && !is_zero(value)
}

pub fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_str().is_some_and(|text| text.is_empty())
        || value.items().is_some_and(<[_]>::is_empty)
        || value.fields().is_some_and(|fields| fields.is_empty())
}

pub fn is_zero(value: &Value) -> bool {
    value.as_bool() == Some(false) || value.as_number().is_some_and(|number| number.to_i64() == Some(0))
}
