//! Numbers: 512-bit binary floats, rounded to nearest with ties to even, as in OpenTofu.
//!
//! Invariant: each number has one representation, so the derived `Eq` and `Hash` are numeric.

mod decimal;

use std::cmp::Ordering;
use std::sync::Arc;

use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use dashu_int::{IBig, Sign, UBig};

const PRECISION: usize = 512;

/// The power of two past which a number, or its inverse, is refused: about 1e39456. Numbers print in full, so
/// without a bound a few characters of input could fill memory.
const MAX_MAGNITUDE: usize = 1 << 17;

/// A 512-bit binary float, with a fast path for integers. Prints the shortest plain decimal that reads back the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Number(Repr);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64),
    /// An odd significand and a power of two, for what `Small` cannot hold.
    Big(Arc<(IBig, isize)>),
    Infinite {
        negative: bool,
    },
}

impl Number {
    /// The number that the float prints as, so that a provider's 0.1 equals the configuration's. `None` for NaN.
    pub fn from_f64(float: f64) -> Option<Self> {
        Self::parse(&format!("{float:e}"))
    }

    pub fn from_integer(integer: IBig) -> Self {
        i64::try_from(&integer).map_or_else(|_| Self::rounded(integer, 0), Self::from)
    }

    fn infinite(negative: bool) -> Self {
        Self(Repr::Infinite { negative })
    }

    /// The nearest number to `significand * 2^exponent`.
    fn rounded(significand: IBig, mut exponent: isize) -> Self {
        let (sign, mut magnitude) = significand.into_parts();
        let excess = magnitude.bit_len().saturating_sub(PRECISION);
        if excess > 0 {
            let tie = magnitude.trailing_zeros() == Some(excess - 1);
            let up = magnitude.bit(excess - 1) && (!tie || magnitude.bit(excess));
            magnitude = (magnitude >> excess) + u8::from(up);
            exponent += excess.cast_signed();
        }
        let Some(zeros) = magnitude.trailing_zeros() else { return 0.into() };
        let significand = IBig::from_parts(sign, magnitude >> zeros);
        exponent += zeros.cast_signed();
        if let Ok(shift @ ..64) = usize::try_from(exponent)
            && let Ok(small) = i64::try_from(&significand << shift)
        {
            return small.into();
        }
        Self(Repr::Big(Arc::new((significand, exponent))))
    }

    /// The nearest number to `dividend / divisor * 2^exponent`, for a divisor other than zero.
    fn quotient(dividend: IBig, divisor: IBig, exponent: isize) -> Self {
        let sign = dividend.sign() * divisor.sign();
        let (dividend, divisor) = (dividend.unsigned_abs(), divisor.unsigned_abs());
        let shift = (PRECISION + 2 + divisor.bit_len()).saturating_sub(dividend.bit_len());
        let (quotient, remainder) = (dividend << shift).div_rem(divisor);
        // A last bit that stands for the remainder keeps a near tie from being rounded as a tie.
        let magnitude: UBig = (quotient << 1) + u8::from(!remainder.is_zero());
        Self::rounded(IBig::from_parts(sign, magnitude), exponent - shift.cast_signed() - 1)
    }

    fn within_limit(self) -> Option<Self> {
        let Repr::Big(big) = &self.0 else { return Some(self) };
        let magnitude = (&big.0).unsigned_abs().bit_len().cast_signed() + big.1;
        (magnitude.unsigned_abs() <= MAX_MAGNITUDE).then_some(self)
    }

