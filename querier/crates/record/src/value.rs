//! One value of a record or an expression.

use serde::{Deserialize, Serialize};

use crate::{Arena, Number, json, number};

/// A value that borrows from a block or an arena.
///
/// `==` compares representations, for tests. The language's comparisons are [`Value::compare`] and [`Value::order`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
// With a tag of one byte, a copy moves the other 23 in pieces that overlap, and the processor stalls on those.
#[repr(u64)]
pub enum Value<'a> {
    /// A field that the record lacks. It is null to everything but `TYPEOF` and joins.
    Missing,
    /// Null.
    #[default]
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A finite float.
    Float(f64),
    /// A JSON number as it is spelt: one that is only passed through, or that `Int` and `Float` cannot hold.
    Digits(&'a str),
    /// Text, with no escapes left in it.
    Text(&'a str),
    /// Microseconds since the epoch, within [`time::RANGE`](crate::time::RANGE).
    Time(i64),
    /// A valid JSON array.
    List(&'a str),
    /// A valid JSON object.
    Map(&'a str),
}

/// Whether a number that is read keeps its digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spelling {
    /// It will be computed with: `1.50` is the float 1.5.
    Parsed,
    /// It may be passed through: `1.50` stays `1.50`.
    Kept,
}

impl<'a> Value<'a> {
    /// The integer, in the smallest form that holds it.
    #[inline]
    pub fn integer(integer: i128, arena: &'a Arena) -> Self {
        match i64::try_from(integer) {
            Ok(small) => Self::Int(small),
            Err(_) => Self::Digits(arena.alloc_str(itoa::Buffer::new().format(integer))),
        }
    }

    /// The number that the text spells in JSON's grammar, if it does.
    #[inline]
    pub fn spelt(text: &'a str) -> Option<Self> {
        Self::is_spelt(text).then(|| number::read(text, Spelling::Parsed))
    }

    /// Whether the text spells a number in JSON's grammar.
    #[inline]
    pub fn is_spelt(text: &str) -> bool {
        number::length(text.as_bytes()) == Some(text.len())
    }

    /// Which variant this is.
    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Self::Missing => Kind::Missing,
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Float(_) => Kind::Float,
            Self::Digits(_) => Kind::Digits,
            Self::Text(_) => Kind::Text,
            Self::Time(_) => Kind::Time,
            Self::List(_) => Kind::List,
            Self::Map(_) => Kind::Map,
        }
    }

    /// Whether it is null or missing.
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null | Self::Missing)
    }

    /// The type's name in the language.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Int(_) => "integer",
            Self::Digits(digits) if number::is_integer(digits) => "integer",
            Self::Float(_) | Self::Digits(_) => "float",
            Self::Text(_) => "text",
            Self::Time(_) => "timestamp",
            Self::List(_) => "list",
            Self::Map(_) => "map",
        }
    }

    /// The number that it is, or counts as: text may spell one, and a timestamp is epoch milliseconds.
    #[inline]
    pub fn number(self) -> Option<Number> {
        match self {
            Self::Int(integer) => Some(Number::Int(integer.into())),
            Self::Float(float) => Some(Number::Float(float)),
            _ => self.other_number(),
        }
    }

    fn other_number(self) -> Option<Number> {
        match self {
            Self::Digits(digits) => Some(Number::of_digits(digits)),
            Self::Text(text) => Self::spelt(text)?.number(),
            Self::Time(micros) if micros % 1000 == 0 => Some(Number::Int((micros / 1000).into())),
            Self::Time(micros) => Some(Number::Float(micros as f64 / 1000.0)),
            _ => None,
        }
    }

    /// What a cast to text gives; `None` for null.
    pub fn to_text(self, arena: &'a Arena) -> Option<&'a str> {
        Some(match self {
            Self::Missing | Self::Null => return None,
            Self::Bool(true) => "true",
            Self::Bool(false) => "false",
            Self::Int(integer) => arena.alloc_str(itoa::Buffer::new().format(integer)),
            Self::Float(float) => arena.alloc_str(zmij::Buffer::new().format(float)),
            Self::Digits(text) | Self::Text(text) | Self::List(text) | Self::Map(text) => text,
            Self::Time(micros) => arena.alloc_str(&crate::time::timestamp(micros).to_string()),
        })
    }

    /// The text that it borrows, if any.
    #[inline]
    pub fn borrowed(self) -> Option<&'a str> {
        match self {
            Self::Digits(text) | Self::Text(text) | Self::List(text) | Self::Map(text) => Some(text),
            _ => None,
        }
    }

    /// A copy that borrows from the arena.
    pub fn copy_to<'b>(self, arena: &'b Arena) -> Value<'b> {
        match self {
            Self::Missing => Value::Missing,
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(truth),
            Self::Int(integer) => Value::Int(integer),
            Self::Float(float) => Value::Float(float),
            Self::Time(micros) => Value::Time(micros),
            Self::Digits(text) => Value::Digits(arena.alloc_str(text)),
            Self::Text(text) => Value::Text(arena.alloc_str(text)),
            Self::List(text) => Value::List(arena.alloc_str(text)),
            Self::Map(text) => Value::Map(arena.alloc_str(text)),
        }
    }
}

