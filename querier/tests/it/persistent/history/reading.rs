//! Which records a query gets of a history, and where that meets the live stream.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::super::lab::{Lab, in_time, messages, numbers, sorted};
use super::{EAGER, eventually};

fn now() -> String {
    format!("'{}'", humantime::format_rfc3339_micros(SystemTime::now()))
}

#[tokio::test(flavor = "multi_thread")]
async fn no_record_is_missed_or_doubled_where_history_meets_the_live_stream() {
    let lab = Lab::new("CREATE STREAM s WITH (RETENTION = '1000 years', SEAL_ROWS = 300, SEAL_AGE = '10 ms')").await;
    let (mut readers, mut next, mut posts) = (Vec::new(), 0, 0);
    while readers.len() < 8 {
        lab.post("s", numbers(next..next + 100)).await;
        (next, posts) = (next + 100, posts + 1);
        // The last queries begin only once the topic has lost its start.
        if posts % 10 == 5 && (readers.len() < 5 || lab.logged() < posts) {
            let mut query = lab.submit("SELECT n FROM s SINCE 1 HOUR AGO").await;
            readers.push(tokio::spawn(async move {
                let mut found = Vec::new();
                while found.last() != Some(&json!({"n": -1})) {
                    found.extend(in_time(query.next_clip()).await.unwrap().rows::<Value>().map(Result::unwrap));
                }
                found
            }));
        }
        lab.history_is(|history| history["records"].as_u64().unwrap() + 1000 >= next).await;
    }
    lab.post("s", r#"{"n":-1}"#).await;
    let expected: Vec<_> = (0..next as i64).chain([-1]).map(|n| json!({"n": n})).collect();
    for reader in readers {
        assert!(reader.await.unwrap() == expected);
    }
}

#[tokio::test]
async fn since_and_until_cut_sealed_and_unsealed_records_alike() {
    let lab = Lab::new("CREATE STREAM s WITH (RETENTION = '1000 years', SEAL_ROWS = 30, SEAL_AGE = '1 hour')").await;
    let mut times = vec![now()];
    for first in (0..80).step_by(10) {
        lab.post("s", numbers(first..first + 10)).await;
        lab.has_sealed((first as usize + 10) / 30 * 30).await;
        times.push(now());
    }
    for (since, until) in [(0, 8), (1, 2), (2, 7), (3, 6), (5, 8), (7, 8), (0, 4)] {
        let (span, expected) = (format!("SINCE {} UNTIL NOW", times[since]), since as u64 * 10..80);
        assert_eq!(lab.past(&span).await, Vec::from_iter(expected.clone()), "{since}");
        let (span, expected) = (span.replace("NOW", &times[until]), expected.start..until as u64 * 10);
        for _cached in [false, true] {
            let found = lab.rows(&format!("SELECT COUNT(*) AS c, MIN(n) AS least FROM s {span}")).await;
            assert_eq!(found, [json!({"c": expected.clone().count(), "least": expected.clone().min()})]);
        }
    }
}

#[tokio::test]
async fn a_topic_of_several_partitions_is_kept_with_what_its_messages_say() {
    let lab = Lab::new("CREATE STREAM twin WITH (TOPIC = 't')").await;
    lab.publish("t", messages(0..200).into_iter().map(|message| message.with_header("h", "v"))).await;
    lab.rows("CREATE STREAM s WITH (TOPIC = 't', RETENTION = '1000 years', SEAL_AGE = '1 ms')").await;
    lab.publish("t", messages(200..300)).await;
    lab.has_sealed(300).await;
    for sql in [
        "SELECT n, ROWTIME, ROWKEY, ROWPARTITION, ROWOFFSET, ROWHEADERS FROM @",
        "SELECT WINDOWSTART, ROWPARTITION, SUM(n) FROM @ WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY 2",
        "SELECT a.n AS l, b.n AS r FROM twin a JOIN @ WHERE a.n < 20",
    ] {
        let ask = async |name: &str| {
            let join = if sql.contains("JOIN") { "b WITHIN 1 HOUR ON b.n = a.n + 150" } else { "" };
            lab.rows(&sql.replace('@', &format!("{name} {join} SINCE EARLIEST UNTIL NOW"))).await
        };
        let (kept, expected) = (ask("s").await, ask("twin").await);
        assert!(expected.len() >= 3);
        assert_eq!(sorted(kept), sorted(expected));
    }
}

#[tokio::test]
async fn a_persistent_query_starts_in_a_history_that_its_topic_has_lost() {
    let mut lab = Lab::new(&format!("CREATE STREAM s WITH ({EAGER})")).await;
    lab.seal(numbers(0..20_000)).await;
    eventually(|| lab.logged() == 0).await;
    lab.rows("CREATE TABLE t AS SELECT COUNT(*) AS c, SUM(n) AS total FROM s SINCE EARLIEST").await;
    lab.restart().await;
    lab.post("s", numbers(20_000..20_010)).await;
    lab.becomes("SELECT * FROM t", json!([{"c": 20_010, "total": (0..20_010).sum::<u64>()}])).await;
    assert!(!lab.doubts("SELECT * FROM t").await.0);
}

#[tokio::test]
async fn the_rows_of_a_query_are_kept_too() {
    let script = format!("CREATE STREAM raw; CREATE STREAM s WITH ({EAGER}) AS SELECT n FROM raw WHERE k = 0");
    let lab = Lab::new(&script).await;
    lab.post("raw", numbers(0..10)).await;
    lab.has_sealed(4).await;
    assert_eq!(lab.all().await, [0, 3, 6, 9]);
}

#[tokio::test]
async fn an_answer_from_the_cache_has_its_notices() {
    let lab = Lab::new(&format!("CREATE STREAM s WITH ({EAGER})")).await;
    lab.seal("{\"price\":1.5}\n{\"price\":\"free\"}\n".into()).await;
    let sql = "SELECT SUM(price), MAX(prize) FROM s SINCE EARLIEST UNTIL NOW";
    let (_, notices) = lab.doubts(sql).await;
    assert!(notices.contains("free") && notices.contains("did you mean `price`"), "{notices}");
    let (_, again) = lab.doubts(sql).await;
    assert_eq!(again.replace('\n', ""), notices.replace('\n', ""));
}
