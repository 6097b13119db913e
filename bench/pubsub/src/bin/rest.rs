//! REST beside the PubSub behind it. The broker is another process, on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pubsub_bench::{Figure, HEADER, Row, SIZES, Target, arguments, payloads, percentile, rate, scaled};
use pubsub_core::{Bus, MemoryPubSub, PubSub, PubSubMessage, Responder, SubscribeOptions};
use pubsub_rest::listener::Listener;
use pubsub_rest::{Broker, RestPubSub};
use pubsub_sqlite::SqlitePubSub;

const MESSAGES: usize = 200_000;
const BATCH: usize = 1000;
const BATCHES_IN_FLIGHT: usize = 4;
const ROUNDS: usize = 3;
const REQUESTS: usize = 1000;

#[tokio::main]
async fn main() -> Result<()> {
    if let Some(url) = arguments().next() {
        return serve(&url).await;
    }
    println!("{HEADER}");
    for store in ["memory", "sqlite"] {
        for (size, size_name) in SIZES {
            let (mut ours, mut peer) = (Vec::new(), Vec::new());
            for _ in 0..scaled(ROUNDS, 1) {
                let pair = Pair::open(store).await?;
                ours.push(throughput(&pair.rest, size).await?);
                peer.push(throughput(&pair.direct, size).await?);
            }
            let [ours, peer] = [ours, peer].map(|mut rates| Figure::Rate(percentile(&mut rates, 50)));
            let row = Row::new(format!("REST over {store}, in batches, {size_name}"), ours).peer(peer);
            println!("{}", row.target(Target::Ratio(0.5)).target(Target::Rate(100_000.0)));
        }
    }
    for store in ["memory", "sqlite"] {
        for (size, size_name) in SIZES {
            let pair = Pair::open(store).await?;
            let (ours, peer) = (round_trip(&pair.rest, size).await?, round_trip(&pair.direct, size).await?);
            let row = Row::new(format!("request and reply, REST over {store}, p50, {size_name}"), Figure::Time(ours));
            println!("{}", row.peer(Figure::Time(peer)).target(Target::Under(Duration::from_millis(2))));
        }
    }
    Ok(())
}

/// Messages a second, from the first send until a group has committed the last, and closed.
async fn throughput(bus: &Bus, size: usize) -> Result<f64> {
    let messages = scaled(MESSAGES, 2000);
    let options = SubscribeOptions::group("readers").max_unsettled(BATCH * BATCHES_IN_FLIGHT);
    let mut subscriber = bus.subscriber("batches", options).await?;
    let publisher = bus.publisher("batches").await?;
    let batches = stream::iter(payloads(size).map(PubSubMessage::from_content).take(messages)).chunks(BATCH);
    let write = async {
        let receipts = batches.map(|batch| publisher.send_batch(batch)).buffered(BATCHES_IN_FLIGHT);
        Ok(receipts.flat_map(stream::iter).try_for_each(async |_| Ok(())).await?)
    };
    let read = async {
        let mut bytes = 0;
        while bytes < messages * size {
            let batch = subscriber.receive_batch(BATCH).await?.context("the subscriber closed")?;
            bytes += batch.records().iter().map(|record| record.content().len()).sum::<usize>();
            batch.commit().await?;
        }
        anyhow::Ok(subscriber.close().await?)
    };
    rate(messages, async { tokio::try_join!(write, read).map(drop) }).await
}

/// The median time to a service's reply, one request at a time. The client and the server both use `bus`.
async fn round_trip(bus: &Bus, size: usize) -> Result<Duration> {
    let service = bus.service("echo");
    let server = service.serve(async |text: String, responder: Responder<String>| responder.send(&text).await);
    let (server, client) = (server.start().await?, service.client::<String, String>().await?);
    let (text, mut times) = ("x".repeat(size), Vec::new());
    for _ in 0..scaled(REQUESTS, 10) {
        let start = Instant::now();
        let mut replies = client.request(&text).await?;
        ensure!(replies.receive().await?.as_ref() == Some(&text), "the reply is not the request");
        times.push(start.elapsed());
        ensure!(replies.receive().await?.is_none(), "there is a second reply");
    }
    server.shutdown().await?;
    Ok(percentile(&mut times, 50))
}

/// Two new PubSubs of one kind: one behind a broker, and one in this process.
struct Pair {
    rest: Bus,
    direct: Bus,
    broker: Child,
    _directory: tempfile::TempDir,
}

impl Pair {
    async fn open(store: &str) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let url = |name: &str| format!("{store}://{}", directory.path().join(name).display());
        let mut broker = Command::new(std::env::current_exe()?).arg(url("served")).stdout(Stdio::piped()).spawn()?;
        let printed = broker.stdout.take().and_then(|output| BufReader::new(output).lines().next());
        let rest = Bus::new(RestPubSub::from_url(&printed.context("the broker did not start")??).await?);
        Ok(Self { rest, direct: open(&url("direct")).await?, broker, _directory: directory })
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        let _ = self.broker.kill().and_then(|()| self.broker.wait());
    }
}

async fn open(url: &str) -> Result<Bus> {
    Ok(if url.starts_with("sqlite:") {
        Bus::new(SqlitePubSub::from_url(url).await?)
    } else {
        Bus::new(MemoryPubSub::new())
    })
}

async fn serve(url: &str) -> Result<()> {
    let broker = Broker::new(open(url).await?);
    let listener = Listener::builder().bind("127.0.0.1:0").await?;
    println!("{}", listener.url());
    Ok(broker.serve(listener, std::future::pending()).await?)
}
