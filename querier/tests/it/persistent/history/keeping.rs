//! What becomes of a history: its limits, its damage and its end.

use std::fs;
use std::path::Path;
use std::time::Duration;

use querier::{Backend, Error};
use serde_json::json;

use super::super::lab::{Lab, numbers};
use super::super::storage::back_up;
use super::{EAGER, eventually, files};

/// A segment for each ten of the numbers below 30.
async fn three_segments() -> Lab {
    // They are too large a share of this size to be merged.
    let lab = Lab::new(&format!("CREATE STREAM s WITH ({EAGER}, RETENTION_SIZE = '20KB')")).await;
    for first in [0, 10, 20] {
        lab.seal(numbers(first..first + 10)).await;
    }
    lab
}

#[tokio::test]
async fn the_oldest_records_go_by_size_and_by_age() {
    let lab = three_segments().await;
    let count = "SELECT COUNT(*) AS c FROM s SINCE EARLIEST UNTIL NOW";
    assert_eq!(lab.rows(count).await, [json!({"c": 30})]);
    let is_told = async |span: &str| {
        lab.doubts(&format!("SELECT n FROM s {span}")).await.1.contains("the history of `s` begins at 2")
    };
    assert!(is_told("SINCE '2013-01-01' UNTIL '2013-01-02'").await && !is_told("SINCE 1 HOUR AGO UNTIL NOW").await);
    let size = lab.has_sealed(30).await["bytes"].as_u64().unwrap() - 1;
    lab.rows(&format!("CREATE OR REPLACE STREAM s WITH ({EAGER}, RETENTION_SIZE = '{size}B')")).await;
    lab.has_sealed(20).await;
    assert_eq!(lab.past("SINCE 1 HOUR AGO UNTIL NOW").await, Vec::from_iter(10..30));
    assert_eq!(lab.rows(count).await, [json!({"c": 20})]);
    assert!(is_told("SINCE 1 HOUR AGO UNTIL NOW").await && !is_told("SINCE EARLIEST UNTIL NOW").await);

    lab.rows("CREATE OR REPLACE STREAM s WITH (RETENTION = '1 ms')").await;
    eventually(|| lab.segments().is_empty() && lab.logged() == 0).await;
    assert_eq!(lab.rows(count).await, [json!({"c": 0})]);
    assert!(is_told("SINCE 1 HOUR AGO UNTIL NOW").await);
}

#[tokio::test]
async fn a_part_is_sealed_by_the_end_of_its_retention() {
    let lab = Lab::new("CREATE STREAM s WITH (RETENTION = '1s', SEAL_AGE = '1h')").await;
    lab.post("s", numbers(0..10)).await;
    lab.becomes("SELECT COUNT(*) AS c FROM s SINCE EARLIEST UNTIL NOW", json!([{"c": 0}])).await;
}

#[tokio::test]
async fn after_a_restart_the_fields_come_from_the_history() {
    let mut lab = three_segments().await;
    lab.restart().await;
    let fields = lab.rows("DESCRIBE s").await;
    assert_eq!((&fields[0]["path"], &fields[0]["examples"]), (&json!("n"), &json!([20, 21, 22])));
}

#[tokio::test]
async fn windows_by_the_wall_clock_over_the_past_get_a_notice() {
    let lab = three_segments().await;
    let sql = "SELECT COUNT(*) FROM s SINCE EARLIEST UNTIL NOW WINDOWING TUMBLING(1000, TIME)";
    assert!(lab.doubts(sql).await.1.contains("WINDOWING goes by the wall clock"));
}

#[tokio::test]
async fn small_segments_are_merged_and_handed_off_and_stay_open_to_queries() {
    let (mut lab, cold) = (Lab::in_folder(tempfile::tempdir().unwrap()).await, tempfile::tempdir().unwrap());
    lab.restart().await;
    // Its buckets are a few seconds wide.
    lab.rows("CREATE STREAM s WITH (RETENTION = '2 minutes', SEAL_ROWS = 1)").await;
    for first in (0..100).step_by(10) {
        lab.seal(numbers(first..first + 10)).await;
    }
    lab.stop().await;
    let backend = Backend::builder(&lab.bus).data_dir(lab.folder.path()).hand_off_dir(cold.path());
    lab.backend = Some(backend.start().await.unwrap());
    eventually(|| lab.segments().is_empty()).await;
    assert!((1..10).contains(&files(cold.path().to_owned()).len()));
    lab.restart().await;
    assert_eq!(lab.all().await, Vec::from_iter(0..100));

    lab.rows("DROP STREAM s; CREATE STREAM s WITH (RETENTION = '1 hour')").await;
    assert_eq!((lab.all().await, files(cold.path().to_owned())), (vec![], vec![]));
}

#[tokio::test]
async fn messages_that_are_too_old_or_too_far_ahead_are_not_kept() {
    let mut lab = Lab::new("CREATE STREAM s").await;
    for n in 0..3 {
        lab.post("s", numbers(n..n + 1)).await;
    }
    lab.stop().await;
    let redate = "UPDATE batches SET stored = stored + (first_offset - 1) * 7200000000000
                  WHERE topic = (SELECT id FROM topics WHERE name = 'querier-stream-s')";
    assert_eq!(lab.bus_file().execute(redate, []), Ok(3));
    lab.restart().await;
    lab.rows("CREATE OR REPLACE STREAM s WITH (RETENTION = '1 hour', SEAL_AGE = '1 ms')").await;
    eventually(|| lab.logged() == 0).await;
    assert_eq!(lab.all().await, [1]);
    let log = lab.rows("SELECT reason, record FROM processing_log SINCE EARLIEST LIMIT 1").await.remove(0);
    assert!(log["reason"].as_str().unwrap().contains("hour ahead") && log["record"] == numbers(2..3).trim(), "{log}");
}

