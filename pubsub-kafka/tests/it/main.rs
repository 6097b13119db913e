//! What is particular to Kafka, on a real broker: run `scripts/brokers start kafka` first.

mod broker;
mod foreign;
mod groups;
mod outages;
mod publishing;
mod reading;
mod security;
mod settings;

use std::ops::Range;
use std::time::Duration;

use pubsub_core::backend::unique_id;
use pubsub_core::{Delivery, Error, PubSub, PubSubMessage, Result, Subscriber};
use pubsub_kafka::KafkaPubSub;

use self::broker::Broker;

const PATIENCE: Duration = Duration::from_secs(60);

fn fresh_name() -> String {
    format!("it-{}", unique_id())
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it stalled")
}

async fn next(subscriber: &mut Box<dyn Subscriber>) -> Delivery {
    in_time(subscriber.receive()).await.unwrap().expect("it is open")
}

/// Commits the next `count` messages, and gives their sequences in order of arrival.
async fn take(subscriber: &mut Box<dyn Subscriber>, count: u64) -> Vec<u64> {
    let mut sequences = Vec::new();
    for _ in 0..count {
        let delivery = next(subscriber).await;
        sequences.push(delivery.sequence());
        delivery.commit().await.unwrap();
    }
    sequences
}

fn sorted(mut sequences: Vec<u64>) -> Vec<u64> {
    sequences.sort_unstable();
    sequences
}

/// Publishes a message of `size` bytes for each sequence, to each partition in turn.
async fn publish(kafka: &KafkaPubSub, topic: &str, sequences: Range<u64>, size: usize) {
    let publisher = kafka.publisher(topic).await.unwrap();
    let partitions = u64::from(kafka.partitions(topic).await.unwrap());
    let message = |sequence| {
        PubSubMessage::from_content(vec![0; size])
            .with_sequence(sequence)
            .with_partition((sequence % partitions) as u32)
    };
    publisher.send_batch(sequences.map(message).collect()).await.into_iter().collect::<Result<Vec<_>>>().unwrap();
}

/// The error, whose text must have each of `words`.
#[track_caller]
fn error_with<T>(result: Result<T>, words: &[&str]) -> Error {
    let error = result.err().expect("it should fail");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{words:?} are not all in: {error}");
    error
}
