//! `pubsub-pulsar` beside the `pulsar` crate's own client, on the broker of `scripts/brokers` or at the address given.
//!
//! Both sides wait for a receipt for each send, carry an id in the same properties, batch within the same limits, and
//! read by a durable Failover subscription. The bare client acknowledges cumulatively, once in a while, which is the
//! least that it can do; ours acknowledges each entry and has the broker confirm.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use pubsub_bench::{
    Figure, HEADER, ID, Row, SIZES, Target, arguments, check_message, payloads, percentile, rate, scaled, warm_ups,
};
use pubsub_core::backend::unique_id;
use pubsub_core::{PubSub, PubSubMessage, SubscribeOptions, Subscriber};
use pubsub_pulsar::PulsarPubSub;
use pulsar::consumer::{InitialPosition, Message};
use pulsar::{Consumer, ConsumerOptions, Producer, ProducerOptions, Pulsar, SubType, TokioExecutor, producer};

const ROUNDS: usize = 3;
/// How many sends are in flight.
const WINDOW: usize = 10_000;
/// How many messages a batch reader settles at once.
const BATCH: usize = 1024;
const ROUND_TRIPS: usize = 100;

#[tokio::main]
async fn main() -> Result<()> {
    let address = arguments().next().unwrap_or_else(|| "127.0.0.1:16650".to_owned());
    println!("{HEADER}");
    for ((size, name), batched_count) in SIZES.into_iter().zip([100_000, 20_000]) {
        for (batching, count, form) in [(true, batched_count, "batched"), (false, 10_000, "unbatched")] {
            let bench = || Bench { address: address.clone(), topic: format!("bench-{}", unique_id()), size, batching };
            let mut rounds = Vec::new();
            for _ in 0..warm_ups() + scaled(ROUNDS, 1) {
                rounds.push(tokio::spawn(bench().throughputs(scaled(count, 100))).await??);
            }
            for (index, work) in ["publish", "consume in batches", "consume one by one"].into_iter().enumerate() {
                let [ours, bare] = [0, 1].map(|side| {
                    let mut rates: Vec<_> = rounds[warm_ups()..].iter().map(|round| round[index][side]).collect();
                    Figure::Rate(percentile(&mut rates, 50))
                });
                let row = Row::new(format!("Pulsar, {work}, {form}, {name}"), ours);
                println!("{}", row.peer(bare).target(Target::Ratio(0.9)));
            }
            if !batching {
                let [ours, bare] = tokio::spawn(bench().round_trips()).await??.map(Figure::Time);
                let row = Row::new(format!("Pulsar, round trip, {name}"), ours);
                println!("{}", row.peer(bare).target(Target::RatioAtMost(1.2)));
            }
        }
    }
    Ok(())
}

struct Bench {
    address: String,
    topic: String,
    size: usize,
    batching: bool,
}

impl Bench {
    /// Our rate and the bare client's, for each kind of work. The broker serves a topic's later readers faster, so each
    /// reader has a topic of its own, with what both sides published.
    async fn throughputs(mut self, count: usize) -> Result<[[f64; 2]; 3]> {
        let publish = self.fill_new_topic(count).await?;
        let in_batches = self.consume(2 * count, true).await?;
        self.fill_new_topic(count).await?;
        let bare = self.consume_bare(2 * count).await?;
        self.fill_new_topic(count).await?;
        Ok([publish, [in_batches, bare], [self.consume(2 * count, false).await?, bare]])
    }

    async fn fill_new_topic(&mut self, count: usize) -> Result<[f64; 2]> {
        self.topic = format!("bench-{}", unique_id());
        Ok([self.publish(count).await?, self.publish_bare(count).await?])
    }

    async fn publish(&self, count: usize) -> Result<f64> {
        let pulsar = PulsarPubSub::builder(&self.address).batching(self.batching).connect().await?;
        let publisher = pulsar.publisher(&self.topic).await?;
        let mut messages = payloads(self.size).map(|payload| PubSubMessage::new(ID, payload));
        publisher.send(PubSubMessage::new(ID, vec![0; self.size])).await?;
        rate(count, async {
            for _ in 0..count.div_ceil(WINDOW) {
                let receipts = publisher.send_batch(messages.by_ref().take(WINDOW.min(count)).collect()).await;
                receipts.into_iter().try_for_each(|sent| sent.map(drop))?;
            }
            Ok(())
        })
        .await
    }

    async fn publish_bare(&self, count: usize) -> Result<f64> {
        let mut producer = self.bare_producer(&self.topic).await?;
        let mut messages = payloads(self.size).map(|payload| bare_message(&payload));
        rate(count, async {
            for _ in 0..count.div_ceil(WINDOW) {
                let mut receipts = Vec::with_capacity(WINDOW);
                for message in messages.by_ref().take(WINDOW.min(count)) {
                    receipts.push(producer.send_non_blocking(message).await?);
                }
                if self.batching {
                    producer.send_batch().await?;
                }
                for receipt in receipts {
                    receipt.await?;
                }
            }
            Ok(())
        })
        .await
    }

