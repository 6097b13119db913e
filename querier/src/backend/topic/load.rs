//! Messages as the lines of a block.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use pubsub_connect::{Batch, Position, Record};
use querier_io::message::{framing, key_text, registered_json};
use querier_record::{Arena, Block, Value, json, time};
use querier_sql::Pseudo;
use tokio::sync::oneshot;

use super::gate::Stretch;
use super::{Mark, Spent};
use crate::backend::BadRecord;
use crate::backend::feed::Load;
use crate::posting::{BLOCK, Keyed, keyed};

/// A batch that loads share. It is passed on when the last of them is done.
pub(super) struct Held {
    batch: Batch,
    done: Option<oneshot::Sender<Batch>>,
}

impl Held {
    pub(super) fn new(batch: Batch) -> (Arc<Self>, Spent) {
        let (done, spent) = oneshot::channel();
        (Arc::new(Self { batch, done: Some(done) }), spent)
    }

    pub(super) fn batch(&self) -> &Batch {
        &self.batch
    }

    /// Each stretch of messages that are of one partition, and in its order.
    pub(super) fn runs(&self) -> Vec<(u32, Range<usize>)> {
        let partition = |record: &Record| record.position.map_or(0, Position::partition);
        let follows =
            |left: &Record, right: &Record| partition(left) == partition(right) && left.position <= right.position;
        let mut end = 0;
        let place = |run: &[Record]| {
            end += run.len();
            (partition(&run[0]), end - run.len()..end)
        };
        self.batch.records().chunk_by(follows).map(place).collect()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.done.take().into_iter().for_each(|done| drop(done.send(std::mem::take(&mut self.batch))));
    }
}

/// Where the key of a table's row is.
pub(in crate::backend) enum Keying {
    /// It is the message's key, since a query wrote the table.
    OfMessage,
    /// In these columns.
    Columns(Vec<String>),
}

/// Messages of one partition. Each is one line, unless it is a block. In a stream a tombstone's is blank.
#[derive(Default)]
pub(super) struct Messages {
    runs: Vec<Run>,
    lines: usize,
    bytes: usize,
    mark: Option<Mark>,
    keying: Option<Arc<Keying>>,
    /// For a table, each line's key, or else why it is no row.
    keys: Vec<Result<String, String>>,
}

/// Messages of one line each, or one block.
struct Run {
    first_line: usize,
    held: Arc<Held>,
    range: Range<usize>,
    is_block: bool,
}

impl Run {
    fn records(&self) -> &[Record] {
        &self.held.batch.records()[self.range.clone()]
    }
}

impl Messages {
    pub(super) fn push(&mut self, held: &Arc<Held>, stretch: Stretch, keying: Option<&Arc<Keying>>) {
        if self.runs.is_empty() {
            (self.mark, self.keying) = (stretch.mark, keying.cloned());
        }
        let mut continues = false;
        for (index, record) in stretch.range.clone().zip(&held.batch.records()[stretch.range]) {
            let is_block = keying.is_none() && record.header(BLOCK.0) == Some(BLOCK.1);
            match self.runs.last_mut().filter(|_| continues && !is_block) {
                Some(run) => run.range.end += 1,
                None => {
                    let (held, range) = (Arc::clone(held), index..index + 1);
                    self.runs.push(Run { first_line: self.lines, held, range, is_block });
                }
            }
            self.lines += 1 + if is_block { memchr::memchr_iter(b'\n', record.content()).count() } else { 0 };
            (self.bytes, continues) = (self.bytes + record.content().len() + 1, !is_block);
        }
    }

    fn run(&self, line: usize) -> &Run {
        &self.runs[self.runs.partition_point(|run| run.first_line <= line) - 1]
    }

    fn record(&self, line: usize) -> &Record {
        let run = self.run(line);
        &run.records()[if run.is_block { 0 } else { line - run.first_line }]
    }
}

