//! Functions of RFC 3339 timestamps.

use std::fmt;
use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::value::{Type, Value, go};

pub static FUNCTIONS: &[Function] = &[
    function("formatdate", &[TEXT, TEXT], TO_TEXT, formatdate),
    function("plantimestamp", &[], TO_TEXT, |args| Ok(stamp(args.scope.environment().planned_at))),
    function("timeadd", &[TEXT, TEXT], TO_TEXT, timeadd).nullable(),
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
            let date = r"(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)";
            let clock = r"(?<hour>\d\d?):(?<minute>\d\d?):(?<second>\d\d?)(?:[.,](?<fraction>\d{1,9})\d*)?";
            let zone = r"(?<zone>Z|(?<sign>[+-])(?<zone_hours>\d\d):(?<zone_minutes>\d\d))";
            Regex::new(&format!("(?-u)^{date}(?:(?<gap>[Tt ]){clock}{zone}?)?$")).expect("the pattern is valid")
        });
        let found = FORM.captures(text)?;
        let part = |name| found.name(name).map_or("", |part| part.as_str());
        let [month, day, hour, minute, second, zone_hours, zone_minutes] =
            ["month", "day", "hour", "minute", "second", "zone_hours", "zone_minutes"]
                .map(|name| part(name).parse::<i8>().unwrap_or(0));
        let (needs_zone, has_zone) = (matches!(part("gap"), "T" | "t"), !part("zone").is_empty());
        if needs_zone != has_zone || zone_hours > 23 || zone_minutes > 59 {
            return None;
        }
        let nanoseconds = format!("{:0<9}", part("fraction")).parse().ok()?;
        let local = DateTime::new(part("year").parse().ok()?, month, day, hour, minute, second, nanoseconds).ok()?;
        let minutes = i64::from(zone_hours) * 60 + i64::from(zone_minutes);
        Some(Self { local, offset: if part("sign") == "-" { -minutes } else { minutes } })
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

fn timeadd(args: &Arguments) -> Result<Value> {
    let (time, text) = (time(args, 0)?, args.text(1));
    let invalid = || Failure::at(1, r#"not a duration such as "1h30m"; the units are ns, us, ms, s, m and h"#);
    let duration = go::duration(text).ok_or_else(|| invalid().quoting(text))?;
    let local = time.local.checked_add(duration).map_err(|_| Failure::new("the result is past the year 9999"))?;
    Ok(Time { local, ..time }.to_string().into())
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
