//! The examples that run on a transport of the user's choice.

use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

/// A program that runs in `folder`, and does not outlive the test.
fn program(path: &str, folder: &Path) -> Command {
    let mut command = Command::new(path);
    command.current_dir(folder).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

async fn printed_by(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs `any_transport`, and gives the folder that it ran in.
async fn bills_three_orders(url: Option<&str>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let printed = printed_by(program(env!("CARGO_BIN_EXE_any_transport"), folder.path()).args(url)).await;
    assert_eq!(printed, "billed order 1\nbilled order 2\nbilled order 3\n");
    folder
}

#[tokio::test]
async fn any_transport_in_memory() {
    bills_three_orders(Some("memory://")).await;
}

#[cfg(not(any(feature = "kafka", feature = "pulsar", feature = "rest")))]
#[tokio::test]
async fn any_transport_follows_its_features() {
    let folder = bills_three_orders(None).await;
    assert_eq!(folder.path().join("orders.db").exists(), cfg!(feature = "sqlite"));
}

#[cfg(feature = "rest")]
#[tokio::test]
async fn any_transport_over_rest() {
    let listener = pubsub_rest::listener::Listener::builder().bind("127.0.0.1:0").await.unwrap();
    let url = listener.url();
    let broker = pubsub_rest::Broker::new(pubsub_connect::MemoryPubSub::new());
    tokio::spawn(broker.serve(listener, std::future::pending()));
    bills_three_orders(Some(&url)).await;
}

/// A broker of `scripts/brokers`. `BROKER_PORT` picks the instance, as it does there.
#[cfg(any(feature = "kafka", feature = "pulsar"))]
fn broker(scheme: &str, default_port: &str) -> String {
    format!("{scheme}://127.0.0.1:{}", std::env::var("BROKER_PORT").as_deref().unwrap_or(default_port))
}

#[cfg(feature = "kafka")]
#[tokio::test]
async fn any_transport_over_kafka() {
    bills_three_orders(Some(&broker("kafka", "19092"))).await;
}

#[cfg(feature = "pulsar")]
#[tokio::test]
async fn any_transport_over_pulsar() {
    bills_three_orders(Some(&broker("pulsar", "16650"))).await;
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn submitter_and_processor() {
    use tokio::io::{AsyncBufReadExt, BufReader};

    let (folder, url) = (tempfile::tempdir().unwrap(), "sqlite://words.db");
    let mut processor = program(env!("CARGO_BIN_EXE_processor"), folder.path()).arg(url).spawn().unwrap();
    let mut lines = BufReader::new(processor.stdout.take().unwrap()).lines();
    assert_eq!(lines.next_line().await.unwrap().as_deref(), Some("ready"));

    let mut submitter = program(env!("CARGO_BIN_EXE_submitter"), folder.path());
    assert_eq!(printed_by(submitter.args([url, "to be or not"])).await, "TO\nBE\nOR\nNOT\n");
}
