//! What a backend keeps: one SQLite file in its data folder. Internal to `querier`: nothing here is promised.
//!
//! Any number of [`Change`]s are committed and synced as one, and a [`Snapshot`] sees all of them or none. Everything
//! here blocks. What the stored bytes mean is the backend's business.

mod change;
mod error;
mod snapshot;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

pub use change::{Change, Output, Row};
use error::Problem;
pub use error::{Error, Result};
pub use snapshot::Snapshot;

const FILE: &str = "catalog.db";
/// Marks a SQLite file as ours.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Qrer");
const VERSION: i32 = 1;

/// The file, which no other store may open meanwhile.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    /// With the file whose lock keeps others out. `None` once it is closed.
    writer: Mutex<Option<(Connection, File)>>,
    idle_readers: Mutex<Vec<Connection>>,
    _temporary: Option<TempDir>,
}

impl Store {
    /// Opens the store in a folder, and creates both if need be. A file that it cannot use is left as it was.
    pub fn open(folder: &Path) -> Result<Arc<Self>> {
        Self::new(folder, None)
    }

    /// A store that is never synced, and is deleted when it is dropped.
    pub fn temporary() -> Result<Arc<Self>> {
        let folder =
            TempDir::with_prefix("querier-").map_err(|error| Problem::from(error).at(&std::env::temp_dir()))?;
        let path = folder.path().to_owned();
        Self::new(&path, Some(folder))
    }

    /// Makes all the changes or none, and returns when they are on the disk.
    pub fn commit(&self, changes: &[Change]) -> Result<()> {
        let commit = || {
            let mut writer = self.writer.lock();
            let transaction = writer.as_mut().ok_or(Problem::Closed)?.0.transaction()?;
            changes.iter().try_for_each(|change| change.make(&transaction))?;
            Ok(transaction.commit()?)
        };
        commit().map_err(|problem: Problem| problem.at(&self.path))
    }

    /// What it holds now, whatever is committed later.
    pub fn snapshot(self: &Arc<Self>) -> Result<Snapshot> {
        let idle = self.idle_readers.lock().pop();
        let connect = || Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        let snapshot = idle.map_or_else(connect, Ok).and_then(|reader| Snapshot::begin(Arc::clone(self), reader));
        snapshot.map_err(|error| Problem::from(error).at(&self.path))
    }

    /// The data folder.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Takes no more commits, and lets another store open the folder.
    pub fn close(&self) {
        self.idle_readers.lock().clear();
        self.writer.lock().take();
    }

    /// The error for something in it that makes no sense.
    pub fn damaged(&self, what: impl Into<String>) -> Error {
        Problem::Damaged(what.into()).at(&self.path)
    }

    fn new(folder: &Path, temporary: Option<TempDir>) -> Result<Arc<Self>> {
        let lock = lock(folder).map_err(|problem| problem.at(folder))?;
        // SQLite gives some relative names a meaning of their own.
        let path = std::path::absolute(folder.join(FILE)).map_err(|error| Problem::from(error).at(folder))?;
        let writer = connect(&path, temporary.is_none()).map_err(|problem| problem.at(&path))?;
        let writer = Mutex::new(Some((writer, lock)));
        Ok(Arc::new(Self { path, writer, idle_readers: Mutex::default(), _temporary: temporary }))
    }
}

fn lock(folder: &Path) -> Result<File, Problem> {
    std::fs::create_dir_all(folder)?;
    let file = File::options().create(true).append(true).open(folder.join("catalog.lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Problem::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

fn connect(path: &Path, is_synced: bool) -> Result<Connection, Problem> {
    let connection = Connection::open(path)?;
    let number = |sql| connection.query_row(sql, [], |row| row.get::<_, i32>(0));
    let found = (number("PRAGMA application_id")?, number("PRAGMA user_version")?);
    let is_blank = found == (0, 0) && number("SELECT COUNT(*) FROM sqlite_schema")? == 0;
    match found {
        (APPLICATION_ID, VERSION) => {}
        (APPLICATION_ID, version) => return Err(Problem::Version(version)),
        _ if !is_blank => return Err(Problem::Foreign),
        _ => {}
    }
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = {}; PRAGMA fullfsync = ON; PRAGMA cache_size = -65536;
         PRAGMA wal_autocheckpoint = 8192; PRAGMA journal_size_limit = 67108864;",
        if is_synced { "FULL" } else { "OFF" }
    ))?;
    if is_blank {
        connection.execute_batch(&format!(
            "BEGIN; {} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT;",
            include_str!("schema.sql")
        ))?;
    }
    Ok(connection)
}

fn checksum(bytes: &[u8]) -> i64 {
    xxhash_rust::xxh3::xxh3_64(bytes).cast_signed()
}
