//! The message of each record in a row group.

use querier_record::{Typed, Value};

use crate::layout::REST;
use crate::{Envelope, Micros, Offset};

/// The parts of an [`Envelope`], each by the row of a record.
#[derive(Debug)]
pub struct Envelopes(pub(super) [Typed; REST]);

impl Envelopes {
    /// When the broker stored it.
    pub fn time(&self, row: usize) -> Micros {
        self.integer(0, row)
    }

    /// Its partition.
    pub fn partition(&self, row: usize) -> u32 {
        self.integer(1, row) as u32
    }

    /// Its place there.
    pub fn offset(&self, row: usize) -> Offset {
        [2, 3, 4].map(|column| self.integer(column, row).cast_unsigned())
    }

    /// Its key.
    pub fn key(&self, row: usize) -> Option<&str> {
        self.text(5, row)
    }

    /// Its headers, as a JSON object.
    pub fn headers(&self, row: usize) -> &str {
        self.text(6, row).unwrap_or("{}")
    }

    pub(crate) fn get(&self, row: usize) -> Envelope {
        let (key, headers) = (self.key(row).map(str::to_owned), self.headers(row).to_owned());
        Envelope { time: self.time(row), partition: self.partition(row), offset: self.offset(row), key, headers }
    }

    fn integer(&self, column: usize, row: usize) -> i64 {
        if let Value::Int(integer) = self.0[column].get(row) { integer } else { 0 }
    }

    fn text(&self, column: usize, row: usize) -> Option<&str> {
        if let Value::Text(text) = self.0[column].get(row) { Some(text) } else { None }
    }
}
