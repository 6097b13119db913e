//! The memory PubSub beside Watermill's GoChannel, and the time from a request to its reply. It needs Go.
//!
//! On both sides one publisher sends messages that have ids, one at a time, to one subscriber, which checks their
//! order and acknowledges each.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pubsub_bench::{Figure, HEADER, Row, SIZES, Target, payloads, percentile, rate, scaled};
use pubsub_core::{Bus, Bytes, MemoryPubSub, PubSub, PubSubMessage, Raw, Responder, SubscribeOptions};

const ROUNDS: usize = 3;
const MESSAGES: usize = 1_000_000;
const PEER_MESSAGES: usize = 100_000;
const REQUESTS: usize = 20_000;

#[tokio::main]
async fn main() -> Result<()> {
    println!("{HEADER}");
    for (size, name) in SIZES {
        let mut rates = [const { Vec::new() }; 3];
        for _ in 0..scaled(ROUNDS, 1) {
            rates[0].push(tokio::spawn(deliver(size)).await??);
            rates[1].push(watermill(size, true)?);
            rates[2].push(watermill(size, false)?);
        }
        let [ours, ordered, unordered] = rates.map(|mut rates| Figure::Rate(percentile(&mut rates, 50)));
        println!("{}", Row::new(format!("memory, {name}; GoChannel"), ours).peer(ordered).target(Target::Ratio(5.0)));
        println!("{}", Row::new(format!("memory, {name}; GoChannel without order"), ours).peer(unordered));
    }
    for (size, name) in SIZES {
        let mut times = tokio::spawn(round_trips(size)).await??;
        let mut row = |p| Row::new(format!("request and reply, {name}, p{p}"), Figure::Time(percentile(&mut times, p)));
        println!("{}\n{}", row(50).target(Target::Under(Duration::from_micros(50))), row(99));
    }
    Ok(())
}

async fn deliver(size: usize) -> Result<f64> {
    let pubsub = MemoryPubSub::new();
    let publisher = pubsub.publisher("bench").await?;
    let mut subscriber = pubsub.subscriber("bench", SubscribeOptions::group("bench")).await?;
    let messages = scaled(MESSAGES, 1000);
    let payloads = payloads(size).take(messages);
    rate(messages, async {
        let sending = tokio::spawn(async move {
            for (number, payload) in payloads.enumerate() {
                publisher.send(PubSubMessage::new(itoa::Buffer::new().format(number), payload)).await?;
            }
            anyhow::Ok(())
        });
        for number in 0..messages {
            let delivery = subscriber.receive().await?.context("the subscriber closed")?;
            ensure!(delivery.id().parse() == Ok(number), "message {} came in place {number}", delivery.id());
            delivery.commit().await?;
        }
        sending.await?
    })
    .await
}

fn watermill(size: usize, ordered: bool) -> Result<f64> {
    let output = Command::new("go")
        .args([
            "run",
            ".",
            &format!("-messages={}", scaled(PEER_MESSAGES, 100)),
            &format!("-size={size}"),
            &format!("-ordered={ordered}"),
        ])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../watermill"))
        .output()
        .context("cannot run Go, which the peer needs")?;
    ensure!(output.status.success(), "the peer failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(str::from_utf8(&output.stdout)?.trim().parse()?)
}

/// The time from each request to the end of its replies, one request at a time.
async fn round_trips(size: usize) -> Result<Vec<Duration>> {
    let service = Bus::new(MemoryPubSub::new()).service("echo");
    let echo = |query: Bytes, responder: Responder<Bytes>| async move { responder.send(&query).await };
    let server = service.serve_with(Raw, Raw, echo).start().await?;
    let client = service.client_with::<Bytes, Bytes>(Raw, Raw).await?;
    let mut times = Vec::new();
    for query in payloads(size).take(scaled(REQUESTS, 10)) {
        let start = Instant::now();
        let replies = client.request(&query).await?.collect().await?;
        times.push(start.elapsed());
        ensure!(replies == [query], "the reply is not the query");
    }
    server.shutdown().await?;
    Ok(times)
}
