//! The task that reads one partition. It never gives up: a fault that lasts goes to the user, and it tries again.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Fuse, FusedFuture, FutureExt};
use pubsub_core::{Error, Event, Position, Result, Start};
use pulsar::proto::command_subscribe::InitialPosition;
use tokio::time::sleep;

use super::lane::Lane;
use super::{Shared, start};
use crate::client::{Bounds, Client, Consumer, Notice, Notices, Partition};
use crate::wire::{Entry, ids};

/// A broker does not say when a consumer has it all, so it is asked, this long after a message.
const END_CHECK_DELAY: Duration = Duration::from_millis(100);
/// The rest after a fault that trying again at once will not mend.
const AFTER_FAULT: Duration = Duration::from_secs(1);
/// The most messages that the broker may send unasked.
const MAX_PERMITS: usize = 1000;

type Link = (Consumer, Notices);

pub(super) struct Reader {
    shared: Arc<Shared>,
    lane: Arc<Lane>,
    /// Just after all that has come. A broadcast goes on from here when it has to subscribe again.
    next: Position,
    /// Whether the partition's messages come here, and not to another member.
    is_active: bool,
    is_caught_up: bool,
    /// Whether the user has kept this waiting since it last caught up, so that retention may have overtaken it.
    was_held_back: bool,
    permits: i64,
    /// The size of recent messages, leaning to the largest. It is unknown before the first.
    message_bytes: Option<usize>,
}

impl Reader {
    /// A reader from the partition's oldest message.
    pub(super) fn new(shared: Arc<Shared>, partition: Partition) -> Self {
        let (index, is_in_group) = (partition.index, shared.membership.is_some());
        let lane = Arc::new(Lane::new(partition, shared.lane_bytes, is_in_group));
        shared.lanes.lock().insert(index, lane.clone());
        Self {
            shared,
            lane,
            next: ids::origin(index),
            is_active: !is_in_group,
            is_caught_up: false,
            was_held_back: false,
            permits: 0,
            message_bytes: None,
        }
    }

    /// Subscribes, and returns once the start is fixed.
    pub(super) async fn open(shared: Arc<Shared>, partition: Partition, start: &Start) -> Result<(Self, Link)> {
        let mut reader = Self::new(shared.clone(), partition.clone());
        let (client, partition) = (&*shared.client, &partition);
        let (link, gap) = match &shared.membership {
            Some(membership) => {
                let gap = start::found_group(client, partition, &membership.group, start).await?;
                let from = if *start == Start::Latest { InitialPosition::Latest } else { InitialPosition::Earliest };
                (client.persist(|| membership.join(client, partition, from)).await?, gap)
            }
            None => {
                let from = start::resolve(client, partition, start).await?;
                let (link, gap) = client.persist(|| visit(client, partition, from)).await?;
                reader.next = from;
                (link, gap)
            }
        };
        reader.note_gap(gap);
        Ok((reader, link))
    }

    pub(super) async fn run(mut self, mut link: Option<Link>) {
        // A topic that is deleted while it is read stays deleted, and the user is told.
        let partition = Partition { may_create: link.is_none(), ..self.lane.partition.clone() };
        loop {
            let fault = match link.take() {
                Some(link) => Some(self.read(link).await).filter(|lost| !lost.is_retryable()),
                None => self.subscribe_again(&partition).await.map(|new| link = Some(new)).err(),
            };
            if let Some(fault) = fault {
                self.shared.inbox.report(fault);
                sleep(AFTER_FAULT).await;
            }
        }
    }

    async fn subscribe_again(&mut self, partition: &Partition) -> Result<Link> {
        let Shared { client, membership, .. } = &*self.shared;
        let attempt = || async {
            let attempt = match membership {
                Some(membership) => {
                    membership.join(client, partition, InitialPosition::Earliest).await.map(|link| (link, None))
                }
                None => visit(client, partition, self.next).await,
            };
            attempt.inspect_err(|error| self.lane.set_link(Err(error.clone())))
        };
        let (link, gap) = client.persist(attempt).await?;
        self.note_gap(gap);
        Ok(link)
    }

