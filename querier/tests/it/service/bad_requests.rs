//! Malformed, oversized, slow and cut-off requests.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::harness::{Node, Reply, eventually, in_time, numbers};
use crate::formats::gzip;

const RECORDS: &str = "POST /v1/streams/s/records HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n";

/// A connection that has sent these bytes.
pub(super) async fn begin(node: &Node, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut connection = TcpStream::connect(node.url.trim_start_matches("http://")).await.unwrap();
    connection.write_all(bytes.as_ref()).await.unwrap();
    connection
}

/// A connection that has sent the start of a body of this length.
pub(super) async fn begin_body(node: &Node, length: usize, start: &str) -> TcpStream {
    begin(node, format!("{RECORDS}Content-Length: {length}\r\n\r\n{start}")).await
}

pub(super) async fn reply(mut connection: TcpStream) -> Reply {
    let mut text = String::new();
    in_time(connection.read_to_string(&mut text)).await.unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no answer: {text:?}"));
    Reply { status: head["HTTP/1.1 ".len()..][..3].parse().unwrap(), body: body.to_owned() }
}

async fn hang_up(mut connection: TcpStream) -> Reply {
    connection.shutdown().await.unwrap();
    reply(connection).await
}

#[tokio::test]
async fn each_gets_a_clear_refusal_and_leaves_no_record_behind() {
    let node = Node::start("--max-body-size 1MiB --max-statement-size 1KiB").await;
    node.post("s", "").await;
    let bystander = node.query("SELECT n FROM s LIMIT 1").await;
    let (some, many) = (numbers(0..1000), numbers(0..200_000));

    hang_up(begin_body(&node, some.len() + 1, &some).await).await.refuses(400, "cut off");
    reply(begin_body(&node, 2 << 20, &some).await).await.refuses(413, "limit");
    let chunked =
        |rest: &str| format!("{RECORDS}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{some}\r\n{rest}", some.len());
    hang_up(begin(&node, chunked("")).await).await.refuses(400, "cut off");
    reply(begin(&node, chunked("zz\r\n")).await).await.refuses(400, "garbled");
    reply(begin(&node, chunked(&format!("{:x}\r\n{many}\r\n0\r\n\r\n", many.len()))).await).await.refuses(413, "limit");
    hang_up(begin(&node, RECORDS).await).await.refuses(400, "head is cut off");
    assert_eq!(reply(begin(&node, "\u{1}\u{2} nonsense\r\n\r\n").await).await.status, 400);

    let (packed, bomb) = (gzip(some.as_bytes()), gzip(&vec![b' '; 8 << 20]));
    node.try_post("s", packed[..packed.len() - 4].to_vec()).await.refuses(400, "gzip is cut off or damaged");
    node.try_post("s", [&packed[..], &bomb].concat()).await.refuses(413, "unpacks to more than");
    node.try_post("s", gzip(&bomb)).await.refuses(413, "unpacks to more than");
    node.try_post("s", gzip(&gzip(&bomb))).await.refuses(400, "compressed more than 2 times");
    node.try_post("s", zstd::encode_all(many.as_bytes(), 1).unwrap()).await.refuses(413, "unpacks to more than");
    node.try_post("a%2Fb%00", numbers(0..1)).await.refuses(400, "name");
    node.try_post("%FF", numbers(0..1)).await.refuses(400, "UTF-8");

    Reply::to(node.submission(&format!("SELECT '{}'", "x".repeat(2000)))).await.refuses(413, "--max-statement-size");
    Reply::to(node.submission("").body(&b"SELECT '\xFF'"[..])).await.refuses(400, "UTF-8");
    Reply::to(node.submission(r#"{"query": "SELECT 1"}"#)).await.refuses(400, "unknown field `query`");
    assert_eq!(Reply::to(node.submission("")).await.is(400)["error"]["kind"], "sql");

    node.post("s", numbers(7..8)).await;
    assert_eq!(bystander.rows().await, [json!({"n": 7})]);
}

#[tokio::test]
async fn a_slow_request_is_given_up_on() {
    let node = Node::start("--header-timeout 2s --body-timeout 100ms").await;
    let (head, body) = (begin(&node, RECORDS).await, begin_body(&node, 100, "{}\n").await);
    reply(body).await.refuses(408, "behind a pace");
    reply(head).await.refuses(408, "head took longer");
}

#[tokio::test]
async fn senders_that_stall_with_all_the_memory_hold_up_nobody() {
    let node = Node::start("--max-upload-memory 1MB --body-timeout 10m").await;
    node.post("s", "").await;
    let answer = node.query("SELECT COUNT(*) AS n FROM (SELECT * FROM s LIMIT 60001)").await;
    let (start, mut stalled) = (numbers(0..10_000), Vec::new());
    for _ in 0..100 {
        stalled.push(begin_body(&node, start.len() + 3, &start).await);
    }
    assert_eq!(node.post("s", numbers(0..50_000)).await, 50_000);
    let mut last = stalled.pop().unwrap();
    last.write_all(b"{}\n").await.unwrap();
    assert_eq!(reply(last).await.is(200)["accepted"], 10_001);
    assert_eq!(answer.rows().await, [json!({"n": 60_001})]);
}

#[tokio::test]
async fn past_the_disk_for_uploads_they_are_refused_until_there_is_room() {
    let node = Node::start("--max-upload-memory 1kB --max-upload-disk 1MB --body-timeout 10m").await;
    let body = numbers(0..60_000);
    let stalled = begin_body(&node, body.len() + 1, &body).await;
    node.try_post("s", body.repeat(2)).await.refuses(429, "--max-upload-disk");
    drop(stalled);
    eventually(async || (node.try_post("s", body.clone()).await.status == 200).then_some(())).await;
}
