//! Finds the names of objects in values and in error messages.
//!
//! A mention is a whole run of words, never a part of one. Names are kept as hashes, so they can be stored.

use std::ops::Range;

use super::entry::ProviderEntry;
use super::{Rules, packs};
use crate::address::ProviderSource;
use crate::value::Value;

/// A hash of a name's words. It is stored, so it must not change between releases.
pub type Token = u64;

/// Longer names are not looked for. An Azure id has about a dozen words.
const MOST_WORDS: usize = 16;

/// Longer texts are scripts and certificates, not names.
const LONGEST_TEXT: usize = 16 * 1024;

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

pub(super) fn is_word_part(letter: char) -> bool {
    letter.is_alphanumeric() || "-_.".contains(letter)
}

fn words(text: &str) -> Vec<&str> {
    let pieces = text.split(|letter| !is_word_part(letter));
    pieces.map(|piece| piece.trim_matches('.')).filter(|word| !word.is_empty()).collect()
}

fn extend(hash: u64, word: &str) -> u64 {
    word.bytes().chain([0]).fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME))
}

pub fn token(name: &str) -> Option<Token> {
    let words = words(name);
    (1..=MOST_WORDS).contains(&words.len()).then(|| words.into_iter().fold(FNV_OFFSET, extend))
}

impl Rules {
    /// The names by which others may know an object: `id`, `name`, and such as `function_name` of a `..._function`.
    pub fn name_texts<'v>(&self, provider: &ProviderSource, type_name: &str, object: &'v Value) -> Vec<&'v str> {
        let attributes = object.fields().into_iter().flat_map(|fields| fields.iter());
        let after_type = attributes.filter(|(name, _)| is_named_after(type_name, name)).map(|(_, value)| value);
        let listed = self.wording(provider).flat_map(|entry| &entry.name_attributes);
        let mut names = Vec::new();
        for value in listed.filter_map(|path| follow(object, path)).chain(after_type) {
            if let Some(name) = value.as_str().map(|name| &**name)
                && value.marks().is_empty()
                && !names.contains(&name)
            {
                names.push(name);
            }
        }
        names
    }

    /// Their tokens.
    pub fn names_of(&self, provider: &ProviderSource, type_name: &str, object: &Value) -> Vec<Token> {
        self.name_texts(provider, type_name, object).into_iter().filter_map(token).collect()
    }

    /// Calls `found` with the token of every name that the message could be mentioning.
    pub fn mentioned_in_error(&self, provider: &ProviderSource, message: &str, found: &mut impl FnMut(Token)) {
        let fixed: Vec<_> = self.wording(provider).flat_map(|entry| entry.fixed_phrases.ranges(message)).collect();
        in_text(message, &fixed, found);
    }

    /// Whether the argument describes its own object, and so is often equal to a neighbour's name by chance.
    pub fn is_label(&self, provider: &ProviderSource, argument: &str) -> bool {
        self.wording(provider).flat_map(|entry| &entry.label_arguments).any(|label| **label == *argument)
    }

    /// The entries that tell how a provider names things. They add up.
    pub(super) fn wording(&self, provider: &ProviderSource) -> impl Iterator<Item = &ProviderEntry> {
        let name = self.family(provider);
        let entries =
            [self.user.providers.get(name), packs::provider_entry(name), packs::any_provider().providers.get("*")];
        entries.into_iter().flatten()
    }
}

fn is_named_after(type_name: &str, attribute: &str) -> bool {
    let noun = ["_name", "_id", "_identifier"].iter().find_map(|suffix| attribute.strip_suffix(suffix));
    type_name.strip_suffix(noun.unwrap_or(attribute)).is_some_and(|rest| rest.ends_with('_'))
}

/// A block on the way stands for its first element.
fn follow<'v>(object: &'v Value, path: &str) -> Option<&'v Value> {
    path.split('.')
        .try_fold(object, |value, step| value.items().and_then(|items| items.first()).unwrap_or(value).get(step))
}

/// Calls `found` with the token of every run of words, but for those that lie wholly in the `fixed` parts of `text`.
fn in_text(text: &str, fixed: &[Range<usize>], found: &mut impl FnMut(Token)) {
    let words = words(&text[..text.floor_char_boundary(LONGEST_TEXT)]);
    let is_fixed = |word: &str| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        fixed.iter().any(|part| part.start <= start && start + word.len() <= part.end)
    };
    for start in 0..words.len() {
        let mut hash = FNV_OFFSET;
        let mut may_be_name = false;
        for word in words[start..].iter().take(MOST_WORDS) {
            hash = extend(hash, word);
            may_be_name = may_be_name || !is_fixed(word);
            if may_be_name {
                found(hash);
            }
        }
    }
}

pub fn mentioned_in_value(value: &Value, found: &mut impl FnMut(Token)) {
    if let Some(text) = value.as_str() {
        in_text(text, &[], found);
    }
    let parts = value.items().into_iter().flatten().chain(value.fields().into_iter().flat_map(|it| it.values()));
    parts.for_each(|part| mentioned_in_value(part, found));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_is_whole_words() {
        for (name, text, expected) in [
            ("vpc-12", "The vpc 'vpc-12' does not exist.", true),
            ("vpc-12", "It is vpc-12.", true),
            ("vpc-12", "vpc-123 does not exist", false),
            ("app", "shop-app is gone", false),
            ("app", "app.example.com", false),
            ("app", "arn:aws:iam::1:role/app", true),
            ("/aws/lambda/app", "log group /aws/lambda/app: not found", true),
            ("/aws/lambda/app", "/aws/ecs/app", false),
        ] {
            let mut seen = false;
            in_text(text, &[], &mut |found| seen |= Some(found) == token(name));
            assert_eq!(seen, expected, "{name} in {text}");
        }
    }

    #[test]
    fn an_object_is_not_named_by_what_it_refers_to() {
        let stream = Value::object([("name", "web".into()), ("log_group_name", "app".into())]);
        let names = |type_name| Rules::default().names_of(&ProviderSource::implied("x"), type_name, &stream);
        assert_eq!(names("x_log_stream"), [token("web").unwrap()]);
        assert_eq!(names("x_log_group").len(), 2);
    }
}
