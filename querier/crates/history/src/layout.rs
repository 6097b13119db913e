//! What a segment says of itself. `docs/formats.md` describes it.

use querier_record::{Arena, Spelling, Value, json};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Summary};

pub(crate) const VERSION: u32 = 1;

/// The key of the [`Layout`] in the file's metadata.
pub(crate) const LAYOUT_KEY: &str = "querier.history";

/// The columns that follow those of the fields: the envelope's, and then the rest.
pub(crate) const OWN_COLUMNS: [(&str, Kind); 8] = [
    ("_time", Kind::Int),
    ("_partition", Kind::Int),
    ("_ledger", Kind::Int),
    ("_entry", Kind::Int),
    ("_offset", Kind::Int),
    ("_key", Kind::Text),
    ("_headers", Kind::Json),
    ("_rest", Kind::Json),
];
pub(crate) const REST: usize = OWN_COLUMNS.len() - 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) version: u32,
    pub(crate) fields: Vec<Field>,
    pub(crate) groups: Vec<GroupLayout>,
}

/// A path that has a column.
#[derive(Serialize, Deserialize)]
pub(crate) struct Field {
    pub(crate) keys: Vec<String>,
    pub(crate) kind: Kind,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct GroupLayout {
    #[serde(flatten)]
    pub(crate) summary: Summary,
    /// For each field.
    pub(crate) gaps: Vec<Gaps>,
}

/// A column's type. A value goes into it only if the type gives back its very spelling.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Bool,
    Int,
    /// `1.0` and `1.5`.
    Float,
    /// `1` and `1.5`.
    Number,
    Text,
    /// Anything but null, as it is spelt.
    Json,
}

/// What a field is in the records whose column has no value.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gaps {
    Missing,
    Null,
    /// Only the rest can tell.
    Mixed,
}

impl Field {
    pub(crate) fn name(&self) -> String {
        self.keys.join(".")
    }
}

impl Kind {
    /// What a column of this kind would hold for some JSON.
    #[inline]
    pub(crate) fn take<'a>(self, raw: &'a str, arena: &'a Arena, scratch: &mut String) -> Option<Value<'a>> {
        let mut if_spelt_alike = |value| {
            scratch.clear();
            json::write(scratch, value);
            (scratch == raw).then_some(value)
        };
        match (self, json::read(raw, Spelling::Parsed, arena)) {
            (Self::Json, _) => (raw != "null").then_some(Value::Text(raw)),
            (Self::Bool, truth @ Value::Bool(_)) => Some(truth),
            (Self::Int, integer @ Value::Int(_)) if raw != "-0" => Some(integer),
            (Self::Number, Value::Int(integer)) if raw != "-0" && integer.unsigned_abs() < 1 << 53 => {
                Some(Value::Float(integer as f64))
            }
            (Self::Number, Value::Float(float)) if float.fract() == 0.0 => None,
            (Self::Float | Self::Number, float @ Value::Float(_)) => if_spelt_alike(float),
            (Self::Text, text @ Value::Text(_)) => if_spelt_alike(text),
            _ => None,
        }
    }
}

/// Reads a document that has a version.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8], bad: impl Fn(serde_json::Error) -> Error) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_slice(json).map_err(&bad)? {
        Versioned { version: VERSION } => serde_json::from_slice(json).map_err(bad),
        Versioned { version } => Err(Error::Version(version)),
    }
}
