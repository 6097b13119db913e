//! Removing old messages, and giving their space back to the file system.

use std::time::{Duration, Instant};

use pubsub_core::Position;
use rusqlite::{Connection, OptionalExtension};

use super::{Durability, Store, nanos, now, topics};
use crate::failure::Fallible;

/// A transient topic keeps no more than this, whatever its own limits.
const TRANSIENT_MAX_AGE: Duration = Duration::from_secs(600);
const TRANSIENT_MAX_BYTES: i64 = 256 << 20;
/// About how long one step keeps other writers waiting.
const STEP: Duration = Duration::from_millis(50);
const PAGES_PER_STEP: u32 = 2048;

/// The id, partition, end and length of a batch.
type Row = (i64, u32, u64, i64);

/// Does a step of the work, and says whether there may be more. It writes only if there is any.
pub(crate) fn step(store: &Store) -> Fallible<bool> {
    let removed = remove_expired(store)?;
    Ok(shrink(store)? || removed)
}

/// Does a step of removing the rows before a position that no group needs, and says whether there may be more.
pub(crate) fn trim(db: &Connection, topic: i64, end: Position) -> Fallible<bool> {
    let mut select = db.prepare_cached(
        "SELECT id, partition, end_offset, length(data) FROM batches b
         WHERE topic = ?1 AND partition = ?2 AND end_offset <= ?3
           AND NOT EXISTS (SELECT 1 FROM lanes WHERE topic = ?1 AND partition = ?2 AND committed < b.end_offset)
         ORDER BY end_offset LIMIT 1",
    )?;
    let parameters = (topic, end.partition(), i64::try_from(end.offset()).unwrap_or(i64::MAX));
    remove(db, topic, || Ok(select.query_row(parameters, |row| row.try_into()).optional()?))
}

fn remove_expired(store: &Store) -> Fallible<bool> {
    let mut select = store.connection().prepare_cached("SELECT id FROM topics WHERE bytes > 0")?;
    let topics: Vec<i64> = select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let mut removed = false;
    for topic in topics {
        if oldest_expired(store.connection(), topic)?.is_some() {
            store.write(Durability::Unsynced, |db| remove(db, topic, || oldest_expired(db, topic)))?;
            removed = true;
        }
    }
    Ok(removed)
}

/// Removes the rows that the function finds, and says whether it ran out of time.
fn remove(db: &Connection, topic: i64, mut next: impl FnMut() -> Fallible<Option<Row>>) -> Fallible<bool> {
    let deadline = Instant::now() + STEP;
    while let Some((id, partition, end, bytes)) = next()? {
        db.prepare_cached("DELETE FROM batches WHERE id = ?1")?.execute([id])?;
        db.prepare_cached("UPDATE partitions SET first_offset = ?3 WHERE topic = ?1 AND partition = ?2")?
            .execute((topic, partition, end))?;
        topics::note_change(db, topic, -bytes)?;
        if Instant::now() > deadline {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The oldest row that is first in its partition, past a limit of its topic, and needed by no group. On a transient
/// topic, a group with no members needs nothing.
fn oldest_expired(db: &Connection, topic: i64) -> Fallible<Option<Row>> {
    let mut select = db.prepare_cached(
        "SELECT b.id, b.partition, b.end_offset, length(b.data)
         FROM topics t CROSS JOIN partitions p ON p.topic = t.id CROSS JOIN batches b ON b.id = (
             SELECT id FROM batches WHERE topic = t.id AND partition = p.partition ORDER BY end_offset LIMIT 1)
         WHERE t.id = ?1
           AND (?2 - b.stored > t.max_age OR t.bytes > t.max_bytes
                OR t.transient AND (?2 - b.stored > ?3 OR t.bytes > ?4))
           AND NOT EXISTS (
               SELECT 1 FROM lanes l WHERE l.topic = t.id AND l.partition = p.partition
                 AND l.committed < b.end_offset AND (l.owner IS NOT NULL OR NOT t.transient))
         ORDER BY b.stored LIMIT 1",
    )?;
    let parameters = (topic, now(), nanos(TRANSIENT_MAX_AGE), TRANSIENT_MAX_BYTES);
    Ok(select.query_row(parameters, |row| row.try_into()).optional()?)
}

/// Cuts free pages off the file while they are over a quarter of it. Fewer are left for the next messages to fill.
fn shrink(store: &Store) -> Fallible<bool> {
    let is_hollow: bool = store
        .connection()
        .prepare_cached("SELECT freelist_count * 4 > page_count FROM pragma_freelist_count, pragma_page_count")?
        .query_row([], |row| row.get(0))?;
    if is_hollow {
        store
            .write(Durability::Unsynced, |db| Ok(db.pragma(None, "incremental_vacuum", PAGES_PER_STEP, |_| Ok(()))?))?;
    }
    Ok(is_hollow)
}

/// Moves the write-ahead log into the file, which only then gets shorter, and empties the log.
/// Says whether it could: it waits for no reader or writer.
pub(crate) fn empty_write_ahead_log(store: &Store) -> Fallible<bool> {
    let was_busy: bool = store.connection().query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    Ok(!was_busy)
}
