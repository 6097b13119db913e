//! A subscriber under watch.

use std::collections::BTreeSet;
use std::slice;

use tokio::time::timeout;

use super::check::{Step, Stop, broken, ensure};
use super::evidence::{ensure_exactly, list, message};
use super::lab::Lab;
use super::writer::Writer;
use crate::backend::unique_id;
use crate::{Batch, Delivery, PubSubMessage, Record, Subscriber};

/// Receives with a deadline, and takes an error or an early end as a broken promise.
pub(super) struct Reader {
    lab: Lab,
    pub subscriber: Box<dyn Subscriber>,
}

impl Reader {
    pub(super) fn new(lab: Lab, subscriber: Box<dyn Subscriber>) -> Self {
        Self { lab, subscriber }
    }

    pub(super) async fn next(&mut self) -> Step<Delivery> {
        still_open(self.lab.call("receiving", self.subscriber.receive()).await?)
    }

    pub(super) async fn next_batch(&mut self, max: usize) -> Step<Batch> {
        still_open(self.lab.call("receiving a batch", self.subscriber.receive_batch(max)).await?)
    }

    /// The next delivery, which must be of this message.
    pub(super) async fn expect(&mut self, message: &PubSubMessage) -> Step<Delivery> {
        Ok(self.hold(slice::from_ref(message)).await?.remove(0))
    }

    /// The next deliveries, which must be of these messages. They are unsettled, and in the order of `messages`.
    pub(super) async fn hold(&mut self, messages: &[PubSubMessage]) -> Step<Vec<Delivery>> {
        let mut awaited = Awaited::new(messages);
        let mut held = Vec::new();
        while held.len() < messages.len() {
            held.push(awaited.next(self).await?);
        }
        ensure_exactly(messages, &held.iter().map(|held| held.record().clone()).collect::<Vec<_>>())?;
        held.sort_by_key(|held| messages.iter().position(|message| message.id() == held.id()));
        Ok(held)
    }

    /// Commits whatever arrives until each of these messages has, and gives it all.
    pub(super) async fn drain(&mut self, messages: &[PubSubMessage]) -> Step<Vec<Record>> {
        let mut awaited = Awaited::new(messages);
        let mut arrived = Vec::new();
        while !awaited.0.is_empty() {
            let delivery = awaited.next(self).await?;
            arrived.push(delivery.record().clone());
            self.commit(delivery).await?;
        }
        Ok(arrived)
    }

    /// Commits these messages, which must be the next to arrive.
    pub(super) async fn drain_exactly(&mut self, messages: &[PubSubMessage]) -> Step<Vec<Record>> {
        let arrived = self.drain(messages).await?;
        ensure_exactly(messages, &arrived)?;
        Ok(arrived)
    }

    /// Sends a marker, and commits and gives all else that arrives up to it. That shows without waiting what is left.
    pub(super) async fn rest(&mut self, writer: &Writer) -> Step<Vec<Record>> {
        let marker = message(&format!("marker-{}", unique_id()));
        writer.send(&marker).await?;
        let mut arrived = self.drain(&[marker]).await?;
        arrived.pop();
        Ok(arrived)
    }

    /// Makes sure that nothing arrives ahead of a marker.
    pub(super) async fn ensure_no_more(&mut self, writer: &Writer) -> Step {
        ensure_exactly(&[], &self.rest(writer).await?)
    }

    /// Makes sure that nothing arrives for a while, where a marker could not arrive either.
    pub(super) async fn ensure_held_back(&mut self, because: &str) -> Step {
        match timeout(self.lab.scaled(200), self.next()).await {
            Ok(delivery) => broken!("{:?} was delivered although {because}", delivery?.id()),
            Err(_) => Ok(()),
        }
    }

    pub(super) async fn commit(&mut self, delivery: Delivery) -> Step {
        self.lab.call(&format!("committing {:?}", delivery.id()), delivery.commit()).await
    }

    pub(super) async fn fail(&mut self, delivery: Delivery) -> Step {
        self.lab.call(&format!("failing {:?}", delivery.id()), delivery.fail()).await
    }

    pub(super) async fn close(&mut self) -> Step {
        self.lab.call("closing a subscriber", self.subscriber.close()).await
    }
}

pub(super) fn still_open<T>(received: Option<T>) -> Step<T> {
    received.ok_or_else(|| Stop::Broken("the subscription ended, and nobody had closed it".into()))
}

/// The ids that have yet to arrive.
struct Awaited<'a>(BTreeSet<&'a str>, usize);

impl<'a> Awaited<'a> {
    /// More deliveries than any check sends, so a subscriber that repeats itself for ever is not waited out.
    const MOST_OTHERS: usize = 20_000;

    fn new(messages: &'a [PubSubMessage]) -> Self {
        Self(messages.iter().map(PubSubMessage::id).collect(), 0)
    }

    async fn next(&mut self, reader: &mut Reader) -> Step<Delivery> {
        let missing = |ids: &BTreeSet<&str>| format!("{} did not arrive", list(ids.iter().copied()));
        let delivery = reader.next().await.map_err(|stop| stop.noting(missing(&self.0)))?;
        self.1 += usize::from(!self.0.remove(delivery.id()));
        ensure!(self.1 < Self::MOST_OTHERS, "others such as {:?} keep coming; {}", delivery.id(), missing(&self.0));
        Ok(delivery)
    }
}
