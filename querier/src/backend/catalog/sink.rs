//! The way of committed rows from the outbox to their topic: in order, and each at least once.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use pubsub_connect::{Capability, ErrorKind, PubSubMessage};
use querier_store::{Change, Output, Store};
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use crate::backend::log::Incident;
use crate::backend::topic::Stamp;
use crate::backend::{Context, blocking};
use crate::posting::Address;
use crate::{Error, Result};

const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(5);

/// Publishing stops when this is dropped.
pub(super) struct Sink {
    pub(super) outbox: watch::Sender<Outbox>,
    /// The id of the last output that has been removed from the store.
    removed: AtomicI64,
    _stop: DropGuard,
}

#[derive(Clone, Default)]
pub(super) struct Outbox {
    /// How many bytes wait. Output may be published before it is counted, so this can be negative for a moment.
    pub(super) bytes: i64,
    /// The id of the last output that the broker has.
    sent: i64,
    /// Why publishing fails, while it does.
    pub(super) trouble: Option<String>,
}

struct Courier {
    context: Arc<Context>,
    store: Arc<Store>,
    number: u64,
    address: Address,
    outbox: watch::Sender<Outbox>,
}

/// How many bytes some changes add to each sink's outbox.
pub(super) fn queued(changes: &[Change]) -> HashMap<u64, i64> {
    let mut queued = HashMap::new();
    for change in changes {
        if let Change::Send(sink, output) = change {
            *queued.entry(*sink).or_default() += output.lines.len() as i64;
        }
    }
    queued
}

impl Sink {
    /// Starts on an outbox that holds this many bytes.
    pub(super) fn open(context: &Arc<Context>, store: &Arc<Store>, number: u64, address: Address, bytes: i64) -> Self {
        let (outbox, stop) = (watch::Sender::new(Outbox { bytes, ..Outbox::default() }), context.stop.child_token());
        let (context, store) = (Arc::clone(context), Arc::clone(store));
        let courier = Courier { context, store, number, address, outbox: outbox.clone() };
        tokio::spawn(stop.clone().run_until_cancelled_owned(courier.run()));
        Self { outbox, removed: AtomicI64::new(0), _stop: stop.drop_guard() }
    }

    /// The id up to which output may be removed, if that has grown since the last call.
    pub(super) fn newly_sent(&self) -> Option<i64> {
        let sent = self.outbox.borrow().sent;
        (self.removed.swap(sent, Relaxed) < sent).then_some(sent)
    }

    /// Waits until the broker has all that was queued.
    pub(super) fn drained(&self) -> impl Future<Output = ()> + use<> {
        let mut outbox = self.outbox.subscribe();
        async move { drop(outbox.wait_for(|outbox| outbox.bytes <= 0).await) }
    }
}

impl Courier {
    async fn run(self) {
        let (mut outbox, mut back_off) = (self.outbox.subscribe(), FIRST_BACK_OFF);
        while outbox.wait_for(|outbox| outbox.bytes > 0).await.is_ok() {
            let Err(error) = self.send_next().await else {
                back_off = FIRST_BACK_OFF;
                continue;
            };
            let trouble = format!("its rows wait to be published to {}: {error}", self.address);
            if back_off == FIRST_BACK_OFF {
                tracing::warn!(topic = %self.address, %error, "rows wait to be published");
            }
            self.outbox.send_modify(|outbox| outbox.trouble = Some(trouble));
            tokio::time::sleep(back_off).await;
            back_off = LONGEST_BACK_OFF.min(2 * back_off);
        }
    }

    async fn send_next(&self) -> Result<()> {
        let (store, number, after) = (Arc::clone(&self.store), self.number, self.outbox.borrow().sent);
        let topics = &self.context.options.topics;
        let has_partitions = topics.bus(&self.address)?.capabilities().has(Capability::Partitions);
        let (id, bytes, messages) = blocking(move || {
            let (id, output) = store.snapshot()?.unsent(number, after)?.ok_or_else(|| store.damaged("an outbox"))?;
            Ok((id, output.lines.len() as i64, messages(&output, has_partitions)))
        })
        .await?;
        let results = topics.publisher(&self.address).await?.send_batch(messages).await;
        let (too_large, others): (Vec<_>, Vec<_>) =
            results.into_iter().filter_map(Result::err).partition(|error| error.kind() == ErrorKind::TooLarge);
        if let Some(error) = others.into_iter().next() {
            return Err(Error::PubSub(error));
        }
        for error in too_large {
            let reason = &format!("a row cannot be published to {}: {error}", self.address);
            self.context.log.offer(&Incident { kind: "lost records", reason, ..Incident::default() });
        }
        self.outbox.send_modify(|outbox| *outbox = Outbox { bytes: outbox.bytes - bytes, sent: id, trouble: None });
        Ok(())
    }
}

fn messages(Output { writer, first_row, lines }: &Output, has_partitions: bool) -> Vec<PubSubMessage> {
    let message = |((key, content), row): ((Bytes, Bytes), u64)| {
        let message =
            if content.is_empty() { PubSubMessage::tombstone() } else { PubSubMessage::from_content(content) };
        // A row with no key must still go to the same partition each time.
        let message = match key.is_empty() {
            true if has_partitions => message.with_partition(0),
            true => message.with_key(writer.clone()),
            false => message.with_key(key),
        };
        Stamp { writer, row, batch: *first_row }.on(message)
    };
    keyed_rows(lines).zip(*first_row..).map(message).collect()
}

/// Each line's key and row. A stream's row may have no key, and a tombstone has no row.
pub(super) fn keyed_rows(lines: &Bytes) -> impl Iterator<Item = (Bytes, Bytes)> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', lines).map(move |end| {
        let start = std::mem::replace(&mut start, end + 1);
        let tab = memchr::memchr(b'\t', &lines[start..end]).map_or(end, |tab| start + tab);
        (lines.slice(start..tab), lines.slice(end.min(tab + 1)..end))
    })
}
