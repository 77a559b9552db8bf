//! Takes the user's names out of an error message, so that the packs read only the cloud's own words.
//!
//! Invariant: a word is judged by where it stands. A role called `Throttling` is blanked where it is the role, and is
//! left where it is the error's code.

use std::collections::BTreeSet;
use std::ops::Range;

use super::mentions::is_word_part;
use super::{Failure, Rules};
use crate::value::{Data, Value};

/// Stands for a name. No rule looks for it.
const BLANK: &str = "x";

/// A shorter value, such as `a-b`, is too often a piece of something else.
const SHORTEST_DISTINCT: usize = 4;

/// Up to this many plain words may also be the cloud's, such as "does not exist".
const LONGEST_PHRASE: usize = 4;

/// A plain word is a name if it follows one of these, or a word of the resource type.
const BEFORE_A_NAME: [&str; 7] = ["name", "named", "called", "id", "exist:", "exists:", "found:"];

/// It is also a name if it is the subject of one of these.
const AFTER_A_NAME: [&str; 6] = [" already ", " does ", " is ", " was ", " has ", " cannot "];

impl Rules {
    pub(super) fn without_names(&self, failure: &Failure<'_>) -> String {
        let message = failure.message;
        let wording = || self.wording(failure.provider);
        let mut names: Vec<_> = wording().flat_map(|entry| entry.name_places.ranges(message)).collect();
        let mut texts = BTreeSet::new();
        if let Some(arguments) = failure.arguments {
            gather_texts(arguments, message.len(), &mut texts);
        }
        let lower_case = message.to_ascii_lowercase();
        for text in &texts {
            names.extend(places_of(text, failure, &lower_case));
        }

        let codes: Vec<_> = wording().flat_map(|entry| entry.code_places.ranges(message)).collect();
        let mut is_name = vec![false; message.len()];
        for name in names {
            if !codes.iter().any(|code| code.start <= name.start && name.end <= code.end) {
                is_name[name].fill(true);
            }
        }
        for phrase in wording().flat_map(|entry| entry.fixed_phrases.ranges(message)) {
            is_name[phrase].fill(false);
        }

        let mut blanked = String::new();
        for (at, letter) in message.char_indices() {
            if !is_name[at] {
                blanked.push(letter);
            } else if at == 0 || !is_name[at - 1] {
                blanked += BLANK;
            }
        }
        blanked
    }
}

/// Every string and every key of a map, with its whitespace as a message has it.
fn gather_texts(value: &Value, longest: usize, texts: &mut BTreeSet<String>) {
    let fields = value.fields().into_iter().flat_map(|fields| fields.iter());
    // An object's keys are the schema's, and a map's are the user's.
    let keys = fields.clone().map(|(key, _)| key).filter(|_| matches!(value.data(), Data::Map(..)));
    for text in value.as_str().into_iter().chain(keys) {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if (1..=longest).contains(&text.len()) {
            texts.insert(text);
        }
    }
    for part in value.items().into_iter().flatten().chain(fields.map(|(_, part)| part)) {
        gather_texts(part, longest, texts);
    }
}

/// Where the message has `text` as a name.
fn places_of(text: &str, failure: &Failure<'_>, lower_case: &str) -> Vec<Range<usize>> {
    let message = failure.message;
    let has_letters = text.len() >= SHORTEST_DISTINCT && text.contains(char::is_alphabetic);
    let is_compound = has_letters && text.contains(|letter: char| !letter.is_alphabetic() && letter != ' ');
    if is_compound && !text.contains(' ') {
        // Clouds change the case of a name, and build others from it: `rate-limit-` gives `rate-limit-2031`.
        let text = text.to_ascii_lowercase();
        let found = lower_case.match_indices(&text);
        return found.map(|(start, _)| whole_words(message, start..start + text.len())).collect();
    }
    let is_camel_case = text.as_bytes().windows(2).any(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase());
    let is_distinct = is_compound || is_camel_case || text.split(' ').count() > LONGEST_PHRASE;
    let found = message.match_indices(text).map(|(start, _)| start..start + text.len());
    found
        .filter(|place| whole_words(message, place.clone()) == *place)
        .filter(|place| is_distinct || stands_as_name(failure, place))
        .collect()
}

/// Widens a range to the words that it touches. A full stop at the end is no part of them.
fn whole_words(message: &str, range: Range<usize>) -> Range<usize> {
    let start = message[..range.start].trim_end_matches(is_word_part).len();
    let after = &message[range.end..];
    let rest = &after[..after.len() - after.trim_start_matches(is_word_part).len()];
    start..range.end + rest.trim_end_matches('.').len()
}

fn stands_as_name(failure: &Failure<'_>, place: &Range<usize>) -> bool {
    let (before, after) = (&failure.message[..place.start], &failure.message[place.end..]);
    let is_enclosed = before.ends_with(['"', '\'', '`', '(', '[']) && after.starts_with(['"', '\'', '`', ')', ']']);
    let is_in_path = before.ends_with('/') || after.starts_with('/');
    let previous = before.strip_suffix(' ').and_then(|rest| rest.rsplit(' ').next()).unwrap_or_default();
    let mut introductions = BEFORE_A_NAME.into_iter().chain(failure.type_name.split('_').skip(1));
    is_enclosed
        || is_in_path
        || introductions.any(|word| word.eq_ignore_ascii_case(previous))
        || AFTER_A_NAME.iter().any(|verb| after.starts_with(verb))
}
