//! Tables: asked, followed and joined.

use pubsub_connect::PubSubMessage;
use querier::Error;
use serde_json::{Value, json};

use super::lab::{Lab, in_time, numbers, sorted};

const USERS: &str =
    "CREATE TABLE users (id INT PRIMARY KEY, plan TEXT); INSERT INTO users VALUES (1, 'free'), (2, 'pro')";

#[tokio::test]
async fn a_table_answers_by_key_and_by_scan() {
    let mut lab = Lab::new("CREATE STREAM s; CREATE TABLE t AS SELECT n, k, COUNT(*) AS c FROM s GROUP BY n, k").await;
    lab.post("s", numbers(0..2000) + &numbers(0..10) + r#"{"n":"7","k":1}"#).await;
    lab.becomes("SELECT COUNT(*) AS rows, SUM(c) AS c FROM t", json!([{"rows": 2001, "c": 2011}])).await;
    lab.restart().await;
    for (filter, expected) in [
        ("n = 7 AND k = 1", json!([{"n": "7", "c": 1}, {"n": 7, "c": 2}])),
        ("k = 1 AND n IN (10, 13, 14, 10.0)", json!([{"n": 10, "c": 1}, {"n": 13, "c": 1}])),
        ("n = 1999", json!([{"n": 1999, "c": 1}])),
        ("n = 7 AND k = 2", json!([])),
    ] {
        assert_eq!(
            sorted(lab.rows(&format!("SELECT n, c FROM t WHERE {filter}")).await),
            sorted(serde_json::from_value(expected).unwrap())
        );
    }
    assert_eq!(lab.rows("SELECT n FROM t WHERE c = 2 ORDER BY n DESC LIMIT 1").await, [json!({"n": 9})]);
    assert_eq!(lab.rows("DESCRIBE t").await.iter().map(|row| &row["path"]).collect::<Vec<_>>(), ["n", "k", "c"]);
}

#[tokio::test]
async fn a_windowed_table_has_a_row_for_each_window_of_a_key() {
    let script = "CREATE STREAM s WITH (TIMESTAMP = 'at', TIMESTAMP_FORMAT = 's'); CREATE STREAM kept AS SELECT * FROM s;
        CREATE TABLE t AS SELECT k, EPOCH(WINDOWSTART) AS start, COUNT(*) AS c FROM kept WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY k";
    let lab = Lab::new(script).await;
    lab.post("s", "{\"at\":1,\"k\":1}\n{\"at\":2,\"k\":1}\n{\"at\":3,\"k\":2}\n{\"at\":61,\"k\":1}").await;
    lab.becomes(
        "SELECT start::INT AS start, c FROM t WHERE k = 1",
        json!([{"start": 0, "c": 2}, {"start": 60, "c": 1}]),
    )
    .await;
}

#[tokio::test]
async fn a_declared_table_has_what_was_written_to_it_at_once() {
    let mut lab = Lab::new(USERS).await;
    lab.post("users", "{\"id\":2.0,\"plan\":\"team\"}\n{\"id\":3}").await;
    // As other programs write: a tombstone, a key that only the message has, and a row with no key.
    let keyed = |message: PubSubMessage, key: &'static str| message.with_key(key);
    let (tombstone, row) = (PubSubMessage::tombstone(), PubSubMessage::from_content(r#"{"plan":"x"}"#));
    lab.publish("users", [keyed(tombstone, "1"), keyed(row.clone(), "ann"), row]).await;
    let expected = json!([{"id": "ann", "plan": "x"}, {"id": 2.0, "plan": "team"}, {"id": 3}]);
    for _ in 0..2 {
        assert_eq!(sorted(lab.rows("SELECT * FROM users").await), expected);
        lab.restart().await;
    }
    assert_eq!(lab.rows("SELECT plan FROM users WHERE id = 2").await, [json!({"plan": "team"})]);
    let writer = lab.client.writer("users").await.unwrap();
    assert!(
        matches!(writer.write("{\"id\":9}\n{}".into()).await, Err(Error::Record(reason)) if reason.contains("`id`"))
    );
    assert_eq!(lab.rows("SELECT * FROM users WHERE id = 9").await, [] as [Value; 0]);
}

#[tokio::test]
async fn emit_changes_gives_the_rows_and_then_follows_them() {
    let lab = Lab::new("CREATE STREAM s; CREATE TABLE t AS SELECT k, COUNT(*) AS c FROM s GROUP BY k").await;
    lab.post("s", numbers(0..2)).await;
    lab.becomes("SELECT SUM(c) AS c FROM t", json!([{"c": 2}])).await;
    let mut query = lab.submit("SELECT c FROM t WHERE k = 1 EMIT CHANGES").await;
    for count in 1..4 {
        assert_eq!(in_time(query.next_row()).await.unwrap(), Some(json!({"c": count})));
        lab.post("s", numbers(0..2)).await;
    }
}

#[tokio::test]
async fn a_stream_meets_a_table_as_that_then_is() {
    let script = format!(
        "{USERS}; CREATE STREAM s; CREATE TABLE paying AS SELECT * FROM users WHERE plan <> 'free';
         CREATE TABLE plans AS SELECT u.plan AS plan, COUNT(*) AS c FROM s LEFT JOIN users u ON u.id = s.k GROUP BY u.plan"
    );
    let mut lab = Lab::new(&script).await;
    let transient = lab.submit("SELECT u.plan AS plan FROM s JOIN users u ON u.id = s.k LIMIT 2").await;
    lab.post("s", numbers(0..3)).await;
    assert_eq!(in_time(transient.rows::<Value>()).await.unwrap(), [json!({"plan": "free"}), json!({"plan": "pro"})]);
    lab.becomes(
        "SELECT * FROM plans",
        json!([{"plan": null, "c": 1}, {"plan": "free", "c": 1}, {"plan": "pro", "c": 1}]),
    )
    .await;

    lab.rows("INSERT INTO users VALUES (1, 'pro'), (2, 'free'), (0, 'pro')").await;
    lab.becomes("SELECT id FROM paying", json!([{"id": 0}, {"id": 1}])).await;
    lab.writer_is("plans", "running").await;
    lab.stop().await;
    lab.restart().await;
    lab.post("s", numbers(0..2)).await;
    lab.becomes(
        "SELECT * FROM plans",
        json!([{"plan": null, "c": 1}, {"plan": "free", "c": 1}, {"plan": "pro", "c": 3}]),
    )
    .await;
}
