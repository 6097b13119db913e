//! The table of topics.

use std::sync::Arc;
use std::time::Duration;

use pubsub_core::backend::missing_topic;
use rusqlite::{Connection, OptionalExtension};

use super::nanos;
use crate::failure::Fallible;

const DEFAULT_MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Debug)]
pub(crate) struct Topic {
    pub id: i64,
    pub name: Arc<str>,
    pub partitions: u32,
    pub transient: bool,
}

/// What a process asks of the topics that it opens. A limit that it does not give stays as it is stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TopicSettings {
    pub partitions: u32,
    pub max_age: Option<Duration>,
    pub max_bytes: Option<u64>,
}

impl TopicSettings {
    fn limits(self) -> (Option<i64>, Option<i64>) {
        (self.max_age.map(nanos), self.max_bytes.map(|bytes| bytes.try_into().unwrap_or(i64::MAX)))
    }
}

pub(crate) fn get(db: &Connection, name: &str) -> Fallible<Topic> {
    Ok(find(db, name, (None, None))?.ok_or_else(|| missing_topic(name))?)
}

/// The topic, unless it takes a write to [`create`] it or to give it these settings.
pub(crate) fn find_ready(db: &Connection, name: &str, settings: TopicSettings) -> Fallible<Option<Topic>> {
    find(db, name, settings.limits())
}

fn find(db: &Connection, name: &str, (max_age, max_bytes): (Option<i64>, Option<i64>)) -> Fallible<Option<Topic>> {
    let mut select = db.prepare_cached(
        "SELECT id, partitions, transient FROM topics
         WHERE name = ?1 AND max_age = coalesce(?2, max_age) AND max_bytes = coalesce(?3, max_bytes)",
    )?;
    let topic = select.query_row((name, max_age, max_bytes), |row| {
        Ok(Topic { id: row.get(0)?, name: name.into(), partitions: row.get(1)?, transient: row.get(2)? })
    });
    Ok(topic.optional()?)
}

/// Creates the topic, or gives the one that exists the limits in `settings`.
pub(crate) fn create(db: &Connection, name: &str, settings: TopicSettings) -> Fallible<Topic> {
    let (max_age, max_bytes) = settings.limits();
    db.prepare_cached(
        "INSERT INTO topics (name, partitions, max_age, max_bytes) VALUES (?1, ?2, coalesce(?3, ?5), coalesce(?4, ?6))
         ON CONFLICT (name) DO UPDATE SET max_age = coalesce(?3, max_age), max_bytes = coalesce(?4, max_bytes)",
    )?
    .execute((name, settings.partitions, max_age, max_bytes, nanos(DEFAULT_MAX_AGE), i64::MAX))?;
    let topic = get(db, name)?;
    let mut insert = db.prepare_cached("INSERT OR IGNORE INTO partitions (topic, partition) VALUES (?1, ?2)")?;
    for partition in 0..topic.partitions {
        insert.execute((topic.id, partition))?;
    }
    Ok(topic)
}

pub(crate) fn mark_transient(db: &Connection, topic: i64) -> Fallible<()> {
    db.prepare_cached("UPDATE topics SET transient = 1 WHERE id = ?1")?.execute([topic])?;
    Ok(())
}

/// Counts `added` more bytes, and has the topic's waiting subscribers look again.
pub(super) fn note_change(db: &Connection, topic: i64, added: i64) -> Fallible<()> {
    db.prepare_cached("UPDATE topics SET changes = changes + 1, bytes = bytes + ?2 WHERE id = ?1")?
        .execute((topic, added))?;
    Ok(())
}

pub(crate) fn changes(db: &Connection, topic: i64) -> Fallible<i64> {
    Ok(db.prepare_cached("SELECT changes FROM topics WHERE id = ?1")?.query_row([topic], |row| row.get(0))?)
}
