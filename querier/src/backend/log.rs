//! The processing log: a stream of what went wrong with records and queries, at a bounded rate.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use pubsub_connect::PubSubMessage;
use serde::Serialize;
use tokio::sync::mpsc;

use super::{Context, Options, listing};
use crate::posting::Address;

pub(super) const STREAM: &str = "processing_log";

const PER_SECOND: usize = 100;
/// How much of a record an entry keeps.
const RECORD_BYTES: usize = 1 << 10;

#[derive(Debug)]
pub(super) struct Log {
    /// `None` if no log is kept.
    entries: Option<mpsc::Sender<Vec<u8>>>,
    second: Mutex<Second>,
}

#[derive(Debug)]
struct Second {
    began: Instant,
    /// How many entries were offered in it, and how many were left out since that was last told.
    offered: usize,
    left_out: u64,
}

#[derive(Default, Serialize)]
pub(super) struct Incident<'a> {
    /// `bad record`, `late record`, `failed expression`, `notice`, `lost records` or `failed query`.
    pub(super) kind: &'static str,
    pub(super) stream: Option<&'a str>,
    pub(super) query: Option<&'a str>,
    pub(super) place: Option<&'a str>,
    pub(super) reason: &'a str,
    #[serde(skip)]
    pub(super) record: Option<&'a [u8]>,
}

#[derive(Serialize)]
struct Entry<'a> {
    time: String,
    #[serde(flatten)]
    incident: &'a Incident<'a>,
    record: Option<std::borrow::Cow<'a, str>>,
}

impl Log {
    pub(super) fn new(is_kept: bool) -> (Self, mpsc::Receiver<Vec<u8>>) {
        let (sender, receiver) = mpsc::channel(10 * PER_SECOND);
        let second = Mutex::new(Second { began: Instant::now(), offered: 0, left_out: 0 });
        (Self { entries: is_kept.then_some(sender), second }, receiver)
    }

    /// Logs something that each record may cause, unless this second has had its share.
    pub(super) fn offer(&self, incident: &Incident<'_>) {
        let mut second = self.second.lock();
        if second.began.elapsed() >= Duration::from_secs(1) {
            (second.began, second.offered) = (Instant::now(), 0);
        }
        second.offered += 1;
        if second.offered > PER_SECOND {
            second.left_out += 1;
            return;
        }
        drop(second);
        self.add(incident);
    }

    fn add(&self, incident: &Incident<'_>) {
        let Some(entries) = &self.entries else { return };
        let Incident { kind, stream, query, place, reason, record } = *incident;
        tracing::warn!(stream, query, place, reason, "{kind}");
        let record = record.map(|record| String::from_utf8_lossy(&record[..record.len().min(RECORD_BYTES)]));
        let entry = serde_json::to_vec(&Entry { time: listing::timestamp(SystemTime::now()), incident, record });
        if !entry.is_ok_and(|entry| entries.try_send(entry).is_ok()) {
            self.second.lock().left_out += 1;
        }
    }

    /// Logs how many entries were left out, if any were.
    pub(super) fn tell_of_omissions(&self) {
        let count = std::mem::take(&mut self.second.lock().left_out);
        if count > 0 {
            let reason = &format!("{count} more entries were left out, since the log takes {PER_SECOND} a second");
            self.add(&Incident { kind: "notice", reason, ..Incident::default() });
        }
    }
}

pub(super) fn address(options: &Options) -> Address {
    Address::own(options.own_name(format_args!("processing-log")))
}

/// Publishes the entries as they come. One that the broker does not take has still gone to `tracing`.
pub(super) async fn publish(context: Arc<Context>, mut entries: mpsc::Receiver<Vec<u8>>) {
    let (address, mut batch) = (address(&context.options), Vec::new());
    while entries.recv_many(&mut batch, PER_SECOND).await > 0 {
        let messages = batch.drain(..).map(|entry| PubSubMessage::from_content(entry).with_key(STREAM)).collect();
        let sent = match context.options.topics.publisher(&address).await {
            Ok(publisher) => publisher.send_batch(messages).await.into_iter().try_for_each(|sent| sent.map(drop)),
            Err(error) => Err(error),
        };
        if let Err(error) = sent {
            tracing::warn!(%error, "the processing log lacks some entries");
        }
    }
}
