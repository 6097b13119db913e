//! What an api node's users get from `combine`.

use reqwest::Method;
use serde_json::json;

use super::driver::Driver;
use crate::service::harness::Reply;

#[tokio::test]
async fn what_does_not_merge_is_refused_by_name_with_the_backend_to_use() {
    let driver = Driver::start("").await;
    for (sql, name) in [
        ("SELECT * FROM events a JOIN events b WITHIN 1 MINUTE ON a.id = b.id", "JOIN"),
        ("SELECT n FROM (SELECT COUNT(*) AS n WINDOW SESSION (1 MINUTE))", "WINDOW SESSION"),
        ("SELECT COUNT(*) WINDOWING TUMBLING(5, RECORD)", "windows by RECORD"),
        ("CREATE TABLE totals AS SELECT id, COUNT(*) FROM events GROUP BY id", "persistent queries"),
        ("SELECT * FROM events SINCE 1 HOUR AGO", "history"),
        ("SET 'auto.offset.reset' = 'earliest'; SELECT *", "history"),
        ("SELECT ROWHEADERS", "ROWHEADERS"),
        ("DESCRIBE events", "DESCRIBE"),
    ] {
        let error = Reply::to(driver.api.submission(sql)).await.refuses(400, &format!("Spark has no {name}"));
        assert!(error["help"].as_str().unwrap().contains("`querier serve`"), "{error}");
    }
    Reply::to(driver.api.submission("SELECT * FROM event")).await.refuses(400, "no stream named `event`");
    driver.api.try_post("other", "{}").await.refuses(400, "only the stream `events`");
}

#[tokio::test]
async fn queries_are_listed_explained_and_killed() {
    let mut driver = Driver::start("").await;
    let (query, other) =
        (driver.api.query("SELECT COUNT(*) AS n FROM events").await, driver.api.query("SELECT a").await);
    assert_eq!(driver.api.get("/readyz").await.status, 200);
    driver.api.runs_only(&[&query.id, &other.id]).await;
    drop(other);
    driver.api.runs_only(&[&query.id]).await;
    let steps = driver.api.rows("EXPLAIN SELECT COUNT(*) AS n FROM events").await;
    assert!(steps.len() > 3 && driver.api.rows(&format!("EXPLAIN '{}'", query.id)).await == steps);
    assert!(driver.api.rows("SHOW TABLES").await.is_empty());

    driver.run(&[&["{}", "{}"]]).await;
    let path = format!("/v1/queries/{}", query.id);
    assert_eq!(Reply::to(driver.api.request(Method::DELETE, &path)).await.status, 204);
    assert_eq!(query.end().await.0, [json!({"n": 2})]);
    Reply::to(driver.api.request(Method::DELETE, &path)).await.refuses(404, "there is no query");
}

#[tokio::test]
async fn a_post_goes_to_the_topic_that_is_read() {
    let driver = Driver::start("").await;
    assert_eq!(driver.api.post("events", "{\"n\":1}\n{\"n\":2}").await, 2);
    let topic = format!("sqlite://{}?topic=events", driver.api.path("bus.db").display());
    assert_eq!(crate::program::run(&["--until", "end", "SELECT SUM(n) AS sum", &topic], "").out, "{\"sum\":3}\n");
}

#[tokio::test]
async fn a_message_is_one_record_with_its_columns_and_a_bad_one_costs_only_itself() {
    let mut driver = Driver::start("").await;
    let sql = "SET time_zone = 'Asia/Tokyo'; \
        SELECT n, ROWKEY AS k, ROWPARTITION AS p, ROWOFFSET AS o, HOUR(ROWTIME) AS h ORDER BY n FOR 1 MILLISECOND";
    let query = driver.api.query(sql).await;
    driver.run(&[&["", "{\"n\":\n1}"], &["\0\0\0\0\x07{\"n\":2}", "{\"n\":", "{\"n\":3}\n{\"n\":4}"]]).await;
    let expected =
        [json!({"n": 1, "k": "odd", "p": 0, "o": 11, "h": 9}), json!({"n": 2, "k": null, "p": 1, "o": 10, "h": 9})];
    assert_eq!(query.rows().await, expected);
    let stream = &driver.api.rows("SHOW STREAMS").await[0];
    assert_eq!((&stream["records"], &stream["bad_records"]), (&json!(2), &json!(2)));
    driver.restart("").await.says(0, &["bad records were skipped", "partition 1, offset 11"]);
}
