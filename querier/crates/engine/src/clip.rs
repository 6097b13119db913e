//! A piece of a query's result.

use std::io::{self, Write};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Some rows of a query's result, and what is known about them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Clip {
    /// The query's id.
    pub id: String,
    /// Its place among the query's clips, from 0.
    pub sequence: u64,
    /// Present on the first clip and on the last.
    pub signal: Option<Signal>,
    /// The rows as JSON Lines: one object and one line feed each.
    pub records: Bytes,
    /// What is known about them.
    pub meta: Meta,
}

/// How a query began or ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Signal {
    /// It has started: every record from now on is counted.
    Acknowledge,
    /// It has ended with its whole answer.
    Complete,
    /// It has failed; `meta.errors` says why.
    Fail,
    /// Someone has ended it.
    Kill,
}

/// What is known about a clip's rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Meta {
    /// The window that they belong to. A large window may take several clips.
    pub window: Option<Window>,
    /// Whether a sketch gave any of them. `bounds` then says which, and how close it is.
    pub estimated: bool,
    /// Whether records that should have counted were lost.
    pub partial: bool,
    /// What may surprise: values that became null, and fields that no record had. Each is given once.
    pub notices: Vec<String>,
    /// Why the query failed.
    pub errors: Vec<String>,
    /// The error bounds of each estimate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bounds: Vec<Estimate>,
}

/// One window of a query.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// Its place among the query's windows, from 1.
    pub number: u64,
    /// When it began, in RFC 3339.
    pub start: String,
    /// When it ended, in RFC 3339.
    pub end: String,
}

/// How far an estimate may be from the exact answer, in the worst of a clip's rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The aggregate, as it is written.
    pub of: String,
    /// The kind of sketch.
    pub sketch: String,
    /// The error as a share of the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relative_error: Option<f64>,
    /// The error of a count, in records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count_error: Option<f64>,
}

impl Clip {
    /// Whether no clip follows.
    pub fn is_last(&self) -> bool {
        self.signal.is_some_and(|signal| signal != Signal::Acknowledge)
    }

    /// Each row's JSON.
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        memchr::memchr_iter(b'\n', &self.records)
            .map(move |end| &self.records[std::mem::replace(&mut start, end + 1)..end])
    }

    /// Each row, as a type of your own or as a `serde_json::Value`.
    pub fn rows<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<T>> {
        self.lines().map(|line| serde_json::from_slice(line).map_err(|error| Error::Row(error.to_string())))
    }

    /// Writes the clip as one JSON object, with no line feed.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let (id, signal) = (serde_json::to_string(&self.id)?, serde_json::to_string(&self.signal)?);
        write!(out, r#"{{"id":{id},"sequence":{},"signal":{signal},"records":["#, self.sequence)?;
        for (row, line) in self.lines().enumerate() {
            out.write_all(if row == 0 { b"" } else { b"," })?;
            out.write_all(line)?;
        }
        write!(out, r#"],"meta":{}}}"#, serde_json::to_string(&self.meta)?)
    }
}

impl Estimate {
    /// Widens the bounds to hold the other's.
    pub(crate) fn widen(&mut self, other: &Self) {
        let larger = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(f64::max);
        self.relative_error = larger(self.relative_error, other.relative_error);
        self.count_error = larger(self.count_error, other.count_error);
    }
}
