//! Messages as the lines of a block.

use std::fmt::Write;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use pubsub_connect::{Batch, Position, Record};
use querier_record::{Arena, Block, Value, json, time};
use querier_sql::Pseudo;
use tokio::sync::oneshot;

use super::Spent;
use crate::backend::BadRecord;
use crate::backend::feed::Load;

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

/// Messages of one partition, each of which is one line. A tombstone's is blank, and so no record.
#[derive(Default)]
pub(super) struct Messages {
    runs: Vec<Run>,
    lines: usize,
    bytes: usize,
}

struct Run {
    first_line: usize,
    held: Arc<Held>,
    range: Range<usize>,
}

impl Run {
    fn records(&self) -> &[Record] {
        &self.held.batch.records()[self.range.clone()]
    }
}

impl Messages {
    pub(super) fn push(&mut self, held: &Arc<Held>, range: Range<usize>) {
        let run = Run { first_line: self.lines, held: Arc::clone(held), range };
        self.lines += run.range.len();
        self.bytes += run.records().iter().map(|record| record.content().len() + 1).sum::<usize>();
        self.runs.push(run);
    }

    fn record(&self, line: usize) -> &Record {
        let run = &self.runs[self.runs.partition_point(|run| run.first_line <= line) - 1];
        &run.records()[line - run.first_line]
    }
}

impl Load for Messages {
    fn fill(&mut self, block: &mut Block) -> io::Result<()> {
        for record in self.runs.iter().flat_map(Run::records) {
            block.push_record(registered_json(record.content()).unwrap_or(record.content()));
        }
        Ok(())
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
            Pseudo::Key => record.key().map(|key| Value::Text(str::from_utf8(key).unwrap_or_else(|_| hex(key, arena)))),
            Pseudo::Partition => record.position.map(|position| Value::Int(position.partition().into())),
            Pseudo::Offset => record.position.map(|position| match position.parts() {
                [0, 0, offset] => Value::integer(offset.into(), arena),
                _ => Value::Text(arena.alloc_str(&offset(position))),
            }),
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
        bad.bytes = record.content();
        if let Some(framing) = framing(bad.bytes) {
            bad.reason = format!("the value is not JSON, but {framing}");
        } else if str::from_utf8(registered_json(bad.bytes).unwrap_or(bad.bytes)).is_err() {
            bad.reason = "the value is not UTF-8, and so not JSON".to_owned();
        }
    }
}

/// What follows a schema registry's zero and its four bytes of schema id, if that begins as a JSON object does.
fn registered_json(value: &[u8]) -> Option<&[u8]> {
    let [0, _, _, _, _, rest @ ..] = value else { return None };
    let inside = rest.trim_ascii_start().strip_prefix(b"{")?.trim_ascii_start();
    matches!(inside.first(), Some(b'"' | b'}')).then_some(rest)
}

/// What a value is, by its first bytes.
fn framing(value: &[u8]) -> Option<String> {
    let known = match *value {
        [0, a, b, c, d, ..] if registered_json(value).is_none() => {
            let id = u32::from_be_bytes([a, b, c, d]);
            return Some(format!("framed for a schema registry, with schema id {id}: Avro or Protobuf, most likely"));
        }
        [3, 0 | 5, ..] if value.len() >= 18 => "framed for AWS Glue's schema registry",
        [0xc3, 1, ..] => "Avro, in its single-object encoding",
        [b'O', b'b', b'j', 1, ..] => "an Avro container file",
        [0x1f, 0x8b, ..] => "compressed with gzip",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "compressed with zstd",
        _ => return None,
    };
    Some(known.to_owned())
}

/// One number, or Pulsar's ledger, entry and index in the batch.
fn offset(position: Position) -> String {
    match position.parts() {
        [0, 0, offset] => offset.to_string(),
        [ledger, entry, index] => format!("{ledger}:{entry}:{index}"),
    }
}

fn hex<'a>(bytes: &[u8], arena: &'a Arena) -> &'a str {
    let mut text = String::from("\\x");
    // Writing to a string cannot fail.
    bytes.iter().for_each(|byte| _ = write!(text, "{byte:02x}"));
    arena.alloc_str(&text)
}