    /// Reads until the consumer is lost, and returns why it was.
    async fn read(&mut self, (consumer, mut notices): Link) -> Error {
        let consumer = Arc::new(consumer);
        self.lane.set_link(Ok(consumer.clone()));
        self.permits = 0;
        let (mut end_check, mut delay) = (pin!(Fuse::terminated()), Duration::ZERO);
        // Before a broker says that a member has the partition, it may send it entries from where the last member
        // stopped reading. Only then does it go back to those that are unacknowledged.
        let mut has_turn = self.shared.membership.is_none();
        let lost = loop {
            if has_turn {
                self.ask_for_more(&consumer);
            }
            if self.is_active && !self.is_caught_up && end_check.is_terminated() {
                end_check.set(self.check_end(consumer.clone(), delay).fuse());
                delay = END_CHECK_DELAY;
            }
            tokio::select! {
                biased;
                notice = notices.next() => match notice {
                    Notice::Entry(entry) if !has_turn => {
                        self.permits -= i64::from(entry.span(self.lane.partition.index).size);
                    }
                    Notice::Entry(entry) => {
                        if let Err(error) = self.accept(entry).await {
                            break error;
                        }
                    }
                    Notice::Active(true) => (has_turn, self.is_active) = (true, true),
                    Notice::Active(false) => {
                        has_turn = false;
                        self.give_up_partition();
                    }
                    Notice::Lost(error) => break error,
                    Notice::Receipt(..) => {}
                },
                () = self.lane.drained.notified() => {}
                bounds = &mut end_check => {
                    if let Err(error) = async { self.note_bounds(bounds?).await }.await {
                        self.shared.inbox.report(error);
                    }
                }
            }
        };
        self.lane.set_link(Err(lost.clone()));
        lost
    }

    /// Keeps the broker's permits at about what the lane has room for, in bytes.
    fn ask_for_more(&mut self, consumer: &Consumer) {
        if !self.lane.has_room() {
            self.was_held_back = true;
            return;
        }
        let window =
            self.message_bytes.map_or(1, |bytes| (self.shared.lane_bytes / bytes).clamp(1, MAX_PERMITS)) as i64;
        if self.permits <= window / 2 {
            consumer.permit((window - self.permits).min(i32::MAX.into()) as u32);
            self.permits = window;
        }
    }

    async fn accept(&mut self, entry: Box<Entry>) -> Result<()> {
        let (span, bytes) = (entry.span(self.lane.partition.index), entry.weight());
        self.permits -= i64::from(span.size);
        self.message_bytes = Some(bytes.div_ceil(span.size as usize).max(self.message_bytes.unwrap_or(0) / 8 * 7));
        if self.shared.membership.is_some() {
            // The broker has gone back to the group's oldest unacknowledged entry, and so do we.
            if span.start < self.next {
                self.give_up_partition();
            }
        } else if span.end() <= self.next {
            return Ok(());
        } else if ids::ledger(span.start) > ids::ledger(self.next) {
            // Retention may since have gone further than this entry, which is nonetheless here.
            let gap = self.find_gap().await?.map(|(from, _)| (from, span.start));
            self.note_gap(gap);
        }
        self.shared.inbox.add_entry(entry, self.next, self.lane.load(bytes));
        (self.next, self.is_active, self.is_caught_up) = (span.end(), true, false);
        Ok(())
    }

    fn give_up_partition(&mut self) {
        let partition = self.lane.partition.index;
        if self.is_active {
            self.shared.inbox.add_event(&self.lane, Event::TakenAway { partition });
        }
        (self.next, self.is_active, self.is_caught_up) = (ids::origin(partition), false, false);
    }

    /// A broker moves a broadcast's cursor past what retention removes, and does not say so.
    async fn find_gap(&self) -> Result<Option<start::Gap>> {
        if !self.was_held_back || self.shared.membership.is_some() {
            return Ok(None);
        }
        let (client, partition) = (&self.shared.client, &self.lane.partition);
        client.persist(|| start::find_gap(client, partition, self.next)).await
    }

    fn note_gap(&mut self, gap: Option<start::Gap>) {
        let Some((from, to)) = gap else { return };
        self.shared.inbox.add_event(&self.lane, Event::Gap { from, to });
        if self.shared.membership.is_none() {
            self.next = to;
        }
    }

    fn check_end(&self, consumer: Arc<Consumer>, delay: Duration) -> impl Future<Output = Result<Bounds>> + use<> {
        // A broadcast's acknowledgements serve only to get the cursor past entries that are never delivered.
        if self.shared.membership.is_none() && self.message_bytes.is_some() {
            consumer.pass(self.next);
        }
        let client = self.shared.client.clone();
        async move {
            sleep(delay).await;
            client.persist(|| consumer.bounds()).await
        }
    }

    async fn note_bounds(&mut self, Bounds { end, acknowledged }: Bounds) -> Result<()> {
        if !self.is_active || end > self.next.max(acknowledged) {
            return Ok(());
        }
        // The end may have come to the reader, by retention.
        if end != self.next {
            let gap = self.find_gap().await?;
            self.note_gap(gap);
        }
        (self.is_caught_up, self.was_held_back) = (true, false);
        self.shared.inbox.add_event(&self.lane, Event::CaughtUp { partition: self.lane.partition.index });
        Ok(())
    }
}

async fn visit(client: &Client, partition: &Partition, from: Position) -> Result<(Link, Option<start::Gap>)> {
    let link = Consumer::visit(client, partition, Some(from)).await?;
    Ok((link, start::find_gap(client, partition, from).await?))
}
