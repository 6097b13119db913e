//! A query on a Kafka topic, beside a bare rdkafka consumer that only counts the messages.
//!
//! `kafka-query QUERIER FILE [BROKERS] [FIELD]` publishes each line of a JSON Lines file. The program counts the records
//! by the value of a field, which is the first record's first unless it is given. Each side is timed from before it
//! connects until it has met the last message, and both have the same fetch settings.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use pubsub_bench::{Figure, HEADER, Row, Target, arguments, percentile, scaled, warm_ups};
use pubsub_core::backend::unique_id;
use pubsub_core::{Bytes, PubSub, PubSubMessage};
use pubsub_kafka::KafkaPubSub;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::{Map, Value};

const ROUNDS: usize = 5;
const PARTITIONS: u32 = 4;

/// How many records have each value, by the value's JSON.
type Counts = BTreeMap<String, u64>;

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = arguments();
    let (Some(querier), Some(file)) = (arguments.next(), arguments.next()) else {
        bail!("usage: kafka-query QUERIER FILE [BROKERS] [FIELD]");
    };
    let brokers = arguments.next().unwrap_or_else(|| "127.0.0.1:19092".to_owned());
    let text = Bytes::from(std::fs::read(&file).with_context(|| format!("cannot read {file}"))?);
    let lines = text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let lines: Vec<Bytes> = lines.map(|line| text.slice_ref(line)).collect();
    let first = str::from_utf8(lines.first().context("the file is empty")?)?;
    let field = arguments.next().or_else(|| first.split('"').nth(1).map(str::to_owned)).context("name a field")?;

    let bench = Bench { querier, brokers, topic: format!("bench-{}", unique_id()), field };
    let expected = bench.count(&lines)?;
    bench.publish(&lines).await?;
    let rounds: Result<Vec<_>> =
        (0..warm_ups() + scaled(ROUNDS, 1)).map(|_| Ok([bench.query(&expected)?, bench.bare(lines.len())?])).collect();
    let admin: AdminClient<_> = ClientConfig::new().set("bootstrap.servers", &bench.brokers).create()?;
    admin.delete_topics(&[&bench.topic], &AdminOptions::new()).await?;

    let rounds = rounds?.split_off(warm_ups());
    let [ours, bare] = [0, 1].map(|side| {
        let time = percentile(&mut rounds.iter().map(|round| round[side]).collect::<Vec<_>>(), 50);
        Figure::Rate(lines.len() as f64 / time.as_secs_f64())
    });
    let work = format!("a query on a Kafka topic, {} messages of {} B", lines.len(), text.len() / lines.len());
    println!("{HEADER}\n{}", Row::new(work, ours).peer(bare).target(Target::Ratio(0.8)));
    Ok(())
}

struct Bench {
    querier: String,
    brokers: String,
    topic: String,
    field: String,
}

impl Bench {
    fn count(&self, lines: &[Bytes]) -> Result<Counts> {
        let mut counts = Counts::new();
        for line in lines {
            let record: Map<String, Value> = serde_json::from_slice(line)?;
            *counts.entry(record.get(&self.field).unwrap_or(&Value::Null).to_string()).or_default() += 1;
        }
        Ok(counts)
    }

    async fn publish(&self, lines: &[Bytes]) -> Result<()> {
        let kafka = KafkaPubSub::builder(&self.brokers).partitions(PARTITIONS).set("linger.ms", "20").build()?;
        let publisher = kafka.publisher(&self.topic).await?;
        for lines in lines.chunks(20_000) {
            let messages = lines.iter().cloned().map(PubSubMessage::from_content).collect();
            publisher.send_batch(messages).await.into_iter().try_for_each(|sent| sent.map(drop))?;
        }
        Ok(publisher.close().await?)
    }

    fn query(&self, expected: &Counts) -> Result<Duration> {
        let field = format!("\"{}\"", self.field.replace('"', "\"\""));
        let sql = format!("SELECT {field} AS k, COUNT(*) AS n GROUP BY {field}");
        let (topic, start) = (format!("kafka://{}/{}", self.brokers, self.topic), Instant::now());
        let output = Command::new(&self.querier).args(["run", &sql, &topic, "--until", "end"]).output();
        let (output, time) = (output.with_context(|| format!("cannot run {}", self.querier))?, start.elapsed());
        ensure!(output.status.success(), "the query failed: {}", String::from_utf8_lossy(&output.stderr));
        let rows = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        let counts = rows.map(|row| row.map(|row| (row["k"].to_string(), row["n"].as_u64().unwrap_or(0))));
        ensure!(counts.collect::<Result<Counts, _>>()? == *expected, "the answer of {sql} is wrong");
        Ok(time)
    }

    fn bare(&self, messages: usize) -> Result<Duration> {
        let start = Instant::now();
        let consumer: BaseConsumer = ClientConfig::new()
            .set("bootstrap.servers", &self.brokers)
            .set("group.id", "unused")
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "100")
            .set("fetch.queue.backoff.ms", "5")
            .set("queued.max.messages.kbytes", "16384")
            .create()?;
        let mut partitions = TopicPartitionList::new();
        for partition in 0..PARTITIONS {
            partitions.add_partition_offset(&self.topic, partition.cast_signed(), Offset::Offset(0))?;
        }
        // Without this, librdkafka may take a second to look for the partitions' leaders.
        consumer.fetch_metadata(Some(&self.topic), Duration::from_secs(30))?;
        consumer.assign(&partitions)?;
        for _ in 0..messages {
            consumer.poll(Duration::from_secs(30)).context("the bare consumer got no message")??;
        }
        Ok(start.elapsed())
    }
}
