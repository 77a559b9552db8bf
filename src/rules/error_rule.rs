//! `retry` and `doubt` blocks: which errors they match, and what they say of them.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::document::Origin;
use super::reader::Reader;
use super::selector::CallSelector;
use super::{Class, Failure};
use crate::Str;
use crate::diagnostic::Span;
use crate::scheduler::{Pacing, Reason};

pub const CLASSES: [(&str, Class); 5] = [
    ("propagating", Class::Retry(Reason::Propagating)),
    ("blocked", Class::Retry(Reason::Blocked)),
    ("throttled", Class::Retry(Reason::Throttled)),
    ("transient", Class::Retry(Reason::Transient)),
    ("permanent", Class::Permanent),
];

pub struct ErrorRule {
    pub name: Str,
    pub matcher: Matcher,
    pub class: Class,
    /// Beats every other rule, and the marker.
    pub never: bool,
    pub needs_suspect: bool,
    pub leaves_doubt: Option<bool>,
    pub already_exists: bool,
    pub recreate: bool,
    pub pacing: Pacing,
}

impl ErrorRule {
    pub fn read(label: &str, reader: &mut Reader<'_>, origin: Origin) -> Self {
        let never = reader.flag("never").unwrap_or(false);
        if !never {
            reader.require("error_message_regex");
        }
        let class = reader.choice("class", &CLASSES);
        let pacing = Pacing { grace: reader.seconds("grace_seconds"), ..reader.pacing() };
        let mut contradiction = |detail| reader.refuse(reader.span(), "Contradictory rule", detail);
        if never && matches!(class, Some(Class::Retry(_))) {
            contradiction("A rule with never = true cannot have a class that is retried.");
        }
        if (never || class == Some(Class::Permanent)) && pacing != Pacing::default() {
            contradiction("This rule never retries, so it cannot set attempts, intervals, patience or grace.");
        }
        Self {
            name: match origin {
                Origin::User => format!("{label} ({})", reader.span()).into(),
                Origin::Pack => {
                    let pack = reader.span().source.name.split('/').next().unwrap_or_default();
                    format!("{label} (built-in {pack} pack)").into()
                }
            },
            matcher: Matcher::read(reader, origin),
            class: if never { Class::Permanent } else { class.unwrap_or(Class::Retry(Reason::Propagating)) },
            never,
            needs_suspect: reader.flag("needs_suspect").unwrap_or(false),
            leaves_doubt: reader.flag("leaves_doubt"),
            already_exists: reader.flag("already_exists").unwrap_or(false),
            recreate: reader.flag("recreate").unwrap_or(false),
            pacing,
        }
    }
}

pub struct Matcher {
    calls: CallSelector,
    wanted: Patterns,
    unwanted: Patterns,
}

impl Matcher {
    pub fn read(reader: &mut Reader<'_>, origin: Origin) -> Self {
        Self {
            calls: CallSelector::read(reader),
            wanted: Patterns::read("error_message_regex", reader, origin),
            unwanted: Patterns::read("unless_regex", reader, origin),
        }
    }

    pub fn matches(&self, failure: &Failure<'_>) -> bool {
        self.calls.selects(failure)
            && (self.wanted.texts.is_empty() || self.wanted.match_in(failure.message))
            && !self.unwanted.match_in(failure.message)
    }

    #[cfg(test)]
    pub fn compile(&self) {
        self.wanted.match_in("");
        self.unwanted.match_in("");
    }
}

/// The user's are compiled at once, to report mistakes. A pack's wait until an error needs them.
#[derive(Clone)]
pub struct Patterns {
    texts: Vec<Str>,
    compiled: OnceLock<RegexSet>,
    /// Each by itself, to tell where it matches.
    each: OnceLock<Vec<Regex>>,
}

impl Patterns {
    pub fn read(name: &'static str, reader: &mut Reader<'_>, origin: Origin) -> Self {
        let (texts, spans): (Vec<Str>, Vec<&Span>) = reader.texts(name).into_iter().unzip();
        let mut compiled = OnceLock::new();
        if let (Origin::User, Some(&first)) = (origin, spans.first()) {
            match compile(&texts, origin) {
                Ok(set) => compiled = set.into(),
                Err(error) => {
                    let is_wrong = |text: &Str| compile(std::slice::from_ref(text), origin).is_err();
                    let span = texts.iter().zip(spans).find(|(text, _)| is_wrong(text)).map_or(first, |(_, span)| span);
                    reader.refuse(span, "Invalid regular expression", error.to_string());
                }
            }
        }
        Self { texts, compiled, each: OnceLock::new() }
    }

    /// Where the patterns match, or where their first groups do. Here case counts.
    pub fn ranges(&self, message: &str) -> Vec<Range<usize>> {
        let build = |text: &Str| {
            let with = |unicode| RegexBuilder::new(text).unicode(unicode).build();
            with(false).or_else(|_| with(true)).ok()
        };
        let each = self.each.get_or_init(|| self.texts.iter().filter_map(build).collect());
        let matches = each.iter().flat_map(|pattern| pattern.captures_iter(message.as_bytes()));
        matches.filter_map(|groups| Some(groups.get(1).or(groups.get(0))?.range())).collect()
    }

    pub fn match_in(&self, message: &str) -> bool {
        let lazily = || compile(&self.texts, Origin::Pack).expect("a test compiles every built-in pattern");
        !self.texts.is_empty() && self.compiled.get_or_init(lazily).is_match(message.as_bytes())
    }
}

/// The packs are ASCII, which compiles several times faster.
fn compile(patterns: &[Str], origin: Origin) -> Result<RegexSet, regex::Error> {
    RegexSetBuilder::new(patterns).case_insensitive(true).unicode(origin == Origin::User).build()
}
