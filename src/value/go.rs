//! Go's notations, which OpenTofu and the providers read and write.

use std::fmt::Write;

use jiff::SignedDuration;

use crate::address::is_printable;

/// A sign, then numbers with units.
pub fn duration(text: &str) -> Option<SignedDuration> {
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

/// `text` in double quotes, with whatever would not show as itself spelt out, as `%q` does.
pub fn quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    out.push('"');
    for c in text.chars() {
        let code = u32::from(c);
        let _ = match c {
            '"' | '\\' => write!(out, "\\{c}"),
            ' '..='~' => out.write_char(c),
            '\x07'..='\r' => write!(out, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
            ..='\x7f' => write!(out, "\\x{code:02x}"),
            _ if is_printable(c) => out.write_char(c),
            ..='\u{ffff}' => write!(out, "\\u{code:04x}"),
            _ => write!(out, "\\U{code:08x}"),
        };
    }
    out.push('"');
    out
}
