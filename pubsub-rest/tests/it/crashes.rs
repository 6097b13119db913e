//! A broker over SQLite, writers and readers, each a process that is killed with SIGKILL under load.

use std::collections::HashSet;
use std::process::Stdio;

use pubsub_core::{PubSub, PubSubMessage, SubscribeOptions};
use pubsub_rest::listener::Listener;
use pubsub_rest::{Broker, RestPubSub};
use pubsub_sqlite::SqlitePubSub;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::support::soon;

const ROLE: &str = "PUBSUB_REST_TEST_ROLE";
/// How many messages are confirmed and consumed between kills.
const STRIDE: usize = 1000;

#[tokio::test(flavor = "multi_thread")]
async fn no_confirmed_message_is_lost() {
    if let Ok(role) = std::env::var(ROLE) {
        return play(&role).await;
    }
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("bus.db").display().to_string();
    let mut stage = Stage::new();
    let mut broker = stage.start(format!("broker 127.0.0.1:0 {path}"));
    stage.until(|seen| seen.starts == 1).await;
    let address = stage.seen.address.clone();
    let mut writers = [0, 1].map(|name| stage.start(format!("writer {address} {name}")));
    let mut readers = [0, 1].map(|_| stage.start(format!("reader {address} -")));

    for round in 0..3 {
        stage.until_progress().await;
        broker.kill().await;
        broker = stage.start(format!("broker {address} {path}"));
        stage.until(|seen| seen.starts == round + 2).await;
        stage.until_progress().await;
        writers[round % 2].kill().await;
        writers[round % 2] = stage.start(format!("writer {address} {}", round + 2));
        readers[round % 2].kill().await;
        readers[round % 2] = stage.start(format!("reader {address} -"));
    }
    stage.until_progress().await;
    for writer in &mut writers {
        writer.kill().await;
    }
    while let Ok(line) = stage.lines.try_recv() {
        stage.seen.note(&line);
    }
    assert!(stage.seen.confirmed >= 7 * STRIDE);
    stage.until(|seen| seen.missing.is_empty()).await;
}

/// The processes' reports.
struct Stage {
    report: mpsc::UnboundedSender<String>,
    lines: mpsc::UnboundedReceiver<String>,
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    address: String,
    starts: usize,
    confirmed: usize,
    consumed: HashSet<String>,
    /// Confirmed, and not yet consumed.
    missing: HashSet<String>,
}

impl Seen {
    fn note(&mut self, line: &str) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [.., "listening", address] => (self.address, self.starts) = (address.to_owned(), self.starts + 1),
            [.., "confirmed", id] => {
                self.confirmed += 1;
                if !self.consumed.contains(id) {
                    self.missing.insert(id.to_owned());
                }
            }
            [.., "consumed", id] => {
                self.missing.remove(id);
                self.consumed.insert(id.to_owned());
            }
            _ => {}
        }
    }
}

impl Stage {
    fn new() -> Self {
        let (report, lines) = mpsc::unbounded_channel();
        Self { report, lines, seen: Seen::default() }
    }

    /// Runs this test again, in a process that plays `role`.
    fn start(&self, role: String) -> Process {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "crashes::no_confirmed_message_is_lost", "--nocapture"])
            .env(ROLE, role)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (mut lines, report) = (BufReader::new(child.stdout.take().unwrap()).lines(), self.report.clone());
        let output = tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await
                && report.send(line).is_ok()
            {}
        });
        Process { child, output }
    }

    async fn until(&mut self, condition: impl Fn(&Seen) -> bool) {
        let watching = async {
            while !condition(&self.seen) {
                self.seen.note(&self.lines.recv().await.unwrap());
            }
        };
        let is_met = tokio::time::timeout(std::time::Duration::from_secs(120), watching).await.is_ok();
        let Seen { confirmed, missing, .. } = &self.seen;
        assert!(is_met, "stuck, with {} of {confirmed} confirmed messages not consumed", missing.len());
    }

    async fn until_progress(&mut self) {
        let (confirmed, consumed) = (self.seen.confirmed + STRIDE, self.seen.consumed.len() + STRIDE);
        self.until(|seen| seen.confirmed >= confirmed && seen.consumed.len() >= consumed).await;
    }
}

struct Process {
    child: Child,
    output: JoinHandle<()>,
}

impl Process {
    async fn kill(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "a process ended by itself");
        self.child.kill().await.unwrap();
        soon(&mut self.output).await.unwrap();
    }
}

async fn play(role: &str) {
    tokio::spawn(async {
        let _until_the_test_is_gone = tokio::io::stdin().read_u8().await;
        std::process::exit(1);
    });
    match role.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["broker", address, path] => serve(address, path).await,
        ["writer", address, name] => write(connect(address).await, name).await,
        ["reader", address, _] => read(connect(address).await).await,
        _ => panic!("no such role: {role}"),
    }
}

async fn serve(address: &str, path: &str) {
    let broker = Broker::new(SqlitePubSub::builder(path).partitions(2).open().await.unwrap());
    let listener = Listener::builder().bind(address).await.unwrap();
    println!("listening {}", listener.address());
    broker.serve(listener, std::future::pending()).await.unwrap();
}

/// The broker may be killed just as this process starts.
async fn connect(address: &str) -> RestPubSub {
    let mut pace = tokio::time::interval(std::time::Duration::from_millis(20));
    loop {
        pace.tick().await;
        if let Ok(pubsub) = RestPubSub::from_url(&format!("http://{address}?lease=1s")).await {
            return pubsub;
        }
    }
}

async fn write(pubsub: RestPubSub, name: &str) {
    let publisher = pubsub.publisher("t").await.unwrap();
    for batch in 0.. {
        let ids: Vec<_> = (0..20).map(|index| format!("{name}-{batch}-{index}")).collect();
        let messages = ids.iter().map(|id| PubSubMessage::new(id, id.clone()).with_key(id.clone())).collect();
        for (id, result) in ids.iter().zip(publisher.send_batch(messages).await) {
            match result {
                Ok(_) => println!("confirmed {id}"),
                Err(error) => assert!(error.is_retryable(), "{error}"),
            }
        }
    }
}

async fn read(pubsub: RestPubSub) {
    let mut subscriber = pubsub.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    while let Some(delivery) = subscriber.receive().await.unwrap() {
        assert_eq!(delivery.content(), delivery.id());
        println!("consumed {}", delivery.id());
        if let Err(error) = delivery.commit().await {
            assert!(error.is_retryable(), "{error}");
        }
    }
}
