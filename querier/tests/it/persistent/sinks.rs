//! What other programs, and other queries, find in a query's topic.

use pubsub_connect::PubSubMessage;
use serde_json::{Value, json};

use super::lab::{Lab, in_time, numbers};

fn shown(message: &PubSubMessage) -> (Option<&str>, Option<&str>, &str) {
    let text = |bytes| str::from_utf8(bytes).unwrap();
    let row = Some(text(message.content())).filter(|_| !message.is_tombstone());
    (message.key().map(|key| text(key)), row, message.header("querier-row").unwrap())
}

#[tokio::test]
async fn a_tables_topic_is_keyed_json_with_tombstones() {
    let mut lab =
        Lab::new("CREATE STREAM s; CREATE TABLE rare AS SELECT k, COUNT(*) AS c FROM s GROUP BY k HAVING c < 2").await;
    lab.post("s", r#"{"k":"a"}"#).await;
    lab.becomes("SELECT * FROM rare", json!([{"k": "a", "c": 1}])).await;
    lab.stop().await;
    lab.restart().await;
    lab.post("s", r#"{"k":"a"}"#).await;
    lab.becomes("SELECT * FROM rare", json!([])).await;
    let messages = lab.messages("rare", 2).await;
    let key = Some("\"a\"");
    assert_eq!(
        messages.iter().map(shown).collect::<Vec<_>>(),
        [(key, Some(r#"{"k":"a","c":1}"#), "0"), (key, None, "1")]
    );
    assert_eq!(messages[0].header("querier-writer").unwrap(), messages[1].header("querier-writer").unwrap());
}

#[tokio::test]
async fn a_streams_rows_keep_their_order_and_may_have_a_key() {
    let script = "CREATE STREAM s; CREATE STREAM plain AS SELECT n FROM s;
        CREATE STREAM keyed WITH (KAFKA_TOPIC = 'out', VALUE_FORMAT = 'JSON') AS SELECT n FROM s WHERE n = 4 PARTITION BY k";
    let lab = Lab::new(script).await;
    lab.post("s", numbers(0..5000)).await;
    for (n, message) in lab.messages("plain", 5000).await.iter().enumerate() {
        assert_eq!(shown(message), (None, Some(&*format!("{{\"n\":{n}}}")), &*n.to_string()));
    }
    assert_eq!(shown(&lab.messages("out", 1).await[0]), (Some("1"), Some(r#"{"n":4}"#), "0"));
}

#[tokio::test]
async fn a_row_that_is_published_again_counts_once() {
    let script = "CREATE STREAM s; CREATE STREAM other; CREATE STREAM copy AS SELECT * FROM s PARTITION BY n;
        INSERT INTO copy SELECT * FROM other; CREATE TABLE t AS SELECT COUNT(*) AS c, SUM(n) AS total FROM copy";
    let mut lab = Lab::new(script).await;
    lab.post("s", numbers(0..100)).await;
    lab.becomes("SELECT * FROM t", json!([{"c": 100, "total": 4950}])).await;
    let published = lab.messages("copy", 100).await;
    lab.publish("copy", published.clone()).await;
    lab.restart().await;
    lab.publish("copy", published).await;
    lab.post("s", numbers(100..150)).await;
    lab.post("other", numbers(150..200)).await;
    let all = json!({"c": 200, "total": 19_900});
    lab.becomes("SELECT * FROM t", json!([all])).await;
    assert_eq!(lab.rows("SELECT COUNT(*) AS c, SUM(n) AS total FROM copy SINCE EARLIEST UNTIL NOW").await, [all]);
}

#[tokio::test]
async fn a_window_waits_for_a_writer_that_is_behind() {
    let script =
        "CREATE STREAM s WITH (TIMESTAMP = 'n', TIMESTAMP_FORMAT = 's'); CREATE STREAM copy AS SELECT * FROM s;
        CREATE STREAM clock WITH (TIMESTAMP = 'n', TIMESTAMP_FORMAT = 's')";
    let lab = Lab::new(script).await;
    let count = |stream| {
        format!("SELECT COUNT(*) AS c FROM {stream} WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 0 SECONDS) LIMIT 1")
    };
    let waiting = lab.submit(&count("copy")).await;
    lab.post("s", numbers(0..1)).await;
    lab.rows("PAUSE ALL").await;
    lab.post("s", numbers(1..3)).await;
    // The same window closes by itself, twice over, on a stream that is only quiet.
    for _ in 0..2 {
        let closing = lab.submit(&count("clock")).await;
        lab.post("clock", numbers(0..1)).await;
        assert_eq!(in_time(closing.rows::<Value>()).await.unwrap(), [json!({"c": 1})]);
    }
    lab.rows("RESUME ALL").await;
    assert_eq!(in_time(waiting.rows::<Value>()).await.unwrap(), [json!({"c": 2})]);
}
