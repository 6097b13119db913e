//! What statements do to the catalog.

use pubsub_connect::{Context, PubSubMessage};
use querier::Error;
use serde_json::{Value, json};

use super::lab::{Lab, in_time, numbers};

const TOTAL: &str = "CREATE STREAM s; CREATE TABLE total AS SELECT COUNT(*) AS n FROM s";

#[tokio::test]
async fn a_mistake_in_the_last_statement_changes_nothing() {
    let lab = Lab::new("CREATE STREAM s").await;
    let script = "CREATE STREAM big AS SELECT * FROM s WHERE n > 1;\nINSERT INTO s (n) VALUES (5);\n";
    for (last, column) in [("CREATE TABLE t AS SELECT COUNT(*) FROM bigg", 40), ("SELECT * FROM bigg", 15)] {
        let Error::Sql(mistake) = lab.refuses(&format!("{script}{last}"), &["did you mean `big`?"]).await else {
            panic!()
        };
        assert_eq!((mistake.line(), mistake.column()), (3, column));
    }
    assert_eq!(lab.rows("SHOW STREAMS").await.len(), 1);
    assert_eq!(lab.rows("SHOW QUERIES").await, [] as [Value; 0]);
    assert_eq!(lab.rows("SELECT COUNT(*) AS n FROM s SINCE EARLIEST UNTIL NOW").await, [json!({"n": 0})]);
    assert!(lab.bus.end_positions("big").await.is_err());
    assert_eq!(lab.rows(&format!("{script}SELECT n FROM big SINCE EARLIEST LIMIT 1")).await, [json!({"n": 5})]);
}

#[tokio::test]
async fn what_cannot_be_done_is_refused_by_name() {
    let lab = Lab::new(&format!(
        "{TOTAL}; CREATE STREAM a AS SELECT * FROM s; CREATE TABLE users (id INT PRIMARY KEY, name TEXT)"
    ))
    .await;
    lab.post("live", "").await;
    let cases = [
        ("CREATE STREAM s", "there is a stream named `s` already"),
        ("CREATE OR REPLACE TABLE s (id INT PRIMARY KEY)", "there is a stream named `s` already"),
        ("CREATE STREAM \"a b\"", "cannot be a name"),
        ("CREATE STREAM processing_log", "the backend's own stream"),
        ("CREATE STREAM x WITH (TOPIK = 't')", "did you mean TOPIC?"),
        ("CREATE STREAM x WITH (TOPIC = 'kafka://127.0.0.1:1/t')", "cannot name a URL"),
        ("CREATE STREAM x WITH (TOPIC = 'prod:t')", "no connection named `prod`"),
        ("CREATE STREAM x WITH (TOPIC = 'querier-queries')", "the backend's own use"),
        ("CREATE STREAM x WITH (VALUE_FORMAT = 'AVRO')", "must be JSON"),
        ("CREATE STREAM x AS SELECT * FROM '/etc/passwd'", "no file or URL"),
        ("CREATE STREAM x AS SELECT * FROM 's'", "no file or URL"),
        ("CREATE TABLE x AS SELECT * FROM misspelt", "no stream named `misspelt`"),
        ("CREATE STREAM x AS SELECT * FROM live", "write CREATE STREAM live first"),
        ("CREATE STREAM x AS SELECT *", "must name its stream"),
        ("CREATE STREAM x AS SELECT * FROM s SINCE EARLIEST UNTIL NOW", "has no end"),
        ("CREATE STREAM x WITH (TOPIC = 'a') AS SELECT * FROM a", "would come back"),
        ("INSERT INTO s SELECT * FROM a", "would come back"),
        ("INSERT INTO total (n) VALUES (1)", "only its query writes"),
        ("INSERT INTO users VALUES (1)", "declares 2 columns"),
        ("INSERT INTO users (name) VALUES ('x')", "key `id` is missing"),
        ("CREATE TABLE x AS SELECT name, COUNT(*) FROM users GROUP BY name", "take back"),
        ("SELECT * FROM live SINCE EARLIEST", "does not keep its records"),
        ("SELECT * FROM users SINCE EARLIEST", "only its current rows"),
        ("SELECT * FROM s; SELECT * FROM s", "only a script's last statement"),
        ("SET timezon = 'UTC'", "no such setting"),
        ("SET time_zone = 'Mars'", "unknown time zone"),
        ("DROP TABLE s", "write DROP STREAM"),
        ("DROP STREAM z", "no stream or table named `z`"),
        ("PAUSE nobody", "no query with the id `nobody`"),
    ];
    for (sql, text) in cases {
        lab.refuses(sql, &[text]).await;
    }
    let backend = lab.backend.as_ref().unwrap();
    assert!(matches!(backend.writer("total").await, Err(Error::Name(_))));
    assert!(matches!(backend.writer("a/b").await, Err(Error::Name(_))));
}

