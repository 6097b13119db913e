//! One topic: its log and its readers under one lock, and who waits for them.

use std::collections::BTreeMap;
use std::mem::take;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::group::Group;
use super::log::{Cursor, Entry, Log};
use crate::backend::group_in_use;
use crate::{Position, Result, Start, SubscribeOptions};

pub(super) struct Topic {
    pub name: String,
    pub partitions: u32,
    state: Mutex<State>,
    pub readable: Notify,
    pub writable: Notify,
    /// Senders that found no room queue here, which keeps them in order.
    pub queue: tokio::sync::Mutex<()>,
}

pub(super) struct State {
    pub log: Log,
    groups: BTreeMap<u64, Group>,
    next_id: u64,
    /// Messages go as soon as every reader has them.
    pub transient: bool,
    pub queued_senders: usize,
    pub readers_wait: bool,
    pub sender_waits: bool,
    wake_readers: bool,
    wake_sender: bool,
}

/// Names a subscriber to its topic.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    group: u64,
    pub member: u64,
}

impl Topic {
    pub(super) fn new(name: &str, partitions: u32, capacity: usize) -> Self {
        let state = State {
            log: Log::new(partitions, capacity),
            groups: BTreeMap::new(),
            next_id: 0,
            transient: false,
            queued_senders: 0,
            readers_wait: false,
            sender_waits: false,
            wake_readers: false,
            wake_sender: false,
        };
        Self {
            name: name.to_owned(),
            partitions,
            state: Mutex::new(state),
            readable: Notify::new(),
            writable: Notify::new(),
            queue: tokio::sync::Mutex::new(()),
        }
    }

    /// Runs `change` under the lock, and then wakes whoever it may have helped.
    #[inline]
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let (readers, sender) = (take(&mut state.wake_readers), take(&mut state.wake_sender));
        drop(state);
        if readers {
            self.readable.notify_waiters();
        }
        if sender {
            self.writable.notify_waiters();
        }
        result
    }
}

impl State {
    pub(super) fn join(&mut self, topic: &str, options: &SubscribeOptions) -> Result<Seat> {
        let member = self.next_id;
        self.next_id += 1;
        let existing = self.groups.iter_mut().find(|(_, group)| group.name.is_some() && group.name == options.group);
        if let Some((&id, group)) = existing {
            group.join(member, options);
            return Ok(Seat { group: id, member });
        }
        let mut group = Group::new(options.group.clone(), Cursor::new(topic, &self.log, options)?);
        group.join(member, options);
        self.groups.insert(member, group);
        Ok(Seat { group: member, member })
    }

    pub(super) fn leave(&mut self, seat: Seat) {
        self.with_group(seat, |group, _| group.leave(seat.member));
        self.groups.retain(|&id, group| id != seat.group || group.name.is_some());
        self.after_reading();
    }

    pub(super) fn hold(&mut self, topic: &str, name: &str, positions: &[Position]) -> Result<()> {
        let options = SubscribeOptions::group(name).start(Start::Positions(positions.to_vec()));
        let cursor = Cursor::new(topic, &self.log, &options)?;
        match self.idle_group(name)?.and_then(|id| self.groups.get_mut(&id)) {
            Some(group) => group.skip_to(positions.iter().filter_map(|at| options.start.position_in(at.partition()))),
            None => {
                self.groups.insert(self.next_id, Group::new(options.group, cursor));
                self.next_id += 1;
            }
        }
        self.after_reading();
        Ok(())
    }

    pub(super) fn release(&mut self, name: &str) -> Result<()> {
        if let Some(id) = self.idle_group(name)? {
            self.groups.remove(&id);
            self.after_reading();
        }
        Ok(())
    }

    /// The id of the group with this name, which must have no members.
    fn idle_group(&self, name: &str) -> Result<Option<u64>> {
        match self.groups.iter().find(|(_, group)| group.name.as_deref() == Some(name)) {
            Some((_, group)) if group.has_members() => Err(group_in_use(name)),
            found => Ok(found.map(|(&id, _)| id)),
        }
    }

    /// Runs `change` on a subscriber's group, unless the subscriber has left.
    pub(super) fn with_group<T>(&mut self, seat: Seat, change: impl FnOnce(&mut Group, &Log) -> T) -> Option<T> {
        let group = self.groups.get_mut(&seat.group)?;
        group.unsettled(seat.member)?;
        let result = change(group, &self.log);
        if take(&mut group.stirred) {
            self.wake_readers |= take(&mut self.readers_wait);
        }
        Some(result)
    }

    pub(super) fn after_reading(&mut self) {
        self.wake_sender |= take(&mut self.sender_waits);
        while self.transient && !self.groups.is_empty() && self.remove_oldest(true) {}
    }

    /// Removes old messages until `entry` fits, and says whether it does. Groups hold on to what they have not read,
    /// and so do broadcast subscribers if `spare_broadcasts`, unless they have already fallen behind.
    pub(super) fn make_room(&mut self, entry: &Entry, spare_broadcasts: bool) -> bool {
        while !self.log.has_room_for(entry) {
            if !self.remove_oldest(spare_broadcasts) {
                return false;
            }
        }
        true
    }

    fn remove_oldest(&mut self, spare_broadcasts: bool) -> bool {
        let holds = |group: &Group, oldest: Position| match group.cursor.next_in(oldest.partition()) {
            Some(next) if group.name.is_some() => next <= oldest,
            next => spare_broadcasts && next == Some(oldest),
        };
        self.log.remove_oldest(|oldest| self.groups.values().any(|group| holds(group, oldest)))
    }

    #[inline]
    pub(super) fn append(&mut self, partition: u32, entry: Entry) -> Position {
        self.wake_readers |= take(&mut self.readers_wait);
        self.log.append(partition, entry)
    }
}
