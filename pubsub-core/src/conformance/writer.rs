//! A publisher under watch.

use futures::future::join_all;

use super::check::{Step, Stop, ensure};
use super::lab::Lab;
use crate::{PubSubMessage, Publisher, Result, Sent};

/// Sends with a deadline, and takes an error as a broken promise.
pub(super) struct Writer {
    lab: Lab,
    pub publisher: Box<dyn Publisher>,
}

impl Writer {
    pub(super) fn new(lab: Lab, publisher: Box<dyn Publisher>) -> Self {
        Self { lab, publisher }
    }

    pub(super) async fn send(&self, message: &PubSubMessage) -> Step<Sent> {
        accepted(message, self.try_send(message).await?)
    }

    pub(super) async fn try_send(&self, message: &PubSubMessage) -> Step<Result<Sent>> {
        self.lab.within(&format!("sending {:?}", message.id()), self.publisher.send(message.clone())).await
    }

    /// Sends in batches.
    pub(super) async fn send_all(&self, messages: &[PubSubMessage]) -> Step<Vec<Sent>> {
        let mut receipts = Vec::new();
        for batch in messages.chunks(250) {
            for (message, result) in batch.iter().zip(self.try_batch(batch).await?) {
                receipts.push(accepted(message, result)?);
            }
        }
        Ok(receipts)
    }

    pub(super) async fn try_batch(&self, batch: &[PubSubMessage]) -> Step<Vec<Result<Sent>>> {
        let results = self.lab.within("sending a batch", self.publisher.send_batch(batch.to_vec())).await?;
        ensure!(results.len() == batch.len(), "a batch of {} messages gave {} results", batch.len(), results.len());
        Ok(results)
    }

    /// Starts every send, in order, before waiting for any.
    pub(super) async fn try_pipelined(&self, messages: &[PubSubMessage]) -> Step<Vec<Result<Sent>>> {
        let sends = join_all(messages.iter().map(|message| self.publisher.send(message.clone())));
        self.lab.within(&format!("sending {} messages at once", messages.len()), sends).await
    }

    pub(super) async fn close(&self) -> Step {
        self.lab.call("closing a publisher", self.publisher.close()).await
    }
}

pub(super) fn accepted(message: &PubSubMessage, result: Result<Sent>) -> Step<Sent> {
    result.map_err(|error| Stop::Broken(format!("sending {:?} failed: {error:?}", message.id())))
}

/// The messages whose sends succeeded.
pub(super) fn confirmed(messages: &[PubSubMessage], results: &[Result<Sent>]) -> Vec<PubSubMessage> {
    messages.iter().zip(results).filter(|(_, result)| result.is_ok()).map(|(message, _)| message.clone()).collect()
}
