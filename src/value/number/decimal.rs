//! Numbers to and from decimal text, in the notations of Go's `%f`, `%e` and `%g`.

use std::fmt;

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{FULL_PRECISION, INTEGER_PRECISION, MAX_MAGNITUDE, Number, Repr};

impl Number {
    /// Reads `-1.5e3`, `1p10` or `Inf`. `None` for anything else, or past the limit on magnitude.
    pub fn parse(text: &str) -> Option<Self> {
        match text.parse::<i64>() {
            Ok(small) if small != 0 => Some(Self { repr: Repr::Small(small), precision: FULL_PRECISION }),
            _ => Self::parse_to(text, FULL_PRECISION),
        }
    }

    /// Whether text that [`Self::parse`] refuses is a number all the same, past the limit on magnitude.
    pub fn is_out_of_range(text: &str) -> bool {
        text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok()
    }

    pub(super) fn parse_to(text: &str, precision: usize) -> Option<Self> {
        let negative = text.starts_with('-');
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        if matches!(text, "Inf" | "inf") {
            return Some(Self::infinite(negative));
        }
        let (mantissa, exponent) = text.split_once(['e', 'E', 'p', 'P']).unwrap_or((text, "0"));
        let exponent = isize::try_from(exponent.parse::<i32>().ok()?).ok()?;
        let (twos, tens) = if text.contains(['p', 'P']) { (exponent, 0) } else { (0, exponent) };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if !digits.bytes().all(|b| b.is_ascii_digit()) || digits.len().max(exponent.unsigned_abs()) > MAX_MAGNITUDE {
            return None;
        }
        let digits: IBig = digits.parse().ok()?;
        if digits.is_zero() {
            return Some(Self::zero(negative, precision));
        }
        let digits = if negative { -digits } else { digits };
        let tens = tens - fraction.len().cast_signed();
        let fives = IBig::from(5).pow(tens.unsigned_abs());
        let number = if tens < 0 {
            Self::quotient(digits, fives, twos + tens, precision)
        } else {
            Self::rounded(digits * fives, twos + tens, precision)
        };
        number.within_limit()
    }

    /// With this many digits after the point, or as few as tell the number apart.
    pub fn to_fixed(&self, decimals: Option<usize>) -> String {
        self.written(decimals.is_none(), |mut digits| {
            if let Some(decimals) = decimals {
                digits.round(digits.point + decimals.cast_signed());
            }
            digits.fixed(decimals.unwrap_or_else(|| digits.decimals()))
        })
    }

    /// As `1.50e+03`, with this many digits after the point.
    pub fn to_scientific(&self, decimals: usize) -> String {
        self.written(false, |mut digits| {
            digits.round(decimals.cast_signed() + 1);
            digits.scientific(decimals)
        })
    }

    /// With at most this many significant digits, and an exponent only where that is large.
    pub fn to_general(&self, significant: Option<usize>) -> String {
        /// With no precision given, Go turns to an exponent from this power of ten.
        const PLAIN_UP_TO: isize = 6;
        self.written(significant.is_none(), |mut digits| {
            let limit = significant.map(|count| count.max(1).cast_signed());
            if let Some(limit) = limit {
                digits.round(limit);
            }
            if digits.digits.is_empty() || (-4..limit.unwrap_or(PLAIN_UP_TO)).contains(&(digits.point - 1)) {
                digits.fixed(digits.decimals())
            } else {
                digits.scientific(digits.digits.len() - 1)
            }
        })
    }

    fn written(&self, shortest: bool, write: impl FnOnce(Digits) -> String) -> String {
        let Some((significand, exponent)) = self.to_binary() else {
            return if self.has_minus_sign() { "-Inf" } else { "+Inf" }.to_owned();
        };
        let magnitude = significand.unsigned_abs();
        let digits = if shortest && !magnitude.is_zero() {
            Digits::shortest(&magnitude, exponent, self.precision)
        } else {
            Digits::exact(magnitude, exponent)
        };
        if self.has_minus_sign() { format!("-{}", write(digits)) } else { write(digits) }
    }
}

/// The number `0.digits * 10^point`. The digits are ASCII, with no zero at either end.
struct Digits {
    digits: Vec<u8>,
    point: isize,
}

impl Digits {
    fn exact(magnitude: UBig, exponent: isize) -> Self {
        let power = exponent.unsigned_abs();
        let scaled = if exponent < 0 { magnitude * UBig::from(5u8).pow(power) } else { magnitude << power };
        let digits = scaled.to_string().into_bytes();
        let mut exact = Self { point: digits.len().cast_signed() + exponent.min(0), digits };
        exact.cut(usize::MAX, false);
        exact
    }

    /// The fewest digits that lie within half a unit in the last place of the float.
    fn shortest(magnitude: &UBig, exponent: isize, precision: usize) -> Self {
        let shift = (precision + 1).cast_signed() - magnitude.bit_len().cast_signed();
        let halves = if shift < 0 { magnitude >> shift.unsigned_abs() } else { magnitude << shift.unsigned_abs() };
        let exponent = exponent - shift;
        let (low, high) = (Self::exact(&halves - 1u8, exponent), Self::exact(&halves + 1u8, exponent));
        let mut own = Self::exact(halves, exponent);
        let parting = (0..own.digits.len().cast_signed()).find_map(|at| {
            let (down, up) = (low.at(at) != own.at(at), high.at(at) != own.at(at));
            (down || up).then_some((at + 1, down, up))
        });
        match parting {
            Some((count, true, true)) => own.round(count),
            Some((count, _, up)) => own.cut(count.unsigned_abs(), up),
            None => {}
        }
        own
    }

    fn at(&self, position: isize) -> u8 {
        usize::try_from(position).ok().and_then(|at| self.digits.get(at).copied()).unwrap_or(b'0')
    }

    fn decimals(&self) -> usize {
        usize::try_from(self.digits.len().cast_signed() - self.point).unwrap_or(0)
    }

    /// Rounds to `count` digits, with ties to even.
    fn round(&mut self, count: isize) {
        let Ok(kept) = usize::try_from(count) else { return };
        let tie = self.at(count) == b'5' && self.digits.len() == kept + 1;
        self.cut(kept, if tie { self.at(count - 1) % 2 == 1 } else { self.at(count) >= b'5' });
    }

    /// Keeps `count` digits, adding one to the last of them if `up`.
    fn cut(&mut self, count: usize, up: bool) {
        self.digits.truncate(count);
        let spent = if up { b'9' } else { b'0' };
        while self.digits.pop_if(|digit| *digit == spent).is_some() {}
        match self.digits.last_mut() {
            Some(last) => *last += u8::from(up),
            None if up => (self.digits, self.point) = (vec![b'1'], self.point + 1),
            None => self.point = 1,
        }
    }

    /// The digits from `start` up to the point at `point`, then `decimals` more.
    fn spell(&self, start: isize, point: isize, decimals: usize) -> String {
        let mut text: String = (start..point).map(|at| char::from(self.at(at))).collect();
        text.extend((decimals > 0).then_some('.'));
        text.extend((point..).take(decimals).map(|at| char::from(self.at(at))));
        text
    }

    fn fixed(&self, decimals: usize) -> String {
        self.spell((self.point - 1).min(0), self.point, decimals)
    }

    fn scientific(&self, decimals: usize) -> String {
        format!("{}e{:+03}", self.spell(0, 1, decimals), self.point - 1)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.repr {
            Repr::Small(small) if self.precision >= INTEGER_PRECISION => small.fmt(f),
            _ => f.write_str(&self.to_fixed(None)),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
