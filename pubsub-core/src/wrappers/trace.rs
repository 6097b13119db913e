//! The trace that a message belongs to.

use std::fmt;

use tracing::Instrument;

use crate::PubSubMessage;

tokio::task_local! {
    static CURRENT: TraceContext;
}

/// A place in a distributed trace, carried in the W3C header `traceparent`.
///
/// With [`Bus::with_telemetry`](crate::Bus::with_telemetry), a send goes on with the trace in the message's own
/// header, or else with that of the enclosing [`scope`](Self::scope), or else starts a new one. A service's handler
/// runs in the scope of its query.
///
/// ```
/// use pubsub_core::{Bus, MemoryPubSub, SubscribeOptions, TraceContext};
///
/// # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
/// let numbers = Bus::new(MemoryPubSub::new()).with_telemetry().topic::<u32>("numbers");
/// let mut all = numbers.subscribe(SubscribeOptions::broadcast()).await?;
/// numbers.publish(&1).await?;
///
/// let cause = TraceContext::of(&all.receive().await?.unwrap().into_inner()).unwrap();
/// cause.scope(numbers.publish(&2)).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceContext {
    trace_id: u128,
    span_id: u64,
    flags: u8,
}

impl TraceContext {
    pub(super) const HEADER: &str = "traceparent";

    /// The context in a message's header, if it has a valid one.
    pub fn of(message: &PubSubMessage) -> Option<Self> {
        let mut parts = message.header(Self::HEADER)?.strip_prefix("00-")?.split('-');
        let mut hex = |digits| {
            let part = parts.next().filter(|part| part.len() == digits && !part.starts_with('+'))?;
            u128::from_str_radix(part, 16).ok()
        };
        let context = Self { trace_id: hex(32)?, span_id: hex(16)? as u64, flags: hex(2)? as u8 };
        (context.trace_id != 0 && context.span_id != 0).then_some(context)
    }

    /// The trace's id.
    pub fn trace_id(self) -> u128 {
        self.trace_id
    }

    /// The id of the span that sent the message.
    pub fn span_id(self) -> u64 {
        self.span_id
    }

    /// Runs `work` in the span `pubsub.process`, and makes what it sends part of this trace.
    pub async fn scope<T>(self, work: impl Future<Output = T>) -> T {
        let span = tracing::info_span!("pubsub.process", trace_id = %format_args!("{:032x}", self.trace_id));
        CURRENT.scope(self, work).instrument(span).await
    }

    pub(super) fn current() -> Option<Self> {
        CURRENT.try_get().ok()
    }

    /// A new span under `parent`, or the first of a new trace.
    pub(super) fn under(parent: Option<Self>) -> Self {
        let span_id = fastrand::u64(1..);
        parent.map_or_else(
            || Self { trace_id: fastrand::u128(1..), span_id, flags: 1 },
            |parent| Self { span_id, ..parent },
        )
    }
}

/// The value of the header.
impl fmt::Display for TraceContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace_id, self.span_id, self.flags)
    }
}
