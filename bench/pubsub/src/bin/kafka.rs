//! `pubsub-kafka` beside bare rdkafka, on the broker of `scripts/brokers` or at the address given.
//!
//! Both sides have the same client settings and guarantees: idempotent sends with a result for each, the headers
//! that carry an id, and a group whose offsets are stored only once a message is dealt with.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use pubsub_bench::{
    Figure, HEADER, ID, Row, SIZES, Target, arguments, check_message, payloads, percentile, rate, scaled, warm_ups,
};
use pubsub_core::backend::unique_id;
use pubsub_core::{PubSub, PubSubMessage, SubscribeOptions};
use pubsub_kafka::KafkaPubSub;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::consumer::{BaseConsumer, Consumer, StreamConsumer};
use rdkafka::message::{BorrowedMessage, Header, Headers, OwnedHeaders};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Message};

const ROUNDS: usize = 3;
/// How many times each round's messages are read in each way. Reading is brief, and so varies most.
const READINGS: usize = 3;
/// How many sends are in flight, and how many messages a batch reader settles at once.
const WINDOW: usize = 20_000;
const BATCH: usize = 1024;
const ROUND_TRIPS: usize = 200;

#[tokio::main]
async fn main() -> Result<()> {
    let brokers = arguments().next().unwrap_or_else(|| "127.0.0.1:19092".to_owned());
    println!("{HEADER}");
    for ((size, name), count) in SIZES.into_iter().zip([scaled(100_000, 100), scaled(40_000, 100)]) {
        let mut rounds = Vec::new();
        for _ in 0..warm_ups() + scaled(ROUNDS, 1) {
            let bench = Bench { brokers: brokers.clone(), topic: format!("bench-{}", unique_id()), size, count };
            rounds.push(tokio::spawn(bench.round()).await??);
        }
        let median = |work: usize, side: usize| {
            let pairs = rounds[warm_ups()..].iter().flat_map(|round| &round[work]);
            percentile(&mut pairs.map(|pair| pair[side]).collect::<Vec<_>>(), 50)
        };
        for (index, work) in ["publish", "consume in batches", "consume one by one"].into_iter().enumerate() {
            let row = Row::new(format!("Kafka, {work}, {name}"), Figure::Rate(median(index, 0)));
            println!("{}", row.peer(Figure::Rate(median(index, 1))).target(Target::Ratio(0.9)));
        }
        let [ours, bare] = [0, 1].map(|side| Figure::Time(Duration::from_secs_f64(median(3, side))));
        println!(
            "{}",
            Row::new(format!("Kafka, round trip, {name}"), ours).peer(bare).target(Target::RatioAtMost(1.2))
        );
    }
    Ok(())
}

struct Bench {
    brokers: String,
    topic: String,
    size: usize,
    count: usize,
}

impl Bench {
    /// Pairs of our figure and the bare client's, for each kind of work.
    async fn round(self) -> Result<[Vec<[f64; 2]>; 4]> {
        let publish = vec![[self.publish().await?, self.publish_bare().await?]];
        let (mut in_batches, mut singly) = (Vec::new(), Vec::new());
        for _ in 0..scaled(READINGS, 1) {
            in_batches.push([self.consume_batches().await?, self.consume_bare(BATCH)?]);
            singly.push([self.consume_singly().await?, self.consume_bare(1)?]);
        }
        let figures = [publish, in_batches, singly, vec![self.round_trips().await?]];
        let admin: AdminClient<_> = self.config(&[]).create()?;
        admin.delete_topics(&[&self.topic, &self.echo_topic(0), &self.echo_topic(1)], &AdminOptions::new()).await?;
        Ok(figures)
    }

    fn ours(&self) -> Result<KafkaPubSub> {
        Ok(KafkaPubSub::builder(&self.brokers).partitions(1).build()?)
    }

    async fn publish(&self) -> Result<f64> {
        let publisher = self.ours()?.publisher(&self.topic).await?;
        let mut messages = payloads(self.size).map(|payload| PubSubMessage::new(ID, payload));
        publisher.send(messages.next().context("payloads are endless")?).await?;
        rate(self.count, async {
            for _ in 0..self.count.div_ceil(WINDOW) {
                for sent in publisher.send_batch(messages.by_ref().take(WINDOW.min(self.count)).collect()).await {
                    sent?;
                }
            }
            Ok(())
        })
        .await
    }

    async fn publish_bare(&self) -> Result<f64> {
        let producer = self.producer("1")?;
        let mut payloads = payloads(self.size);
        confirm(send_bare(&producer, &self.topic, &vec![0; self.size])?).await?;
        rate(self.count, async {
            for _ in 0..self.count.div_ceil(WINDOW) {
                let sends = payloads
                    .by_ref()
                    .take(WINDOW.min(self.count))
                    .map(|payload| send_bare(&producer, &self.topic, &payload));
                for send in sends.collect::<Result<Vec<_>>>()? {
                    confirm(send).await?;
                }
            }
            Ok(())
        })
        .await
    }

