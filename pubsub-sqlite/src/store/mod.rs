//! The stored format, and all the SQL. Everything here blocks, and runs on the [`threads`](crate::threads).

pub(crate) mod batch;
pub(crate) mod groups;
pub(crate) mod locks;
pub(crate) mod log;
pub(crate) mod retention;
pub(crate) mod topics;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use pubsub_core::{Error, ErrorKind};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use self::locks::Locks;
use crate::failure::{Failure, Fallible};

/// Marks a SQLite file as ours.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"PbSb");
const VERSION: i32 = 1;
/// The rest between two tries for a lock that another process has.
const LOCK_RETRY: Duration = Duration::from_micros(200);

/// The connection that writes.
pub(crate) struct Store {
    connection: Connection,
    /// With links resolved, so that every process finds the same [`Locks`].
    pub path: PathBuf,
    pub locks: Locks,
    busy_timeout: Duration,
}

/// Whether a transaction waits for the disk. One that does not survives a crash, but perhaps not a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Durability {
    Unsynced,
    Synced,
}

impl Store {
    /// Opens the file, or creates it. One that is not ours is left as it was.
    pub(crate) fn open(path: &Path, busy_timeout: Duration) -> Fallible<Self> {
        // SQLite gives some relative names a meaning of their own, such as `:memory:`.
        let connection = connect(&std::path::absolute(path)?, busy_timeout)?;
        is_blank(&connection, path)?;
        let path = path.canonicalize()?;
        let locks = Locks::open(&path)?;
        {
            let _turn = wait_for(Instant::now() + busy_timeout, || locks.try_turn())?;
            if is_blank(&connection, &path)? {
                connection.execute_batch(&format!(
                    "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
                     BEGIN; {} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT;",
                    include_str!("schema.sql"),
                ))?;
            }
            // A backup that `VACUUM INTO` made has another kind of journal.
            connection.execute_batch("PRAGMA journal_mode = WAL")?;
        }
        connection.execute_batch(
            "PRAGMA wal_autocheckpoint = 2048; PRAGMA journal_size_limit = 33554432; PRAGMA fullfsync = ON;",
        )?;
        connection.busy_timeout(Duration::ZERO)?;
        Ok(Self { connection, path, locks, busy_timeout })
    }

    /// For reading outside a transaction.
    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Runs `change` in a transaction.
    pub(crate) fn write<T>(
        &self,
        durability: Durability,
        change: impl FnOnce(&Connection) -> Fallible<T>,
    ) -> Fallible<T> {
        let transaction = self.begin(durability)?;
        let result = change(&transaction)?;
        transaction.commit().map_err(Failure::of_commit)?;
        Ok(result)
    }

    /// SQLite's own waiting lets a busy writer starve the others. Here the one that waits holds the turn, so the one
    /// that has just written cannot begin again before it.
    fn begin(&self, durability: Durability) -> Fallible<Transaction<'_>> {
        let deadline = Instant::now() + self.busy_timeout;
        let level = if durability == Durability::Synced { "FULL" } else { "NORMAL" };
        let _turn = wait_for(deadline, || self.locks.try_turn())?;
        wait_for(deadline, || {
            let set = self.connection.pragma_update(None, "synchronous", level);
            match set.and_then(|()| Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
                begun => Ok(Some(begun?)),
            }
        })
    }
}

pub(crate) fn connect(path: &Path, busy_timeout: Duration) -> Fallible<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(busy_timeout)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

/// Whether the file holds nothing yet. It is an error if it holds anything but our format.
fn is_blank(connection: &Connection, path: &Path) -> Fallible<bool> {
    let marks: (i32, i32, u32) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    match marks {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, VERSION, _) => Ok(false),
        (APPLICATION_ID, version, _) => {
            let message = format!("{path:?} is in format version {version}, and this program knows {VERSION}");
            Err(Error::new(ErrorKind::Unsupported, message).into())
        }
        _ => Err(Error::invalid(format!("{path:?} is some other database: a PubSub needs a file of its own")).into()),
    }
}

fn wait_for<T>(deadline: Instant, mut try_lock: impl FnMut() -> Fallible<Option<T>>) -> Fallible<T> {
    loop {
        match try_lock()? {
            Some(locked) => return Ok(locked),
            None if Instant::now() >= deadline => return Err(Failure::Busy),
            None => std::thread::sleep(LOCK_RETRY),
        }
    }
}

/// A duration as it is stored. The longest, 292 years, stands for all that are longer.
fn nanos(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// A time as it is stored.
fn timestamp(time: SystemTime) -> i64 {
    nanos(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

fn now() -> i64 {
    timestamp(SystemTime::now())
}