#[tokio::test]
async fn drop_names_the_queries_that_depend_on_it() {
    let mut lab = Lab::new(TOTAL).await;
    lab.post("s", numbers(0..5)).await;
    let (id, watcher) = (lab.writer_is("total", "running").await["id"].take(), lab.submit("SELECT * FROM s").await);
    lab.refuses("DROP STREAM s", &[id.as_str().unwrap(), watcher.id()]).await;
    lab.rows(&format!("TERMINATE '{}'; DROP TABLE total; DROP STREAM s; DROP STREAM IF EXISTS s", watcher.id())).await;
    assert!(matches!(in_time(watcher.rows::<Value>()).await, Err(Error::Failed(_))));

    lab.restart().await;
    assert_eq!([lab.rows("SHOW STREAMS").await, lab.rows("SHOW TABLES").await].concat(), [] as [Value; 0]);
    lab.rows(TOTAL).await;
    lab.post("s", numbers(0..2)).await;
    assert_eq!(lab.rows("SELECT COUNT(*) AS n FROM s SINCE EARLIEST UNTIL NOW").await, [json!({"n": 2})]);
    lab.becomes("SELECT * FROM total", json!([{"n": 2}])).await;
}

#[tokio::test]
async fn a_statement_that_is_delivered_twice_runs_once() {
    let mut lab = Lab::new("CREATE STREAM s").await;
    let (queries, mut results) = lab.bus.service("querier").context(Context::QuerySubmission).await.unwrap();
    let sql = json!({"language": 1, "sql": "CREATE STREAM once; INSERT INTO s (n) VALUES (1), (2)"}).to_string();
    for _ in 0..2 {
        lab.restart().await;
        queries.send(PubSubMessage::new("the-same-id", sql.clone())).await.unwrap();
        loop {
            let reply = in_time(results.receive()).await.unwrap().unwrap();
            let text = String::from_utf8_lossy(reply.content()).into_owned();
            reply.commit().await.unwrap();
            assert!(!text.contains("FAIL"), "{text}");
            if text.contains("inserted 2 rows into s") {
                break;
            }
        }
    }
    assert_eq!(lab.rows("SELECT COUNT(*) AS n FROM s SINCE EARLIEST UNTIL NOW").await, [json!({"n": 2})]);
}

#[tokio::test]
async fn a_paused_query_keeps_its_place_and_a_terminated_one_leaves_its_table() {
    let mut lab = Lab::new(TOTAL).await;
    lab.post("s", numbers(0..5)).await;
    assert_eq!(lab.rows("PAUSE ALL").await[0]["result"], "paused 1 query");
    lab.post("s", numbers(5..9)).await;
    lab.restart().await;
    let id = lab.writer_is("total", "paused").await["id"].take();
    for sql in ["SELECT * FROM total", "SELECT * FROM total EMIT CHANGES LIMIT 1"] {
        let (is_partial, notices) = lab.doubts(sql).await;
        assert!(is_partial && notices.contains("is paused"), "{sql}: {notices}");
    }
    assert_eq!(lab.rows("SELECT * FROM total").await, [json!({"n": 5})]);

    let id = id.as_str().unwrap();
    lab.rows(&format!("RESUME {id}")).await;
    lab.becomes("SELECT * FROM total", json!([{"n": 9}])).await;
    assert!(!lab.rows(&format!("EXPLAIN {id}")).await.is_empty());
    lab.rows(&format!("TERMINATE {id}")).await;
    lab.post("s", numbers(0..5)).await;
    lab.restart().await;
    assert_eq!(lab.rows("SHOW QUERIES").await, [] as [Value; 0]);
    assert_eq!(lab.rows("SELECT * FROM total").await, [json!({"n": 9})]);
}

