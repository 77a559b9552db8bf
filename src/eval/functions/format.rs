//! `format` and `formatlist`, whose verbs are a subset of Go's.

use dashu_int::ops::UnsignedAbs;
use dashu_int::{IBig, Sign};

use super::arguments::{check_size, text_list};
use super::signature::*;
use super::strings::characters;
use super::{Arguments, Failure, Function, Result};
use crate::value::{Data, Number, Refinements, Type, Value};

/// Go's limit on a width or a precision.
const MAX_WIDTH: usize = 1_000_000;

pub static FUNCTIONS: &[Function] = &[
    function("format", &[TEXT], TO_TEXT, format).variadic(ANYTHING),
    function("formatlist", &[TEXT], TO_TEXTS, formatlist).variadic(ANYTHING),
];

fn format(args: &Arguments) -> Result<Value> {
    if args.wholly_known() {
        return render(args.text(0), &args[1..]).map(Value::from);
    }
    let prefix = args.text(0).split_once('%').map(|(start, _)| Refinements::safe_prefix(start));
    Ok(Value::unknown(Type::String).refine(|known| known.prefix = prefix))
}

fn formatlist(args: &Arguments) -> Result<Value> {
    let (mut rows, mut unknown) = (None, false);
    for (at, value) in args.iter().enumerate() {
        match (value.data(), value.items()) {
            (Data::Unknown(Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_), _), _) => unknown = true,
            (_, Some(_)) if value.known_length().is_none() => unknown = true,
            (_, Some(items)) if *rows.get_or_insert(items.len()) != items.len() => {
                return Err(Failure::at(at, "all the lists must have the same length"));
            }
            _ => {}
        }
    }
    if unknown {
        return Ok(Value::unknown(Type::list(Type::String)));
    }
    let mut written = 0;
    let lines = (0..rows.unwrap_or(1)).map(|row| {
        let values: Vec<_> =
            args[1..].iter().map(|value| value.items().map_or(value, |items| &items[row]).clone()).collect();
        if values.iter().all(Value::is_wholly_known) {
            let line = render(args.text(0), &values)?;
            written += line.len();
            check_size(written).map(|()| line.into())
        } else {
            Ok(Value::unknown(Type::String).not_null())
        }
    });
    lines.collect::<Result<Vec<_>>>().map(text_list)
}

fn render(mut template: &str, values: &[Value]) -> Result<String> {
    let (mut out, mut next, mut used) = (String::new(), 0, 0);
    while let Some((text, rest)) = template.split_once('%') {
        out.push_str(text);
        if let Some(rest) = rest.strip_prefix('%') {
            out.push('%');
            template = rest;
            continue;
        }
        let (verb, after) =
            Verb::parse(rest).ok_or_else(|| Failure::at(0, "a % starts no valid verb; write %% for a percent sign"))?;
        let spelling = format!("%{}", &rest[..rest.len() - after.len()]);
        if verb.width.max(verb.precision.unwrap_or(0)) > MAX_WIDTH {
            return Err(Failure::at(0, format!("a width or precision may be at most {MAX_WIDTH}")));
        }
        let at = verb.index.unwrap_or(next);
        let value =
            values.get(at).ok_or_else(|| Failure::at(0, "no argument is left for a verb").quoting(&spelling))?;
        let text =
            verb.apply(value).map_err(|why| Failure::at(at + 1, format!("{why}, for the verb")).quoting(&spelling))?;
        out.push_str(&text);
        check_size(out.len())?;
        (template, next, used) = (after, at + 1, used.max(at + 1));
    }
    if used < values.len() {
        return Err(Failure::at(used + 1, "too many arguments: no verb uses this one"));
    }
    Ok(out + template)
}

/// `%[flags][width][.precision][[index]]letter`
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    index: Option<usize>,
    letter: char,
}

