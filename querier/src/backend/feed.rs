//! One input of a stream, and the loads of records that come from it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{fmt, io};

use parking_lot::Mutex;
use querier_engine::{Columns, Origin, Progress};
use querier_io::{Chunk, FileRange, Original};
use querier_record::{Arena, Block, Value};
use querier_sql::Pseudo;

use super::topic::Mark;
use crate::{Error, Result};

/// How often partitions are looked at. Quiet time is counted in these steps, so a process that was stopped, or a
/// reader that was held up, counts none.
pub(super) const TICK: Duration = Duration::from_millis(250);

/// Records on their way to a thread, which turns them into a block.
pub(super) trait Load: Any + Send {
    /// Puts the records into an empty block, one on each line.
    fn fill(&mut self, block: &mut Block) -> io::Result<()>;

    /// Says that only these fields will be read of the records that it is about to give.
    fn narrow(&mut self, _columns: &Columns) {}

    /// How many bytes it holds, if more may be added to it while it waits.
    fn size(&self) -> Option<usize> {
        None
    }

    /// Where it begins in its topic.
    fn mark(&self) -> Option<Mark> {
        None
    }

    /// Where the message of a line of the block, from 0, is in its topic.
    #[cfg(feature = "history")]
    fn position(&self, _line: usize) -> Option<pubsub_connect::Position> {
        None
    }

    /// In a table, the key of a line of the block, from 0, and whether its row is deleted.
    fn change(&self, _line: usize) -> Option<(&str, bool)> {
        None
    }

    /// What a line of the block, from 0, was in an input of another format.
    fn original(&self, _line: usize) -> Option<Original<'_>> {
        None
    }

    /// A pseudo-column's value for a line of the block, from 0.
    fn pseudo<'a>(&'a self, _column: Pseudo, _line: usize, _arena: &'a Arena) -> Value<'a> {
        Value::Null
    }

    /// Puts what it knows better into the report of a line of the block, from 0.
    fn explain<'a>(&'a self, _input: &str, _line: usize, _bad: &mut BadRecord<'a>) {}
}

/// A load, with the feed that it came from.
pub(super) struct Fed<'f>(pub(super) &'f Feed, pub(super) &'f dyn Load);

impl Origin for Fed<'_> {
    fn partition(&self) -> Option<u32> {
        Some(self.0.partition)
    }

    fn change(&self, line: usize) -> Option<(&str, bool)> {
        self.1.change(line)
    }

    fn pseudo<'a>(&'a self, column: Pseudo, line: usize, arena: &'a Arena) -> Value<'a> {
        match column {
            Pseudo::File if self.0.is_file.load(Relaxed) => Value::Text(&self.0.name),
            _ => self.1.pseudo(column, line, arena),
        }
    }
}

impl Load for FileRange {
    fn fill(&mut self, block: &mut Block) -> io::Result<()> {
        self.read(block)
    }
}

impl Load for Chunk {
    fn fill(&mut self, block: &mut Block) -> io::Result<()> {
        self.convert(block);
        Ok(())
    }

    fn narrow(&mut self, columns: &Columns) {
        self.narrow(columns);
    }

    fn original(&self, line: usize) -> Option<Original<'_>> {
        self.original(line)
    }
}

/// Lines that are already in memory.
pub(super) struct Lines(Block);

/// Buffers that [`Lines`] have left. A new one would be zeroed, and copied each time that it grows.
static SPARE: Mutex<Vec<Block>> = Mutex::new(Vec::new());
const MOST_SPARE: usize = 8;
const LARGEST_SPARE: usize = 1 << 20;

impl Default for Lines {
    fn default() -> Self {
        Self(SPARE.lock().pop().unwrap_or_default())
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        let mut spare = SPARE.lock();
        if spare.len() < MOST_SPARE && (1..=LARGEST_SPARE).contains(&self.0.capacity()) {
            self.0.clear();
            spare.push(std::mem::take(&mut self.0));
        }
    }
}

impl Lines {
    pub(super) fn extend(&mut self, lines: &[u8]) {
        self.0.extend(lines);
        if !lines.ends_with(b"\n") {
            self.0.extend(b"\n");
        }
    }
}

impl Load for Lines {
    fn fill(&mut self, block: &mut Block) -> io::Result<()> {
        std::mem::swap(block, &mut self.0);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

/// One partition of a stream, such as a file, a pipe or a caller, with what has been counted of it so far.
pub(super) struct Feed {
    pub(super) name: String,
    /// Whether its name is a path.
    pub(super) is_file: AtomicBool,
    /// Its number in its stream.
    pub(super) partition: u32,
    /// Whether it waits for records to come, and has no backlog. Only then can it be quiet.
    pub(super) is_caught_up: AtomicBool,
    /// How many ticks it has been caught up for since its last records.
    pub(super) quiet_ticks: AtomicU32,
    pub(super) counts: Mutex<Counts>,
}

#[derive(Default)]
pub(super) struct Counts {
    pub(super) lines: u64,
    pub(super) tally: Tally,
    pub(super) error: Option<io::Error>,
}

impl Feed {
    pub(super) fn new(name: &str, partition: u32) -> Arc<Self> {
        let (is_file, is_caught_up, quiet_ticks, counts) = Default::default();
        Arc::new(Self { name: name.to_owned(), is_file, partition, is_caught_up, quiet_ticks, counts })
    }

    pub(super) fn progress(&self) -> (u32, Progress) {
        let quiet = TICK * self.quiet_ticks.load(Relaxed);
        (self.partition, if quiet.is_zero() { Progress::Busy } else { Progress::Quiet(quiet) })
    }

    pub(super) fn tally(&self) -> Result<Tally> {
        let mut counts = self.counts.lock();
        counts.error.take().map_or(Ok(counts.tally), |cause| Err(Error::Read { input: self.name.clone(), cause }))
    }
}

/// What an input held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// How many records.
    pub records: u64,
    /// How many lines that were no record.
    pub bad_records: u64,
    /// How many times messages of a topic were missing: removed before they were read, or not to be decoded.
    pub gaps: u64,
}

/// A line that is no record, or a record that did not count. It displays as its place and the reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BadRecord<'a> {
    /// Where it is, as in `app.log:12`.
    pub place: String,
    /// What is wrong with it.
    pub reason: String,
    /// The record as its input spells it; of one that is too long, the start.
    pub bytes: &'a [u8],
    /// Whether it is a record after all, which some query found late or without a time.
    pub is_valid: bool,
}

impl fmt::Display for BadRecord<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.reason)
    }
}
