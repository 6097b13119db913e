//! How the members of a group share a topic.
//!
//! A group splits each partition into lanes, by key, so that its members can share even a single partition. Each lane
//! has a committed offset and one owner. When members come and go, a lane that is to move gets an heir. Its owner
//! releases it once it has settled what it read, and the heir takes it if the owner stays silent.

use std::collections::BTreeMap;
use std::time::Duration;

use pubsub_core::backend::{group_in_use, partition_for_key};
use pubsub_core::{Error, Start};
use rusqlite::Connection;

use super::locks::{LifeSign, Locks};
use super::topics::{self, Topic};
use super::{Durability, Store, log, nanos, now};
use crate::failure::Fallible;

/// A group has at least this many lanes over all partitions. This and [`lane_of`] are part of the stored format.
const LANES: u32 = 32;

/// The lane of the message with this key and offset, in a topic of so many partitions.
pub(crate) fn lane_of(key: Option<&[u8]>, offset: u64, partitions: u32) -> u32 {
    let lanes = LANES.div_ceil(partitions);
    match key {
        // The hash's remainder chose the partition, so the lane comes from its quotient.
        Some(key) => partition_for_key(key, lanes * partitions) / partitions,
        // A member has neighbouring lanes, and reversing the bits deals neighbouring offsets far apart.
        None => (((offset.reverse_bits() >> 32) * u64::from(lanes)) >> 32) as u32,
    }
}

#[derive(Clone)]
pub(crate) struct Group {
    pub topic: i64,
    pub name: String,
}

pub(crate) struct Member {
    id: i64,
    group: Group,
    pub handover_timeout: Duration,
    _life_sign: LifeSign,
}

/// What a member owns of one partition.
#[derive(Default)]
pub(crate) struct Share {
    /// The committed offset of each lane.
    pub lanes: BTreeMap<u32, u64>,
    /// Whether another member waits for any of them.
    pub has_heir: bool,
}

impl Member {
    /// Joins the group, which begins at `start` if it is new.
    pub(crate) fn join(
        db: &Connection,
        locks: &Locks,
        (topic, name): (&Topic, String),
        start: &Start,
        handover_timeout: Duration,
    ) -> Fallible<Self> {
        let group = Group { topic: topic.id, name };
        if !group.exists(db)? {
            group.create(db, &log::locate(db, topic, start)?)?;
        }
        remove_dead(db, locks, handover_timeout)?;
        let life_sign = locks.new_life_sign()?;
        let id = db.prepare_cached("INSERT INTO members (topic, group_name, lock) VALUES (?1, ?2, ?3)")?.insert((
            group.topic,
            &group.name,
            &life_sign.name,
        ))?;
        group.rebalance(db, handover_timeout)?;
        Ok(Self { id, group, handover_timeout, _life_sign: life_sign })
    }

    pub(crate) fn leave(&self, db: &Connection) -> Fallible<()> {
        self.group.remove_member(db, self.id, self.handover_timeout)
    }

    /// What the member owns, by partition.
    pub(crate) fn shares(&self, db: &Connection) -> Fallible<BTreeMap<u32, Share>> {
        let mut select = db.prepare_cached(
            "SELECT partition, lane, committed, heir IS NOT NULL FROM lanes
             WHERE topic = ?1 AND group_name = ?2 AND owner = ?3",
        )?;
        let mut shares = BTreeMap::<u32, Share>::new();
        for row in select.query_map((self.group.topic, &self.group.name, self.id), |row| row.try_into())? {
            let (partition, lane, committed, has_heir): (u32, u32, u64, bool) = row?;
            let share = shares.entry(partition).or_default();
            share.lanes.insert(lane, committed);
            share.has_heir |= has_heir;
        }
        if shares.is_empty() && !self.group.members(db)?.contains(&self.id) {
            let message =
                format!("a member of group {:?} was taken for dead, as its lock file was removed", self.group.name);
            return Err(Error::other(message).into());
        }
        Ok(shares)
    }

    /// Moves the lanes whose bits are set in `lanes` on to `offset`, except those that have gone to another member.
    pub(crate) fn commit(&self, db: &Connection, partition: u32, lanes: u32, offset: u64) -> Fallible<()> {
        db.prepare_cached(
            "UPDATE lanes SET committed = max(committed, ?6)
             WHERE topic = ?1 AND group_name = ?2 AND owner = ?3 AND partition = ?4 AND (?5 >> lane) & 1",
        )?
        .execute((self.group.topic, &self.group.name, self.id, partition, lanes, offset))?;
        Ok(())
    }

    /// Gives the member's lanes in `partition` to their heirs.
    pub(crate) fn release(&self, db: &Connection, partition: u32) -> Fallible<()> {
        db.prepare_cached(
            "UPDATE lanes SET owner = heir, heir = NULL, due = NULL
             WHERE topic = ?1 AND group_name = ?2 AND owner = ?3 AND partition = ?4 AND heir IS NOT NULL",
        )?
        .execute((self.group.topic, &self.group.name, self.id, partition))?;
        topics::note_change(db, self.group.topic, 0)
    }
}

impl Group {
    fn exists(&self, db: &Connection) -> Fallible<bool> {
        let mut select = db.prepare_cached("SELECT 1 FROM lanes WHERE topic = ?1 AND group_name = ?2")?;
        Ok(select.exists((self.topic, &self.name))?)
    }

