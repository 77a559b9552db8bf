//! Keeps sensitive values out of text that others wrote, such as a provider's error or log record that quotes one.

mod escapes;
mod shown;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};

use self::shown::{Shown, Sight};
use crate::Str;
use crate::plan::{Action, Plan};
use crate::value::{Data, Value};

const MASK: &str = "(sensitive value)";

/// A shorter secret is masked only where it stands as a word, or it would riddle every message.
const MASKED_ANYWHERE_FROM: usize = 6;

/// One or two characters say nothing, and masking them in a known text would give them away.
const SHORTEST: usize = 3;

static OF_PROCESS: OnceLock<Secrets> = OnceLock::new();

#[derive(Default)]
pub struct Secrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// Most runs never redact anything, so values are only taken apart then.
    unsorted: Vec<Value>,
    texts: HashSet<Str>,
    /// The lengths of the texts that start with these bytes, so that a search does not cost a step for each secret.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
    shown: Shown,
    has_seen_a_plan: bool,
}

impl Secrets {
    /// What every engine in this process learns from the first call on. It is for the log, which they all share.
    pub fn of_process() -> &'static Self {
        OF_PROCESS.get_or_init(Self::default)
    }

    pub fn learn(&self, value: &Value) {
        if !value.marks_deep().is_empty() {
            for secrets in [self].into_iter().chain(OF_PROCESS.get()) {
                secrets.lock().unsorted.push(value.clone());
            }
        }
    }

    /// What the plan prints in clear is not masked elsewhere, although a secret may happen to be a part of it.
    pub fn learn_what_is_shown(&self, plan: &Plan) {
        let mut known = self.lock();
        known.has_seen_a_plan = true;
        for change in plan.changes.iter().filter(|change| !matches!(change.action, Action::NoOp | Action::Forget)) {
            let (address, before, after) = (change.address.clone(), change.before.clone(), change.after.clone());
            known.shown.add(Sight::Change { address, before, after });
        }
    }

    pub fn has_seen_a_plan(&self) -> bool {
        self.lock().has_seen_a_plan
    }

    /// Nor are the parts of `value` that have no mark.
    pub fn learn_plain(&self, value: Value) {
        self.lock().shown.add(Sight::Value(value));
    }

    pub fn redact(&self, text: &str) -> String {
        self.mask(text, true)
    }

    /// Masks also within what the plan shows, for a reader who is not given the plan.
    pub fn redact_all(&self, text: &str) -> String {
        self.mask(text, false)
    }

    fn mask(&self, text: &str, spares_shown: bool) -> String {
        let mut known = self.sorted();
        if known.texts.is_empty() {
            return text.into();
        }
        let (mut places, mut in_clear) = (Vec::new(), HashSet::new());
        for reading in escapes::readings(text) {
            for place in known.find(&reading.bytes).collect::<Vec<_>>() {
                if spares_shown && known.shown.covers(&reading.bytes, &place) {
                    in_clear.insert(reading.origin_of(place));
                } else {
                    places.push(reading.origin_of(place));
                }
            }
        }
        // Only one reading may show the text around it as it was shown.
        places.retain(|place| !in_clear.contains(place));
        places.sort_by_key(|place| place.start);
        let (mut redacted, mut done) = (String::new(), 0);
        for place in places {
            if place.start >= done {
                redacted.extend([&text[done..place.start], MASK]);
            }
            done = done.max(place.end);
        }
        redacted + &text[done..]
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sorted(&self) -> MutexGuard<'_, Known> {
        let mut known = self.lock();
        for value in std::mem::take(&mut known.unsorted) {
            known.collect(&value, false);
        }
        known
    }
}

impl Known {
    /// Adds each marked text in `value`: whole, line by line, and in base64.
    fn collect(&mut self, value: &Value, inside_marked: bool) {
        let marked = inside_marked || !value.marks().is_empty();
        if !marked && value.marks_deep().is_empty() {
            return;
        }
        let text = match value.data() {
            Data::String(text) => text.to_string(),
            Data::Number(number) => number.to_string(),
            _ => {
                let fields = value.fields().into_iter().flat_map(|fields| fields.values());
                return value.items().into_iter().flatten().chain(fields).for_each(|part| self.collect(part, marked));
            }
        };
        self.add(text.trim());
        text.lines().map(str::trim).filter(|line| line.len() >= MASKED_ANYWHERE_FROM).for_each(|line| self.add(line));
        if text.len() >= MASKED_ANYWHERE_FROM {
            in_base64(text.as_bytes()).iter().for_each(|spelling| self.add(spelling));
        }
    }

    fn add(&mut self, text: &str) {
        if let Some(start) = text.as_bytes().first_chunk() {
            self.lengths.entry(*start).or_default().insert(text.len());
            self.texts.insert(text.into());
        }
    }

    /// Every place in `bytes` that is to be masked.
    fn find(&self, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let starts = bytes.windows(SHORTEST).enumerate();
        let places = starts
            .flat_map(|(at, start)| self.lengths.get(start).into_iter().flatten().map(move |length| at..at + length));
        places.filter(move |place| {
            let part = bytes.get(place.clone()).and_then(|part| str::from_utf8(part).ok());
            part.is_some_and(|part| self.texts.contains(part))
                && (place.len() >= MASKED_ANYWHERE_FROM || stands_alone(bytes, place))
        })
    }
}

fn stands_alone(bytes: &[u8], place: &Range<usize>) -> bool {
    ![bytes[..place.start].last(), bytes.get(place.end)].into_iter().flatten().any(u8::is_ascii_alphanumeric)
}

/// The secret encoded alone, and the digits that it alone decides wherever it falls in a longer encoded text.
fn in_base64(secret: &[u8]) -> Vec<String> {
    let mut spellings = vec![BASE64_STANDARD.encode(secret)];
    for offset in 0..3 {
        let shifted = [&[0; 2][..offset], secret].concat();
        // A byte has eight bits and a digit six.
        let own_digits = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
        for alphabet in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            spellings.push(alphabet.encode(&shifted)[own_digits.clone()].into());
        }
    }
    spellings
}
