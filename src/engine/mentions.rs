//! Finds the names of objects in values and in error messages.
//!
//! A mention is a whole run of words, never a part of one. Names are kept as hashes, so they can be stored.

use crate::value::Value;

/// A hash of a name's words. It is stored, so it must not change between releases.
pub type Token = u64;

/// Longer names are not looked for. An Azure id has about a dozen words.
const MOST_WORDS: usize = 16;

/// Longer texts are scripts and certificates, not names.
const LONGEST_TEXT: usize = 16 * 1024;

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

/// Attributes that name their own object, whatever its type.
const OWN_NAMES: [&str; 8] = ["id", "name", "arn", "self_link", "identifier", "url", "email", "filename"];

fn words(text: &str) -> Vec<&str> {
    let pieces = text.split(|c: char| !(c.is_alphanumeric() || "-_.".contains(c)));
    pieces.map(|piece| piece.trim_matches('.')).filter(|word| !word.is_empty()).collect()
}

fn extend(hash: u64, word: &str) -> u64 {
    word.bytes().chain([0]).fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME))
}

pub fn token(name: &str) -> Option<Token> {
    let words = words(name);
    (1..=MOST_WORDS).contains(&words.len()).then(|| words.into_iter().fold(FNV_OFFSET, extend))
}

/// The names by which others may know an object: `id`, `name`, and such as `function_name` of a `..._function`.
pub fn names(type_name: &str, object: &Value) -> Vec<Token> {
    let names_itself = |attribute: &str| {
        let noun = ["_name", "_id", "_identifier"]
            .iter()
            .find_map(|suffix| attribute.strip_suffix(suffix))
            .unwrap_or(attribute);
        OWN_NAMES.contains(&attribute) || type_name.strip_suffix(noun).is_some_and(|rest| rest.ends_with('_'))
    };
    let attributes = object.fields().into_iter().flat_map(|fields| fields.iter());
    let own = attributes.filter(|(attribute, value)| names_itself(attribute) && value.marks().is_empty());
    let metadata = object.get("metadata").and_then(|it| it.items()?.first()?.get("name"));
    own.map(|(_, value)| value).chain(metadata).filter_map(|value| token(value.as_str()?)).collect()
}

/// Calls `found` with the token of every name that `text` could be mentioning.
pub fn in_text(text: &str, found: &mut impl FnMut(Token)) {
    let words = words(&text[..text.floor_char_boundary(LONGEST_TEXT)]);
    for start in 0..words.len() {
        words[start..].iter().take(MOST_WORDS).fold(FNV_OFFSET, |hash, word| {
            let hash = extend(hash, word);
            found(hash);
            hash
        });
    }
}

pub fn in_value(value: &Value, found: &mut impl FnMut(Token)) {
    if let Some(text) = value.as_str() {
        in_text(text, found);
    }
    let parts = value.items().into_iter().flatten().chain(value.fields().into_iter().flat_map(|it| it.values()));
    parts.for_each(|part| in_value(part, found));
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
            in_text(text, &mut |found| seen |= Some(found) == token(name));
            assert_eq!(seen, expected, "{name} in {text}");
        }
    }

    #[test]
    fn an_object_is_not_named_by_what_it_refers_to() {
        let stream = Value::object([("name", "web".into()), ("log_group_name", "app".into())]);
        assert_eq!(names("x_log_stream", &stream), [token("web").unwrap()]);
        assert_eq!(names("x_log_group", &stream).len(), 2);
    }
}
