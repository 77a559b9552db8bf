//! Numbers: binary floats, rounded to nearest with ties to even, as in OpenTofu.
//!
//! A number read from text has 512 bits, a count 64 and the result of `pow` 53. A result has as many as its wider
//! operand, which shows in how it rounds and prints. Invariant: `Eq`, `Ord` and `Hash` agree with one another.

mod decimal;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use dashu_int::{IBig, Sign, UBig};

const FULL_PRECISION: usize = 512;
const INTEGER_PRECISION: usize = 64;
const FLOAT_PRECISION: usize = 53;

/// The power of two past which a number, or its inverse, is refused: about 1e39456. Numbers print in full, so
/// without a bound a few characters of input could fill memory.
const MAX_MAGNITUDE: usize = 1 << 17;

/// A binary float, with a fast path for integers. Prints the shortest plain decimal that reads back the same.
#[derive(Clone)]
pub struct Number {
    repr: Repr,
    /// In bits.
    precision: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64),
    /// An odd significand and a power of two, for what `Small` cannot hold.
    Big(Arc<(IBig, isize)>),
    NegativeZero,
    Infinite {
        negative: bool,
    },
}

impl Number {
    /// The limit on magnitude, in words for a message.
    pub const RANGE: &str = "about 1e±39456";

    /// `None` for NaN.
    pub fn from_f64(float: f64) -> Option<Self> {
        Self::parse_to(&format!("{float:e}"), FLOAT_PRECISION)
    }

    pub fn from_integer(integer: IBig) -> Self {
        i64::try_from(&integer).map(Self::from).unwrap_or_else(|_| {
            let precision = (&integer).unsigned_abs().bit_len().max(INTEGER_PRECISION);
            Self::rounded(integer, 0, precision)
        })
    }

    fn zero(negative: bool, precision: usize) -> Self {
        Self { repr: if negative { Repr::NegativeZero } else { Repr::Small(0) }, precision }
    }

    fn infinite(negative: bool) -> Self {
        Self { repr: Repr::Infinite { negative }, precision: FULL_PRECISION }
    }

    /// The nearest number to `significand * 2^exponent`.
    fn rounded(significand: IBig, mut exponent: isize, precision: usize) -> Self {
        let (sign, mut magnitude) = significand.into_parts();
        let excess = magnitude.bit_len().saturating_sub(precision);
        if excess > 0 {
            let tie = magnitude.trailing_zeros() == Some(excess - 1);
            let up = magnitude.bit(excess - 1) && (!tie || magnitude.bit(excess));
            magnitude = (magnitude >> excess) + u8::from(up);
            exponent += excess.cast_signed();
        }
        let Some(zeros) = magnitude.trailing_zeros() else { return Self::zero(false, precision) };
        let significand = IBig::from_parts(sign, magnitude >> zeros);
        exponent += zeros.cast_signed();
        if let Ok(shift @ ..64) = usize::try_from(exponent)
            && let Ok(small) = i64::try_from(&significand << shift)
        {
            return Self { repr: Repr::Small(small), precision };
        }
        Self { repr: Repr::Big(Arc::new((significand, exponent))), precision }
    }

    /// The nearest number to `dividend / divisor * 2^exponent`, for a divisor other than zero.
    fn quotient(dividend: IBig, divisor: IBig, exponent: isize, precision: usize) -> Self {
        let sign = dividend.sign() * divisor.sign();
        let (dividend, divisor) = (dividend.unsigned_abs(), divisor.unsigned_abs());
        let shift = (precision + 2 + divisor.bit_len()).saturating_sub(dividend.bit_len());
        let (quotient, remainder) = (dividend << shift).div_rem(divisor);
        // A last bit that stands for the remainder keeps a near tie from being rounded as a tie.
        let magnitude: UBig = (quotient << 1) + u8::from(!remainder.is_zero());
        Self::rounded(IBig::from_parts(sign, magnitude), exponent - shift.cast_signed() - 1, precision)
    }

