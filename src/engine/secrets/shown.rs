//! The texts that the user is shown in clear. A secret that is a part of one is no secret where it stands in that text.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::address::InstanceAddr;
use crate::value::{Data, Value};

/// Something that is shown, before it has been taken apart.
pub enum Sight {
    /// All of it that is not marked.
    Value(Value),
    /// A plan shows what differs, and the id and the name.
    Change { address: InstanceAddr, before: Value, after: Value },
}

#[derive(Default)]
pub struct Shown {
    /// Most runs never mask anything, so these are only taken apart then.
    unsorted: Vec<Sight>,
    texts: BTreeSet<String>,
    /// For each secret that has been met, the texts that hold it, by how much of them stands before and after it.
    holders: HashMap<Vec<u8>, BTreeSet<(usize, usize)>>,
}

impl Shown {
    pub fn add(&mut self, sight: Sight) {
        self.unsorted.push(sight);
    }

    /// Whether the secret at `place` in `bytes` stands there as a part of a text that is shown, or is one.
    pub fn covers(&mut self, bytes: &[u8], place: &Range<usize>) -> bool {
        self.sort();
        let Ok(secret) = str::from_utf8(&bytes[place.clone()]) else { return false };
        let texts = &self.texts;
        let margins = self.holders.entry(secret.into()).or_insert_with(|| {
            let places = texts.iter().flat_map(|text| text.match_indices(secret).map(|(at, _)| (at, text.len() - at)));
            places.map(|(before, rest)| (before, rest - secret.len())).collect()
        });
        margins.iter().any(|&(before, after)| {
            let around = place.start.checked_sub(before).and_then(|start| bytes.get(start..place.end + after));
            around.and_then(|around| str::from_utf8(around).ok()).is_some_and(|around| texts.contains(around))
        })
    }

    fn sort(&mut self) {
        for sight in std::mem::take(&mut self.unsorted) {
            self.holders.clear();
            match sight {
                Sight::Value(value) => self.collect(&value, None),
                Sight::Change { address, before, after } => {
                    self.texts.insert(address.to_string());
                    for (one, other) in [(&before, &after), (&after, &before)] {
                        self.collect(one, Some(other));
                        for label in ["id", "name"].into_iter().filter_map(|name| one.get(name)) {
                            if one.marks().is_empty() {
                                self.collect(label, None);
                            }
                        }
                    }
                }
            }
        }
    }

    /// Adds the plain texts of `value` that differ from `other`. A diff hides both sides if either is marked.
    fn collect(&mut self, value: &Value, other: Option<&Value>) {
        if !value.marks().is_empty() || other.is_some_and(|other| other == value || !other.marks().is_empty()) {
            return;
        }
        match value.data() {
            Data::String(text) => drop(self.texts.insert(text.to_string())),
            Data::Number(number) => drop(self.texts.insert(number.to_string())),
            _ => {
                for (name, part) in value.fields().into_iter().flat_map(|fields| fields.iter()) {
                    self.collect(part, other.and_then(|other| other.get(name)));
                }
                for (index, part) in value.items().into_iter().flatten().enumerate() {
                    self.collect(part, other.and_then(|other| other.items()?.get(index)));
                }
            }
        }
    }
}
