//! Functions of numbers.

use dashu_int::IBig;
// It rounds as Go does, on every platform; the system's does not.
use libm::log;

use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::value::{Number, Type, Value};

/// OpenTofu's limit on the length of a `range`.
const MAX_RANGE: usize = 1024;

/// Reading digits takes quadratic time; this is far more than any key or address has.
const MAX_DIGITS: usize = 10_000;

pub static FUNCTIONS: &[Function] = &[
    function("abs", &[NUMBER], TO_NUMBER, |args| {
        Ok(if args.number(0).has_minus_sign() { args.number(0).negated().into() } else { args[0].clone() })
    }),
    function("ceil", &[NUMBER], TO_NUMBER, |args| Ok(args.number(0).ceil().into())),
    function("floor", &[NUMBER], TO_NUMBER, |args| Ok(args.number(0).floor().into())),
    function("log", &[NUMBER, NUMBER], TO_NUMBER, |args| from_float(log(float(args, 0)?) / log(float(args, 1)?))),
    function("max", &[NUMBER], TO_NUMBER, |args| Ok(extreme(args, Number::gt))).variadic(NUMBER),
    function("min", &[NUMBER], TO_NUMBER, |args| Ok(extreme(args, Number::lt))).variadic(NUMBER),
    function("parseint", &[ANY, NUMBER], TO_NUMBER, parseint),
    function("pow", &[NUMBER, NUMBER], TO_NUMBER, |args| from_float(power(float(args, 0)?, float(args, 1)?))),
    function("range", &[NUMBER], Returns::Always(Kind::List(&Kind::Number)), range).optional(NUMBER, 2),
    function("signum", &[NUMBER], TO_NUMBER, |args| Ok(args.integer(0)?.signum().into())),
    function("sum", &[ANY], TO_NUMBER, sum),
];

fn not_a_number() -> Failure {
    Failure::new("the result is not a number")
}

fn float(args: &Arguments, at: usize) -> Result<f64> {
    let float = args.number(at).to_f64();
    if float.is_infinite() && !args.number(at).is_infinite() {
        return Err(Failure::at(at, "the number is too large for a 64-bit float"));
    }
    Ok(float)
}

fn from_float(float: f64) -> Result<Value> {
    Number::from_f64(float).map(Value::from).ok_or_else(not_a_number)
}

/// Go squares and multiplies, rounding at each step, so its last digit often differs from that of `powf`.
fn power(base: f64, exponent: f64) -> f64 {
    let (mut whole, mut fraction) = (exponent.abs().trunc(), exponent.abs().fract());
    if fraction > 0.5 {
        (whole, fraction) = (whole + 1.0, fraction - 1.0);
    }
    let mut result = match fraction {
        0.0 => 1.0,
        0.5 if whole == 0.0 => base.sqrt(),
        _ => (fraction * log(base)).exp(),
    };
    let (mut square, mut bits) = (base, whole as u64);
    while bits > 0 {
        if bits & 1 == 1 {
            result *= square;
        }
        (square, bits) = (square * square, bits >> 1);
    }
    match result.is_normal() {
        true if exponent < 0.0 => result.recip(),
        true => result,
        false => base.powf(exponent),
    }
}

fn extreme(args: &Arguments, beats: fn(&Number, &Number) -> bool) -> Value {
    let best = (1..args.len()).fold(0, |best, at| if beats(args.number(at), args.number(best)) { at } else { best });
    args[best].clone()
}

fn parseint(args: &Arguments) -> Result<Value> {
    let text = args[0].as_str().ok_or_else(|| args.wrong_type(0, "a string"))?;
    let base = u32::try_from(args.integer(1)?).ok().filter(|base| (2..=62).contains(base));
    let base = base.ok_or_else(|| Failure::at(1, "the base must be from 2 to 62"))?;
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if digits.len() > MAX_DIGITS {
        return Err(Failure::past_limit(format!("the number has more than {MAX_DIGITS} digits")));
    }
    let digit = |c: char| Some(c.to_digit(36)? + if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 });
    let whole = digits.chars().try_fold(IBig::ZERO, |sum, c| Some(sum * base + digit(c).filter(|&d| d < base)?));
    match whole.filter(|_| !digits.is_empty()) {
        Some(whole) => Ok(Number::from_integer(if text.starts_with('-') { -whole } else { whole }).into()),
        None => Err(Failure::at(0, "not an integer in the given base").quoting(text)),
    }
}

fn range(args: &Arguments) -> Result<Value> {
    let zero = Number::from(0);
    let (start, end) = if args.len() == 1 { (&zero, args.number(0)) } else { (args.number(0), args.number(1)) };
    let step = if args.len() == 3 { args.number(2).clone() } else { Number::from(if end < start { -1 } else { 1 }) };
    let down = step < zero;
    if start != end && down != (end < start) {
        return Err(Failure::at(1, "the step leads away from the end"));
    }
    let numbers = std::iter::successors(Some(start.clone()), |number| number.plus(&step));
    let numbers: Vec<_> = numbers.take_while(|n| if down { n > end } else { n < end }).take(MAX_RANGE + 1).collect();
    if numbers.len() > MAX_RANGE {
        return Err(Failure::new(format!("a range may have at most {MAX_RANGE} elements")));
    }
    Ok(Value::list(Type::Number, numbers.into_iter().map(Value::from)))
}

fn sum(args: &Arguments) -> Result<Value> {
    let items = args.items(0)?;
    if !args.wholly_known() {
        return Ok(Value::unknown(Type::Number));
    }
    let mut numbers = items.iter().map(|item| {
        let number = item.convert(&Type::Number).ok().and_then(|number| number.as_number().cloned());
        number.ok_or_else(|| Failure::at(0, "every element must be a number"))
    });
    let first = numbers.next().ok_or_else(|| Failure::at(0, "cannot sum an empty list"))??;
    numbers.try_fold(first, |sum, number| sum.plus(&number?).ok_or_else(not_a_number)).map(Value::from)
}
