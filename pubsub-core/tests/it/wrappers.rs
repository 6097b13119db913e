use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Recorder, SharedString, Unit};
use parking_lot::Mutex;
use pubsub_core::*;
use tokio::time::Instant;

use crate::faults::Faulty;
use crate::{eventually, next, numbered};

/// Sends one message with `retry` to a broker that first fails in these ways. Gives the outcome and the attempts.
async fn retried(retry: Retry, failures: &'static [ErrorKind], in_batch: bool) -> (Result<(), ErrorKind>, usize) {
    let attempts = Arc::new(AtomicU64::new(0));
    let counter = attempts.clone();
    let broker = Faulty::new(&MemoryPubSub::new()).sending(move |message| {
        failures
            .get(counter.fetch_add(1, SeqCst) as usize)
            .map_or(Ok(vec![message]), |&kind| Err(Error::new(kind, "no")))
    });
    let publisher = broker.bus().with_retry(retry).publisher("t").await.unwrap();
    let sent = if in_batch {
        publisher.send_batch(vec![numbered(0)]).await.remove(0)
    } else {
        publisher.send(numbered(0)).await
    };
    (sent.map(drop).map_err(|error| error.kind()), attempts.load(SeqCst) as usize)
}

#[tokio::test(start_paused = true)]
async fn retry_repeats_only_what_is_safe_unless_told() {
    use ErrorKind::{Closed, OutcomeUnknown, TooLarge, Unavailable};

    let (safe, bold) = (Retry::attempts(3), Retry::attempts(3).allow_repeats());
    for batch in [false, true] {
        assert_eq!(retried(safe, &[Unavailable; 2], batch).await, (Ok(()), 3));
        assert_eq!(retried(safe, &[Unavailable; 3], batch).await, (Err(Unavailable), 3));
        assert_eq!(retried(safe, &[TooLarge], batch).await, (Err(TooLarge), 1));
        assert_eq!(retried(safe, &[OutcomeUnknown], batch).await, (Err(OutcomeUnknown), 1));
        assert_eq!(retried(bold, &[OutcomeUnknown], batch).await, (Ok(()), 2));
        assert_eq!(retried(bold, &[OutcomeUnknown, Unavailable, Unavailable], batch).await, (Err(OutcomeUnknown), 3));
        assert_eq!(retried(bold, &[OutcomeUnknown, Closed], batch).await, (Err(OutcomeUnknown), 2));
    }
}

#[tokio::test(start_paused = true)]
async fn dead_letters_are_added_where_they_are_lacking() {
    let lacking = Faulty::new(&MemoryPubSub::new()).declaring(|has| has.without(Capability::DeadLetters)).bus();
    let options = SubscribeOptions::group("g").dead_letter("dead", 3);
    assert_eq!(lacking.subscriber("t", options.clone()).await.err().unwrap().kind(), ErrorKind::Unsupported);

    let bus = lacking.with_dead_letters();
    let mut subscriber = bus.subscriber("t", options).await.unwrap();
    bus.publisher("t").await.unwrap().send(numbered(0)).await.unwrap();
    for attempt in 1..=3 {
        assert_eq!(next(&mut *subscriber).await.attempt(), attempt);
    }
    assert!(eventually(subscriber.receive()).await.is_none());
    let letter = next(&mut *bus.subscriber("dead", SubscribeOptions::group("g")).await.unwrap()).await;
    assert_eq!((letter.id(), letter.header("dead-letter-topic")), ("0", Some("t")));
}

