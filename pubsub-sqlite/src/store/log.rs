//! Appending to partitions, and reading them.

use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use pubsub_core::{Limit, Position, Start};
use rusqlite::{Connection, OptionalExtension};

use super::batch::{Batch, Packed};
use super::topics::{self, Topic};
use super::{now, timestamp};
use crate::failure::Fallible;

/// Appends rows to a partition, and returns the offset of their first message.
pub(crate) fn append(db: &Connection, topic: i64, partition: u32, rows: &[Packed]) -> Fallible<u64> {
    // Times never go back within a partition, so that they can be searched.
    let (first, stored): (u64, i64) = db
        .prepare_cached("SELECT end_offset, max(last_stored, ?3) FROM partitions WHERE topic = ?1 AND partition = ?2")?
        .query_row((topic, partition, now()), |row| row.try_into())?;
    let mut insert = db.prepare_cached(
        "INSERT INTO batches (topic, partition, first_offset, end_offset, stored, size, data)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
    )?;
    let mut end = first;
    for row in rows {
        insert.execute((topic, partition, end, end + row.count, stored, row.size, &row.data))?;
        end += row.count;
    }
    db.prepare_cached("UPDATE partitions SET end_offset = ?3, last_stored = ?4 WHERE topic = ?1 AND partition = ?2")?
        .execute((topic, partition, end, stored))?;
    topics::note_change(db, topic, rows.iter().map(|row| row.data.len() as i64).sum())?;
    Ok(first)
}

/// The offsets that each partition has kept, in order of partition.
pub(crate) fn extents(db: &Connection, topic: i64) -> Fallible<Vec<Range<u64>>> {
    let mut select =
        db.prepare_cached("SELECT first_offset, end_offset FROM partitions WHERE topic = ?1 ORDER BY partition")?;
    Ok(select.query_map([topic], |row| Ok(row.get(0)?..row.get(1)?))?.collect::<Result<_, _>>()?)
}

/// The offset at which `start` is in each partition, in order of partition.
pub(crate) fn locate(db: &Connection, topic: &Topic, start: &Start) -> Fallible<Vec<u64>> {
    let locate_in = |(partition, extent): (u32, Range<u64>)| match start {
        Start::Earliest => Ok(extent.start),
        Start::Latest => Ok(extent.end),
        Start::Time(time) => {
            let mut select = db.prepare_cached(
                "SELECT first_offset FROM batches WHERE topic = ?1 AND partition = ?2 AND stored >= ?3
                 ORDER BY end_offset LIMIT 1",
            )?;
            let found = select.query_row((topic.id, partition, timestamp(*time)), |row| row.get(0)).optional()?;
            Ok(found.unwrap_or(extent.end))
        }
        Start::Positions(_) => {
            let saved = start.position_up_to(&topic.name, Position::from_offset(partition, extent.end))?;
            Ok(saved.map_or(extent.start, Position::offset))
        }
    };
    (0..).zip(extents(db, topic.id)?).map(locate_in).collect()
}

/// Reads the rows that hold the messages from each of `cursors` on, until they fill `room`.
pub(crate) fn read(db: &Connection, topic: i64, cursors: &[Position], mut room: Limit) -> Fallible<Vec<Batch>> {
    let mut select = db.prepare_cached(
        "SELECT first_offset, end_offset, stored, size, data FROM batches
         WHERE topic = ?1 AND partition = ?2 AND end_offset > ?3 ORDER BY end_offset",
    )?;
    let mut batches = Vec::new();
    for cursor in cursors {
        let mut rows = select.query((topic, cursor.partition(), cursor.offset()))?;
        while let Some(row) = rows.next()? {
            let (first, end, stored, size, data): (u64, u64, u64, usize, _) = row.try_into()?;
            let stored = UNIX_EPOCH + Duration::from_nanos(stored);
            batches.push(Batch { partition: cursor.partition(), offsets: first..end, stored, size, data });
            room = room.less(Limit { messages: end.saturating_sub(first) as usize, bytes: size });
            if room.messages == 0 || room.bytes == 0 {
                return Ok(batches);
            }
        }
    }
    Ok(batches)
}