    fn within_limit(self) -> Option<Self> {
        let Repr::Big(big) = &self.repr else { return Some(self) };
        let magnitude = (&big.0).unsigned_abs().bit_len().cast_signed() + big.1;
        (magnitude.unsigned_abs() <= MAX_MAGNITUDE).then_some(self)
    }

    /// What the number is compared as. A fraction stands for the decimal that it prints as, so that a provider's
    /// 0.1 equals the configuration's.
    fn canonical(&self) -> Cow<'_, Self> {
        match &self.repr {
            Repr::NegativeZero => Cow::Owned(0.into()),
            Repr::Big(big) if big.1 < 0 && self.precision != FULL_PRECISION => {
                Self::parse(&self.to_string()).map_or(Cow::Borrowed(self), Cow::Owned)
            }
            _ => Cow::Borrowed(self),
        }
    }

    /// `None` unless it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self.repr {
            Repr::Small(small) => Some(small),
            Repr::NegativeZero => Some(0),
            _ => None,
        }
    }

    pub fn to_f64(&self) -> f64 {
        match self.repr {
            Repr::Small(small) => small as f64,
            _ => self.to_string().parse().expect("a number prints in a form that f64 reads"),
        }
    }

    /// `None` unless it is whole.
    pub fn to_integer(&self) -> Option<IBig> {
        let (significand, exponent) = self.to_binary()?;
        Some(significand << usize::try_from(exponent).ok()?)
    }

    /// The exact value as significand and power of two; `None` for an infinity.
    pub fn to_binary(&self) -> Option<(IBig, isize)> {
        match &self.repr {
            Repr::Big(big) => Some((**big).clone()),
            _ => Some((self.to_i64()?.into(), 0)),
        }
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.repr, Repr::Infinite { .. })
    }

    /// True of negative zero too.
    pub fn has_minus_sign(&self) -> bool {
        match &self.repr {
            Repr::Small(small) => *small < 0,
            Repr::Big(big) => big.0.sign() == Sign::Negative,
            Repr::NegativeZero => true,
            Repr::Infinite { negative } => *negative,
        }
    }

    /// Stricter than `==`: the precision and the sign of zero count too.
    pub fn is_identical(&self, other: &Self) -> bool {
        self.repr == other.repr && self.precision == other.precision
    }

    fn is_zero(&self) -> bool {
        self.to_i64() == Some(0)
    }

    fn wider(&self, other: &Self) -> usize {
        self.precision.max(other.precision)
    }

    fn quickly(&self, other: &Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let precision = Some(self.wider(other)).filter(|&bits| bits >= INTEGER_PRECISION)?;
        Some(Self { repr: Repr::Small(operation(self.to_i64()?, other.to_i64()?)?), precision })
    }

    /// Both significands, scaled to one power of two. `None` if either number is infinite.
    fn aligned(&self, other: &Self) -> Option<(IBig, IBig, isize)> {
        let ((a, x), (b, y)) = (self.to_binary()?, other.to_binary()?);
        let least = x.min(y);
        Some((a << x.abs_diff(least), b << y.abs_diff(least), least))
    }

    /// Arithmetic gives `None` where the result is not a number, as for 0 / 0, or is past the limit on magnitude.
    pub fn plus(&self, other: &Self) -> Option<Self> {
        if self.repr == Repr::NegativeZero && other.repr == Repr::NegativeZero {
            return Some(self.clone());
        }
        self.quickly(other, i64::checked_add).or_else(|| match self.aligned(other) {
            Some((a, b, exponent)) => Self::rounded(a + b, exponent, self.wider(other)).within_limit(),
            None if !other.is_infinite() => Some(self.clone()),
            None => (!self.is_infinite() || self == other).then(|| other.clone()),
        })
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.negated())
    }

    /// Unlike other results, a product grows as wide as it needs, up to the full precision.
    pub fn times(&self, other: &Self) -> Option<Self> {
        let negative = self.has_minus_sign() != other.has_minus_sign();
        match (self.is_zero() || other.is_zero(), self.is_infinite() || other.is_infinite()) {
            (true, true) => None,
            (true, false) => Some(Self::zero(negative, self.wider(other))),
            (false, true) => Some(Self::infinite(negative)),
            (false, false) => self.quickly(other, i64::checked_mul).or_else(|| {
                let ((a, x), (b, y)) = (self.to_binary()?, other.to_binary()?);
                let product = Self::rounded(a * b, x + y, FULL_PRECISION);
                let bits = product.to_binary()?.0.unsigned_abs();
                let needed = bits.bit_len() - bits.trailing_zeros()?;
                Self { precision: self.wider(other).max(needed), ..product }.within_limit()
            }),
        }
    }

    pub fn over(&self, other: &Self) -> Option<Self> {
        let negative = self.has_minus_sign() != other.has_minus_sign();
        let exact = |a: i64, b| if a.checked_rem(b)? == 0 { a.checked_div(b) } else { None };
        match (self.is_zero() || other.is_infinite(), self.is_infinite() || other.is_zero()) {
            (true, true) => None,
            (true, false) => Some(Self::zero(negative, self.wider(other))),
            (false, true) => Some(Self::infinite(negative)),
            (false, false) => self.quickly(other, exact).or_else(|| {
                let ((a, x), (b, y)) = (self.to_binary()?, other.to_binary()?);
                Self::quotient(a, b, x - y, self.wider(other)).within_limit()
            }),
        }
    }

    /// Has the sign of `self`. As in OpenTofu, a number modulo zero is itself.
    pub fn modulo(&self, other: &Self) -> Option<Self> {
        if other.is_zero() {
            return Some(self.clone());
        }
        if self.precision >= INTEGER_PRECISION
            && let Some(remainder) = self.quickly(other, i64::checked_rem)
        {
            return Some(Self { precision: self.precision, ..remainder });
        }
        let narrowed =
            |number: Self| number.to_binary().map(|(bits, power)| Self::rounded(bits, power, self.precision));
        let ratio = self.over(other).filter(|ratio| !ratio.is_infinite())?;
        let whole = if ratio.has_minus_sign() { ratio.ceil() } else { ratio.floor() };
        narrowed(self.minus(&narrowed(other.times(&whole)?)?)?)
    }

    pub fn negated(&self) -> Self {
        match self.to_i64().and_then(i64::checked_neg) {
            Some(0) => Self::zero(!self.has_minus_sign(), self.precision),
            Some(small) => Self { repr: Repr::Small(small), precision: self.precision },
            None => match self.to_binary() {
                Some((significand, exponent)) => Self::rounded(-significand, exponent, self.precision),
                None => Self::infinite(!self.has_minus_sign()),
            },
        }
    }

    pub fn floor(&self) -> Self {
        self.whole(0)
    }

    pub fn ceil(&self) -> Self {
        self.whole(1)
    }

    /// For a fraction, the integer below it plus `step`.
    fn whole(&self, step: u8) -> Self {
        match &self.repr {
            Repr::Big(big) if big.1 < 0 => Self::rounded((&big.0 >> big.1.unsigned_abs()) + step, 0, self.precision),
            Repr::NegativeZero => Self::zero(false, self.precision),
            _ => self.clone(),
        }
    }
}

impl From<i64> for Number {
    fn from(small: i64) -> Self {
        Self { repr: Repr::Small(small), precision: INTEGER_PRECISION }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.canonical().repr == other.canonical().repr
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.canonical().repr.hash(state);
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Some(a), Some(b)) = (self.to_i64(), other.to_i64()) {
            return a.cmp(&b);
        }
        let side = |n: &Self| i8::from(n.is_infinite()) * if n.has_minus_sign() { -1 } else { 1 };
        let aligned = self.canonical().aligned(&other.canonical());
        aligned.map_or_else(|| side(self).cmp(&side(other)), |(a, b, _)| a.cmp(&b))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
