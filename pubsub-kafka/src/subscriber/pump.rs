//! The thread that polls a consumer.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::{Arc, Weak};
use std::time::Duration;

use pubsub_core::backend::Fetched;
use pubsub_core::{Error, ErrorKind, Event, Position, Result};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};

use super::Subscription;
use super::context::{Client, Notice};
use super::cursor::Cursor;
use super::decode::Decoder;
use super::inbox::Level;
use crate::health::{code_of, kind_of};
use crate::offsets::{partition_list, position, position_list};

/// The longest that the pump goes without polling, or without looking at its inbox.
pub(super) const TICK: Duration = Duration::from_millis(50);
const PARCEL_MESSAGES: usize = 1024;
const PARCEL_BYTES: usize = 1 << 20;

pub(super) struct Pump {
    pub subscription: Arc<Subscription>,
    pub client: Arc<Client>,
    /// One for each partition that is being read.
    pub cursors: BTreeMap<u32, Cursor>,
    paused: BTreeSet<u32>,
    decoder: Decoder,
    parcel: Fetched,
    parcel_bytes: usize,
}

impl Pump {
    pub(super) fn new(subscription: Arc<Subscription>, client: Client) -> Self {
        Self {
            subscription,
            client: Arc::new(client),
            cursors: BTreeMap::new(),
            paused: BTreeSet::new(),
            decoder: Decoder::new(),
            parcel: Fetched::default(),
            parcel_bytes: 0,
        }
    }

    pub(super) fn client(&self) -> Weak<Client> {
        Arc::downgrade(&self.client)
    }

    /// Fixes the start in a topic that has `count` partitions.
    pub(super) fn start(mut self, count: u32) -> Result<Self> {
        let Subscription { cluster, topic, options, .. } = &*self.subscription;
        let start = cluster.find_start(topic, options, count)?;
        match self.subscription.options.group.clone() {
            Some(group) => self.join(&group, &start)?,
            None => self.assign(&start)?,
        }
        Ok(self)
    }

    /// Reads until the subscriber closes, and returns how the last commit went.
    pub(super) fn run(&mut self) -> Result<()> {
        let subscription = self.subscription.clone();
        while !subscription.inbox.is_closed() {
            let stepped = match subscription.inbox.wait_for_room(TICK) {
                Level::Low => self.resume().and_then(|()| self.read(TICK, PARCEL_MESSAGES)),
                // Polling goes on, to stay in the group and follow its rebalances. A message a tick comes with it:
                // pausing throws away all that librdkafka has fetched, so that is for a reader that has stopped.
                Level::Full => self.read(Duration::ZERO, 1),
                Level::Overflowing => self.pause().and(self.read(Duration::ZERO, 1)),
            };
            self.flush();
            self.decoder.free_idle_blocks();
            self.store_settled();
            if let Err(error) = stepped.and_then(|()| self.add_new_partitions()) {
                subscription.inbox.report(error);
            }
        }
        self.store_settled();
        self.commit_stored()
    }

    /// Polls up to `most` times, and waits only the first time.
    fn read(&mut self, mut wait: Duration, most: usize) -> Result<()> {
        let client = self.client.clone();
        for _ in 0..most {
            let polled = client.poll(take(&mut wait));
            while let Some(notice) = client.context().next_notice() {
                self.heed(notice);
            }
            match polled {
                None => break,
                Some(Ok(message)) => self.add_message(&message),
                Some(Err(KafkaError::PartitionEOF(partition))) => self.add_end(partition.cast_unsigned()),
                Some(Err(error)) => self.judge(&self.read_action(), &error)?,
            }
            if self.parcel_bytes >= PARCEL_BYTES {
                break;
            }
        }
        Ok(())
    }

    fn add_message(&mut self, message: &BorrowedMessage<'_>) {
        let position = position(message.partition(), message.offset());
        if self.cursors.get(&position.partition()).is_some_and(|cursor| cursor.is_past(position)) {
            self.go_back(position);
        }
        let Some(cursor) = self.cursors.get_mut(&position.partition()) else { return };
        if let Some(gap) = cursor.pass(position) {
            self.parcel.events.push(gap);
        }
        if !self.parcel.events.is_empty() {
            self.flush();
        }
        let records = &mut self.parcel.records;
        // A parcel with this many is of a backlog, and will be filled.
        if records.len() == 4 {
            records.reserve_exact(PARCEL_MESSAGES - records.len());
        }
        self.parcel_bytes += self.decoder.add(message, position, records);
    }

    fn add_end(&mut self, partition: u32) {
        let Some(cursor) = self.cursors.get_mut(&partition) else { return };
        self.parcel.events.extend(cursor.reach_end(partition));
        self.parcel.events.push(Event::CaughtUp { partition });
    }

    pub(super) fn flush(&mut self) {
        if self.parcel.records.len() < self.parcel.records.capacity() / 4 {
            self.parcel.records.shrink_to_fit();
        }
        if !self.parcel.records.is_empty() || !self.parcel.events.is_empty() {
            self.subscription.inbox.put(take(&mut self.parcel), take(&mut self.parcel_bytes));
        }
    }