impl<'a> Verb<'a> {
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        fn number(text: &str) -> (usize, &str) {
            let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
            (if digits.is_empty() { 0 } else { digits.parse().unwrap_or(usize::MAX) }, rest)
        }
        let (flags, rest) = text.split_at(text.bytes().take_while(|b| b"0#-+ ".contains(b)).count());
        let (width, mut rest) = number(rest);
        let (mut precision, mut index) = (None, None);
        if let Some((digits, after)) = rest.strip_prefix('.').map(number) {
            (precision, rest) = (Some(digits), after);
        }
        if let Some((position, after)) = rest.strip_prefix('[').map(number) {
            (index, rest) = (Some(position.checked_sub(1)?), after.strip_prefix(']')?);
        }
        let letter = rest.chars().next().filter(|&letter| "vtbdoxXeEfgGsq".contains(letter))?;
        Some((Self { flags, width, precision, index, letter }, &rest[1..]))
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn apply(&self, value: &Value) -> Result<String, String> {
        let ty = match self.letter {
            'v' => Type::Dynamic,
            _ if value.is_null() => return Err("a null cannot be formatted".into()),
            't' => Type::Bool,
            's' | 'q' => Type::String,
            _ => Type::Number,
        };
        let value = value.convert(&ty).map_err(|error| error.cause)?;
        let json = |value: &Value| value.to_plain_json().map_err(|error| error.cause);
        Ok(match (self.letter, value.data()) {
            ('t', Data::Bool(flag)) => flag.to_string(),
            ('v', Data::String(text)) if !self.has('#') => self.pad_text(text),
            ('v', Data::Number(number)) if !self.has('#') => self.pad_text(&number.to_general(None)),
            ('s', Data::String(text)) => self.pad_text(&self.cut(text)),
            ('q', Data::String(text)) => self.pad_text(&json(&self.cut(text).into())?),
            ('e' | 'E' | 'f' | 'g' | 'G', Data::Number(number)) => self.float(number),
            ('b' | 'd' | 'o' | 'x' | 'X', Data::Number(number)) => {
                self.integer(number.to_integer().ok_or("an integer is required")?)
            }
            _ => self.pad_text(&json(&value)?),
        })
    }

    fn cut(&self, text: &str) -> String {
        match self.precision {
            Some(count @ 1..) => characters(text).take(count).collect(),
            _ => text.to_owned(),
        }
    }

    fn pad_text(&self, text: &str) -> String {
        let missing = if self.width == 0 { 0 } else { self.width.saturating_sub(characters(text).count()) };
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        if self.has('-') { [text, &padding].concat() } else { padding + text }
    }

    fn sign(&self, negative: bool) -> &'static str {
        [(negative, "-"), (self.has('+'), "+"), (self.has(' '), " ")]
            .iter()
            .find(|sign| sign.0)
            .map_or("", |sign| sign.1)
    }

    fn pad_number(&self, lead: &str, digits: &str, zeros: bool) -> String {
        let missing = self.width.saturating_sub(lead.len() + digits.len());
        match (zeros, self.has('-')) {
            (true, _) => [lead, &"0".repeat(missing), digits].concat(),
            (false, true) => [lead, digits, &" ".repeat(missing)].concat(),
            (false, false) => [&" ".repeat(missing), lead, digits].concat(),
        }
    }

    fn integer(&self, integer: IBig) -> String {
        if integer.is_zero() && self.precision == Some(0) {
            return String::new();
        }
        let sign = self.sign(integer.sign() == Sign::Negative);
        let magnitude = integer.unsigned_abs();
        let (prefix, digits) = match self.letter {
            'b' => ("0b", format!("{magnitude:b}")),
            'o' => ("0", format!("{magnitude:o}")),
            'x' => ("0x", format!("{magnitude:x}")),
            'X' => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        let digits = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())) + &digits;
        let lead = [sign, if self.has('#') { prefix } else { "" }].concat();
        self.pad_number(&lead, &digits, self.has('0') && !self.has('-') && self.precision.is_none())
    }

    fn float(&self, number: &Number) -> String {
        const DEFAULT_DECIMALS: usize = 6;
        let text = match self.letter {
            'f' => number.to_fixed(self.precision.or(Some(DEFAULT_DECIMALS))),
            'e' | 'E' => number.to_scientific(self.precision.unwrap_or(DEFAULT_DECIMALS)),
            _ => number.to_general(self.precision),
        };
        let text = if self.letter.is_ascii_uppercase() { text.replace('e', "E") } else { text };
        let sign = if text.starts_with('+') && !self.has(' ') { "+" } else { self.sign(text.starts_with('-')) };
        self.pad_number(sign, text.trim_start_matches(['-', '+']), self.has('0') && !number.is_infinite())
    }
}
