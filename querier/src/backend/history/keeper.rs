//! The background work of one history: cutting parts, sealing them, and the upkeep of the segments.
//!
//! One part is filled while one is sealed. If the second is due before the first is done, the topic is not read, and
//! posts wait.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use metrics::{counter, gauge, histogram};
use querier_history::{Part, Policy, Upkeep};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{sleep, timeout};

use super::{History, Recorder, length, micros};
use crate::backend::topic::{Carrier, Cursor, Tap};
use crate::backend::{Context, Stream, blocking};

/// How often a part's age is looked at.
pub(super) const TICK: Duration = Duration::from_millis(250);
/// How often segments are looked at, and how soon what failed is tried again.
const REST: Duration = Duration::from_secs(1);

/// A part, and where the records after it begin.
struct Cut {
    part: Part,
    cursor: Cursor,
    _only_one: OwnedSemaphorePermit,
}

pub(super) async fn keep(context: Arc<Context>, history: Arc<History>, carrier: Carrier) {
    let (sender, cuts) = mpsc::unbounded_channel();
    tokio::join!(record(&context, &history, &carrier, sender), maintain(&context, &history, cuts));
}

async fn record(context: &Arc<Context>, history: &Arc<History>, carrier: &Carrier, cuts: mpsc::UnboundedSender<Cut>) {
    let (stream, room) = (Stream::shared(&history.name, context), Arc::new(Semaphore::new(1)));
    let recorder = Arc::clone(stream.intake.recorder.get_or_init(|| Recorder::new(history)));
    let mut tap = Tap::open(&stream, carrier, history.archive.snapshot().cursor().clone(), None);
    loop {
        let _ = timeout(TICK, recorder.filled.notified()).await;
        gauge!("querier_history_lag_seconds", &history.label()).set(tap.status.borrow().lag);
        if recorder.is_due() {
            let (gate, began) = (tap.gate.lock().await, Instant::now());
            let pause = history.pause.write().await;
            let Ok(_only_one) = Arc::clone(&room).acquire_owned().await else { return };
            drop(pause);
            histogram!("querier_history_back_pressure_seconds", &history.label()).record(began.elapsed());
            stream.flush().await;
            // A tap that was stopped may have given more than its cursor covers.
            if context.stop.is_cancelled() {
                return;
            }
            let _ = cuts.send(Cut { part: recorder.take(), cursor: gate.cursor.clone(), _only_one });
        }
        if tap.has_failed() {
            tap.close().await;
            sleep(REST).await;
            let cursor = tap.gate.lock().await.cursor.clone();
            tap = Tap::open(&stream, carrier, cursor, None);
        }
    }
}

/// Sealing and upkeep take turns, so that neither a flood nor a full disk keeps old segments from being removed.
async fn maintain(context: &Context, history: &Arc<History>, mut cuts: mpsc::UnboundedReceiver<Cut>) {
    let (mut unsealed, mut has_more, mut last_failure) = (None, true, None);
    loop {
        if unsealed.is_some() {
            sleep(REST).await;
        } else if let Ok(cut) = timeout(if has_more { Duration::ZERO } else { REST }, cuts.recv()).await {
            let Some(cut) = cut else { return };
            unsealed = Some(Arc::new(cut));
        }
        if let Some(cut) = unsealed.take() {
            unsealed = (!history.seal(Arc::clone(&cut)).await).then_some(cut);
        }
        let done = history.upkeep(context).await;
        has_more = done == Ok(true);
        if let Some(error) = done.as_ref().err().filter(|&error| last_failure.as_ref() != Some(error)) {
            tracing::warn!(stream = history.name, error, "the upkeep of a history has failed, and will be tried again");
        }
        last_failure = done.err();
    }
}

impl History {
    /// Says whether it is done.
    async fn seal(self: &Arc<Self>, cut: Arc<Cut>) -> bool {
        let (this, rows, began) = (Arc::clone(self), cut.part.rows(), Instant::now());
        let sealed = blocking(move || Ok(this.archive.seal(&cut.part, cut.cursor.clone())?)).await;
        let before = std::mem::replace(&mut *self.trouble.lock(), sealed.as_ref().err().map(ToString::to_string));
        match &sealed {
            Ok(()) => {
                counter!("querier_history_sealed_records_total", &self.label()).increment(rows as u64);
                histogram!("querier_history_seal_seconds", &self.label()).record(began.elapsed());
            }
            Err(error) => {
                counter!("querier_history_failures_total", &self.label()).increment(1);
                if before.is_none() {
                    tracing::error!(stream = self.name, %error, "a history cannot be written, so posts are refused");
                }
            }
        }
        sealed.is_ok()
    }

    /// Says whether there was something to do.
    async fn upkeep(self: &Arc<Self>, context: &Context) -> Result<bool, String> {
        let (this, retention, label) = (Arc::clone(self), *self.retention.lock(), self.label());
        let (age, file_bytes) = (length(retention.age), retention.file_bytes.unwrap_or(u64::MAX));
        let policy = Policy { age, file_bytes, hand_off: context.options.hand_off_dir.clone() };
        let done = blocking(move || Ok(this.archive.upkeep(&policy, micros(SystemTime::now()))?)).await;
        match done {
            Ok(Some(Upkeep::Expired(count))) => {
                counter!("querier_history_expired_total", &label).increment(count as u64)
            }
            Ok(Some(Upkeep::Merged(count))) => counter!("querier_history_merged_total", &label).increment(count as u64),
            Ok(Some(Upkeep::HandedOff)) => counter!("querier_history_handed_off_total", &label).increment(1),
            Ok(None) => {}
            Err(_) => counter!("querier_history_failures_total", &label).increment(1),
        }
        let snapshot = self.archive.snapshot();
        gauge!("querier_history_segments", &label).set(snapshot.segments.len() as f64);
        gauge!("querier_history_bytes", &label).set(snapshot.file_bytes() as f64);
        done.map(|done| done.is_some()).map_err(|error| error.to_string())
    }

    pub(super) fn label(&self) -> [(&'static str, String); 1] {
        [("stream", self.name.clone())]
    }
}