    /// The clock starts at the first message, on both sides.
    async fn consume(&self, count: usize, in_batches: bool) -> Result<f64> {
        let pulsar = PulsarPubSub::builder(&self.address).connect().await?;
        let mut subscriber = pulsar.subscriber(&self.topic, SubscribeOptions::group(unique_id())).await?;
        receive_one(&mut *subscriber, self.size).await?;
        rate(count, async {
            let mut seen = 0;
            while seen < count {
                seen += if in_batches {
                    receive_batch(&mut *subscriber, self.size).await?
                } else {
                    receive_one(&mut *subscriber, self.size).await?
                };
            }
            Ok(subscriber.close().await?)
        })
        .await
    }

    async fn consume_bare(&self, count: usize) -> Result<f64> {
        let mut consumer = self.bare_consumer(&self.topic).await?;
        receive_bare(&mut consumer, self.size).await?;
        rate(count, async {
            for seen in 1..=count {
                let message = receive_bare(&mut consumer, self.size).await?;
                if seen % BATCH == 0 {
                    consumer.cumulative_ack(&message).await?;
                }
            }
            Ok(consumer.close().await?)
        })
        .await
    }

    /// The median time from a send until its message is received and settled. The sides take turns, and ours has its
    /// default settings.
    async fn round_trips(self) -> Result<[Duration; 2]> {
        let pulsar = PulsarPubSub::builder(&self.address).connect().await?;
        let publisher = pulsar.publisher(&self.topic).await?;
        let mut subscriber = pulsar.subscriber(&self.topic, SubscribeOptions::group("echo")).await?;
        let bare_topic = format!("{}-bare", self.topic);
        let (mut producer, mut consumer) =
            (self.bare_producer(&bare_topic).await?, self.bare_consumer(&bare_topic).await?);

        let (mut ours, mut bare) = (Vec::new(), Vec::new());
        for payload in payloads(self.size).take(scaled(ROUND_TRIPS, 3)) {
            let start = Instant::now();
            publisher.send(PubSubMessage::new(ID, payload.clone())).await?;
            receive_one(&mut *subscriber, self.size).await?;
            let between = Instant::now();
            producer.send_non_blocking(bare_message(&payload)).await?.await?;
            let message = receive_bare(&mut consumer, self.size).await?;
            consumer.ack(&message).await?;
            ours.push(between - start);
            bare.push(between.elapsed());
        }
        Ok([percentile(&mut ours, 50), percentile(&mut bare, 50)])
    }

    /// Each producer and consumer has a client of its own: on a shared one, a send waits behind an acknowledgement.
    async fn bare_client(&self) -> Result<Pulsar<TokioExecutor>> {
        let builder = Pulsar::builder(format!("pulsar://{}", self.address), TokioExecutor);
        Ok(builder.with_outbound_channel_size(WINDOW).build().await?)
    }

    async fn bare_producer(&self, topic: &str) -> Result<Producer<TokioExecutor>> {
        let options = ProducerOptions {
            batch_size: self.batching.then_some(1000),
            batch_byte_size: self.batching.then_some(128 << 10),
            block_queue_if_full: true,
            ..Default::default()
        };
        Ok(self.bare_client().await?.producer().with_topic(topic).with_options(options).build().await?)
    }

    async fn bare_consumer(&self, topic: &str) -> Result<Consumer<Vec<u8>, TokioExecutor>> {
        let options = ConsumerOptions::default().with_initial_position(InitialPosition::Earliest);
        let consumer = self.bare_client().await?.consumer().with_topic(topic).with_subscription(unique_id());
        let consumer = consumer.with_subscription_type(SubType::Failover).with_batch_size(WINDOW as u32);
        Ok(consumer.with_options(options.with_receiver_queue_size(WINDOW as u32)).build().await?)
    }
}

async fn receive_one(subscriber: &mut dyn Subscriber, size: usize) -> Result<usize> {
    let delivery = subscriber.receive().await?.context("closed")?;
    check_message(Some(delivery.id().as_bytes()), delivery.content(), size)?;
    Ok(delivery.commit().await.map(|()| 1)?)
}

async fn receive_batch(subscriber: &mut dyn Subscriber, size: usize) -> Result<usize> {
    let batch = subscriber.receive_batch(BATCH).await?.context("closed")?;
    let count = batch.len();
    for record in batch.records() {
        check_message(Some(record.id().as_bytes()), record.content(), size)?;
    }
    Ok(batch.commit().await.map(|()| count)?)
}

async fn receive_bare(consumer: &mut Consumer<Vec<u8>, TokioExecutor>, size: usize) -> Result<Message<Vec<u8>>> {
    let message = consumer.try_next().await?.context("closed")?;
    let id = message.metadata().properties.iter().find(|property| property.key == "pubsub-id");
    check_message(id.map(|id| id.value.as_bytes()), &message.payload.data, size)?;
    Ok(message)
}

fn bare_message(payload: &[u8]) -> producer::Message {
    let properties = [("pubsub-version", "1"), ("pubsub-id", ID)].map(|(name, value)| (name.into(), value.into()));
    producer::Message { payload: payload.to_vec(), properties: HashMap::from(properties), ..Default::default() }
}