/// Writes the value as JSON.
impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = String::new();
        json::write(&mut text, *self);
        f.write_str(&text)
    }
}

impl From<Option<bool>> for Value<'_> {
    #[inline]
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, Self::Bool)
    }
}

/// The variants of [`Value`], without their contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the variant of Value with its name")]
pub enum Kind {
    Missing,
    Null,
    Bool,
    Int,
    Float,
    Digits,
    Text,
    Time,
    List,
    Map,
}

/// A set of [`Kind`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u16);

impl Kinds {
    /// This set and one more kind.
    #[inline]
    pub const fn with(self, kind: Kind) -> Self {
        Self(self.0 | 1 << kind as u16)
    }

    /// Whether the kind is in the set.
    #[inline]
    pub const fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u16 != 0
    }

    /// Whether the set holds nothing but this kind and nulls.
    #[inline]
    pub const fn only(self, kind: Kind) -> bool {
        self.0 & !Self(0).with(kind).with(Kind::Null).with(Kind::Missing).0 == 0
    }
}

/// A value that outlives its block.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is the variant of Value with its name")]
#[repr(u64)]
pub enum OwnedValue {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Digits(Box<str>),
    Text(Box<str>),
    Time(i64),
    List(Box<str>),
    Map(Box<str>),
}

impl OwnedValue {
    /// The value, borrowed.
    #[inline]
    pub fn get(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Int(integer) => Value::Int(*integer),
            Self::Float(float) => Value::Float(*float),
            Self::Digits(text) => Value::Digits(text),
            Self::Text(text) => Value::Text(text),
            Self::Time(micros) => Value::Time(*micros),
            Self::List(text) => Value::List(text),
            Self::Map(text) => Value::Map(text),
        }
    }

    /// Becomes a copy of the value. Each arm writes in place: the processor stalls on one that is built and then moved.
    #[inline(always)]
    pub fn set(&mut self, value: Value<'_>) {
        match (self, value) {
            (Self::Int(own), Value::Int(integer)) => *own = integer,
            (Self::Float(own), Value::Float(float)) => *own = float,
            (Self::Text(own), Value::Text(text)) => *own = text.into(),
            (own, Value::Int(integer)) => *own = Self::Int(integer),
            (own, Value::Text(text)) => *own = Self::Text(text.into()),
            (own, _) => *own = value.into(),
        }
    }

    /// The bytes that it holds on the heap.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.get().borrowed().map_or(0, str::len)
    }
}

impl From<Value<'_>> for OwnedValue {
    #[inline]
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Missing | Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(truth),
            Value::Int(integer) => Self::Int(integer),
            Value::Float(float) => Self::Float(float),
            Value::Digits(text) => Self::Digits(text.into()),
            Value::Text(text) => Self::Text(text.into()),
            Value::Time(micros) => Self::Time(micros),
            Value::List(text) => Self::List(text.into()),
            Value::Map(text) => Self::Map(text.into()),
        }
    }
}
