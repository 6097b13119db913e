//! A stream's segments, and how far they cover its source.
//!
//! A file is synced before it is listed, and is listed in one transaction with the cursor that it brings the stream to.
//! So after a crash, reading on from the stored cursor gives each record once.

pub(crate) mod disk;
mod segment;
mod upkeep;

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use querier_store::{Change, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::segment::Segment;
pub use self::upkeep::{Policy, Upkeep};
use crate::layout::{self, VERSION};
use crate::{Micros, Part, Result, Summary};

const LEDGERS: &str = "history";
const SEGMENTS: &str = "segment";

/// The history of one stream, whose source is read by cursors of type `C`.
pub struct Archive<C> {
    store: Arc<Store>,
    folder: PathBuf,
    current: Mutex<Arc<Snapshot<C>>>,
    /// Held by whoever changes it. It is true once the archive is destroyed.
    is_destroyed: Mutex<bool>,
}

/// Whose history it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Home {
    /// The stream's name, which must be fit for a folder's.
    pub name: String,
    /// A number that no other stream has had.
    pub number: u64,
}

/// An archive at one moment. Its files stay for as long as it does.
#[derive(Clone)]
pub struct Snapshot<C> {
    /// In the order in which their records came.
    pub segments: Vec<Arc<Segment>>,
    ledger: Ledger<C>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Ledger<C> {
    version: u32,
    home: Home,
    /// How many parts have been sealed.
    sealed: u64,
    cursor: C,
    expired: Summary,
}

impl<C> Snapshot<C> {
    /// Where the records that are not in it begin.
    pub fn cursor(&self) -> &C {
        &self.ledger.cursor
    }

    /// From the lowest time of its records to the highest.
    pub fn times(&self) -> Option<RangeInclusive<Micros>> {
        let reaches = self.segments.iter().flat_map(|segment| &segment.summary().reaches);
        Some(reaches.clone().map(|reach| reach.earliest).min()?..=reaches.map(|reach| reach.latest).max()?)
    }

    /// The size of its files.
    pub fn file_bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.file_bytes()).sum()
    }

    /// All that retention has removed.
    pub fn expired(&self) -> &Summary {
        &self.ledger.expired
    }
}

impl Home {
    /// Each stream that has a history in a store.
    pub fn all(store: &Arc<Store>) -> Result<Vec<Self>> {
        let mut homes = Vec::new();
        let snapshot = store.snapshot()?;
        for name in snapshot.names(LEDGERS)? {
            let (name, number) = name.rsplit_once('.').unwrap_or_default();
            let number = number.parse().map_err(|_| store.damaged("the name of a history"))?;
            homes.push(Self { name: name.to_owned(), number });
        }
        Ok(homes)
    }

    /// Its name in the store, and that of its folder.
    fn key(&self) -> String {
        format!("{}.{}", self.name, self.number)
    }

    fn put(&self, segment: &Segment, is_listed: bool) -> Change {
        let name = format!("{}/{:010}", self.key(), segment.listing.number);
        Change::Put { shelf: SEGMENTS, name, content: is_listed.then(|| json(&segment.listing)) }
    }
}

impl<C: Clone + Default + Serialize + DeserializeOwned> Archive<C> {
    /// Opens a stream's history, which is empty if it has none yet.
    pub fn open(store: &Arc<Store>, home: Home) -> Result<Self> {
        let (stored, key) = (store.snapshot()?, home.key());
        let (folder, prefix) = (store.folder().join("history").join(&key), format!("{key}/"));
        let damaged = |error| store.damaged(format!("the history of `{}` ({error})", home.name)).into();
        let ledger = match stored.document(LEDGERS, &key)? {
            Some(ledger) => layout::parse(&ledger, damaged)?,
            None => Ledger { version: VERSION, home: home.clone(), ..Ledger::default() },
        };
        let mut segments = Vec::new();
        for name in stored.names(SEGMENTS)?.iter().filter(|name| name.starts_with(&prefix)) {
            let listing = serde_json::from_slice(&stored.document(SEGMENTS, name)?.unwrap_or_default());
            segments.push(Segment::listed(listing.map_err(damaged)?, &folder));
        }
        segments.sort_by_key(|segment| segment.listing.number);
        segment::sweep(&folder, &segments);
        let current = Mutex::new(Arc::new(Snapshot { segments, ledger }));
        Ok(Self { store: Arc::clone(store), folder, current, is_destroyed: Mutex::new(false) })
    }

    /// What it holds now.
    pub fn snapshot(&self) -> Arc<Snapshot<C>> {
        Arc::clone(&self.current.lock())
    }

    /// Adds the records between its cursor and this one. After an error nothing has changed, and it may be tried again.
    pub fn seal(&self, part: &Part, cursor: C) -> Result<()> {
        let is_destroyed = self.is_destroyed.lock();
        if *is_destroyed {
            return Ok(());
        }
        let before = self.snapshot();
        let (end, sealed) = (before.segments.len(), before.ledger.sealed + 1);
        let segment = (part.rows() > 0).then(|| Segment::write(part, sealed, &self.folder)).transpose()?;
        self.replace(end..end, segment, Ledger { sealed, cursor, ..before.ledger.clone() })
    }

    /// Removes it, with all its files.
    pub fn destroy(&self) -> Result<()> {
        let (mut is_destroyed, before) = (self.is_destroyed.lock(), self.snapshot());
        let home = &before.ledger.home;
        let mut changes: Vec<_> = before.segments.iter().map(|segment| home.put(segment, false)).collect();
        changes.push(Change::Put { shelf: LEDGERS, name: home.key(), content: None });
        *is_destroyed = true;
        // The files go first: if this is cut short, the ledger is there to say so.
        let folders = before.segments.iter().filter_map(|segment| segment.listing.folder.as_ref());
        for folder in folders.chain([&self.folder]).filter(|folder| folder.exists()) {
            std::fs::remove_dir_all(folder).map_err(crate::error::at(folder))?;
        }
        disk::commit(&self.store, &changes)
    }

    /// Lists a segment, or none, in the place of some.
    fn replace(&self, old: Range<usize>, new: Option<Arc<Segment>>, ledger: Ledger<C>) -> Result<()> {
        let (mut segments, home) = (self.snapshot().segments.clone(), &ledger.home);
        let old: Vec<_> = segments.splice(old, new.clone()).collect();
        let mut changes: Vec<_> = old.iter().map(|segment| home.put(segment, false)).collect();
        changes.extend(new.map(|segment| home.put(&segment, true)));
        changes.push(Change::Put { shelf: LEDGERS, name: home.key(), content: Some(json(&ledger)) });
        disk::commit(&self.store, &changes)?;
        old.iter().for_each(|segment| segment.retire());
        // The old one is dropped, and its files removed, once the lock is free.
        let _old = std::mem::replace(&mut *self.current.lock(), Arc::new(Snapshot { segments, ledger }));
        Ok(())
    }
}

fn json(document: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(document).expect("a document is plain data, and its paths were checked to be UTF-8")
}