    fn create(&self, db: &Connection, offsets: &[u64]) -> Fallible<()> {
        let mut insert = db.prepare_cached(
            "INSERT INTO lanes (topic, group_name, partition, lane, committed) VALUES (?1, ?2, ?3, ?4, ?5)",
        )?;
        for (partition, offset) in offsets.iter().enumerate() {
            for lane in 0..LANES.div_ceil(offsets.len() as u32) {
                insert.execute((self.topic, &self.name, partition, lane, offset))?;
            }
        }
        Ok(())
    }

    /// Fails if the group has a member that is alive.
    pub(crate) fn check_idle(&self, db: &Connection, locks: &Locks, handover_timeout: Duration) -> Fallible<()> {
        remove_dead(db, locks, handover_timeout)?;
        if self.members(db)?.is_empty() { Ok(()) } else { Err(group_in_use(&self.name).into()) }
    }

    /// Moves each partition forward to its offset, or creates the group there.
    pub(crate) fn skip_to(&self, db: &Connection, offsets: &[u64]) -> Fallible<()> {
        if !self.exists(db)? {
            return self.create(db, offsets);
        }
        let mut update = db.prepare_cached(
            "UPDATE lanes SET committed = ?4 WHERE topic = ?1 AND group_name = ?2 AND partition = ?3 AND committed < ?4",
        )?;
        for (partition, offset) in offsets.iter().enumerate() {
            update.execute((self.topic, &self.name, partition, offset))?;
        }
        Ok(())
    }

    pub(crate) fn delete(&self, db: &Connection) -> Fallible<()> {
        db.execute("DELETE FROM lanes WHERE topic = ?1 AND group_name = ?2", (self.topic, &self.name))?;
        Ok(())
    }

    fn members(&self, db: &Connection) -> Fallible<Vec<i64>> {
        let mut select =
            db.prepare_cached("SELECT id FROM members WHERE topic = ?1 AND group_name = ?2 ORDER BY id")?;
        Ok(select.query_map((self.topic, &self.name), |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    fn remove_member(&self, db: &Connection, id: i64, handover_timeout: Duration) -> Fallible<()> {
        db.prepare_cached("DELETE FROM members WHERE id = ?1")?.execute([id])?;
        self.rebalance(db, handover_timeout)
    }

    /// Deals each member an even run of lanes, which is whole partitions where it can be.
    fn rebalance(&self, db: &Connection, handover_timeout: Duration) -> Fallible<()> {
        let members = self.members(db)?;
        let lanes: Vec<(u32, u32, Option<i64>)> = db
            .prepare_cached(
                "SELECT partition, lane, owner FROM lanes WHERE topic = ?1 AND group_name = ?2 ORDER BY partition, lane",
            )?
            .query_map((self.topic, &self.name), |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let mut update = db.prepare_cached(
            "UPDATE lanes SET owner = ?5, heir = ?6, due = iif(?6 IS NULL, NULL, coalesce(due, ?7))
             WHERE topic = ?1 AND group_name = ?2 AND partition = ?3 AND lane = ?4",
        )?;
        // An owner that is running gives up after the timeout. Twice that is for one that is frozen.
        let due = now() + nanos(2 * handover_timeout);
        for (index, &(partition, lane, owner)) in lanes.iter().enumerate() {
            let dealt = members.get(index * members.len() / lanes.len()).copied();
            let owner = owner.filter(|owner| members.contains(owner)).or(dealt);
            let heir = dealt.filter(|_| dealt != owner);
            update.execute((self.topic, &self.name, partition, lane, owner, heir, due))?;
        }
        topics::note_change(db, self.topic, 0)
    }
}

/// Moves on the lanes of members that died, or that keep an heir waiting. It writes only if there are any.
pub(crate) fn tend(store: &Store, handover_timeout: Duration) -> Fallible<()> {
    if dead_members(store.connection(), &store.locks)?.is_empty() && overdue_topics(store.connection())?.is_empty() {
        return Ok(());
    }
    store.write(Durability::Unsynced, |db| {
        remove_dead(db, &store.locks, handover_timeout)?;
        for topic in overdue_topics(db)? {
            db.prepare_cached("UPDATE lanes SET owner = heir, heir = NULL, due = NULL WHERE topic = ?1 AND due < ?2")?
                .execute((topic, now()))?;
            topics::note_change(db, topic, 0)?;
        }
        Ok(())
    })
}

fn overdue_topics(db: &Connection) -> Fallible<Vec<i64>> {
    let mut select = db.prepare_cached(
        "SELECT DISTINCT topic FROM lanes WHERE (topic, group_name) IN (SELECT topic, group_name FROM members) AND due < ?1",
    )?;
    Ok(select.query_map([now()], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn dead_members(db: &Connection, locks: &Locks) -> Fallible<Vec<(i64, Group)>> {
    let mut select = db.prepare_cached("SELECT id, topic, group_name, lock FROM members")?;
    let mut dead = Vec::new();
    for row in select.query_map([], |row| row.try_into())? {
        let (id, topic, name, lock): (_, _, _, String) = row?;
        if !locks.is_alive(&lock)? {
            dead.push((id, Group { topic, name }));
        }
    }
    Ok(dead)
}

fn remove_dead(db: &Connection, locks: &Locks, handover_timeout: Duration) -> Fallible<()> {
    dead_members(db, locks)?.into_iter().try_for_each(|(id, group)| group.remove_member(db, id, handover_timeout))
}
