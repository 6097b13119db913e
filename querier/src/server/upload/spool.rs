//! A body that is kept until it is whole: in memory while there is room, and else in a file with no name.

use std::fs::File;
use std::io::{self, Cursor, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use bytesize::ByteSize;
use tokio::task::block_in_place;

use crate::server::Problem;

/// The memory and the disk that all spools share.
pub(super) struct Room {
    memory: Arc<Budget>,
    disk: Arc<Budget>,
}

struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// A share of a budget, which is given back when it is dropped.
struct Claim {
    budget: Arc<Budget>,
    bytes: usize,
}

pub(super) struct Spool {
    store: Store<Vec<u8>>,
    claim: Claim,
    disk: Arc<Budget>,
}

/// A spool that takes no more bytes.
pub(super) struct Whole {
    store: Store<Bytes>,
    claim: Claim,
}

enum Store<T> {
    Memory(T),
    Disk(File),
}

impl Room {
    pub(super) fn new(memory: usize, disk: usize) -> Self {
        let [memory, disk] = [memory, disk].map(|limit| Arc::new(Budget { limit, used: AtomicUsize::new(0) }));
        Self { memory, disk }
    }

    pub(super) fn spool(&self) -> Spool {
        let claim = Claim { budget: Arc::clone(&self.memory), bytes: 0 };
        Spool { store: Store::Memory(Vec::new()), claim, disk: Arc::clone(&self.disk) }
    }
}

impl Claim {
    fn grow(&mut self, bytes: usize) -> bool {
        let fit = |used: usize| used.checked_add(bytes).filter(|&used| used <= self.budget.limit);
        self.budget.used.try_update(Relaxed, Relaxed, fit).map(|_| self.bytes += bytes).is_ok()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}

impl Spool {
    pub(super) fn len(&self) -> usize {
        self.claim.bytes
    }

    pub(super) fn add(&mut self, bytes: &[u8]) -> Result<(), Problem> {
        match (self.claim.grow(bytes.len()), &mut self.store) {
            (true, Store::Memory(kept)) => kept.extend_from_slice(bytes),
            (true, Store::Disk(file)) => block_in_place(|| file.write_all(bytes)).map_err(unkept)?,
            (false, Store::Memory(kept)) => {
                let kept = std::mem::take(kept);
                self.store = Store::Disk(block_in_place(tempfile::tempfile).map_err(unkept)?);
                self.claim = Claim { budget: Arc::clone(&self.disk), bytes: 0 };
                self.add(&kept)?;
                self.add(bytes)?;
            }
            (false, Store::Disk(_)) => {
                let limit = ByteSize(self.disk.limit as u64);
                return Err(Problem::limit(format_args!(
                    "the uploads under way fill their memory and their {limit} of disk (--max-upload-disk); try again"
                )));
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Whole {
        let store = match self.store {
            Store::Memory(kept) => Store::Memory(kept.into()),
            Store::Disk(file) => Store::Disk(file),
        };
        Whole { store, claim: self.claim }
    }
}

impl Whole {
    pub(super) fn len(&self) -> usize {
        self.claim.bytes
    }

    /// Reads it from its start. Only the latest reader may be used.
    pub(super) fn reader(&self) -> Result<querier_io::Bytes, Problem> {
        Ok(match &self.store {
            Store::Memory(kept) => Box::new(Cursor::new(kept.clone())),
            Store::Disk(file) => {
                Box::new(file.try_clone().and_then(|mut file| file.rewind().map(|()| file)).map_err(unkept)?)
            }
        })
    }
}

fn unkept(error: io::Error) -> Problem {
    tracing::warn!(%error, "cannot keep an upload in a temporary file");
    Problem::unavailable(format_args!("the uploads under way fill their memory, and a temporary file failed: {error}"))
}
