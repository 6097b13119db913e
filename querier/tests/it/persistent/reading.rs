//! Where queries start in a topic, and how they come to share one read of it.

use std::time::SystemTime;

use pubsub_connect::{Bus, MemoryPubSub};
use querier::Backend;
use serde_json::{Value, json};

use super::lab::{Lab, in_time, messages, numbers};

#[tokio::test]
async fn queries_share_one_read_also_after_a_crash() {
    let tables = (0..20).map(|n| format!("CREATE TABLE t{n} AS SELECT COUNT(*) AS c FROM s WHERE n >= {n};"));
    let mut lab = Lab::new(&format!("CREATE STREAM s WITH (TOPIC = 'raw'); {}", tables.collect::<String>())).await;
    lab.publish("raw", messages(0..500)).await;
    lab.becomes("SELECT * FROM t19", json!([{"c": 481}])).await;
    lab.until("SHOW STREAMS", |streams| streams[0]["records"] == 500).await;
    lab.stop().await;
    lab.publish("raw", messages(500..800)).await;
    lab.restart().await;
    // One that read alone would be catching up, and the shared stream would not count what it read.
    assert!(lab.rows("SHOW QUERIES").await.iter().all(|query| query["state"] == "running"));
    for n in 0..20 {
        lab.becomes(&format!("SELECT * FROM t{n}"), json!([{"c": 800 - n}])).await;
    }
    assert_eq!(lab.rows("SHOW STREAMS").await[0]["records"], 300);
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_missed_or_doubled_where_the_past_meets_the_present() {
    const COUNT: u64 = 20_000;
    let lab = Lab::new("CREATE STREAM s WITH (TOPIC = 'raw')").await;
    lab.publish("raw", messages(0..5000)).await;
    let select = "SELECT COUNT(*) AS c, SUM(n) AS total FROM s SINCE EARLIEST";
    let publish = async {
        for start in (5000..COUNT).step_by(50) {
            lab.publish("raw", messages(start..start + 50)).await;
        }
    };
    let ask = async {
        lab.rows(&format!(
            "CREATE TABLE shared AS {select}; CREATE TABLE alone WITH (RUNTIME = 'dedicated') AS {select}"
        ))
        .await;
        lab.rows(&format!("SELECT n FROM s SINCE EARLIEST LIMIT {COUNT}")).await
    };
    let mut seen: Vec<u64> = tokio::join!(publish, ask).1.iter().map(|row| row["n"].as_u64().unwrap()).collect();
    seen.sort_unstable();
    assert!(seen.into_iter().eq(0..COUNT));
    lab.writer_is("shared", "running").await;
    lab.publish("raw", messages(COUNT..COUNT + 1)).await;
    for table in ["shared", "alone"] {
        lab.becomes(&format!("SELECT * FROM {table}"), json!([{"c": COUNT + 1, "total": COUNT * (COUNT + 1) / 2}]))
            .await;
    }
}

#[tokio::test]
async fn a_query_counts_what_follows_its_acknowledgement_and_nothing_before_it() {
    let mut lab = Lab::new("CREATE STREAM s WITH (TOPIC = 'raw'); CREATE TABLE t AS SELECT COUNT(*) FROM s").await;
    lab.stop().await;
    // The shared read has this backlog when the queries start.
    lab.publish("raw", messages(0..40_000)).await;
    lab.restart().await;
    let query = lab.submit("SELECT n FROM s LIMIT 9").await;
    lab.rows("CREATE TABLE later AS SELECT MIN(n) AS least, COUNT(*) AS c FROM s").await;
    lab.publish("raw", messages(50_000..50_009)).await;
    assert!(in_time(query.rows::<Value>()).await.unwrap().iter().all(|row| row["n"].as_u64() >= Some(50_000)));
    lab.becomes("SELECT * FROM later", json!([{"least": 50_000, "c": 9}])).await;
}

#[tokio::test]
async fn since_and_until_go_by_the_time_of_arrival() {
    let lab = Lab::new("CREATE STREAM s").await;
    let mut times = Vec::new();
    for start in [0, 10, 20] {
        let before = SystemTime::now();
        while before.elapsed().unwrap().as_millis() < 2 {
            tokio::task::yield_now().await;
        }
        times.push(jiff::Timestamp::now());
        lab.post("s", numbers(start..start + 10)).await;
    }
    let range =
        async |past: String| lab.rows(&format!("SELECT MIN(n) AS a, MAX(n) AS b FROM s {past}")).await.remove(0);
    assert_eq!(range("SINCE 1 HOUR AGO UNTIL NOW".into()).await, json!({"a": 0, "b": 29}));
    assert_eq!(range(format!("SINCE '{}' UNTIL '{}'", times[1], times[2])).await, json!({"a": 10, "b": 19}));
    assert_eq!(lab.rows("SET 'auto.offset.reset' = 'earliest'; SELECT n FROM s LIMIT 1").await, [json!({"n": 0})]);
}

#[tokio::test]
async fn a_stream_in_memory_is_made_durable_under_its_running_query() {
    let mut lab = Lab::new("SHOW STREAMS").await;
    lab.client.writer("s").await.unwrap().write(numbers(0..1).into()).await.unwrap();
    let query = lab.submit("SELECT n FROM s LIMIT 3").await;
    lab.client.writer("s").await.unwrap().write(numbers(1..2).into()).await.unwrap();
    lab.rows("CREATE STREAM s; INSERT INTO s (n) VALUES (2)").await;
    lab.post("s", numbers(3..4)).await;
    let seen = super::lab::sorted(in_time(query.rows()).await.unwrap());
    assert_eq!(seen, json!([{"n": 1}, {"n": 2}, {"n": 3}]));
    // A client that knows the stream's topic needs no backend.
    lab.client.writer("s").await.unwrap();
    lab.stop().await;
    in_time(lab.client.writer("s")).await.unwrap().write(numbers(4..5).into()).await.unwrap();
    lab.restart().await;
    assert_eq!(lab.rows("SELECT SUM(n) AS total FROM s SINCE EARLIEST UNTIL NOW").await, [json!({"total": 9})]);
}

#[tokio::test]
async fn records_that_retention_took_are_reported() {
    let bus = Bus::new(MemoryPubSub::builder().capacity(1 << 16).build().unwrap());
    let mut lab = Lab::on(bus, tempfile::tempdir().unwrap()).await;
    lab.restart().await;
    lab.rows("CREATE STREAM s WITH (TOPIC = 'raw'); CREATE TABLE t AS SELECT MAX(n) AS most FROM s").await;
    lab.stop().await;
    lab.bus.release("raw", "querier-reads-s").await.unwrap();
    lab.publish("raw", messages(0..20_000)).await;
    lab.restart().await;
    lab.becomes("SELECT * FROM t", json!([{"most": 19_999}])).await;
    lab.restart().await;
    let query = lab.writer_is("t", "running").await;
    assert!(
        query["partial"] == true && query["error"].as_str().unwrap().contains("records of raw are lost"),
        "{query}"
    );
    for sql in ["SELECT * FROM t", "SELECT * FROM t EMIT CHANGES LIMIT 1"] {
        let (is_partial, notices) = lab.doubts(sql).await;
        assert!(is_partial && notices.contains("records of raw are lost"), "{sql}: {notices}");
    }
}

#[tokio::test]
async fn the_broker_keeps_what_is_not_saved_and_no_more() {
    let bus = Bus::new(MemoryPubSub::builder().capacity(1 << 18).build().unwrap());
    let mut lab = Lab::on(bus, tempfile::tempdir().unwrap()).await;
    lab.restart().await;
    lab.rows("CREATE STREAM s WITH (TOPIC = 'raw'); CREATE TABLE t AS SELECT COUNT(*) AS c FROM s; PAUSE ALL").await;
    // This is more than the topic holds, so it waits for the query.
    let records = numbers(0..600).replace('}', &format!(",\"pad\":\"{}\"}}", "x".repeat(500)));
    in_time(async { tokio::join!(lab.post("s", records), lab.rows("RESUME ALL")) }).await;
    lab.becomes("SELECT * FROM t", json!([{"c": 600}])).await;
}

#[tokio::test]
async fn a_stream_of_the_backends_settings_can_have_persistent_queries() {
    let mut lab = Lab::in_folder(tempfile::tempdir().unwrap()).await;
    let follow = async |lab: &mut Lab, topic: &str, range| {
        lab.backend = None;
        lab.publish(topic, messages(range)).await;
        let builder = Backend::builder(&lab.bus).data_dir(lab.folder.path()).follow("s", &lab.bus, topic);
        lab.backend = Some(builder.start().await.unwrap());
    };
    follow(&mut lab, "raw", 0..3).await;
    lab.rows("CREATE STREAM s WITH (TIMESTAMP = 'n'); CREATE TABLE t AS SELECT COUNT(*) AS c FROM s").await;
    follow(&mut lab, "raw", 3..8).await;
    lab.becomes("SELECT * FROM t", json!([{"c": 5}])).await;
    follow(&mut lab, "other", 0..100).await;
    let query = lab.writer_is("t", "restarting").await;
    assert_eq!(query["error"], "it has read the topic raw, and `s` no longer does");
}
