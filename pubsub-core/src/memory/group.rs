//! How the members of a group share a topic. A broadcast subscriber is a group of one, with no name.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use super::log::{Cursor, Log};
use crate::backend::partition_for_key;
use crate::backend::unsettled::Unsettled;
use crate::delivery::{Ledger, Ticket};
use crate::{Batch, Event, Limit, Position, Record, SubscribeOptions};

/// Keys are shared out by their hash, in this many slots.
const KEY_SLOTS: u32 = 65_521;

pub(super) struct Group {
    pub name: Option<String>,
    pub cursor: Cursor,
    /// Read from the log and with no member: what members gave back, or what its owner has no room for.
    waiting: VecDeque<(Record, usize)>,
    members: BTreeMap<u64, Member>,
    /// For each slot of keys that has unsettled messages: the member that has them, and how many.
    holders: HashMap<u32, (u64, usize)>,
    /// Something happened that may let another member go on.
    pub stirred: bool,
}

struct Member {
    unsettled: Unsettled,
    /// Messages with this member's keys that another member came upon.
    inbox: VecDeque<(Record, usize)>,
    inbox_amount: Limit,
    /// The end of each partition at which the member was last told that it had caught up.
    told_ends: HashMap<u32, u64>,
}

impl Group {
    pub(super) fn new(name: Option<String>, cursor: Cursor) -> Self {
        Self {
            name,
            cursor,
            waiting: VecDeque::new(),
            members: BTreeMap::new(),
            holders: HashMap::new(),
            stirred: false,
        }
    }

    pub(super) fn join(&mut self, id: u64, options: &SubscribeOptions) {
        let unsettled = Unsettled::new(options);
        let member =
            Member { unsettled, inbox: VecDeque::new(), inbox_amount: Limit::default(), told_ends: HashMap::new() };
        self.members.insert(id, member);
    }

    /// Takes back all that the member had.
    pub(super) fn leave(&mut self, id: u64) {
        let Some(member) = self.members.remove(&id) else { return };
        let again = |record: &Record| (record.clone().with_attempt(record.attempt.saturating_add(1)), record.size());
        self.waiting.extend(member.unsettled.records().map(again).chain(member.inbox));
        self.waiting.make_contiguous().sort_by_key(|(record, _)| record.position);
        self.holders.retain(|_, (holder, _)| *holder != id);
        self.stirred = true;
    }

    pub(super) fn has_members(&self) -> bool {
        !self.members.is_empty()
    }

    /// Passes over all that is before `positions`.
    pub(super) fn skip_to(&mut self, positions: impl Iterator<Item = Position>) {
        for to in positions {
            self.cursor.skip_to(to);
            let is_before = |at: Position| at.partition() == to.partition() && at < to;
            self.waiting.retain(|(record, _)| !record.position.is_some_and(is_before));
        }
    }

    pub(super) fn unsettled(&mut self, id: u64) -> Option<&mut Unsettled> {
        Some(&mut self.members.get_mut(&id)?.unsettled)
    }

    /// The member's next delivery, if it can have one now.
    #[inline(always)]
    pub(super) fn take(&mut self, id: u64, log: &Log) -> Option<(Ticket, Arc<Record>)> {
        let unsettled = self.unsettled(id)?;
        if let Some(again) = unsettled.deliver_again() {
            return Some(again);
        }
        if !unsettled.has_room() {
            return None;
        }
        let (record, size) = self.next_for(id, log)?;
        Some(self.unsettled(id)?.deliver(record, size))
    }

    /// As many deliveries as the member can have now, up to `max`. `None` if it has left.
    pub(super) fn take_batch(&mut self, id: u64, log: &Log, ledger: Arc<dyn Ledger>, max: usize) -> Option<Batch> {
        let unsettled = self.unsettled(id)?;
        if let Some(again) = unsettled.deliver_batch_again(&ledger, max) {
            return Some(again);
        }
        let (mut room, mut taken) = (unsettled.room(), Limit::default());
        room.messages = room.messages.min(max);
        let mut records = Vec::with_capacity(room.messages.min(self.cursor.backlog(log)));
        while taken.is_under(room)
            && let Some((record, size)) = self.next_for(id, log)
        {
            taken += Limit::one(size);
            records.push(record);
        }
        Some(self.unsettled(id)?.deliver_batch(ledger, records, taken.bytes))
    }

    #[inline(always)]
    fn next_for(&mut self, id: u64, log: &Log) -> Option<(Record, usize)> {
        let member = self.members.get_mut(&id)?;
        let Some((record, size)) = member.inbox.pop_front() else { return self.read_for(id, log) };
        self.stirred |= !member.inbox_amount.is_under(member.unsettled.bound());
        member.inbox_amount -= Limit::one(size);
        Some((record, size))
    }

    /// Reads on to a message for member `id`, passing those with other members' keys to their inboxes.
    #[inline(always)]
    fn read_for(&mut self, id: u64, log: &Log) -> Option<(Record, usize)> {
        loop {
            let (record, size) =
                if self.waiting.is_empty() { self.cursor.read(log) } else { self.waiting.pop_front() }?;
            let Some(slot) = key_slot(&record).filter(|_| self.name.is_some()) else { return Some((record, size)) };
            let owner = match self.holders.get(&slot) {
                Some(&(holder, _)) => holder,
                None => *self.members.keys().nth(slot as usize % self.members.len())?,
            };
            let member = self.members.get_mut(&owner)?;
            if !member.inbox_amount.is_under(member.unsettled.bound()) {
                self.waiting.push_front((record, size));
                return None;
            }
            self.holders.entry(slot).or_insert((owner, 0)).1 += 1;
            if owner == id {
                return Some((record, size));
            }
            member.inbox_amount += Limit::one(size);
            member.inbox.push_back((record, size));
            self.stirred = true;
        }
    }

    pub(super) fn commit(&mut self, id: u64, ticket: Ticket) {
        let Some(Member { unsettled, .. }) = self.members.get_mut(&id) else { return };
        self.stirred |= !unsettled.has_room();
        unsettled.commit(ticket, |record| {
            if self.name.is_some()
                && let Some(Entry::Occupied(mut held)) = key_slot(record).map(|slot| self.holders.entry(slot))
            {
                held.get_mut().1 -= 1;
                if held.get().1 == 0 {
                    held.remove();
                }
            }
        });
    }

    /// Adds an event for each partition whose end the member has newly reached.
    pub(super) fn tell_caught_up(&mut self, id: u64, log: &Log, events: &mut Vec<Event>) {
        let Some(member) = self.members.get_mut(&id) else { return };
        if !member.inbox.is_empty() || !self.waiting.is_empty() {
            return;
        }
        for end in self.cursor.ends_reached(log) {
            if member.told_ends.insert(end.partition(), end.offset()) != Some(end.offset()) {
                events.push(Event::CaughtUp { partition: end.partition() });
            }
        }
    }
}

fn key_slot(record: &Record) -> Option<u32> {
    record.key().map(|key| partition_for_key(key, KEY_SLOTS))
}
