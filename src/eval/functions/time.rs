//! Functions of RFC 3339 timestamps.

use std::fmt;
use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::value::{Type, Value};

pub static FUNCTIONS: &[Function] = &[
    function("formatdate", &[TEXT, TEXT], TO_TEXT, formatdate),
    function("plantimestamp", &[], TO_TEXT, |args| Ok(stamp(args.scope.environment().planned_at))),
    function("timeadd", &[TEXT, TEXT], TO_TEXT, |args| {
        let time = time(args, 0)?;
        let invalid = || Failure::at(1, r#"not a duration such as "1h30m"; the units are ns, us, ms, s, m and h"#);
        let local = time.local.checked_add(duration(args.text(1)).ok_or_else(|| invalid().quoting(args.text(1)))?);
        Ok(Time { local: local.map_err(|_| Failure::new("the result is past the year 9999"))?, ..time }
            .to_string()
            .into())
    })
    .nullable(),
    function("timecmp", &[TEXT, TEXT], TO_NUMBER, |args| {
        let (a, b) = (time(args, 0)?, time(args, 1)?);
        let difference = a.local.duration_since(b.local) - SignedDuration::from_mins(a.offset - b.offset);
        Ok(i64::from(difference.signum()).into())
    }),
    function("timestamp", &[], TO_TEXT, |args| Ok(stamp(args.scope.chance().map(|chance| chance.now)))),
];

fn stamp(time: Option<Timestamp>) -> Value {
    time.map_or(Value::unknown(Type::String), |time| format!("{time:.0}").into())
}

/// A time with the offset that it was written with. Prints in RFC 3339, to the second.
#[derive(Clone, Copy)]
pub struct Time {
    local: DateTime,
    /// Minutes east of UTC.
    offset: i64,
}

impl Time {
    /// Reads the forms that YAML has too: a date alone, a space for the `T` and no zone, and fields of one digit.
    pub fn parse_loosely(text: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            let clock = r"([Tt ])(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d{1,9})\d*)?(Z|([+-]\d\d):(\d\d))?";
            Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?)(?:{clock})?$")).expect("the pattern is valid")
        });
        let found = FORM.captures(text)?;
        let part = |group| found.get(group).map_or("", |part| part.as_str());
        let small = |group| part(group).parse::<i8>().unwrap_or(0);
        if matches!(part(4), "T" | "t") == part(9).is_empty() || small(10).abs() > 23 || small(11) > 59 {
            return None;
        }
        let nanoseconds = format!("{:0<9}", part(8)).parse().ok()?;
        let local = DateTime::new(part(1).parse().ok()?, small(2), small(3), small(5), small(6), small(7), nanoseconds);
        let minutes = i64::from(small(10).abs()) * 60 + i64::from(small(11));
        Some(Self { local: local.ok()?, offset: if part(10).starts_with('-') { -minutes } else { minutes } })
    }

    fn zone(self, separator: &str) -> String {
        let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs());
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    /// What a run of one letter stands for in `formatdate`.
    fn field(self, verb: &str) -> Option<String> {
        let pattern = match verb {
            "YYYY" => "%Y",
            "YY" => return Some(format!("{:02}", self.local.year() % 100)),
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DD" => "%d",
            "D" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "hh" => "%H",
            "h" => "%-H",
            "HH" => "%I",
            "H" => "%-I",
            "AA" => "%p",
            "aa" => "%P",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            "Z" if self.offset == 0 => "Z",
            "ZZZ" if self.offset == 0 => "UTC",
            "Z" | "ZZZZZ" => return Some(self.zone(":")),
            "ZZZ" | "ZZZZ" => return Some(self.zone("")),
            _ => return None,
        };
        Some(self.local.strftime(pattern).to_string())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.local.strftime("%Y-%m-%dT%H:%M:%S"), self.field("Z").unwrap_or_default())
    }
}

fn time(args: &Arguments, at: usize) -> Result<Time> {
    let text = args.text(at);
    let mut shape = text.bytes().zip(*b"0000-00-00T00:00:00");
    let strict = shape.all(|(byte, wanted)| byte == wanted || wanted == b'0' && byte.is_ascii_digit());
    let time = Time::parse_loosely(text).filter(|_| strict && text.contains('T') && !text.contains(','));
    time.ok_or_else(|| Failure::at(at, "not an RFC 3339 timestamp such as 2030-01-31T08:00:00Z").quoting(text))
}

/// A duration as Go writes it: a sign, then numbers with units.
fn duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i64 = 0;
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let nanoseconds: i64 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        number.parse::<f64>().ok()?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = (format!("0.{fraction}").parse::<f64>().ok()? * nanoseconds as f64).round() as i64;
        let whole = format!("0{whole}").parse::<i64>().ok()?.checked_mul(nanoseconds)?;
        total = total.checked_add(whole)?.checked_add(fraction)?;
        if after.is_empty() {
            return Some(SignedDuration::from_nanos(if text.starts_with('-') { -total } else { total }));
        }
        rest = after;
    }
}

fn formatdate(args: &Arguments) -> Result<Value> {
    let (time, mut rest) = (time(args, 1)?, args.text(0));
    let (mut out, mut quoted) = (String::new(), false);
    while let Some(first) = rest.chars().next() {
        let mut taken = first.len_utf8();
        if rest.starts_with("''") {
            out.push('\'');
            taken = 2;
        } else if first == '\'' {
            quoted = !quoted;
        } else if first.is_ascii_alphabetic() && !quoted {
            taken = rest.len() - rest.trim_start_matches(first).len();
            let unknown =
                || Failure::at(0, "put literal letters in single quotes; this is no date verb").quoting(&rest[..taken]);
            out.push_str(&time.field(&rest[..taken]).ok_or_else(unknown)?);
        } else {
            out.push(first);
        }
        rest = &rest[taken..];
    }
    if quoted { Err(Failure::at(0, "a single quote is not closed")) } else { Ok(out.into()) }
}
