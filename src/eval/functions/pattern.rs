//! Regular expressions in Go's syntax, rewritten for the `regex` crate.
//!
//! The two match alike but are spelt differently: in Go `\d`, `\w`, `\s` and `\b` are ASCII, classes do not nest, and
//! a brace that starts no repetition is a literal.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};

use super::arguments::check_size;
use super::{Failure, Result};
use crate::value::{Type, Value};

/// Go's limit on the count in `a{n}`.
const MAX_REPEAT: usize = 1000;

/// Enough for a Unicode class repeated `MAX_REPEAT` times.
const MAX_COMPILED_BYTES: usize = 128 << 20;

/// Compiling costs far more than matching, and each instance of a block uses the same few patterns.
const MAX_CACHED: usize = 256;

thread_local! {
    static CACHE: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default();
}

pub struct Pattern {
    regex: Regex,
    /// Of each capture group. Go allows names that the crate does not, so they are kept here.
    names: Vec<Option<String>>,
}

impl Pattern {
    pub fn compile(source: &str, argument: usize) -> Result<Rc<Self>> {
        if let Some(pattern) = CACHE.with_borrow(|cache| cache.get(source).cloned()) {
            return Ok(pattern);
        }
        let invalid = |why: &str| Failure::at(argument, format!("invalid regular expression ({why})")).quoting(source);
        let mut rewriter = Rewriter { rest: source, out: String::new(), names: Vec::new() };
        rewriter.rewrite().map_err(invalid)?;
        let regex = RegexBuilder::new(&rewriter.out).size_limit(MAX_COMPILED_BYTES).build().map_err(|error| {
            // The lines before the last one quote the rewritten pattern.
            invalid(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
        })?;
        let pattern = Rc::new(Self { regex, names: rewriter.names });
        CACHE.with_borrow_mut(|cache| {
            if cache.len() >= MAX_CACHED {
                cache.clear();
            }
            cache.insert(source.to_owned(), pattern.clone());
        });
        Ok(pattern)
    }

    /// A match is a string, or else a tuple or an object of its groups.
    pub fn match_type(&self) -> Result<Type> {
        if self.names.iter().any(Option::is_some) && self.names.iter().any(Option::is_none) {
            return Err(Failure::at(0, "a pattern cannot have both named and unnamed capture groups"));
        }
        Ok(self.shaped(|_| Value::null(Type::String)).ty())
    }

    fn shaped(&self, group: impl Fn(usize) -> Value) -> Value {
        match self.names.first() {
            None => group(0),
            Some(None) => Value::tuple((1..=self.names.len()).map(group)),
            Some(Some(_)) => Value::object(self.names.iter().flatten().map(String::as_str).zip((1..).map(group))),
        }
    }

    pub fn matches(&self, text: &str) -> impl Iterator<Item = Value> {
        self.regex.captures_iter(text).map(|found| {
            self.shaped(|group| found.get(group).map_or(Value::null(Type::String), |part| part.as_str().into()))
        })
    }

    pub fn replace(&self, text: &str, template: &str) -> Result<String> {
        let (mut out, mut done) = (String::new(), 0);
        for found in self.regex.captures_iter(text) {
            out.push_str(&text[done..found.get_match().start()]);
            self.expand(&found, template, &mut out)?;
            done = found.get_match().end();
        }
        Ok(out + &text[done..])
    }

    /// Fills in `$1`, `$name` and `${name}`. A name is as long as it can be, and one that names no group is empty.
    fn expand(&self, found: &Captures, mut template: &str, out: &mut String) -> Result<()> {
        while let Some((before, after)) = template.split_once('$') {
            out.push_str(before);
            let inner = after.strip_prefix('{').unwrap_or(after);
            let (name, rest) =
                inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inner.len()));
            let rest = if after.starts_with('{') { rest.strip_prefix('}') } else { Some(rest) };
            let Some(rest) = rest.filter(|_| !name.is_empty()) else {
                out.push('$');
                template = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let group = match name.parse::<usize>() {
                Ok(number) if name == "0" || !name.starts_with('0') => found.get(number),
                _ => (1..)
                    .zip(&self.names)
                    .filter(|(_, own)| own.as_deref() == Some(name))
                    .find_map(|(at, _)| found.get(at)),
            };
            out.push_str(group.map_or("", |group| group.as_str()));
            check_size(out.len())?;
            template = rest;
        }
        out.push_str(template);
        check_size(out.len())
    }
}

struct Rewriter<'a> {
    rest: &'a str,
    out: String,
    names: Vec<Option<String>>,
}

type Rewritten<T = ()> = Result<T, &'static str>;

