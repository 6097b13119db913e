//! No query hurts another.

use serde_json::{Value, json};

use super::bad_requests::begin;
use super::harness::{Node, Reply, eventually, numbers};

#[track_caller]
fn assert_fails(last: &Value, texts: &[&str]) {
    let errors = last["meta"]["errors"].to_string();
    assert!(last["signal"] == "FAIL" && texts.iter().all(|text| errors.contains(text)), "{} {errors}", last["signal"]);
}

/// Whether the query has ended in the backend, though its reader may not know yet.
async fn has_ended(node: &Node, id: &str) -> bool {
    let reply = node.get(&format!("/v1/queries/{id}")).await;
    reply.status == 404 || !reply.json()["state"].as_str().unwrap().eq_ignore_ascii_case("running")
}

/// Posts batches until the query has ended, and checks that a bystander has counted them all.
async fn flood(node: &Node, id: &str, batch: u64) {
    let (mut count, mut posted) = (node.query("SELECT COUNT(*) AS n FROM s EMIT CHANGES").await, 0);
    eventually(async || {
        posted += node.post("s", numbers(posted..posted + batch)).await;
        while count.news().await["records"][0] != json!({ "n": posted }) {}
        has_ended(node, id).await.then_some(())
    })
    .await;
}

#[tokio::test]
async fn one_that_emits_too_fast_is_ended() {
    let node = Node::start("--max-result-rate 100").await;
    node.post("s", "").await;
    let hasty = node.query("SELECT COUNT(*) FROM s WINDOWING TUMBLING(1, RECORD)").await;
    let id = hasty.id.clone();
    let ((_, last), ()) = tokio::join!(hasty.end(), flood(&node, &id, 2000));
    assert_fails(&last, &["rate limit", "try"]);
}

#[tokio::test]
async fn one_that_grows_too_large_is_ended() {
    let node = Node::start("--memory 4MB").await;
    node.post("s", "").await;
    let greedy = node.query("SELECT REPEAT('x', 100) || n, COUNT(*) FROM s GROUP BY 1").await;
    flood(&node, &greedy.id, 20_000).await;
    assert_fails(&greedy.end().await.1, &["memory budget", "try"]);
}

#[tokio::test]
async fn one_that_makes_too_much_of_a_block_is_ended_long_before_the_threads_together_fill_the_memory() {
    let node = Node::start("--memory 1GiB").await;
    node.post("s", "").await;
    let greedy = node.query("SELECT REPEAT('x', 1000000 + n) FROM s").await;
    flood(&node, &greedy.id, 100).await;
    assert_fails(&greedy.end().await.1, &["64.0 MiB of values from one block", "try"]);
}

#[tokio::test]
async fn one_whose_reader_stalls_is_ended_after_the_rows_that_it_was_sent() {
    let node = Node::start("--max-backlog 1MB").await;
    node.post("s", "").await;
    let stalled = node.query("SELECT n, REPEAT('x', 2000) AS padding FROM s").await;
    flood(&node, &stalled.id, 1000).await;
    let (rows, last) = stalled.end().await;
    assert_fails(&last, &["reader fell", "read faster"]);
    assert!(rows.iter().enumerate().all(|(n, row)| row["n"] == n));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_reader_that_never_returns_is_cut_off() {
    let node = Node::start("--send-timeout 1s --max-backlog 1GB").await;
    node.post("s", "").await;
    let sql = "SELECT REPEAT('x', 100000) FROM s";
    let request = format!("POST /v1/queries HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{sql}", sql.len());
    let _stalled = begin(&node, request).await;
    eventually(async || node.get("/v1/queries").await.json().get(0).cloned()).await;
    node.post("s", numbers(0..200)).await;
    node.runs_only(&[]).await;
}

#[tokio::test]
async fn past_a_limit_the_refusal_names_it_and_the_server_can_still_be_managed() {
    let node = Node::start("--max-queries 1 --max-streams 1").await;
    node.post("s", "").await;
    assert_eq!(node.try_post("t", "").await.refuses(429, "limit")["kind"], "limit");
    let only = node.query("SELECT * FROM s").await;
    Reply::to(node.submission("SELECT * FROM s")).await.refuses(429, "limit of 1");
    node.runs_only(&[&only.id]).await;
    drop(only);
    node.runs_only(&[]).await;
    node.query("SELECT * FROM s").await;
}
