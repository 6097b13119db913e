//! One read of a topic into a stream, in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use pubsub_connect::{Bus, Capability, ErrorKind, Position, Start};
use tokio::sync::{Mutex, mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::{Cursor, Gate, Keying, TopicOptions, TopicReader, Until, release};
use crate::backend::Stream;
#[cfg(feature = "history")]
use crate::backend::history::Replay;
use crate::posting::Address;
use crate::{Error, Result};

/// A topic that carries a stream.
#[derive(Clone)]
pub(in crate::backend) struct Carrier {
    pub(in crate::backend) bus: Bus,
    pub(in crate::backend) address: Address,
    /// What is before these belonged to an earlier stream of the same name.
    pub(in crate::backend) first: Vec<Position>,
    /// Present if its messages are the changes of a table.
    pub(in crate::backend) keying: Option<Arc<Keying>>,
    /// Whether it is the stream's only input. Its partitions then keep their numbers, as checkpoints need.
    pub(in crate::backend) is_sole: bool,
}

/// Reading stops when this is dropped.
pub(in crate::backend) struct Tap {
    /// The gates of several taps are taken in this order.
    pub(in crate::backend) number: u64,
    pub(in crate::backend) stream: Stream,
    pub(in crate::backend) gate: Arc<Mutex<Gate>>,
    pub(in crate::backend) status: watch::Receiver<Status>,
    stop: CancellationToken,
}

/// It is told anew after each batch.
#[derive(Clone, Default)]
pub(in crate::backend) struct Status {
    pub(in crate::backend) is_open: bool,
    /// Whether each partition has been caught up at some time.
    pub(in crate::backend) is_live: bool,
    /// Whether each is caught up now.
    pub(in crate::backend) is_idle: bool,
    /// How old the last message was when it was read, if more wait behind it.
    pub(in crate::backend) lag: Duration,
    /// Why it reads no more. This is set while the gate is held.
    pub(in crate::backend) failure: Option<String>,
}

impl Status {
    /// Fails if reading has.
    pub(in crate::backend) fn check(&self) -> Result<()> {
        self.failure.as_ref().map_or(Ok(()), |reason| Err(pubsub_connect::Error::other(reason).into()))
    }
}

impl Carrier {
    /// Where the topic now ends. On a PubSub with no positions, that is nowhere.
    pub(in crate::backend) async fn ends(&self) -> Result<Cursor> {
        if !self.has_positions() {
            return Ok(Cursor::default());
        }
        let ends = self.bus.end_positions(&self.address.topic).await;
        ends.map(|ends| Cursor::at(&ends)).map_err(|cause| Error::Topic { topic: self.address.to_string(), cause })
    }

    pub(in crate::backend) fn has_positions(&self) -> bool {
        [Capability::EndPositions, Capability::StartAtPositions]
            .iter()
            .all(|&needed| self.bus.capabilities().has(needed))
    }
}

impl Tap {
    /// Reads from a cursor on. With an end, the stream ends there. If reading fails, so do the stream's queries.
    pub(in crate::backend) fn open(
        stream: &Stream,
        carrier: &Carrier,
        from: Cursor,
        until: Option<Until>,
    ) -> Arc<Self> {
        static TAPS: AtomicU64 = AtomicU64::new(0);
        let (intake, mut options) = (Arc::clone(&stream.intake), TopicOptions::default());
        let (topic, gate) = (carrier.address.to_string(), Arc::new(Mutex::new(Gate::at(from))));
        options = options.on_trouble(move |error| match error.kind() {
            ErrorKind::Gap | ErrorKind::SerDe => intake.lose(&format!("records of {topic} are lost: {error}")),
            _ => tracing::warn!(%topic, %error, "waiting for the broker"),
        });
        options.until = until;
        let (stop, (told, status)) = (stream.intake.context.stop.child_token(), watch::channel(Status::default()));
        tokio::spawn(read(stream.clone(), carrier.clone(), options, (Arc::clone(&gate), told), stop.clone()));
        let (number, stream) = (TAPS.fetch_add(1, Relaxed), stream.clone());
        Arc::new(Self { number, stream, gate, status, stop })
    }

    /// Waits until the status is as wanted, or reading has failed.
    pub(in crate::backend) async fn wait_for(&self, is_wanted: impl Fn(&Status) -> bool) -> Result<()> {
        let mut status = self.status.clone();
        let found = status.wait_for(|status| status.failure.is_some() || is_wanted(status)).await;
        found.map_err(|_| Error::Ended)?.check()
    }

    /// Waits until the stream has been given all that is before a cursor. Where the topic ends in something that is no
    /// message, such as a transaction's marker, that may be never.
    pub(in crate::backend) async fn reach(&self, goal: &Cursor) {
        let mut status = self.status.clone();
        while !self.gate.lock().await.cursor.has_reached(goal) && status.changed().await.is_ok() {}
    }

    pub(in crate::backend) fn has_failed(&self) -> bool {
        self.status.borrow().failure.is_some()
    }

    /// Stops reading, and waits until its partitions have left the stream.
    pub(in crate::backend) async fn close(&self) {
        self.stop.cancel();
        let mut status = self.status.clone();
        while status.changed().await.is_ok() {}
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

async fn read(
    stream: Stream,
    carrier: Carrier,
    mut options: TopicOptions,
    (gate, status): (Arc<Mutex<Gate>>, watch::Sender<Status>),
    stop: CancellationToken,
) {
    let mut opened = None;
    let reading = async {
        let from = gate.lock().await.cursor.clone();
        #[cfg(feature = "history")]
        let replay = Replay::plan(&stream, &carrier, (&gate, &from), options.until)?;
        #[cfg(feature = "history")]
        let from = replay.as_ref().map_or(from, |replay| {
            // What is sealed may end before the query's time begins.
            options.since = replay.end().time();
            replay.end()
        });
        options.start =
            if carrier.has_positions() { from.start(carrier.ends().await?.positions().count()) } else { Start::Latest };
        let (name, topic) = (carrier.address.to_string(), &carrier.address.topic);
        let mut skipped = Cursor::at(&carrier.first);
        skipped.catch_up(&from);
        (options.skipped, options.is_sole) = (skipped.positions().collect(), carrier.is_sole);
        let reader = opened.insert(TopicReader::open(&stream, &carrier.bus, topic, &name, options).await?);
        (reader.gate, reader.status, reader.keying) = (Arc::clone(&gate), status.clone(), carrier.keying.clone());
        status.send_modify(|status| status.is_open = true);
        drop(stream.intake.context.starting.read().await);
        #[cfg(feature = "history")]
        if let Some(replay) = replay {
            replay.give(&gate, |partition| reader.partitions.feed(partition)).await?;
        }
        let (sender, spent) = mpsc::unbounded_channel();
        tokio::join!(reader.read(sender, std::future::pending()), release(spent)).0
    };
    match stop.run_until_cancelled(reading).await {
        Some(Ok(_)) => stream.end(),
        None | Some(Err(Error::Ended)) => {}
        Some(Err(error)) => {
            tracing::error!(%error, "a stream is no longer read");
            let _gate = gate.lock().await;
            status.send_modify(|status| status.failure = Some(error.to_string()));
            stream.intake.fail_queries(error.to_string());
        }
    }
    if let Some(mut reader) = opened {
        // A broadcast stores nothing, so it does not matter how it leaves.
        let _ = reader.close().await;
    }
}
