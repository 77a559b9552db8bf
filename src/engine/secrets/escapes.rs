//! Undoes the escapes in a text, so that a secret is found however its writer chose to quote it.
//!
//! Escaping the secret instead would not do: writers differ in which characters they escape, and how.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Enough for a form (`+`, then `%`) in a request that a JSON log record quotes.
const MOST_LAYERS: usize = 3;

/// Gives what one escape stands for.
type Unescape = fn(&str) -> Option<Vec<u8>>;

/// Each pattern matches only ASCII.
static ESCAPES: LazyLock<[(Regex, Unescape); 5]> = LazyLock::new(|| {
    let escapes: [(&str, Unescape); 5] = [
        (
            r"\\(u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|U[[:xdigit:]]{8}|[!-~])",
            backslash,
        ),
        (r"%[[:xdigit:]]{2}", |escape| hex::decode(&escape[1..]).ok()),
        (r"\+", |_| Some(b" ".into())),
        (r"&(#[0-9]+|#x[[:xdigit:]]+|amp|lt|gt|quot|apos);", entity),
        (r"''", |_| Some(b"'".into())),
    ];
    escapes.map(|(pattern, unescape)| (Regex::new(pattern).expect("the pattern is valid"), unescape))
});

/// A text with some layers of escapes undone.
pub struct Reading {
    pub bytes: Vec<u8>,
    /// For each byte, and for the end, where it starts in the text as it was written.
    origins: Vec<usize>,
}

/// The text as it is, and every different way to read it.
pub fn readings(text: &str) -> Vec<Reading> {
    let mut all = vec![Reading { bytes: text.into(), origins: (0..=text.len()).collect() }];
    let mut newest = 0..1;
    for _ in 0..MOST_LAYERS {
        for index in newest.clone() {
            for (pattern, unescape) in &*ESCAPES {
                let next = all[index].without(pattern, *unescape);
                all.extend(next.filter(|next| all.iter().all(|earlier| earlier.bytes != next.bytes)));
            }
        }
        newest = newest.end..all.len();
    }
    all
}

impl Reading {
    pub fn origin_of(&self, place: Range<usize>) -> Range<usize> {
        self.origins[place.start]..self.origins[place.end]
    }

    /// `None` if there is no such escape.
    fn without(&self, pattern: &Regex, unescape: Unescape) -> Option<Self> {
        let mut escapes = pattern.find_iter(&self.bytes).peekable();
        escapes.peek()?;
        let (mut bytes, mut origins, mut done) = (Vec::new(), Vec::new(), 0);
        for escape in escapes {
            let Some(meant) = str::from_utf8(escape.as_bytes()).ok().and_then(unescape) else { continue };
            bytes.extend(self.bytes[done..escape.start()].iter().chain(&meant));
            origins.extend(&self.origins[done..escape.start()]);
            origins.resize(bytes.len(), self.origins[escape.start()]);
            done = escape.end();
        }
        bytes.extend(&self.bytes[done..]);
        origins.extend(&self.origins[done..]);
        Some(Self { bytes, origins })
    }
}

/// As JSON, Go and Python write them.
fn backslash(escape: &str) -> Option<Vec<u8>> {
    match escape[1..].split_at(1) {
        ("a", "") => Some(b"\x07".into()),
        ("v", "") => Some(b"\x0b".into()),
        ("b" | "f" | "n" | "r" | "t" | "u", _) => {
            serde_json::from_str::<String>(&format!("\"{escape}\"")).ok().map(String::into_bytes)
        }
        (itself, "") => Some(itself.into()),
        ("x", digits) => hex::decode(digits).ok(),
        (_, digits) => character(digits, 16),
    }
}

/// As XML and HTML write them.
fn entity(escape: &str) -> Option<Vec<u8>> {
    match escape.trim_matches(['&', '#', ';']) {
        "amp" => Some(b"&".into()),
        "lt" => Some(b"<".into()),
        "gt" => Some(b">".into()),
        "quot" => Some(b"\"".into()),
        "apos" => Some(b"'".into()),
        number => number.strip_prefix('x').map_or_else(|| character(number, 10), |digits| character(digits, 16)),
    }
}

fn character(digits: &str, radix: u32) -> Option<Vec<u8>> {
    Some(char::from_u32(u32::from_str_radix(digits, radix).ok()?)?.to_string().into_bytes())
}