    fn heed(&mut self, notice: Notice) {
        let subscription = self.subscription.clone();
        match notice {
            Notice::Rebalance(rebalance) => self.rebalance(&rebalance),
            // Reading on without an answer would hide the gap.
            Notice::Reset => {
                while let Err(error) = self.find_earliest()
                    && !subscription.inbox.is_closed()
                {
                    subscription.inbox.report(error);
                    std::thread::sleep(TICK);
                }
            }
            // The next round tries again, unless a rebalance has taken the partitions.
            Notice::CommitFailed(Code::NoOffset | Code::UnknownMemberId | Code::AssignmentLost) => {}
            Notice::CommitFailed(code) if kind_of(code) == ErrorKind::Unavailable => {}
            Notice::CommitFailed(code) => {
                subscription.inbox.report(subscription.cluster.error(
                    kind_of(code),
                    &subscription.commit_action(),
                    code,
                ));
            }
        }
    }

    /// Fails for an error that the reader must hear of. librdkafka deals with the rest, while the watcher looks on.
    pub(super) fn judge(&self, action: &str, error: &KafkaError) -> Result<()> {
        let Subscription { cluster, options, inbox, .. } = &*self.subscription;
        if let Some((code, reason)) = self.client.client().fatal_error() {
            let error = cluster.error(kind_of(code), action, format!("this subscriber has failed for good: {reason}"));
            inbox.fail(error.clone());
            return Err(error);
        }
        match (code_of(error), kind_of(code_of(error))) {
            // librdkafka looks for a coordinator even where it has no use for one.
            (Code::GroupAuthorizationFailed, _) if options.group.is_none() => Ok(()),
            (Code::Authentication | Code::SSL, _) | (_, ErrorKind::Unavailable | ErrorKind::NotFound) => {
                inbox.doubt();
                Ok(())
            }
            (code, kind) => Err(cluster.error(kind, action, self.client.context().health.explain(code))),
        }
    }

    /// Learns what the cursors need to tell a gap from a hole.
    fn find_earliest(&mut self) -> Result<()> {
        let unknown = self.cursors.iter().filter(|(_, cursor)| cursor.next.is_none()).map(|(&partition, _)| partition);
        for position in self.committed(&self.read_action(), unknown)? {
            self.cursors.insert(position.partition(), Cursor::at(position));
        }
        let Subscription { cluster, topic, .. } = &*self.subscription;
        for position in cluster.locate(topic, self.cursors.keys().copied(), Offset::Beginning)? {
            self.cursors.entry(position.partition()).and_modify(|cursor| cursor.earliest = position.offset());
        }
        Ok(())
    }

    /// Starts afresh in a partition whose offsets now name other messages.
    fn go_back(&mut self, to: Position) {
        self.flush();
        self.cursors.insert(to.partition(), Cursor::at(to));
        let Subscription { topic, options, inbox, .. } = &*self.subscription;
        inbox.drain(&[to.partition()], Duration::ZERO);
        inbox.take_away(&[to.partition()]);
        let message = format!("topic {topic:?} was cut short or made anew, and reading goes back to {to}");
        inbox.report(Error::new(ErrorKind::Gap, message));
        // librdkafka's own rounds never commit an offset that is below the last.
        let list = position_list(topic, &[to]);
        if options.group.is_some()
            && let Err(error) =
                self.client.store_offsets(&list).and_then(|()| self.client.commit(&list, CommitMode::Sync))
        {
            inbox.report(self.client_error(error));
        }
    }

    fn assign(&mut self, start: &[Position]) -> Result<()> {
        let list = position_list(&self.subscription.topic, start);
        self.client.incremental_assign(&list).map_err(|error| self.client_error(error))?;
        self.cursors.extend(start.iter().map(|&position| (position.partition(), Cursor::at(position))));
        Ok(())
    }

    /// A broadcast of a whole topic has no group to bring it the partitions that are added.
    fn add_new_partitions(&mut self) -> Result<()> {
        let Subscription { options, inbox, .. } = &*self.subscription;
        let new = self.cursors.len() as u32..inbox.partition_count();
        if options.group.is_some() || options.partitions.is_some() || new.is_empty() {
            return Ok(());
        }
        self.assign(&new.map(|partition| Position::from_offset(partition, 0)).collect::<Vec<_>>())
    }

    fn pause(&mut self) -> Result<()> {
        let running: Vec<u32> = self.cursors.keys().copied().filter(|&found| self.paused.insert(found)).collect();
        if running.is_empty() {
            return Ok(());
        }
        let list = partition_list(&self.subscription.topic, running, Offset::Invalid);
        self.client.pause(&list).map_err(|error| self.client_error(error))
    }

    /// A partition stays paused while it is another member's, so those are resumed too.
    fn resume(&mut self) -> Result<()> {
        if !self.paused.is_empty() {
            let list = partition_list(&self.subscription.topic, take(&mut self.paused), Offset::Invalid);
            self.client.resume(&list).map_err(|error| self.client_error(error))?;
        }
        Ok(())
    }

    fn read_action(&self) -> String {
        format!("read topic {:?}", self.subscription.topic)
    }

    fn client_error(&self, error: KafkaError) -> Error {
        self.subscription.cluster.error(kind_of(code_of(&error)), &self.read_action(), error)
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.subscription.inbox.fail(Error::other("the Kafka consumer's thread has stopped"));
        self.client.context().leave(&self.client);
    }
}
