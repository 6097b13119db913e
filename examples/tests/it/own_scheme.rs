//! The program that adds a scheme to `querier`.

use std::process::Stdio;

use pubsub_core::{Bus, PubSub};
use pubsub_rest::RestPubSub;
use querier_examples::log_pubsub::LogPubSub;
use querier_examples::tour;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

#[tokio::test]
async fn querier_broker_serves_a_scheme_of_ones_own() {
    let mut broker = Command::new(env!("CARGO_BIN_EXE_own_scheme"))
        .args(["broker", "--listen", "127.0.0.1:0", "--pubsub", "log://"])
        .env_remove("QUERIER_TOKEN")
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let notice = BufReader::new(broker.stderr.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
    let (_, url) = notice.split_once("listening on ").expect(&notice);

    let client = RestPubSub::from_url(url).await.unwrap();
    assert_eq!(client.capabilities(), LogPubSub::default().capabilities());
    tour(Bus::new(client)).await.unwrap();
}