#[tokio::test]
async fn a_damaged_segment_is_named_and_set_aside_and_makes_answers_partial() {
    let lab = three_segments().await;
    let (path, sql) = (lab.segments().remove(1), "SELECT SUM(n / 2) AS half FROM s SINCE EARLIEST UNTIL NOW");
    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[1..]).unwrap();
    for _again in [false, true] {
        let (is_partial, notices) = lab.doubts(sql).await;
        assert!(is_partial && notices.contains(path.to_str().unwrap()), "{notices}");
    }
    assert!(path.with_extension("damaged").exists() && !path.exists());
    assert_eq!(lab.all().await, Vec::from_iter((0..10).chain(20..30)));
    assert!(lab.history_is(|_| true).await["error"].as_str().unwrap().contains(path.to_str().unwrap()));

    fs::write(&path, whole).unwrap();
    assert_eq!(lab.doubts(sql).await, (false, String::new()));
    assert!(lab.history_is(|_| true).await["error"].is_null());
    assert_eq!(lab.rows(sql).await, [json!({"half": 217.5})]);
}

#[tokio::test]
async fn a_history_that_cannot_be_written_refuses_posts_and_still_answers() {
    let lab = Lab::new(&format!("CREATE STREAM s WITH ({EAGER})")).await;
    let obstacle = lab.folder.path().join("history");
    fs::write(&obstacle, "").unwrap();
    lab.post("s", numbers(0..10)).await;
    lab.history_is(|history| history["error"].is_string()).await;
    let refusal = lab.backend.as_ref().unwrap().writer("s").await.unwrap_err();
    assert!(matches!(&refusal, Error::Storage(why) if why.contains(obstacle.to_str().unwrap())), "{refusal}");
    assert_eq!(lab.all().await, Vec::from_iter(0..10));

    fs::remove_file(obstacle).unwrap();
    lab.history_is(|history| history["error"].is_null()).await;
    lab.seal(numbers(10..20)).await;
    assert_eq!(lab.all().await, Vec::from_iter(0..20));
}

#[tokio::test]
async fn posts_wait_while_sealing_is_behind() {
    let lab = Lab::new(&format!("CREATE STREAM s WITH ({EAGER})")).await;
    let (backend, catalog) = (lab.backend.as_ref().unwrap(), rusqlite::Connection::open(lab.catalog()).unwrap());
    // A commit waits some seconds for this lock, before it fails and posts are refused.
    catalog.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut posted = 0;
    while let Ok(writer) = tokio::time::timeout(Duration::from_millis(500), backend.writer("s")).await {
        writer.unwrap().write(numbers(posted..posted + 1).into()).await.unwrap();
        posted += 1;
    }
    drop(catalog);
    lab.history_is(|history| history["records"] == posted && history["error"].is_null()).await;
    lab.seal(numbers(posted..posted + 1)).await;
    assert_eq!(lab.all().await, Vec::from_iter(0..=posted));
}

#[tokio::test]
async fn a_retention_that_makes_no_sense_is_refused() {
    let lab = Lab::new("CREATE STREAM s WITH (RETENTION = '1 HOUR')").await;
    for (with, text) in [
        ("RETENTION = 'soon'", "such as '24 hours'"),
        ("RETENTION = '0s'", "above zero"),
        ("RETENSION = '1h'", "did you mean RETENTION?"),
        ("SEAL_ROWS = 5", "SEAL_ROWS needs RETENTION"),
        ("RETENTION = '1h', SEAL_ROWS = 0", "whole number"),
        ("RETENTION = '1h', SEAL_SIZE = '2GiB'", "up to '1GiB'"),
        ("RETENTION = '1h', RETENTION_SIZE = 'much'", "such as '10GB'"),
        ("RETENTION = '1h', RETENTION_SIZE = 10", "with its unit"),
    ] {
        lab.refuses(&format!("CREATE STREAM x WITH ({with})"), &[text]).await;
    }
    lab.refuses("CREATE TABLE x (k INT PRIMARY KEY) WITH (RETENTION = '1h')", &["is for a stream"]).await;
    lab.refuses("CREATE OR REPLACE STREAM s", &["its history would be lost"]).await;
}

fn copy_segments(from: &Path, to: &Path) {
    for file in files(from.join("history")) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

/// `UPDATE_SAMPLES=1` writes the sample, which must never change once its version is released.
#[tokio::test]
async fn a_history_of_version_1_opens() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/history-1");
    if std::env::var_os("UPDATE_SAMPLES").is_some() {
        let mut lab = three_segments().await;
        eventually(|| lab.logged() == 0).await;
        lab.stop().await;
        let _ = fs::remove_dir_all(&sample);
        copy_segments(lab.folder.path(), &sample);
        back_up(&lab, &sample);
    }
    let mut lab = Lab::in_folder({
        let folder = tempfile::tempdir().unwrap();
        copy_segments(&sample, folder.path());
        for file in ["catalog.db", "bus.db"] {
            fs::copy(sample.join(file), folder.path().join(file)).unwrap();
        }
        folder
    })
    .await;
    lab.restart().await;
    lab.seal(numbers(30..40)).await;
    assert_eq!(lab.all().await, Vec::from_iter(0..40));
}
