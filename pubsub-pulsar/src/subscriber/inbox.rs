//! What has come from the broker and is not yet fetched.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use pubsub_core::backend::Fetched;
use pubsub_core::{Error, Event, Limit, Position, Result};
use tokio::sync::Notify;

use super::lane::{Lane, Load};
use crate::wire::Entry;

#[derive(Default)]
pub(super) struct Inbox {
    items: Mutex<VecDeque<Item>>,
    filled: Notify,
    revoked: Notify,
}

enum Item {
    /// An entry whose messages are wanted from a position on.
    Entry(Box<Entry>, Position, Load),
    Event(Arc<Lane>, Event),
    Error(Error),
}

impl Inbox {
    pub(super) fn add_entry(&self, entry: Box<Entry>, from: Position, load: Load) {
        self.add(Item::Entry(entry, from, load));
    }

    pub(super) fn add_event(&self, lane: &Arc<Lane>, event: Event) {
        if let Event::TakenAway { partition } = event {
            self.items.lock().retain(|item| match item {
                Item::Entry(_, from, _) => from.partition() != partition,
                Item::Event(_, earlier) => ![event, Event::CaughtUp { partition }].contains(earlier),
                Item::Error(_) => true,
            });
        }
        self.add(Item::Event(lane.clone(), event));
        self.revoked.notify_one();
    }

    /// Tells the user of a fault that lasts, unless they have yet to hear of the one before.
    pub(super) fn report(&self, error: Error) {
        tracing::warn!(%error, "cannot read from Pulsar");
        if !matches!(self.items.lock().back(), Some(Item::Error(_))) {
            self.add(Item::Error(error));
        }
    }

    fn add(&self, item: Item) {
        self.items.lock().push_back(item);
        self.filled.notify_one();
    }

    pub(super) async fn fetch(&self, room: Limit) -> Result<Fetched> {
        loop {
            let fetched = self.take(room)?;
            if !fetched.records.is_empty() || !fetched.events.is_empty() {
                return Ok(fetched);
            }
            self.filled.notified().await;
        }
    }

    /// Waits for partitions to be taken away, and lets that news jump the queue. This is cancel safe.
    pub(super) async fn taken_away(&self) -> Vec<u32> {
        loop {
            let mut partitions = Vec::new();
            self.items.lock().retain(|item| {
                let Item::Event(lane, Event::TakenAway { partition }) = item else { return true };
                lane.forget();
                partitions.push(*partition);
                false
            });
            if !partitions.is_empty() {
                return partitions;
            }
            self.revoked.notified().await;
        }
    }

    /// Unpacks entries until there is no room, and then takes the events that follow. An error comes alone.
    fn take(&self, room: Limit) -> Result<Fetched> {
        let (mut fetched, mut bytes) = (Fetched::default(), 0);
        loop {
            let has_room = fetched.events.is_empty() && Limit { messages: fetched.records.len(), bytes }.is_under(room);
            let item = self.items.lock().pop_front_if(|item| match item {
                Item::Entry(..) => has_room,
                Item::Event(..) => true,
                Item::Error(_) => fetched.records.is_empty() && fetched.events.is_empty(),
            });
            match item {
                Some(Item::Entry(entry, from, load)) => {
                    bytes += load.bytes;
                    if let Err(error) = load.lane.unpack(*entry, from, &mut fetched.records) {
                        self.items.lock().push_front(Item::Error(error));
                    }
                }
                Some(Item::Event(lane, event)) => {
                    if let Event::TakenAway { .. } = event {
                        lane.forget();
                    }
                    fetched.events.push(event);
                }
                Some(Item::Error(error)) => return Err(error),
                None => return Ok(fetched),
            }
        }
    }
}