impl Keying {
    fn apply<'r>(&self, record: &'r Record) -> Result<Keyed<'r>, String> {
        let (row, key) =
            (if record.is_tombstone() { b"{}" } else { json_of(record) }, record.key().map(|key| &key[..]));
        match self {
            Self::Columns(columns) => keyed(columns, row, key),
            Self::OfMessage => {
                let key = key.and_then(|key| str::from_utf8(key).ok()).ok_or("the message has no key")?;
                Ok(Keyed { key: key.to_owned(), row: row.into() })
            }
        }
    }
}

impl Load for Messages {
    fn fill(&mut self, block: &mut Block) -> io::Result<()> {
        for run in &self.runs {
            for record in run.records() {
                if let Some(keying) = &self.keying {
                    let keyed = keying.apply(record);
                    // What is no row must be a bad line, so that it is reported.
                    block.push_record(keyed.as_ref().map_or(b"?", |keyed| &keyed.row));
                    self.keys.push(keyed.map(|keyed| keyed.key));
                } else if run.is_block {
                    block.extend(record.content());
                    block.extend(b"\n");
                } else {
                    block.push_record(json_of(record));
                }
            }
        }
        Ok(())
    }

    fn mark(&self) -> Option<Mark> {
        self.mark
    }

    #[cfg(feature = "history")]
    fn position(&self, line: usize) -> Option<Position> {
        self.record(line).position
    }

    fn change(&self, line: usize) -> Option<(&str, bool)> {
        Some((self.keys.get(line)?.as_deref().ok()?, self.record(line).is_tombstone()))
    }

    fn size(&self) -> Option<usize> {
        Some(self.bytes)
    }

    fn pseudo<'a>(&'a self, column: Pseudo, line: usize, arena: &'a Arena) -> Value<'a> {
        let record = self.record(line);
        let value = match column {
            Pseudo::Time => record
                .stored
                .and_then(|stored| time::checked(stored.duration_since(UNIX_EPOCH).ok()?.as_micros().try_into().ok()?))
                .map(Value::Time),
            Pseudo::Key => record.key().map(|key| Value::Text(key_text(key, arena))),
            Pseudo::Partition => record.position.map(|position| Value::Int(position.partition().into())),
            Pseudo::Offset => record.position.map(|position| offset_value(position, arena)),
            Pseudo::Headers => {
                Some(json::map(record.metadata().headers().map(|(name, value)| (name, Value::Text(value))), arena))
            }
            Pseudo::File | Pseudo::WindowStart | Pseudo::WindowEnd => None,
        };
        value.unwrap_or_default()
    }

    fn explain<'a>(&'a self, input: &str, line: usize, bad: &mut BadRecord<'a>) {
        let record = self.record(line);
        if let Some(position) = record.position {
            bad.place = format!("{input}, partition {}, offset {}", position.partition(), offset(position));
        }
        if self.run(line).is_block {
            return;
        }
        bad.bytes = record.content();
        if let Some(framing) = framing(bad.bytes) {
            bad.reason = format!("the value is not JSON, but {framing}");
        } else if str::from_utf8(json_of(record)).is_err() {
            bad.reason = "the value is not UTF-8, and so not JSON".to_owned();
        } else if let Some(Err(reason)) = self.keys.get(line) {
            bad.reason.clone_from(reason);
        }
    }
}

fn json_of(record: &Record) -> &[u8] {
    registered_json(record.content()).unwrap_or(record.content())
}

/// What `ROWOFFSET` is.
pub(in crate::backend) fn offset_value(position: Position, arena: &Arena) -> Value<'_> {
    match position.parts() {
        [0, 0, offset] => Value::integer(offset.into(), arena),
        _ => Value::Text(arena.alloc_str(&offset(position))),
    }
}

/// One number, or Pulsar's ledger, entry and index in the batch.
fn offset(position: Position) -> String {
    match position.parts() {
        [0, 0, offset] => offset.to_string(),
        [ledger, entry, index] => format!("{ledger}:{entry}:{index}"),
    }
}