    /// `None` unless it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        if let Repr::Small(small) = self.0 { Some(small) } else { None }
    }

    pub fn to_f64(&self) -> f64 {
        match self.0 {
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
        match &self.0 {
            Repr::Small(small) => Some(((*small).into(), 0)),
            Repr::Big(big) => Some((**big).clone()),
            Repr::Infinite { .. } => None,
        }
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Repr::Infinite { .. })
    }

    pub fn is_negative(&self) -> bool {
        match &self.0 {
            Repr::Small(small) => *small < 0,
            Repr::Big(big) => big.0.sign() == Sign::Negative,
            Repr::Infinite { negative } => *negative,
        }
    }

    fn is_zero(&self) -> bool {
        self.to_i64() == Some(0)
    }

    fn quickly(&self, other: &Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        operation(self.to_i64()?, other.to_i64()?).map(Self::from)
    }

    /// Both significands, scaled to one power of two. `None` if either number is infinite.
    fn aligned(&self, other: &Self) -> Option<(IBig, IBig, isize)> {
        let ((a, x), (b, y)) = (self.to_binary()?, other.to_binary()?);
        let least = x.min(y);
        Some((a << x.abs_diff(least), b << y.abs_diff(least), least))
    }

    /// Arithmetic gives `None` where the result is not a number, as for 0 / 0, or is past the limit on magnitude.
    pub fn plus(&self, other: &Self) -> Option<Self> {
        self.quickly(other, i64::checked_add).or_else(|| match self.aligned(other) {
            Some((a, b, exponent)) => Self::rounded(a + b, exponent).within_limit(),
            None if !other.is_infinite() => Some(self.clone()),
            None => (!self.is_infinite() || self == other).then(|| other.clone()),
        })
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.negated())
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        self.quickly(other, i64::checked_mul).or_else(|| match (self.to_binary(), other.to_binary()) {
            (Some((a, x)), Some((b, y))) => Self::rounded(a * b, x + y).within_limit(),
            _ if self.is_zero() || other.is_zero() => None,
            _ => Some(Self::infinite(self.is_negative() != other.is_negative())),
        })
    }

    pub fn over(&self, other: &Self) -> Option<Self> {
        let exact = |a: i64, b| if a.checked_rem(b)? == 0 { a.checked_div(b) } else { None };
        self.quickly(other, exact).or_else(|| match (self.to_binary(), other.to_binary()) {
            (Some((a, x)), Some((b, y))) if !other.is_zero() => Self::quotient(a, b, x - y).within_limit(),
            (Some(_), None) => Some(0.into()),
            (None, None) => None,
            _ if self.is_zero() => None,
            _ => Some(Self::infinite(self.is_negative() != other.is_negative())),
        })
    }

    /// Has the sign of `self`. As in OpenTofu, a number modulo zero is itself.
    pub fn modulo(&self, other: &Self) -> Option<Self> {
        if other.is_zero() {
            return Some(self.clone());
        }
        self.quickly(other, i64::checked_rem).or_else(|| {
            let ratio = self.over(other).filter(|ratio| !ratio.is_infinite())?;
            let whole = if ratio.is_negative() { ratio.ceil() } else { ratio.floor() };
            self.minus(&other.times(&whole)?)
        })
    }

    pub fn negated(&self) -> Self {
        if let Some(small) = self.to_i64().and_then(i64::checked_neg) {
            return small.into();
        }
        self.to_binary()
            .map_or_else(|| Self::infinite(!self.is_negative()), |(a, exponent)| Self::rounded(-a, exponent))
    }

    pub fn floor(&self) -> Self {
        match &self.0 {
            Repr::Big(big) if big.1 < 0 => Self::from_integer(&big.0 >> big.1.unsigned_abs()),
            _ => self.clone(),
        }
    }

    pub fn ceil(&self) -> Self {
        self.negated().floor().negated()
    }
}

impl From<i64> for Number {
    fn from(small: i64) -> Self {
        Self(Repr::Small(small))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Repr::Small(a), Repr::Small(b)) = (&self.0, &other.0) {
            return a.cmp(b);
        }
        let side = |n: &Self| i8::from(n.is_infinite()) * if n.is_negative() { -1 } else { 1 };
        self.aligned(other).map_or_else(|| side(self).cmp(&side(other)), |(a, b, _)| a.cmp(&b))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
