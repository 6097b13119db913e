//! One file of a stream's history.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use bytes::Bytes;
use memmap2::Mmap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::disk;
use crate::error::at;
use crate::{Error, Part, Reader, Result, Summary, write};

const EXTENSION: &str = "parquet";
const SET_ASIDE: &str = "damaged";

/// A file that never changes. Once it is no longer listed, it is removed when its last reader drops this.
#[derive(Debug)]
pub struct Segment {
    pub(super) listing: Listing,
    pub(super) path: PathBuf,
    /// The file's time and length when it was last found whole.
    verified: Mutex<Option<(SystemTime, u64)>>,
    is_damaged: AtomicBool,
    is_retired: AtomicBool,
}

/// What the store has of a segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Listing {
    /// Its place in the stream's order.
    pub(super) number: u64,
    pub(super) checksum: u64,
    pub(super) file_bytes: u64,
    pub(super) summary: Summary,
    pub(super) loss: Option<String>,
    /// Where it was handed off to.
    pub(super) folder: Option<PathBuf>,
}

impl Segment {
    pub(super) fn listed(listing: Listing, home: &Path) -> Arc<Self> {
        let name = format!("{:010}-{:016x}.{EXTENSION}", listing.number, listing.checksum);
        let path = listing.folder.as_deref().unwrap_or(home).join(name);
        let (verified, is_damaged, is_retired) = Default::default();
        Arc::new(Self { listing, path, verified, is_damaged, is_retired })
    }

    pub(super) fn write(part: &Part, number: u64, home: &Path) -> Result<Arc<Self>> {
        let (bytes, summary) = write::encode(part)?;
        let (checksum, file_bytes, loss) = (xxh3_64(&bytes), bytes.len() as u64, part.loss.clone());
        let segment = Self::listed(Listing { number, checksum, file_bytes, summary, loss, folder: None }, home);
        disk::write(&segment.path, &bytes).map(|()| segment)
    }

    /// What is known of its records.
    pub fn summary(&self) -> &Summary {
        &self.listing.summary
    }

    /// The hash of its file, which stands for its records.
    pub fn checksum(&self) -> u64 {
        self.listing.checksum
    }

    /// The length of its file.
    pub fn file_bytes(&self) -> u64 {
        self.listing.file_bytes
    }

    /// Why records are missing before or among its own.
    pub fn loss(&self) -> Option<&str> {
        self.listing.loss.as_deref()
    }

    /// Opens it. A file that is not what was written is set aside.
    pub fn open(&self) -> Result<Arc<Reader>> {
        Reader::new(self.bytes()?)
    }

    /// What was wrong with it when it was last opened.
    pub fn damage(&self) -> Option<Error> {
        self.is_damaged.load(Relaxed).then(|| Error::Damaged(self.path.clone()))
    }

    pub(super) fn bytes(&self) -> Result<Bytes> {
        let mapped = self.map();
        self.is_damaged.store(matches!(mapped, Err(Error::Damaged(_))), Relaxed);
        mapped
    }

    fn map(&self) -> Result<Bytes> {
        let file = File::open(&self.path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::Damaged(self.path.clone()),
            _ => at(&self.path)(error),
        })?;
        let state = file.metadata().and_then(|it| Ok((it.modified()?, it.len()))).map_err(at(&self.path))?;
        #[allow(unsafe_code, reason = "mapping a file")]
        // SAFETY: a segment is never written once it has its name, and the lock on the data folder keeps other
        // backends away. Renaming or removing the file leaves the mapping as it is.
        let mapping = unsafe { Mmap::map(&file) };
        let (bytes, mut verified) = (Bytes::from_owner(mapping.map_err(at(&self.path))?), self.verified.lock());
        if *verified != Some(state) && xxh3_64(&bytes) != self.listing.checksum {
            let aside = self.path.with_extension(SET_ASIDE);
            match fs::rename(&self.path, &aside) {
                Ok(()) => tracing::error!(path = %aside.display(), "a segment is damaged, and is set aside"),
                Err(error) => {
                    tracing::error!(path = %self.path.display(), %error, "cannot set a damaged segment aside")
                }
            }
            return Err(Error::Damaged(self.path.clone()));
        }
        *verified = Some(state);
        Ok(bytes)
    }

    pub(super) fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        if *self.is_retired.get_mut() {
            disk::discard(&self.path);
            disk::discard(&self.path.with_extension(SET_ASIDE));
        }
    }
}

/// Removes what a crash left in a stream's folder: files that were never listed, or no longer were.
pub(super) fn sweep(home: &Path, listed: &[Arc<Segment>]) {
    let kept: foldhash::HashSet<&Path> = listed.iter().map(|segment| &*segment.path).collect();
    for path in fs::read_dir(home).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|it| it == EXTENSION || it == "tmp") && !kept.contains(&*path) {
            disk::discard(&path);
        }
    }
}