    /// The clock starts at the first message, on both sides.
    async fn consume_batches(&self) -> Result<f64> {
        let mut subscriber = self.ours()?.subscriber(&self.topic, SubscribeOptions::group(unique_id())).await?;
        subscriber.receive().await?.context("closed")?.commit().await?;
        let (start, mut seen) = (Instant::now(), 0);
        while seen < 2 * self.count {
            let batch = subscriber.receive_batch(BATCH).await?.context("closed")?;
            batch.records().iter().try_for_each(|record| self.read(record))?;
            seen += batch.len();
            batch.commit().await?;
        }
        let rate = seen as f64 / start.elapsed().as_secs_f64();
        subscriber.close().await?;
        Ok(rate)
    }

    async fn consume_singly(&self) -> Result<f64> {
        let mut subscriber = self.ours()?.subscriber(&self.topic, SubscribeOptions::group(unique_id())).await?;
        subscriber.receive().await?.context("closed")?.commit().await?;
        let rate = rate(2 * self.count, async {
            for _ in 0..2 * self.count {
                let delivery = subscriber.receive().await?.context("closed")?;
                self.read(&delivery)?;
                delivery.commit().await?;
            }
            anyhow::Ok(())
        })
        .await;
        subscriber.close().await?;
        rate
    }

    fn consume_bare(&self, store_every: usize) -> Result<f64> {
        let consumer: BaseConsumer = self.consumer_config().create()?;
        consumer.subscribe(&[&self.topic])?;
        consumer.poll(None).context("no message")??;
        let start = Instant::now();
        for seen in 1..=2 * self.count {
            let message = consumer.poll(None).context("no message")??;
            self.read_bare(&message)?;
            if seen % store_every == 0 {
                consumer.store_offset_from_message(&message)?;
            }
        }
        Ok((2 * self.count) as f64 / start.elapsed().as_secs_f64())
    }

    /// The median seconds from a send until its message is received and settled, with `linger.ms=0`. The sides take
    /// turns, message by message.
    async fn round_trips(&self) -> Result<[f64; 2]> {
        let ours = KafkaPubSub::builder(&self.brokers).partitions(1).set("linger.ms", "0").build()?;
        let publisher = ours.publisher(&self.echo_topic(0)).await?;
        let mut subscriber = ours.subscriber(&self.echo_topic(0), SubscribeOptions::group(unique_id())).await?;
        let bare_topic = self.echo_topic(1);
        ours.publisher(&bare_topic).await?;
        let (producer, consumer) = (self.producer("0")?, self.consumer_config().create::<StreamConsumer>()?);
        consumer.subscribe(&[&bare_topic])?;

        let mut times = [Vec::new(), Vec::new()];
        for payload in payloads(self.size).take(scaled(ROUND_TRIPS, 3)) {
            let start = Instant::now();
            publisher.send(PubSubMessage::new(ID, payload.clone())).await?;
            subscriber.receive().await?.context("closed")?.commit().await?;
            times[0].push(start.elapsed().as_secs_f64());

            let start = Instant::now();
            confirm(send_bare(&producer, &bare_topic, &payload)?).await?;
            let message = consumer.recv().await?;
            self.read_bare(&message)?;
            consumer.store_offset_from_message(&message)?;
            times[1].push(start.elapsed().as_secs_f64());
        }
        subscriber.close().await?;
        Ok(times.map(|mut times| percentile(&mut times, 50)))
    }

    fn read(&self, message: &PubSubMessage) -> Result<()> {
        check_message(Some(message.id().as_bytes()), message.content(), self.size)
    }

    fn read_bare(&self, message: &BorrowedMessage<'_>) -> Result<()> {
        let id = message.headers().and_then(|headers| headers.iter().find(|header| header.key == "pubsub-id"));
        check_message(id.and_then(|id| id.value), message.payload().unwrap_or_default(), self.size)
    }

    fn echo_topic(&self, side: usize) -> String {
        format!("{}-echo-{side}", self.topic)
    }

    fn producer(&self, linger_ms: &str) -> Result<FutureProducer> {
        Ok(self.config(&[("enable.idempotence", "true"), ("linger.ms", linger_ms)]).create()?)
    }

    fn consumer_config(&self) -> ClientConfig {
        self.config(&[
            ("group.id", &unique_id()),
            ("auto.offset.reset", "earliest"),
            ("enable.auto.offset.store", "false"),
            ("auto.commit.interval.ms", "250"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "5"),
            ("queued.max.messages.kbytes", "16384"),
        ])
    }

    fn config(&self, settings: &[(&str, &str)]) -> ClientConfig {
        let all = settings.iter().copied().chain([("bootstrap.servers", &*self.brokers)]);
        all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

fn send_bare(producer: &FutureProducer, topic: &str, payload: &[u8]) -> Result<DeliveryFuture> {
    let headers = OwnedHeaders::new()
        .insert(Header { key: "pubsub-version", value: Some("1") })
        .insert(Header { key: "pubsub-id", value: Some(ID) });
    let record = FutureRecord::<(), _>::to(topic).payload(payload).headers(headers);
    producer.send_result(record).map_err(|(error, _)| anyhow!(error))
}

async fn confirm(send: DeliveryFuture) -> Result<()> {
    send.await?.map(drop).map_err(|(error, _)| anyhow!(error))
}
