//! The console's files, and the demo. The tests in a browser are in `console/tests`.

use reqwest::Method;
use serde_json::json;

use super::FLIGHTS;
use super::harness::{Node, eventually};

#[cfg(feature = "console")]
#[tokio::test]
async fn the_console_needs_no_token_and_is_sent_once() {
    let folder = std::sync::Arc::new(tempfile::tempdir().unwrap());
    let node = Node::start_in(folder, "", &[("QUERIER_TOKEN", "hunter2")]).await;
    for path in ["/", "/console/main.js", "/console/licenses.txt"] {
        let first = node.request(Method::GET, path).send().await.unwrap();
        assert_eq!(first.status(), 200);
        let policy = first.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"), "{policy}");
        for (tag, status) in [(first.headers()["etag"].to_str().unwrap(), 304), ("\"older\"", 200)] {
            let again = node.request(Method::GET, path).header("if-none-match", tag).send().await.unwrap();
            assert_eq!(again.status(), status);
        }
    }
    node.get("/console/other.js").await.refuses(401, "token");
}

#[cfg(not(feature = "console"))]
#[tokio::test]
async fn the_front_page_says_how_to_get_the_console() {
    let node = Node::start("").await;
    let page = node.request(Method::GET, "/").send().await.unwrap().text().await.unwrap();
    assert!(page.contains("--features console"), "{page}");
}

#[tokio::test]
async fn the_demo_replays_the_flights_also_once_their_stream_is_durable() {
    let mut node = Node::start("--demo").await;
    eventually(async || node.get("/v1/streams").await.json().get(0).cloned()).await;
    let flights = node.rows("SELECT * FROM flights LIMIT 20").await;
    let all: Vec<serde_json::Value> = FLIGHTS.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(all.windows(20).any(|stretch| stretch == flights));

    let kept = node.rows("CREATE STREAM flights; SELECT year FROM flights SINCE EARLIEST LIMIT 1").await;
    assert_eq!(kept, [json!({"year": 2013})]);
    assert!(node.stop().await.success());
}
