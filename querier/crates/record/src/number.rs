//! Reading and comparing numbers.

use std::cmp::Ordering;

use crate::{Spelling, Value};

const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// A number to compute with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An exact integer.
    Int(i128),
    /// A float. It is infinite only if it was spelt beyond a float's range, as `1e999` is.
    Float(f64),
}

impl Number {
    pub(crate) fn of_digits(digits: &str) -> Self {
        match read(digits, Spelling::Parsed) {
            Value::Float(float) => Self::Float(float),
            _ => digits.parse().map_or_else(|_| Self::Float(digits.parse().unwrap_or(f64::INFINITY)), Self::Int),
        }
    }

    /// The nearest float.
    #[inline]
    pub fn to_float(self) -> f64 {
        match self {
            Self::Int(integer) => i64::try_from(integer).map_or_else(|_| wide_to_float(integer), |small| small as f64),
            Self::Float(float) => float,
        }
    }

    /// The integer that it equals, if there is one in 128 bits.
    #[inline]
    pub fn to_exact_integer(self) -> Option<i128> {
        match self {
            Self::Int(integer) => Some(integer),
            Self::Float(float) if float.abs() < 9e18 => {
                let whole = float as i64;
                (whole as f64 == float).then_some(whole.into())
            }
            Self::Float(float) => (float.abs() < i128::MAX as f64).then_some(float as i128),
        }
    }

    /// Compares exactly, also an integer with a float.
    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(&b),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(&b).unwrap_or(Ordering::Equal),
            (Self::Int(a), Self::Float(b)) => integer_with_float(a, b),
            (Self::Float(a), Self::Int(b)) => integer_with_float(b, a).reverse(),
        }
    }
}

/// Apart, so that the compiler does not call its slow routine for every integer.
#[inline(never)]
fn wide_to_float(integer: i128) -> f64 {
    integer as f64
}

#[inline]
fn integer_with_float(integer: i128, float: f64) -> Ordering {
    // Rounding keeps the order, so only a tie needs a second look, and the float is then whole.
    match Number::Int(integer).to_float().partial_cmp(&float) {
        Some(Ordering::Equal) if float >= i128::MAX as f64 => Ordering::Less,
        Some(Ordering::Equal) | None => integer.cmp(&(float as i128)),
        Some(unequal) => unequal,
    }
}

/// Whether a JSON number has neither a fraction nor an exponent.
pub(crate) fn is_integer(digits: &str) -> bool {
    !digits.contains(['.', 'e', 'E'])
}

/// The length of the JSON number that the bytes begin with.
#[inline]
pub(crate) fn length(bytes: &[u8]) -> Option<usize> {
    let digits = |from: usize| {
        let count = bytes.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let first = usize::from(bytes.first() == Some(&b'-'));
    let mut end = digits(first)?;
    if bytes[first] == b'0' && end > first + 1 {
        return None;
    }
    if bytes.get(end) == Some(&b'.') {
        end = digits(end + 1)?;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        end = digits(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

/// Reads a valid number with no exponent from the start of some bytes, if it need not keep its digits and is short:
/// eight bytes after its sign, or sixteen for an integer. Eight are read at once, with no branch on how many there are.
#[inline(always)]
pub(crate) fn read_short(bytes: &[u8], length: usize, spelling: Spelling) -> Option<Value<'static>> {
    const ONES: u64 = u64::MAX / 255;
    const POINTS: u64 = ONES * 0x10;
    let negative = *bytes.first()? == b'-';
    let (sign, count) = (1 - 2 * i64::from(negative), length - usize::from(negative));
    // Shifting the bytes that follow out brings leading zeros in.
    let digits = |from: usize, count: usize| {
        let word = u64::from_le_bytes(*bytes.get(usize::from(negative) + from..)?.first_chunk()?);
        Some((word ^ (ONES * u64::from(b'0'))) << (8 * 8_usize.checked_sub(count)?))
    };
    let value = |digits: u64| {
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
        (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
    };
    if count > 8 {
        let (high, low) = (digits(0, count - 8)?, digits(count - 8, 8)?);
        return ((high | low) & POINTS == 0).then(|| Value::Int(sign * (value(high) * 100_000_000 + value(low))));
    }
    let word = digits(0, count)?;
    match (word & POINTS, spelling) {
        (0, Spelling::Kept) if negative && word == 0 => None,
        (0, _) => Some(Value::Int(sign * value(word))),
        (_, Spelling::Kept) => None,
        (point, Spelling::Parsed) => {
            let (whole, place) = ((point >> 4) - 1, point.trailing_zeros() as usize / 8);
            let digits = (word & whole) << 8 | word & (!whole << 8);
            Some(Value::Float(value(digits) as f64 / (sign as f64 * POWERS[7 - place % 8])))
        }
    }
}

/// Reads a valid JSON number.
#[inline]
pub(crate) fn read(text: &str, spelling: Spelling) -> Value<'_> {
    let bytes = text.as_bytes();
    if bytes.len() > 18 {
        return read_slowly(text, spelling);
    }
    let negative = bytes.first() == Some(&b'-');
    let (mut mantissa, mut point) = (0_i64, 0);
    for (at, &byte) in bytes.iter().enumerate().skip(usize::from(negative)) {
        match byte {
            b'0'..=b'9' => mantissa = mantissa * 10 + i64::from(byte - b'0'),
            b'.' => point = at,
            _ => return read_slowly(text, spelling),
        }
    }
    if spelling == Spelling::Kept && (point > 0 || (negative && mantissa == 0)) {
        return Value::Digits(text);
    }
    if point == 0 {
        return Value::Int(if negative { -mantissa } else { mantissa });
    }
    match POWERS.get(bytes.len() - point - 1) {
        // Both sides are exact as floats, so the one rounding of the division is the right one.
        Some(power) if mantissa < 1 << 53 => {
            let float = mantissa as f64 / power;
            Value::Float(if negative { -float } else { float })
        }
        _ => read_slowly(text, spelling),
    }
}

fn read_slowly(text: &str, spelling: Spelling) -> Value<'_> {
    if is_integer(text) {
        return text.parse().map_or(Value::Digits(text), Value::Int);
    }
    match spelling {
        Spelling::Kept => Value::Digits(text),
        Spelling::Parsed => text.parse().ok().filter(|f: &f64| f.is_finite()).map_or(Value::Digits(text), Value::Float),
    }
}
