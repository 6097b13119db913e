//! `validate-query`, `http-query` and `sse-query`.

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};

use super::{error, events, kill, post, refusal, request, running};
use crate::service::harness::{Node, Reply, in_time, numbers, records};

async fn node_with_stream(flags: &str) -> Node {
    let node = Node::start(flags).await;
    node.post("s", "").await;
    node
}

/// The response to a query that ends by itself, once the stream `s` has these records.
async fn fed(node: &Node, route: &str, bql: &str, records: String) -> Reply {
    let feed = async {
        running(node).await;
        node.post("s", records).await;
    };
    let reply = tokio::join!(post(node, route, bql), feed).0;
    node.runs_only(&[]).await;
    reply
}

/// Checks that each of a section's times is in epoch milliseconds, and takes them out.
#[track_caller]
fn take_times(section: &mut Value, names: &[&str]) {
    let now = jiff::Timestamp::now().as_millisecond();
    for name in names {
        let time = section.as_object_mut().unwrap().remove(*name).and_then(|time| time.as_i64());
        assert!(time.is_some_and(|time| (time - now).abs() < 3_600_000), "{name} is {time:?}");
    }
}

#[tokio::test]
async fn bad_bql_is_refused_on_each_route_in_its_way() {
    let node = node_with_stream("--max-statement-size 1KiB").await;
    for good in
        ["SELECT * FROM STREAM(1000, TIME) LIMIT 1;", "select count(*) from stream() windowing tumbling(1000, time)"]
    {
        let reply = post(&node, "validate", good).await;
        assert_eq!((reply.status, &*reply.body), (204, ""));
    }
    for (bad, text) in [
        ("SELECT a\nFROM STREAM() WHERE", "2:20: "),
        ("SELECT NOPE(a) FROM STREAM()", "1:8: "),
        ("", "1:1: "),
        (r#"{"aggregation":{"size":1}}"#, "1:1: "),
        ("DROP STREAM s", "1:1: Bullet's routes take a SELECT"),
        ("DROP STREAM s; SELECT *", "1:"),
    ] {
        let said = refusal(&post(&node, "validate", bad).await.is(422), text);
        assert_eq!(refusal(&post(&node, "http", bad).await.is(200), text), said);
        assert_eq!(events(&post(&node, "sse", bad).await), [json!({"records": [], "meta": {"errors": [said]}})]);
        assert_eq!(post(&node, "async", bad).await.is(400), json!({"errors": [said]}));
    }
    let windowed = "SELECT * FROM (SELECT COUNT(*) FROM STREAM() WINDOWING TUMBLING(1000, TIME))";
    for bql in [windowed, "SELECT COUNT(*) EMIT CHANGES"] {
        refusal(&post(&node, "http", bql).await.is(200), "This particular REST endpoint does not support windowed");
    }
    refusal(&post(&node, "http", "SELECT * FROM '/etc/passwd'").await.is(200), "1:15: a backend reads streams");
    post(&node, "http", &" ".repeat(2000)).await.refuses(413, "--max-statement-size");
    node.get("/api/bullet/queries/http-query").await.refuses(405, "GET");
}

#[tokio::test]
async fn a_query_with_no_window_has_one_result() {
    let node = node_with_stream("--max-backlog 4MiB").await;
    let bql = "SELECT n FROM STREAM(MAX, TIME) WHERE n > 0 LIMIT 150000";
    let http = fed(&node, "http", bql, numbers(0..200_000)).await.is(200);
    let [sse] = events(&fed(&node, "sse", bql, numbers(0..200_000)).await).try_into().unwrap();
    for mut result in [http, sse] {
        assert!(records(&result).iter().map(|row| row["n"].as_u64().unwrap()).eq(1..=150_000));
        let meta = &mut result["meta"];
        take_times(&mut meta["Query"], &["Receive Time", "Finish Time"]);
        take_times(&mut meta["Window"], &["Emit Time"]);
        let query = json!({"ID": meta["Query"]["ID"].as_str().unwrap(), "Query String": bql});
        assert_eq!(*meta, json!({"Query": query, "Window": {"Name": "Windowless", "Number": 1}}));
    }

    let full = fed(&node, "http", "SELECT * FROM STREAM()", numbers(0..101)).await.is(200);
    assert!(records(&full).len() == 100 && full["meta"]["Notices"][0].is_string(), "{full}");
    let timed_out = post(&node, "http", "SELECT COUNT(*) FROM STREAM(1, TIME)").await.is(200);
    assert_eq!((records(&timed_out), timed_out["meta"].get("Sketch")), (&[json!({"COUNT(*)": 0})][..], None));
}

#[tokio::test]
async fn a_result_is_gathered_up_to_a_limit() {
    let node = node_with_stream("").await;
    let flags = "--role api --pubsub sqlite://querier-data/pubsub.db --max-backlog 100KiB";
    let api = Node::start_in(Arc::clone(&node.folder), flags, &[]).await;
    let asking = post(&api, "http", "SELECT * FROM STREAM() LIMIT 999999999");
    let feed = async {
        loop {
            node.post("s", numbers(0..500)).await;
        }
    };
    let result = tokio::select! { reply = asking => reply.is(200), () = in_time(feed) => unreachable!() };
    error(&result["meta"]["errors"], "the result is over 100.0 KiB");
    assert!(result["meta"]["Partial"] == true);
    node.runs_only(&[]).await;
}

#[tokio::test]
async fn each_kind_of_query_has_its_sketch_section() {
    let node = node_with_stream("").await;
    let exactly = json!({"lowerBound": 3.0, "upperBound": 3.0});
    let deviations = json!({"1": exactly, "2": exactly, "3": exactly});
    let ask = async |items: &str, rest: &str, count| {
        let bql = format!("SELECT {items} FROM (SELECT n FROM STREAM() LIMIT {count}) {rest}");
        fed(&node, "http", &bql, numbers(0..count)).await.is(200)["meta"].take()
    };
    for (items, rest, mut sketch) in [
        ("COUNT(DISTINCT n)", "", json!({"Family": "ALPHA", "Theta": 1.0, "Standard Deviations": deviations})),
        ("n, SUM(n)", "GROUP BY n", json!({"Family": "TUPLE", "Theta": 1.0})),
        ("DISTINCT n", "", json!({"Family": "TUPLE", "Theta": 1.0})),
        ("QUANTILE(n, LINEAR, 3)", "", json!({"Family": "QUANTILES"})),
        ("TOP(2, n)", "", json!({"Family": "FREQUENCY", "Maximum Count Error": 0})),
    ] {
        sketch["Was Estimated"] = json!(false);
        let meta = ask(items, rest, 3).await;
        assert_eq!((&meta["Sketch"], meta["Inner Query"].get("Sketch")), (&sketch, None));
    }
    let sketch = ask("APPROX_COUNT_DISTINCT(n)", "", 5000).await["Sketch"].take();
    let bound = |name| sketch["Standard Deviations"]["3"][name].as_f64().unwrap();
    assert!(
        sketch["Was Estimated"] == true && bound("lowerBound") < 5000.0 && 5000.0 < bound("upperBound"),
        "{sketch}"
    );
}

#[tokio::test]
async fn each_window_is_an_event() {
    let node = node_with_stream("").await;
    let response = request(&node, "sse", "SELECT n FROM STREAM() WINDOWING EVERY(2, RECORD, FIRST, 2, RECORD)");
    let response = response.header("accept", "text/event-stream").send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let (id, counted) = (running(&node).await, node.query("SELECT n LIMIT 5").await);
    node.post("s", numbers(0..5)).await;
    counted.rows().await;
    assert_eq!(kill(&node, &id).await.status, 200);
    let results = events(&Reply { status: 200, body: in_time(response.text()).await.unwrap() });
    assert_eq!(results.len(), 3, "{results:?}");
    for (mut result, (number, size)) in results.into_iter().zip([(1, 2), (2, 2), (3, 1)]) {
        assert_eq!(records(&result)[0], json!({"n": number * 2 - 2}));
        let meta = &mut result["meta"];
        take_times(&mut meta["Window"], &["Emit Time"]);
        assert_eq!(meta["Window"], json!({"Name": "Sliding", "Number": number, "Size": size}));
        assert_eq!([meta["Query"].get("Finish Time").is_some(), meta.get("errors").is_some()], [number == 3; 2]);
    }

    let bql = "SELECT COUNT(*) AS c FROM (SELECT DISTINCT n FROM STREAM(250, TIME) WINDOWING TUMBLING(100, TIME))";
    let results = events(&post(&node, "sse", bql).await);
    assert_eq!(results.len(), 3, "{results:?}");
    for (mut result, number) in results.into_iter().zip(1..) {
        assert_eq!(records(&result), [json!({"c": 0})]);
        let meta = &mut result["meta"];
        take_times(&mut meta["Window"], &["Emit Time"]);
        take_times(&mut meta["Inner Query"]["Window"], &["Emit Time", "Expected Emit Time"]);
        assert_eq!(meta["Window"], json!({"Name": "Windowless", "Number": 1}));
        assert_eq!(meta["Inner Query"]["Window"], json!({"Name": "Tumbling", "Number": number}));
        assert_eq!(meta["Inner Query"]["Sketch"]["Family"], "TUPLE");
    }
}

#[tokio::test]
async fn hanging_up_kills_the_query_and_the_limit_has_bullets_words() {
    let node = node_with_stream("--max-queries 1").await;
    for route in ["http", "sse"] {
        let meanwhile = async {
            running(&node).await;
            let refused = refusal(&post(&node, "http", "SELECT *").await.is(200), "Too many concurrent queries");
            assert!(refused["cause"].as_str().unwrap().contains("limit of 1 queries"));
            error(&post(&node, "async", "SELECT *").await.is(429)["errors"], "Too many concurrent queries");
        };
        tokio::select! { reply = post(&node, route, "SELECT *") => panic!("{reply:?}"), () = meanwhile => {} }
        node.runs_only(&[]).await;
    }
}

#[tokio::test]
async fn stream_is_the_one_in_the_settings_or_the_only_one() {
    let bql = "SELECT * FROM STREAM() LIMIT 1";
    let node = node_with_stream("").await;
    node.post("other", "").await;
    refusal(&post(&node, "http", bql).await.is(200), "1:15: there is no default stream");

    let node = Node::start("--default-stream s").await;
    node.post("other", "").await;
    refusal(&post(&node, "http", bql).await.is(200), "1:15: the default stream `s` does not exist");
    node.post("s", "").await;
    assert_eq!(records(&fed(&node, "http", bql, numbers(7..8)).await.is(200)), [json!({"n": 7})]);
    assert_eq!(node.rows("CREATE STREAM third; DESCRIBE STREAM").await[0]["path"], "n");
}

#[tokio::test]
async fn with_no_backend_only_validation_and_replay_succeed() {
    let node = Node::start("--role api --pubsub sqlite://bus.db --accept-timeout 100ms").await;
    let unavailable = "Service temporarily unavailable";
    let said = refusal(&post(&node, "http", "SELECT *").await.is(200), unavailable);
    assert_eq!(said["resolutions"], json!(["Please try again later"]));
    refusal(&events(&post(&node, "sse", "SELECT *").await)[0], unavailable);
    for reply in [post(&node, "async", "SELECT *").await, kill(&node, "q").await, node.get("/api/bullet/columns").await]
    {
        error(&reply.is(503)["errors"], unavailable);
    }
    assert_eq!(post(&node, "validate", "SELECT *").await.status, 204);
    assert_eq!(Reply::to(node.request(Method::PATCH, "/api/bullet/admin/replay")).await.status, 200);
}

#[tokio::test]
async fn the_guards_hold() {
    let node = Node::start_in(Arc::new(tempfile::tempdir().unwrap()), "", &[("QUERIER_TOKEN", "hunter2")]).await;
    let validation = || request(&node, "validate", "SELECT *");
    assert_eq!(Reply::to(validation()).await.status, 401);
    assert_eq!(node.get("/api/bullet/columns").await.status, 401);
    assert_eq!(Reply::to(validation().bearer_auth("hunter2")).await.status, 204);
    assert_eq!(Reply::to(validation().bearer_auth("hunter2").header("origin", "http://example.com")).await.status, 403);
}
