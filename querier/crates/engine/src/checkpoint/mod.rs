//! The format of a checkpoint: a whole part, and then parts that each hold what changed since the one before.
//!
//! A part is `QC`, a version byte, a checksum of the rest, a [`Head`], and a section for the sources and for each
//! operator that has state. `docs/formats.md` describes them.

mod section;

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use section::{Reader, Writer};

use crate::error::{Error, Result};

const MAGIC: &[u8] = b"QC";
const VERSION: u8 = 1;

/// Where the checksum starts, and where what it covers does.
const CHECKSUM: usize = MAGIC.len() + 1;
const BODY: usize = CHECKSUM + size_of::<u64>();

/// One part of a persistent query's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// What to store.
    pub bytes: Vec<u8>,
    /// Whether it stands alone, so that all earlier parts may be deleted.
    pub is_whole: bool,
}

/// What kind of part it is.
#[derive(Serialize, Deserialize)]
pub(crate) enum Head<'h> {
    /// All the state of this query, whose days are those of this zone if its windows follow the calendar.
    Whole { query: &'h str, calendar: Option<&'h str> },
    /// What changed since the part with this checksum.
    Changes { after: u64 },
    /// The query has ended, and has no state.
    Ended,
}

/// The parts that a query has given since its last whole one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Series {
    /// The checksum of the last part, if another may follow it.
    last: Option<u64>,
    whole_bytes: usize,
    later_bytes: usize,
}

impl Series {
    /// The head of a part that holds only changes, unless a whole one is due.
    pub(crate) fn next(&self) -> Option<Head<'static>> {
        self.last.filter(|_| self.later_bytes <= self.whole_bytes).map(|after| Head::Changes { after })
    }

    /// Ends a part, and counts it in.
    pub(crate) fn seal(&mut self, part: Writer) -> Checkpoint {
        let (is_whole, mut bytes) = (part.is_whole(), part.into_bytes());
        let checksum = xxh3_64(&bytes[BODY..]);
        bytes[CHECKSUM..BODY].copy_from_slice(&checksum.to_le_bytes());
        self.count(checksum, bytes.len(), is_whole);
        Checkpoint { bytes, is_whole }
    }

    /// Checks that the parts are sound and follow each other. Gives the first one's head, and the sections of each.
    pub(crate) fn open<'p>(&mut self, parts: &'p [Vec<u8>]) -> Result<(Head<'p>, Vec<Reader<'p>>)> {
        let (mut first, mut readers) = (None, Vec::with_capacity(parts.len()));
        for (number, part) in (1..).zip(parts) {
            let refuse = |reason| Error::Checkpoint(format!("{reason} (part {number} of {})", parts.len()));
            let (checksum, mut reader) = verify(part).map_err(refuse)?;
            match reader.take()? {
                Head::Changes { after } if Some(after) == self.last => {}
                head @ (Head::Whole { .. } | Head::Ended) if first.is_none() => first = Some(head),
                _ => return Err(refuse("has a part that is missing or out of order".into())),
            }
            self.count(checksum, part.len(), number == 1);
            readers.push(reader);
        }
        Ok((first.ok_or_else(|| Error::Checkpoint("has no parts".into()))?, readers))
    }

    fn count(&mut self, checksum: u64, bytes: usize, is_whole: bool) {
        self.last = Some(checksum);
        if is_whole {
            (self.whole_bytes, self.later_bytes) = (bytes, 0);
        } else {
            self.later_bytes += bytes;
        }
    }
}

impl Head<'_> {
    /// Starts a part.
    pub(crate) fn start(&self) -> Writer {
        let mut part = Writer::new([MAGIC, &[VERSION], &[0; 8]].concat(), !matches!(self, Self::Changes { .. }));
        part.put(self);
        part
    }
}

/// A part's checksum and what follows it, or else what is wrong with it.
fn verify(part: &[u8]) -> Result<(u64, Reader<'_>), String> {
    let Some([version, rest @ ..]) = part.strip_prefix(MAGIC) else { return Err("has no header".into()) };
    if *version != VERSION {
        return Err(format!("has format version {version}, and this program reads version {VERSION}"));
    }
    match rest.split_first_chunk().map(|(checksum, body)| (u64::from_le_bytes(*checksum), body)) {
        Some((checksum, body)) if checksum == xxh3_64(body) => Ok((checksum, Reader::new(body))),
        _ => Err("is damaged: its checksum is wrong".into()),
    }
}

/// Refuses a section that has the right checksum, and yet cannot be what was written.
pub(crate) fn ensure(is_sound: bool) -> Result<()> {
    if is_sound { Ok(()) } else { Err(damaged("its state does not fit its query")) }
}

pub(crate) fn damaged(reason: impl Display) -> Error {
    Error::Checkpoint(format!("is damaged: {reason}"))
}