#[tokio::test]
async fn a_replaced_query_keeps_its_state_or_says_why_not() {
    let mut lab = Lab::new("CREATE STREAM s; CREATE TABLE t AS SELECT k, COUNT(*) AS c FROM s GROUP BY k").await;
    lab.post("s", numbers(0..7)).await;
    lab.rows("CREATE OR REPLACE TABLE t AS SELECT k, COUNT(*) * 10 AS c FROM s WHERE k < 2 GROUP BY k").await;
    lab.post("s", numbers(7..10)).await;
    lab.restart().await;
    lab.becomes("SELECT * FROM t", json!([{"k": 0, "c": 40}, {"k": 1, "c": 30}, {"k": 2, "c": 20}])).await;
    lab.refuses(
        "CREATE OR REPLACE TABLE t AS SELECT k, SUM(n) FROM s GROUP BY k",
        &["cannot be replaced", "`SUM(n)` is new"],
    )
    .await;
    lab.refuses("CREATE OR REPLACE STREAM s WITH (TIMESTAMP = 'n')", &["event time would change"]).await;
}

#[tokio::test]
async fn a_setting_is_stored_with_its_query() {
    let script = "CREATE STREAM s WITH (TIMESTAMP = 'at'); SET time_zone = 'Asia/Tokyo';
        CREATE TABLE days AS SELECT WINDOWSTART AS day, COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 DAY)";
    let mut lab = Lab::new(script).await;
    lab.restart().await;
    lab.post("s", r#"{"at":"2024-03-01T16:00:00Z"}"#).await;
    lab.becomes("SELECT * FROM days", json!([{"day": "2024-03-01T15:00:00Z", "n": 1}])).await;
}

#[tokio::test]
async fn a_query_that_fails_restarts_and_the_log_says_why() {
    let script = "CREATE STREAM s WITH (TOPIC = 'raw'); CREATE STREAM shares AS SELECT 1 / n AS share FROM s;
        SET memory = '20KB'; CREATE TABLE each AS SELECT n, COUNT(*) AS c FROM s GROUP BY n";
    let lab = Lab::new(script).await;
    lab.publish("raw", [PubSubMessage::from_content("{oops").with_partition(0)]).await;
    lab.post("s", numbers(0..3000)).await;
    let has_restarted = |query: &Value| query["restarts"].as_u64() >= Some(2);
    let failed =
        lab.until("SHOW QUERIES", |rows| rows.iter().any(has_restarted)).await.into_iter().find(has_restarted).unwrap();
    assert!(failed["sink"] == "each" && failed["error"].as_str().unwrap().contains("SET memory"), "{failed}");

    let entry = async |kind: &str| {
        let sql = format!("SELECT * FROM processing_log SINCE EARLIEST WHERE kind = '{kind}' LIMIT 1");
        lab.rows(&sql).await.remove(0)
    };
    let bad = entry("bad record").await;
    assert_eq!((&bad["place"], &bad["record"]), (&json!("raw, partition 0, offset 0"), &json!("{oops")));
    let division = entry("failed expression").await;
    assert!(division["reason"].as_str().unwrap().contains("division by zero"), "{division}");
    assert_eq!(division["record"], r#"{"n":0,"k":0}"#);
    assert_eq!(entry("failed query").await["query"], failed["id"]);

    lab.rows("CREATE OR REPLACE TABLE each AS SELECT n, COUNT(*) AS c FROM s GROUP BY n").await;
    lab.until("SHOW TABLES", |tables| tables[0]["rows"] == 3000).await;
    assert_eq!(lab.rows("SELECT SUM(c) AS c FROM each").await, [json!({"c": 3000})]);
}

#[tokio::test]
async fn the_log_takes_a_bounded_rate() {
    let lab = Lab::new("CREATE STREAM s").await;
    lab.post("s", "oops\n".repeat(5000)).await;
    lab.rows("SELECT * FROM processing_log SINCE EARLIEST WHERE reason LIKE '%were left out%' LIMIT 1").await;
    let logged = lab.rows("SELECT COUNT(*) AS n FROM processing_log SINCE EARLIEST UNTIL NOW").await;
    assert!(logged[0]["n"].as_u64() < Some(2500), "{logged:?}");
    assert_eq!(lab.rows("SHOW STREAMS").await[0]["bad_records"], 5000);
}
