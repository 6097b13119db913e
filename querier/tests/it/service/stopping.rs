//! SIGTERM.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::bad_requests::{begin, reply};
use super::cluster::{Cluster, Site};
use super::harness::{Node, in_time, numbers, signal};

#[tokio::test]
async fn an_upload_finishes_and_each_query_gets_its_result_so_far() {
    let mut node = Node::start("--grace 60s").await;
    node.post("s", "").await;
    let answer = node.query("SELECT COUNT(*) AS n FROM s").await;
    node.post("s", numbers(0..2)).await;
    let head =
        "POST /v1/streams/s/records HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r\n";
    let mut upload = begin(&node, head).await;
    upload.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).await.unwrap();

    signal(&node.process, "TERM").await;
    node.logs("shutting down").await;
    upload.write_all(b"{}\n").await.unwrap();
    assert_eq!(reply(upload).await.is(200)["accepted"], 1);
    let (rows, last) = answer.end().await;
    assert!(rows == [json!({"n": 3})] && last["signal"] == "KILL", "{last}");
    assert!(last["meta"].to_string().contains("shutting down"), "{last}");
    assert!(in_time(node.process.wait()).await.unwrap().success());
}

#[tokio::test]
async fn each_half_tells_its_clients() {
    let site = Site::on_sqlite().await;
    let Cluster { apis: [mut leaving, staying], mut backend } = site.cluster("--lease 1h --grace 60s").await;
    staying.post("s", "").await;
    let sql = "SELECT COUNT(*) AS n FROM s";
    let (orphan, survivor) = (leaving.query(sql).await, staying.query(sql).await);
    let (status, (rows, last)) = tokio::join!(leaving.stop(), orphan.end());
    assert!(
        status.success() && rows.is_empty() && last["signal"] == "KILL" && last["meta"]["partial"] == true,
        "{last}"
    );
    staying.runs_only(&[&survivor.id]).await;

    // What an api node has acknowledged is counted, though it may still be in the topic.
    staying.post("s", numbers(0..3)).await;
    let (status, (rows, last)) = tokio::join!(backend.stop(), survivor.end());
    assert!(
        status.success() && last["signal"] == "KILL" && last["meta"].to_string().contains("shutting down"),
        "{last}"
    );
    assert!(rows == [json!({"n": 3})] || last["meta"]["partial"] == true, "{last}");
}