impl<'a> Rewriter<'a> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    fn literal(&mut self, c: char) {
        self.out.push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
    }

    fn rewrite(&mut self) -> Rewritten {
        let mut after_repetition = false;
        while !self.rest.is_empty() {
            let repetition = self.repetition()?;
            if repetition && after_repetition {
                return Err("a repetition is repeated");
            }
            after_repetition = repetition;
            if !repetition {
                self.atom()?;
            }
        }
        Ok(())
    }

    fn repetition(&mut self) -> Rewritten<bool> {
        let start = self.rest;
        if !(self.eat("*") || self.eat("+") || self.eat("?")) {
            let Some((counts, after)) = start.strip_prefix('{').and_then(|rest| rest.split_once('}')) else {
                return Ok(false);
            };
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            let is_count = |n: &str| {
                n == "0" || n.starts_with(|c| matches!(c, '1'..='9')) && n.bytes().all(|b| b.is_ascii_digit())
            };
            if !is_count(least) || !most.is_empty() && !is_count(most) {
                return Ok(false);
            }
            if [least, most].iter().any(|n| !n.is_empty() && !n.parse().is_ok_and(|n: usize| n <= MAX_REPEAT)) {
                return Err("a count is over 1000");
            }
            self.rest = after;
        }
        self.eat("?");
        self.out.push_str(&start[..start.len() - self.rest.len()]);
        Ok(true)
    }

    fn atom(&mut self) -> Rewritten {
        let anchors = [(r"\A", r"\A"), (r"\z", r"\z"), (r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)")];
        if let Some((_, anchor)) = anchors.iter().find(|(spelling, _)| self.eat(spelling)) {
            self.out.push_str(anchor);
        } else if self.eat(r"\Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            self.out.push_str(&regex::escape(quoted));
        } else if self.eat("(") {
            self.group()?;
        } else if self.eat("[") {
            self.class()?;
        } else if self.rest.starts_with([')', '|', '.', '^', '$']) {
            let operator = self.next();
            self.out.extend(operator);
        } else if !self.named_class()? {
            let c = self.character()?;
            self.literal(c);
        }
        Ok(())
    }

    fn group(&mut self) -> Rewritten {
        if self.eat("?P<") || self.eat("?<") {
            let is_name =
                |name: &&str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
            let name = self.until(">").filter(is_name).ok_or("a group has an invalid name")?;
            self.names.push(Some(name.to_owned()));
            self.out.push('(');
        } else if self.eat("?") {
            let after = self.rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
            let flags = &self.rest[..self.rest.len() - after.len()];
            self.rest = after;
            let end = self.next().filter(|end| matches!(end, ':' | ')')).ok_or("unsupported group or flag")?;
            if !flags.is_empty() || end == ':' {
                self.out.push_str(&format!("(?{flags}{end}"));
            }
        } else {
            self.names.push(None);
            self.out.push('(');
        }
        Ok(())
    }

    fn class(&mut self) -> Rewritten {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            if self.rest.starts_with("[:")
                && let Some(name) = self.until(":]")
            {
                const NAMES: &str =
                    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
                if !NAMES.split(' ').any(|known| known == name.trim_start_matches(['[', ':', '^'])) {
                    return Err("unknown character class");
                }
                self.out.push_str(&format!("{name}:]"));
            } else if !self.named_class()? {
                let low = self.character()?;
                self.literal(low);
                if !self.rest.starts_with("-]") && self.eat("-") {
                    let high = self.character()?;
                    self.out.push('-');
                    self.literal(high);
                }
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    /// `\d`, `\p{Greek}` and the like.
    fn named_class(&mut self) -> Rewritten<bool> {
        let ascii = [
            (r"\d", "[0-9]"),
            (r"\D", "[^0-9]"),
            (r"\w", "[0-9A-Za-z_]"),
            (r"\W", "[^0-9A-Za-z_]"),
            (r"\s", r"[\t\n\f\r ]"),
            (r"\S", r"[^\t\n\f\r ]"),
        ];
        if let Some((_, class)) = ascii.iter().find(|(spelling, _)| self.eat(spelling)) {
            self.out.push_str(class);
            return Ok(true);
        }
        let negated = self.eat(r"\P");
        if !negated && !self.eat(r"\p") {
            return Ok(false);
        }
        let name = if self.eat("{") { self.until("}").map(str::to_owned) } else { self.next().map(String::from) };
        let name = name.ok_or("a Unicode class is cut short")?;
        let letter = if negated == name.starts_with('^') { 'p' } else { 'P' };
        self.out.push_str(&format!(r"\{letter}{{{}}}", name.trim_start_matches('^')));
        Ok(true)
    }

    /// One character, perhaps escaped.
    fn character(&mut self) -> Rewritten<char> {
        if !self.eat("\\") {
            return self.next().ok_or("a class is not closed");
        }
        let octal = self.rest.bytes().take(3).take_while(|b| matches!(b, b'0'..=b'7')).count();
        // A single digit other than zero would be a backreference.
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            (self.take(octal), 8)
        } else if self.eat("x{") {
            (self.until("}"), 16)
        } else if self.eat("x") {
            (self.take(2), 16)
        } else {
            return match self.next() {
                Some('a') => Ok('\x07'),
                Some('f') => Ok('\x0c'),
                Some('n') => Ok('\n'),
                Some('r') => Ok('\r'),
                Some('t') => Ok('\t'),
                Some('v') => Ok('\x0b'),
                Some(c) if c.is_ascii() && !c.is_ascii_alphanumeric() => Ok(c),
                _ => Err("invalid escape"),
            };
        };
        digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, radix).ok()?)).ok_or("invalid escape")
    }

    fn take(&mut self, bytes: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(bytes)?;
        self.rest = rest;
        Some(taken)
    }
}
