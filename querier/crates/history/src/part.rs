//! Records that wait in memory to be sealed.

use std::ops::Range;

use querier_record::Words;

use crate::{Micros, Offset, Summary};

/// Records in the order in which they came, each with its message.
#[derive(Debug, Default)]
pub struct Part {
    pub(crate) records: Words,
    /// Each with its records.
    pub(crate) messages: Vec<(Envelope, Range<usize>)>,
    bytes: usize,
    /// Why records are missing before or among these.
    pub loss: Option<String>,
}

/// What a record's message said of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    /// When the broker stored it.
    pub time: Micros,
    /// Its partition.
    pub partition: u32,
    /// Its place there.
    pub offset: Offset,
    /// Its key.
    pub key: Option<String>,
    /// Its headers, as a JSON object.
    pub headers: String,
}

impl Part {
    /// Begins a message.
    pub fn open(&mut self, envelope: Envelope) {
        self.bytes += size_of::<Envelope>() + envelope.headers.len() + envelope.key.as_ref().map_or(0, String::len);
        self.messages.push((envelope, self.rows()..self.rows()));
    }

    /// Adds a record, which the scanner has passed, to the message that was begun last.
    pub fn push(&mut self, record: &str) {
        self.messages.last_mut().expect("a message was begun").1.end += 1;
        self.records.push(record);
        self.bytes += record.len() + size_of::<usize>();
    }

    /// How many records it has.
    pub fn rows(&self) -> usize {
        self.records.iter().len()
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Its messages in runs, each of which ends once it is full.
    pub(crate) fn cut(&self, is_full: impl Fn(&Summary) -> bool) -> Vec<(Summary, Range<usize>)> {
        let mut runs: Vec<(Summary, Range<usize>)> = Vec::new();
        for (place, (envelope, rows)) in self.messages.iter().enumerate() {
            if runs.last().is_none_or(|(summary, _)| is_full(summary)) {
                runs.push((Summary::default(), place..place));
            }
            let (summary, messages) = runs.last_mut().expect("there is one now");
            summary.note(envelope);
            summary.rows += rows.len();
            summary.json_bytes += rows.clone().map(|row| self.records.get(row).len() + 1).sum::<usize>();
            messages.end += 1;
        }
        runs
    }
}
