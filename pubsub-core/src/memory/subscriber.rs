//! Receiving from a topic in memory.

use std::sync::Arc;

use async_trait::async_trait;

use super::group::Group;
use super::log::Log;
use super::topic::{Seat, Topic};
use crate::backend::DeadLetters;
use crate::backend::unsettled;
use crate::delivery::{Ledger, Outcome, Settling, Ticket};
use crate::{Batch, Delivery, Error, Result, SubscribeOptions, Subscriber};

pub(super) struct MemorySubscriber(Arc<Membership>);

struct Membership {
    topic: Arc<Topic>,
    seat: Seat,
    dead_letters: Option<DeadLetters>,
}

impl MemorySubscriber {
    pub(super) fn join(
        topic: Arc<Topic>,
        options: &SubscribeOptions,
        dead_letters: Option<DeadLetters>,
    ) -> Result<Self> {
        let seat = topic.update(|state| state.join(&topic.name, options))?;
        Ok(Self(Arc::new(Membership { topic, seat, dead_letters })))
    }

    /// Waits until `take` finds something, or gives `None` if the subscriber is closed.
    async fn next<T>(&self, take: impl Fn(&mut Group, u64, &Log) -> Option<T>) -> Option<T> {
        let Membership { topic, seat, .. } = &*self.0;
        tokio::task::coop::consume_budget().await;
        loop {
            let readable = topic.readable.notified();
            let mut next_retry = None;
            let taken = topic.update(|state| {
                let taken = state.with_group(*seat, |group, log| {
                    let taken = take(group, seat.member, log);
                    next_retry = group.unsettled(seat.member)?.next_retry();
                    taken
                })?;
                state.after_reading();
                state.readers_wait |= taken.is_none();
                Some(taken)
            })?;
            if taken.is_some() {
                return taken;
            }
            unsettled::wait(readable, next_retry).await;
        }
    }

    fn leave(&self) {
        self.0.topic.update(|state| state.leave(self.0.seat));
    }
}

#[async_trait]
impl Subscriber for MemorySubscriber {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        let deliver = |entered| Ok(Delivery::in_ledger(self.0.clone(), entered));
        let taken = self.next(|group, member, log| match group.cursor.skip_gap(log) {
            Some(gap) => gap.to_error().map(Err),
            None => group.take(member, log).map(deliver),
        });
        taken.await.transpose()
    }

    async fn receive_batch(&mut self, max: usize) -> Result<Option<Batch>> {
        let batch = self.next(|group, member, log| {
            let mut events: Vec<_> = std::iter::from_fn(|| group.cursor.skip_gap(log)).collect();
            if !events.is_empty() {
                return Some(Batch::default().with_events(events));
            }
            let batch = group.take_batch(member, log, self.0.clone(), max.max(1))?;
            group.tell_caught_up(member, log, &mut events);
            (!batch.is_empty() || !events.is_empty()).then(|| batch.with_events(events))
        });
        Ok(batch.await)
    }

    async fn close(&mut self) -> Result<()> {
        self.leave();
        Ok(())
    }
}

impl Drop for MemorySubscriber {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Ledger for Membership {
    fn settle(self: Arc<Self>, tickets: &[Ticket], outcome: Outcome) -> Settling {
        let member = self.seat.member;
        let settle = |group: &mut Group, _: &Log| match outcome {
            Outcome::Commit => {
                tickets.iter().for_each(|&ticket| group.commit(member, ticket));
                Vec::new()
            }
            Outcome::Fail { delay } => {
                group.stirred = true;
                group.unsettled(member).map_or_else(Vec::new, |unsettled| unsettled.fail(tickets, delay))
            }
        };
        match (self.topic.update(|state| state.with_group(self.seat, settle)), &self.dead_letters) {
            (None, _) => Settling::Done(Err(Error::closed("subscriber"))),
            (Some(dying), Some(dead_letters)) if !dying.is_empty() => dead_letters.bury(self.clone(), dying),
            _ => Settling::Done(Ok(())),
        }
    }
}
