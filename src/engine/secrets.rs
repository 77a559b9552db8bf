//! Keeps sensitive values out of text that others wrote, such as a provider's error that quotes one.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Str;
use crate::value::{Data, Value};

const MASK: &str = "(sensitive value)";

/// A shorter secret is masked only where it stands as a word, or it would riddle every message.
const MASKED_ANYWHERE_FROM: usize = 6;

/// One or two characters say nothing, and masking them in a known text would give them away.
const SHORTEST: usize = 3;

const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Default)]
pub struct Secrets {
    /// Most runs never redact anything, so values are only taken apart then.
    unsorted: RefCell<Vec<Value>>,
    texts: RefCell<Texts>,
}

#[derive(Default)]
struct Texts {
    all: HashSet<Str>,
    /// The lengths of the secrets that start with these bytes, so that a search does not cost a step for each secret.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
}

impl Texts {
    fn add(&mut self, text: Str) {
        if let Some(start) = text.as_bytes().first_chunk() {
            self.lengths.entry(*start).or_default().insert(text.len());
            self.all.insert(text);
        }
    }

    /// Every place where a secret stands in `text`, from left to right.
    fn find<'t>(&'t self, text: &'t str) -> impl Iterator<Item = Range<usize>> + 't {
        let starts = text.as_bytes().windows(SHORTEST).enumerate();
        let places = starts
            .flat_map(|(at, start)| self.lengths.get(start).into_iter().flatten().map(move |length| at..at + length));
        places.filter(|place| text.get(place.clone()).is_some_and(|part| self.all.contains(part)))
    }
}

impl Secrets {
    pub fn learn(&self, value: &Value) {
        if !value.marks_deep().is_empty() {
            self.unsorted.borrow_mut().push(value.clone());
        }
    }

    fn texts(&self) -> std::cell::Ref<'_, Texts> {
        for value in self.unsorted.take() {
            collect(&value, false, &mut self.texts.borrow_mut());
        }
        self.texts.borrow()
    }

    pub fn redact(&self, text: &str) -> String {
        let texts = self.texts();
        let masked = texts.find(text).filter(|range| range.len() >= MASKED_ANYWHERE_FROM || stands_alone(text, range));
        let (mut redacted, mut done) = (String::new(), 0);
        for range in masked {
            if range.start >= done {
                redacted.extend([&text[done..range.start], MASK]);
            }
            done = done.max(range.end);
        }
        redacted + &text[done..]
    }

    /// Masks a text that is itself a secret. Cheap enough for every id.
    pub fn redact_whole(&self, text: &Str) -> Str {
        if self.texts().all.contains(text) { MASK.into() } else { text.clone() }
    }
}

fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let neighbours = [text[..range.start].chars().next_back(), text[range.end..].chars().next()];
    !neighbours.into_iter().flatten().any(char::is_alphanumeric)
}

/// Adds each marked text in `value`, also in the spellings that messages give it.
fn collect(value: &Value, inside_marked: bool, texts: &mut Texts) {
    let marked = inside_marked || !value.marks().is_empty();
    if !marked && value.marks_deep().is_empty() {
        return;
    }
    let text = match value.data() {
        Data::String(text) => text.to_string(),
        Data::Number(number) => number.to_string(),
        _ => {
            let parts =
                value.items().into_iter().flatten().chain(value.fields().into_iter().flat_map(|it| it.values()));
            return parts.for_each(|part| collect(part, marked, texts));
        }
    };
    let quoted = serde_json::Value::from(text.as_str()).to_string();
    let in_url = utf8_percent_encode(&text, ESCAPED_IN_URLS).to_string();
    let lines = text.lines().map(str::trim).filter(|line| line.len() >= MASKED_ANYWHERE_FROM);
    let spellings = [text.trim(), &quoted[1..quoted.len() - 1], &in_url, &in_url.replace("%20", "+")].map(Str::from);
    spellings.into_iter().chain(lines.map(Str::from)).for_each(|spelling| texts.add(spelling));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Marks;

    #[test]
    fn secrets_are_masked_in_the_spellings_that_errors_use() {
        for (secret, message, expected) in [
            ("hunter2", "bad password hunter2.", "bad password (sensitive value)."),
            ("a\"b c/d1", r#"got "a\"b c/d1""#, r#"got "(sensitive value)""#),
            ("a b/c&d", "GET /?p=a+b%2Fc%26d", "GET /?p=(sensitive value)"),
            ("first line\nsecond line", "near: second line", "near: (sensitive value)"),
            ("pin", "the pin is spinning", "the (sensitive value) is spinning"),
            ("a", "a cat", "a cat"),
        ] {
            let secrets = Secrets::default();
            secrets.learn(&Value::object([
                ("open", "cat".into()),
                ("shut", Value::from(secret).marked(Marks::SENSITIVE)),
            ]));
            assert_eq!(secrets.redact(message), expected);
        }
    }
}
