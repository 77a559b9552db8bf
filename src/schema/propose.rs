//! The value that a provider is asked to plan: the configuration, filled in from the prior object.
//!
//! All values here are unmarked.

use std::collections::HashMap;

use super::walk::{Member, children};
use super::{Attribute, Block, NestedBlock, Nesting};
use crate::value::{Data, Type, Value};

/// What there is to fill computed attributes from.
#[derive(Clone, Copy)]
enum Prior<'a> {
    Absent,
    Known(&'a Value),
    Unknown,
}

impl<'a> Prior<'a> {
    fn of(value: Option<&'a Value>) -> Self {
        match value {
            Some(value) if !value.is_known() => Self::Unknown,
            Some(value) if !value.is_null() => Self::Known(value),
            _ => Self::Absent,
        }
    }

    fn part(self, pick: impl FnOnce(&'a Value) -> Option<&'a Value>) -> Self {
        match self {
            Self::Known(value) => Self::of(pick(value)),
            other => other,
        }
    }
}

impl Block {
    /// The configuration, with the prior value wherever a computed attribute is not set. `prior` may be null.
    pub fn propose(&self, prior: &Value, config: &Value) -> Value {
        if config.is_null() || !config.is_known() {
            return prior.clone();
        }
        self.fill(Prior::of(Some(prior)), config)
    }

    /// What a postponed read is planned to give: the configuration, with computed attributes unknown.
    pub fn propose_read(&self, config: &Value) -> Value {
        self.fill(Prior::Unknown, config)
    }

    fn fill(&self, prior: Prior, config: &Value) -> Value {
        if matches!(prior, Prior::Absent) {
            return config.clone();
        }
        self.map_members(config, |name, member, config| {
            let prior = prior.part(|object| object.get(name));
            match (member, prior) {
                (Member::Blocks(nested), _) => nested.fill(prior, config),
                (Member::Attribute(attribute), _) if !(attribute.computed && config.is_null()) => {
                    attribute.nested.as_ref().map_or_else(|| config.clone(), |nested| nested.fill(prior, config))
                }
                (Member::Attribute(attribute), Prior::Unknown) => Value::unknown(attribute.ty.clone()),
                // What an earlier configuration set, and this one does not, is being taken away.
                (Member::Attribute(attribute), Prior::Known(value)) if !attribute.was_configured(value) => {
                    value.clone()
                }
                _ => config.clone(),
            }
        })
    }

    /// Whether `prior` differs from `config` only in what the provider could have computed.
    fn could_become(&self, config: &Value, prior: &Value) -> bool {
        prior.fields().into_iter().flat_map(|fields| fields.iter()).all(|(name, prior)| {
            let Some(config) = config.get(name) else { return false };
            if config == prior {
                return true;
            }
            if matches!(config.data(), Data::Set(..) | Data::Null(Type::Set(_)) | Data::Unknown(Type::Set(_), _)) {
                return false;
            }
            match self.nested(name) {
                Some(nested) if nested.nesting.is_single() => nested.block.could_become(config, prior),
                Some(nested) => children(prior).all(|(step, prior)| {
                    config.child(&step).is_some_and(|config| nested.block.could_become(config, prior))
                }),
                None => config.is_null() && self.attributes.get(name).is_some_and(|attribute| attribute.computed),
            }
        })
    }

    /// The attributes in which an object must equal the configuration that it came from.
    fn fingerprint<'a>(&self, object: &'a Value) -> Vec<Option<&'a Value>> {
        let fixed = self.attributes.iter().filter(|(_, attribute)| !attribute.computed && attribute.nested.is_none());
        fixed.map(|(name, _)| object.get(name)).collect()
    }
}

impl NestedBlock {
    fn fill(&self, prior: Prior, config: &Value) -> Value {
        match (self.nesting, prior) {
            (_, Prior::Absent) | (Nesting::Map | Nesting::Set, Prior::Unknown) => config.clone(),
            (Nesting::Single | Nesting::Group, _) => self.block.fill(prior, config),
            (Nesting::List | Nesting::Map, _) => {
                config.map_children(|step, each| self.block.fill(prior.part(|all| all.child(&step)), each))
            }
            (Nesting::Set, Prior::Known(prior)) => self.fill_set(prior, config),
        }
    }

    /// Elements of a set have no keys, so each takes the first prior element that it could have become.
    fn fill_set(&self, prior: &Value, config: &Value) -> Value {
        let mut unclaimed: HashMap<_, Vec<&Value>> = HashMap::new();
        for each in prior.items().unwrap_or_default() {
            unclaimed.entry(self.block.fingerprint(each)).or_default().push(each);
        }
        let mut filled = config.items().unwrap_or_default().iter().map(|config| {
            let prior = unclaimed.get_mut(&self.block.fingerprint(config)).and_then(|candidates| {
                let found = candidates.iter().position(|prior| self.block.could_become(config, prior))?;
                Some(candidates.remove(found))
            });
            self.block.fill(Prior::of(prior), config)
        });
        config.map_children(|_, each| filled.next().unwrap_or_else(|| each.clone()))
    }

    fn holds_configured(&self, value: &Value) -> bool {
        let in_object = |object: &Value| {
            self.block.attributes.iter().any(|(name, attribute)| {
                object.get(name).filter(|value| !value.is_null()).is_some_and(|value| {
                    !attribute.computed || attribute.nested.as_ref().is_some_and(|each| each.holds_configured(value))
                })
            })
        };
        if self.nesting.is_single() { in_object(value) } else { children(value).any(|(_, each)| in_object(each)) }
    }
}

impl Attribute {
    /// Whether `value` has a nested attribute that only a configuration can set.
    fn was_configured(&self, value: &Value) -> bool {
        self.optional && self.nested.as_ref().is_some_and(|nested| nested.holds_configured(value))
    }
}
