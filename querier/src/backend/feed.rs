//! One input of a stream, and the loads of records that come from it.

use std::any::Any;
use std::sync::Arc;
use std::{fmt, io};

use parking_lot::Mutex;
use querier_engine::Origin;
use querier_io::FileRange;
use querier_record::Block;

use crate::{Error, Result};

/// Records on their way to a thread, which turns them into a block.
pub(super) trait Load: Any + Send {
    /// Puts the records into an empty block, one on each line.
    fn fill(&mut self, block: &mut Block) -> io::Result<()>;

    /// How many bytes it holds, if more may be added to it while it waits.
    fn size(&self) -> Option<usize> {
        None
    }

    /// What came with the records.
    fn origin(&self) -> &dyn Origin {
        &()
    }
}

impl Load for FileRange {
    fn fill(&mut self, block: &mut Block) -> io::Result<()> {
        self.read(block)
    }
}

/// Lines that are already in memory.
#[derive(Default)]
pub(super) struct Lines(Block);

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

/// A file, a pipe or a caller, with what has been counted of it so far.
pub(super) struct Feed {
    pub(super) name: String,
    pub(super) progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    pub(super) lines: u64,
    pub(super) tally: Tally,
    pub(super) error: Option<io::Error>,
}

impl Feed {
    pub(super) fn new(name: &str) -> Arc<Self> {
        Arc::new(Self { name: name.to_owned(), progress: Mutex::default() })
    }

    pub(super) fn tally(&self) -> Result<Tally> {
        let mut progress = self.progress.lock();
        progress.error.take().map_or(Ok(progress.tally), |cause| Err(Error::Read { input: self.name.clone(), cause }))
    }
}

/// What an input held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// How many records.
    pub records: u64,
    /// How many lines that were no record.
    pub bad: u64,
}

/// A line that is no record. It displays as its place and the reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BadRecord<'a> {
    /// Where it is, as in `app.log:12`.
    pub place: String,
    /// What is wrong with it.
    pub reason: String,
    /// The line; of one that is too long, the start.
    pub bytes: &'a [u8],
}

impl fmt::Display for BadRecord<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.reason)
    }
}
