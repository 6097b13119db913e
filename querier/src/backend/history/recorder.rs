//! Takes the records of a topic into the part that will be sealed next.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use pubsub_connect::Position;
use querier_history::{Envelope, Part};
use querier_record::time::Micros;
use querier_record::{Arena, Batch, Value};
use querier_sql::Pseudo;
use tokio::sync::Notify;

use super::{History, length, micros};
use crate::backend::feed::Load;
use crate::backend::log::{Incident, Log};

/// A message that is dated further ahead than this would keep all that follows it from expiring.
const FURTHEST_AHEAD: Micros = 3_600_000_000;

pub(in crate::backend) struct Recorder {
    history: Arc<History>,
    open: Mutex<Open>,
    /// Told when the part is due.
    pub(super) filled: Notify,
}

#[derive(Default)]
struct Open {
    part: Part,
    /// When its first message was read, whether or not that was kept.
    began: Option<Instant>,
}

impl Recorder {
    pub(super) fn new(history: &Arc<History>) -> Arc<Self> {
        Arc::new(Self { history: Arc::clone(history), open: Mutex::default(), filled: Notify::new() })
    }

    /// Takes a block in its turn. Its bad lines are for the stream's own read to report.
    pub(in crate::backend) fn add(&self, batch: &Batch<'_>, load: &dyn Load, log: &Log) {
        let (mut open, arena, now) = (self.open.lock(), Arena::new(), micros(SystemTime::now()));
        let accepted = now.saturating_sub(length(self.history.retention.lock().age))..=now + FURTHEST_AHEAD;
        let (mut message, mut is_kept, mut too_old, mut too_early) = (None, false, 0, 0);
        let mut time = now;
        open.began.get_or_insert_with(Instant::now);
        for row in 0..batch.len() {
            let (line, record) = (batch.line(row), batch.record(row));
            let position = load.position(line).unwrap_or(Position::from_offset(0, 0));
            if message.replace(position) != Some(position) {
                let envelope = envelope(position, |column| load.pseudo(column, line, &arena), now);
                (time, is_kept) = (envelope.time, accepted.contains(&envelope.time));
                if is_kept {
                    open.part.open(envelope);
                }
            }
            if is_kept {
                open.part.push(record);
            } else if time < now {
                too_old += 1;
            } else {
                too_early += 1;
                let (stream, record) = (Some(&*self.history.name), Some(record.as_bytes()));
                let reason = "its message is dated more than an hour ahead, so the history does not keep it";
                log.offer(&Incident { kind: "lost records", stream, reason, record, ..Incident::default() });
            }
        }
        drop(open);
        for (reason, count) in [("too old", too_old), ("too far ahead", too_early)] {
            let labels = [("stream", self.history.name.clone()), ("reason", reason.to_owned())];
            metrics::counter!("querier_history_refused_total", &labels).increment(count);
        }
        if self.is_due() {
            self.filled.notify_one();
        }
    }

    /// Some records of the topic are lost, which each query on this part will be told.
    pub(in crate::backend) fn lose(&self, reason: &str) {
        self.open.lock().part.loss.get_or_insert_with(|| reason.to_owned());
    }

    pub(super) fn is_due(&self) -> bool {
        let (open, retention) = (self.open.lock(), *self.history.retention.lock());
        open.part.rows() as u64 >= retention.seal_rows
            || open.part.bytes() as u64 >= retention.seal_bytes
            || open.began.is_some_and(|began| began.elapsed() >= retention.seal_age.min(retention.age))
    }

    /// The part so far. One with no records becomes no segment, so its loss goes on to the next.
    pub(super) fn take(&self) -> Part {
        let mut open = self.open.lock();
        let Open { part, .. } = std::mem::take(&mut *open);
        open.part.loss = part.loss.clone().filter(|_| part.rows() == 0);
        part
    }
}

fn envelope<'a>(position: Position, pseudo: impl Fn(Pseudo) -> Value<'a>, now: Micros) -> Envelope {
    Envelope {
        time: if let Value::Time(time) = pseudo(Pseudo::Time) { time } else { now },
        partition: position.partition(),
        offset: position.parts(),
        key: if let Value::Text(key) = pseudo(Pseudo::Key) { Some(key.to_owned()) } else { None },
        headers: if let Value::Map(headers) = pseudo(Pseudo::Headers) { headers } else { "{}" }.to_owned(),
    }
}
