//! Each record counts once, whatever happens to tasks, batches and the driver.

use serde_json::json;

use super::driver::{Driver, frame, records, stage};
use super::workload::{KEYS, Workload, round};
use crate::service::harness::{eventually, records as rows_of};

const ONE: &[&str] = &[r#"{"n":1}"#];
const TEN: &[&str] = &[r#"{"n":10}"#];

#[tokio::test]
async fn a_hundred_queries_give_the_answers_of_a_run_across_a_restart() {
    let mut driver = Driver::start("--timestamp ts").await;
    let workload = Workload::submit(&driver.api).await;
    for number in 0..4 {
        let lines = round(number);
        let of = |partition| (0..).zip(&lines).filter(move |(place, _)| place % KEYS % 3 == partition);
        let [first, second, third] = [0, 1, 2].map(|partition| Vec::from_iter(of(partition).map(|(_, line)| line)));
        driver.run(&[&first, &second, &third]).await;
        if number == 2 {
            driver.restart("--timestamp ts").await.says(0, &[]);
        }
    }
    workload.check(&driver.api, 0..4).await;
}

#[tokio::test]
async fn a_task_or_a_batch_that_runs_twice_counts_once() {
    let mut driver = Driver::start("").await;
    let query = driver.api.query("SELECT SUM(n) AS sum").await;
    let abandoned = driver.begin(7).await.unwrap();
    driver.send(&stage("filter", &[&abandoned, &records(0, ONE)]).await).await;

    let assignment = driver.begin(7).await.unwrap();
    let one = stage("filter", &[&assignment, &records(0, ONE)]).await;
    let ten = stage("filter", &[&assignment, &records(1, TEN)]).await;
    driver.commit(&[&stage("merge", &[&assignment, &one, &ten, &one]).await, &ten]).await;
    assert_eq!(driver.begin(7).await, None);

    // The next batch is lost in the middle, with no time to tidy up.
    let assignment = driver.begin(8).await.unwrap();
    driver.send(&stage("filter", &[&assignment, &records(0, TEN)]).await).await;
    driver.combine.start_kill().unwrap();
    driver.restart("").await;
    assert_eq!(driver.begin(7).await, None);
    let assignment = driver.begin(8).await.unwrap();
    driver.commit(&[&stage("filter", &[&assignment, &records(0, TEN)]).await]).await;
    assert_eq!(driver.api.rows("SHOW STREAMS").await[0]["records"], 3);
    driver.api.rows("TERMINATE ALL").await;
    assert_eq!(query.end().await.0, [json!({"sum": 21})]);
}

#[tokio::test]
async fn a_query_starts_and_is_acknowledged_at_a_boundary() {
    let mut driver = Driver::start("--max-queries 1").await;
    let assignment = driver.begin(0).await.unwrap();
    // Once one of the two is refused, the other is known to wait.
    let sent = [(); 2].map(|()| tokio::spawn(driver.api.submission("SELECT n LIMIT 1").send()));
    let (refused, _, mut waiting) = futures::future::select_all(sent).await;
    assert_eq!(refused.unwrap().unwrap().status(), 429);
    driver.idle().await;
    assert!(driver.api.rows("SHOW QUERIES").await.is_empty() && !waiting[0].is_finished());

    driver.commit(&[&stage("filter", &[&assignment, &records(0, ONE)]).await]).await;
    let response = waiting.remove(0).await.unwrap().unwrap();
    driver.run(&[TEN]).await;
    assert!(response.text().await.unwrap().contains(r#""signal":"COMPLETE","records":[{"n":10}]"#));
}

#[tokio::test]
async fn time_goes_on_while_the_topic_is_idle() {
    let mut driver = Driver::start("--timestamp n --timestamp-format s").await;
    let mut by_event =
        driver.api.query("SELECT SUM(n) AS sum WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 1 SECOND)").await;
    let timed = driver.api.query("SELECT SUM(n) AS sum FOR 1 MILLISECOND").await;
    driver.run(&[ONE, ONE]).await;
    assert_eq!(timed.rows().await, [json!({"sum": 2})]);
    let closed = tokio::spawn(async move { by_event.news().await });
    eventually(async || {
        driver.idle().await;
        closed.is_finished().then_some(())
    })
    .await;
    assert_eq!(rows_of(&closed.await.unwrap()), [json!({"sum": 2})]);
}

#[tokio::test]
async fn a_query_that_makes_too_much_fails_alone() {
    let values: Vec<String> = (0..2000).map(|n| format!("{{\"n\":{n}}}")).collect();
    for (flags, reason) in
        [("--max-partial-size 2kB", "raise --max-partial-size"), ("--task-memory 2kB", "--task-memory")]
    {
        let mut driver = Driver::start(flags).await;
        let (large, small) = (driver.api.query("SELECT n").await, driver.api.query("SELECT n LIMIT 1").await);
        driver.run(&[&values, &values[..0]]).await;
        let (rows, last) = large.end().await;
        assert!(rows.is_empty() && last["meta"]["errors"][0].as_str().unwrap().contains(reason), "{last}");
        assert_eq!(small.rows().await, [json!({"n": 0})]);
    }
}

#[tokio::test]
async fn a_checkpoint_that_is_not_that_of_the_data_folder_is_refused() {
    let mut driver = Driver::start("").await;
    driver.begin(5).await.unwrap();
    driver.commit(&[]).await;
    for id in [0_u64, 7] {
        driver.send(&frame(b'B', &id.to_le_bytes())).await;
        driver.restart("").await.says(1, &[&format!("batch {id} cannot follow batch 5")]);
    }
}

#[tokio::test]
async fn a_query_begins_again_if_its_time_is_declared_otherwise() {
    let mut driver = Driver::start("").await;
    let query = driver.api.query("SELECT SUM(n) AS sum").await;
    driver.run(&[ONE]).await;
    driver.restart("--timestamp n").await;
    driver.idle().await;
    driver.api.runs_only(&[&query.id]).await;
    driver.run(&[TEN]).await;
    driver.api.rows("TERMINATE ALL").await;
    let (rows, last) = query.end().await;
    assert_eq!((rows, &last["meta"]["partial"]), (vec![json!({"sum": 10})], &json!(true)));
    driver.restart("").await.says(0, &["a saved query cannot go on", "--timestamp"]);
}
