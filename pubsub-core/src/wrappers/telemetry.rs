//! Spans and metrics.

use std::time::Instant;

use async_trait::async_trait;
use metrics::{Counter, Histogram, counter, histogram};
use tracing::{Instrument, Span};

use super::{Mapped, TraceContext, Wrapper};
use crate::backend::{Outcome, headers};
use crate::{Bus, Capabilities, Delivery, PubSubMessage, Publisher, Result, Sent, Subscriber};

/// What the header `traceparent` adds to a message's size.
const HEADER_SIZE: usize = TraceContext::HEADER.len() + 55 + headers::FRAMING;

/// A span for `$message`, whose own context is `$context`.
macro_rules! message_span {
    ($name:literal, $topic:expr, $message:expr, $context:expr, $parent:expr) => {
        tracing::info_span!(
            $name,
            topic = $topic,
            id = $message.id(),
            trace_id = %format_args!("{:032x}", $context.trace_id()),
            span_id = %format_args!("{:016x}", $context.span_id()),
            parent_id = $parent.map(|parent| format!("{:016x}", parent.span_id())),
        )
    };
}

pub(super) struct Telemetry;

fn topic_counter(name: &'static str, topic: &str) -> Counter {
    counter!(name, "topic" => topic.to_owned())
}

impl Wrapper for Telemetry {
    fn capabilities(&self, inner: Capabilities) -> Capabilities {
        inner.max_message_size().map_or(inner, |max| inner.with_max_message_size(max.saturating_sub(HEADER_SIZE)))
    }

    fn wrap_publisher(&self, _: &Bus, topic: &str, publisher: Box<dyn Publisher>) -> Box<dyn Publisher> {
        Box::new(Observed {
            publisher,
            topic: topic.to_owned(),
            sent: topic_counter("pubsub_sent_total", topic),
            bytes: topic_counter("pubsub_sent_bytes_total", topic),
            errors: topic_counter("pubsub_send_errors_total", topic),
            seconds: histogram!("pubsub_send_seconds", "topic" => topic.to_owned()),
        })
    }

    fn wrap_subscriber(&self, topic: &str, subscriber: Box<dyn Subscriber>) -> Box<dyn Subscriber> {
        let [received, bytes, committed, failed] =
            ["pubsub_received_total", "pubsub_received_bytes_total", "pubsub_committed_total", "pubsub_failed_total"]
                .map(|name| topic_counter(name, topic));
        let topic = topic.to_owned();
        let map = move |delivery: Delivery| {
            received.increment(1);
            bytes.increment(delivery.content().len() as u64);
            let parent = TraceContext::of(&delivery);
            let context = TraceContext::under(parent);
            let span = message_span!("pubsub.receive", topic, delivery, context, parent);
            let (committed, failed) = (committed.clone(), failed.clone());
            Delivery::new(delivery.record().clone(), move |outcome| {
                if outcome == Outcome::Commit { committed } else { failed }.increment(1);
                delivery.settle(outcome).instrument(span)
            })
        };
        Box::new(Mapped { subscriber, map })
    }
}

struct Observed {
    publisher: Box<dyn Publisher>,
    topic: String,
    sent: Counter,
    bytes: Counter,
    errors: Counter,
    seconds: Histogram,
}

/// One message on its way.
struct Sending {
    span: Span,
    bytes: usize,
}

impl Observed {
    fn begin(&self, message: PubSubMessage) -> (PubSubMessage, Sending) {
        let parent = TraceContext::of(&message).or_else(TraceContext::current);
        let context = TraceContext::under(parent);
        let span = message_span!("pubsub.send", self.topic, message, context, parent);
        let sending = Sending { span, bytes: message.content().len() };
        (message.with_header(TraceContext::HEADER, context.to_string()), sending)
    }

    fn end(&self, sending: &Sending, result: &Result<Sent>) {
        match result {
            Ok(_) => {
                self.sent.increment(1);
                self.bytes.increment(sending.bytes as u64);
            }
            Err(error) => {
                self.errors.increment(1);
                tracing::warn!(parent: &sending.span, %error, "could not send");
            }
        }
    }
}

#[async_trait]
impl Publisher for Observed {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        let ((message, sending), started) = (self.begin(message), Instant::now());
        let result = self.publisher.send(message).instrument(sending.span.clone()).await;
        self.seconds.record(started.elapsed());
        self.end(&sending, &result);
        result
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        let (messages, sendings): (_, Vec<_>) = messages.into_iter().map(|message| self.begin(message)).unzip();
        let started = Instant::now();
        let results = self.publisher.send_batch(messages).await;
        self.seconds.record(started.elapsed());
        sendings.iter().zip(&results).for_each(|(sending, result)| self.end(sending, result));
        results
    }

    async fn close(&self) -> Result<()> {
        self.publisher.close().await
    }
}
