//! `ignore_changes`: puts prior values back into a configuration. All values here are unmarked.

use super::Block;
use crate::value::{Data, Path, Step, Type, Value};

impl Block {
    /// `config` with the prior values at `paths`, or with `None` at all that can be configured, as `ignore_changes` asks.
    pub fn ignore_changes(&self, prior: &Value, config: &Value, paths: Option<&[Path]>) -> Value {
        if prior.is_null() || config.is_null() {
            return config.clone();
        }
        let Some(paths) = paths else {
            return self.rewrite(prior, &|_| true, &|attribute, value| {
                if attribute.is_read_only() { Value::null(value.ty()) } else { value }
            });
        };
        paths.iter().fold(config.clone(), |config, path| restore(prior, &config, &path.0))
    }
}

/// A path that one of the two values lacks changes nothing, except that its last step may add or drop a key of a map.
fn restore(prior: &Value, config: &Value, steps: &[Step]) -> Value {
    match (steps, config.data()) {
        // As in OpenTofu, a map whose keys are not known yet is left for the provider to plan.
        ([] | [Step::Key(_)], Data::Unknown(Type::Map(_), _)) => config.clone(),
        ([Step::Key(key)], Data::Map(element, _)) => restore_key(prior, config, element, key),
        ([Step::Key(key)], Data::Null(Type::Map(element))) => restore_key(prior, config, element, key),
        ([] | [Step::Key(_)], _) => prior.clone(),
        ([step @ Step::Attribute(_), rest @ ..], Data::Object(_))
        | ([step @ Step::Key(_), rest @ ..], Data::Map(..))
        | ([step @ Step::Index(_), rest @ ..], Data::List(..) | Data::Tuple(_)) => {
            let Some(prior) = prior.child(step) else { return config.clone() };
            config.map_children(|each, value| if each == *step { restore(prior, value, rest) } else { value.clone() })
        }
        _ => config.clone(),
    }
}

fn restore_key(prior: &Value, config: &Value, element: &Type, key: &crate::Str) -> Value {
    // The type of a dynamic attribute may have changed since.
    let kept = prior.get(key).and_then(|value| value.convert(element).ok());
    if config.is_null() && kept.is_none() {
        return config.clone();
    }
    let others = config.fields().into_iter().flat_map(|fields| fields.iter()).filter(|(each, _)| each != key);
    Value::map(element.clone(), others.cloned().chain(kept.map(|value| (key.clone(), value))))
}