#[tokio::test(start_paused = true)]
async fn rates_hold_one_by_one_and_in_batches() {
    let rate = NonZeroU32::new(1000).unwrap();
    let bus = Bus::new(MemoryPubSub::new()).with_send_rate(rate).with_receive_rate(rate);
    let (publisher, began) = (bus.publisher("t").await.unwrap(), Instant::now());
    publisher.send_batch((0..1000).map(numbered).collect()).await;
    for n in 0..1000 {
        publisher.send(numbered(n)).await.unwrap();
    }
    assert!((1980..=2010).contains(&began.elapsed().as_millis()), "{:?}", began.elapsed());

    let (mut subscriber, began) = (bus.subscriber("t", SubscribeOptions::group("g")).await.unwrap(), Instant::now());
    for _ in 0..1000 {
        next(&mut *subscriber).await.commit().await.unwrap();
    }
    let mut left = 1000;
    while left > 0 {
        let batch = subscriber.receive_batch(1000).await.unwrap().unwrap();
        left -= batch.len();
        batch.commit().await.unwrap();
    }
    assert!((1970..=2010).contains(&began.elapsed().as_millis()), "{:?}", began.elapsed());
}

#[tokio::test]
async fn an_envelope_takes_the_largest_message_and_lets_plain_payloads_through() {
    let plain = Bus::new(MemoryPubSub::builder().max_message_size(1000).build().unwrap());
    let bus = plain.clone().with_envelope();
    let mut subscriber = bus.subscriber("t", SubscribeOptions::broadcast()).await.unwrap();
    let sized = |size: usize| PubSubMessage::from_content(vec![1; size - 300]).with_key(vec![2; 300]);
    let max = bus.capabilities().max_message_size().unwrap();
    let results = bus.publisher("t").await.unwrap().send_batch(vec![sized(max + 1), sized(max)]).await;
    assert_eq!(results[0].as_ref().unwrap_err().kind(), ErrorKind::TooLarge);
    let delivery = next(&mut *subscriber).await;
    assert_eq!((delivery.message(), delivery.position()), (&sized(max), results[1].as_ref().unwrap().position()));

    plain.publisher("t").await.unwrap().send(PubSubMessage::from_content("{}")).await.unwrap();
    assert_eq!(next(&mut *subscriber).await.content(), "{}");
}

#[tokio::test]
async fn a_trace_runs_from_a_request_through_its_handler() {
    let bus = Bus::new(MemoryPubSub::new()).with_telemetry();
    let (audit, service) = (bus.topic::<u32>("audit"), bus.service("s"));
    let mut audited = audit.subscribe(SubscribeOptions::broadcast()).await.unwrap();
    let handler = move |n: u32, _: Responder<u32>| {
        let audit = audit.clone();
        async move { audit.publish(&n).await.map(drop) }
    };
    let _server = service.serve(handler).start().await.unwrap();
    let request = service.client::<u32, u32>().await.unwrap().request(&1);
    let _replies = request.header("traceparent", format!("00-{:032x}-{:016x}-01", 77, 5)).await.unwrap();
    let trace = TraceContext::of(&audited.receive().await.unwrap().unwrap()).unwrap();
    assert!(trace.trace_id() == 77 && trace.span_id() != 5);
    assert_eq!(TraceContext::of(&numbered(0).with_header("traceparent", "00-zz")), None);
}

#[derive(Default)]
struct Counters(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl Recorder for Counters {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &metrics::Metadata) -> Counter {
        Counter::from_arc(self.0.lock().entry(key.name().to_owned()).or_default().clone())
    }

    fn register_gauge(&self, _: &Key, _: &metrics::Metadata) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &metrics::Metadata) -> Histogram {
        Histogram::noop()
    }
}

#[tokio::test(start_paused = true)]
async fn telemetry_counts_what_happens() {
    let counters = Counters::default();
    let _recording = metrics::set_default_local_recorder(&counters);
    let bus = Bus::new(MemoryPubSub::new()).with_telemetry();
    bus.publisher("t").await.unwrap().send_batch(vec![numbered(0), numbered(1).with_partition(9)]).await;
    let mut subscriber = bus.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    drop(next(&mut *subscriber).await);
    next(&mut *subscriber).await.commit().await.unwrap();
    let counts: Vec<_> =
        counters.0.lock().iter().map(|(name, count)| format!("{}={}", &name[7..], count.load(SeqCst))).collect();
    assert_eq!(
        counts.join(" "),
        "committed_total=1 failed_total=1 received_bytes_total=14 received_total=2 send_errors_total=1 \
         sent_bytes_total=7 sent_total=1"
    );
}
