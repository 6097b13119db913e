//! Rows to a topic.

use bytes::Bytes;
use pubsub_connect::{PubSubMessage, Publisher, Registry};
use querier_record::{Arena, Spelling, Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::address::Address;
use super::{connect, failure};
use crate::Clip;
use crate::cli::print::{Printing, Written};
use crate::cli::{Failure, say};

/// How many clips are sent together, when that many have come while the broker confirmed the last.
const CLIPS_IN_FLIGHT: usize = 8;

/// The topic that takes the rows, and the column that is their key.
pub(in crate::cli) struct Destination {
    pub(super) address: Address,
    pub(super) key: Option<String>,
}

impl Destination {
    /// Puts itself before the printer, which still reports what the clips say about themselves.
    pub(in crate::cli) async fn open(self, registry: &Registry, printer: Printing) -> Result<Printing, Failure> {
        let bus = connect(registry, &self.address).await?;
        let publisher = bus.publisher(&self.address.topic).await.map_err(|error| self.failure(&error))?;
        let ((clips, queue), (done, outcome)) = (mpsc::channel(CLIPS_IN_FLIGHT), oneshot::channel());
        let (receipts, written) = watch::channel(Written::default());
        tokio::spawn(async move {
            let (published, _bus) = (self.publish(&*publisher, queue, printer.clips, receipts).await, bus);
            let printed = printer.outcome.await.unwrap_or(Err(Failure::Reported));
            done.send(published.and(printed))
        });
        Ok(Printing { clips, outcome, written })
    }

    async fn publish(
        &self,
        publisher: &dyn Publisher,
        mut queue: mpsc::Receiver<Clip>,
        printer: mpsc::Sender<Clip>,
        receipts: watch::Sender<Written>,
    ) -> Result<(), Failure> {
        let (mut clips, mut has_warned) = (Vec::new(), false);
        while queue.recv_many(&mut clips, CLIPS_IN_FLIGHT).await > 0 {
            let messages = self.messages(&clips);
            if let Some(key) = &self.key
                && messages.iter().any(|message| message.key().is_none())
                && !std::mem::replace(&mut has_warned, true)
            {
                say("notice", format_args!("a row has no value in `{key}`, and is published with no key"));
            }
            if !messages.is_empty()
                && let Some(error) = publisher.send_batch(messages).await.into_iter().find_map(Result::err)
            {
                return Err(anyhow::anyhow!("cannot publish to {}: {error}", self.address).into());
            }
            for mut clip in clips.drain(..) {
                receipts.send_modify(|written| written.add(&clip));
                clip.records.clear();
                // A printer that has stopped says why in its outcome.
                let _ = printer.send(clip).await;
            }
        }
        publisher.close().await.map_err(|error| self.failure(&error))
    }

    fn messages(&self, clips: &[Clip]) -> Vec<PubSubMessage> {
        let arena = Arena::new();
        let message = |row: Bytes| match self.key.as_ref().and_then(|column| key(&row, column, &arena)) {
            Some(key) => PubSubMessage::from_content(row).with_key(key),
            None => PubSubMessage::from_content(row),
        };
        clips.iter().flat_map(|clip| clip.lines().map(|row| clip.records.slice_ref(row))).map(message).collect()
    }

    fn failure(&self, error: &pubsub_connect::Error) -> Failure {
        failure(error.kind(), format!("cannot publish to {}: {error}", self.address))
    }
}

/// Text is a key as it is, and any other value as JSON.
fn key(row: &[u8], column: &str, arena: &Arena) -> Option<Bytes> {
    let written = json::member(str::from_utf8(row).ok()?, column)?;
    match json::read(written, Spelling::Kept, arena) {
        Value::Null | Value::Missing => None,
        Value::Text(text) => Some(Bytes::copy_from_slice(text.as_bytes())),
        _ => Some(Bytes::copy_from_slice(written.as_bytes())),
    }
}
