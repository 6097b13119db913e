//! From librdkafka's delivery reports back to the sends that wait for them.

use std::mem::take;
use std::sync::Arc;

use parking_lot::Mutex;
use pubsub_core::Sent;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::DeliveryResult;
use rdkafka::producer::ProducerContext;
use rdkafka::{ClientContext, Message};
use tokio::sync::oneshot;

use crate::health::{Health, code_of};
use crate::offsets::position;

pub(crate) type Report = Result<Sent, Code>;

/// The reports on messages that are sent together. They are passed on when the last holder lets go, so the sender is
/// woken once.
pub(crate) struct Reports {
    reports: Mutex<Vec<Report>>,
    complete: Option<oneshot::Sender<Vec<Report>>>,
}

impl Reports {
    /// The future gives `count` reports. A message that librdkafka drops without one counts as purged.
    pub(crate) fn new(count: usize) -> (Arc<Self>, impl Future<Output = Vec<Report>>) {
        let (complete, completed) = oneshot::channel();
        let reports = Self { reports: vec![Err(Code::PurgeInflight); count].into(), complete: Some(complete) };
        (Arc::new(reports), async { completed.await.expect("dropping the reports sends them") })
    }
}

impl Drop for Reports {
    fn drop(&mut self) {
        if let Some(complete) = self.complete.take() {
            let _ = complete.send(take(self.reports.get_mut()));
        }
    }
}

/// Where one message's report goes: among these reports, at this index.
pub(crate) type Slot = (Arc<Reports>, usize);

#[derive(Default)]
pub(crate) struct Reporter {
    pub health: Health,
}

impl ClientContext for Reporter {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.health.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.health.error(error, reason);
    }
}

impl ProducerContext for Reporter {
    type DeliveryOpaque = Box<Slot>;

    fn delivery(&self, result: &DeliveryResult<'_>, slot: Box<Slot>) {
        let (reports, index) = *slot;
        reports.reports.lock()[index] = match result {
            // With `acks=0`, and for some repeats, the broker names no offset.
            Ok(message) if message.offset() < 0 => Ok(Sent::default()),
            Ok(message) => Ok(Sent::at(position(message.partition(), message.offset()))),
            Err((error, _)) => Err(code_of(error)),
        };
    }
}
