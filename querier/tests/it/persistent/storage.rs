//! The data folder: its versions, its damage and its backups.

use std::path::Path;

use querier::Error;
use rusqlite::Connection;
use serde_json::json;

use super::lab::{Lab, numbers};

const SCRIPT: &str = "CREATE STREAM s WITH (TIMESTAMP = 'n', TIMESTAMP_FORMAT = 's');
    CREATE TABLE names (k INT PRIMARY KEY, name TEXT); INSERT INTO names VALUES (0, 'zero'), (1, 'one'), (2, 'two');
    CREATE STREAM named AS SELECT s.n AS n, names.name AS name FROM s JOIN names ON names.k = s.k;
    SET time_zone = 'Europe/Oslo';
    CREATE TABLE sums AS SELECT name, SUM(n) AS total FROM named GROUP BY name;
    CREATE TABLE count AS SELECT COUNT(*) AS c FROM s";

/// A stopped backend that has had the numbers below 6.
async fn stopped() -> Lab {
    let mut lab = Lab::new(SCRIPT).await;
    lab.post("s", numbers(0..6)).await;
    lab.becomes("SELECT total FROM sums", json!([{"total": 3}, {"total": 5}, {"total": 7}])).await;
    lab.stop().await;
    lab
}

/// Checks that a folder from `stopped` goes on from where it was.
async fn goes_on(folder: tempfile::TempDir) {
    let mut lab = Lab::in_folder(folder).await;
    lab.restart().await;
    assert_eq!(lab.rows("SELECT total FROM sums WHERE name = 'two'").await, [json!({"total": 7})]);
    lab.post("s", numbers(6..9)).await;
    lab.becomes("SELECT total FROM sums", json!([{"total": 9}, {"total": 12}, {"total": 15}])).await;
    lab.becomes("SELECT * FROM count", json!([{"c": 9}])).await;
}

/// As the manual says to.
pub(super) fn back_up(lab: &Lab, to: &Path) {
    for file in ["catalog.db", "bus.db"] {
        let copy = to.join(file).display().to_string();
        Connection::open(lab.folder.path().join(file)).unwrap().execute("VACUUM INTO ?", [copy]).unwrap();
    }
}

/// `UPDATE_SAMPLES=1` writes the sample, which must never change once its version is released.
#[tokio::test]
async fn a_folder_of_version_1_opens() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/data-folder-1");
    if std::env::var_os("UPDATE_SAMPLES").is_some() {
        let _ = std::fs::remove_dir_all(&sample);
        std::fs::create_dir_all(&sample).unwrap();
        back_up(&stopped().await, &sample);
    }
    let folder = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir(sample).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    goes_on(folder).await;
}

#[tokio::test]
async fn a_backup_of_a_running_backend_can_be_restored() {
    let (mut lab, backup) = (stopped().await, tempfile::tempdir().unwrap());
    lab.restart().await;
    back_up(&lab, backup.path());
    goes_on(backup).await;
}

#[tokio::test]
async fn a_folder_that_cannot_be_used_is_refused_and_left_as_it_was() {
    let mut lab = Lab::new("CREATE STREAM s").await;
    let refusal = async |lab: &Lab| match lab.try_start().await {
        Err(Error::Storage(reason)) => reason,
        other => panic!("{other:?}"),
    };
    assert!(refusal(&lab).await.contains("another backend is using this data folder"));
    lab.stop().await;
    Connection::open(lab.catalog()).unwrap().execute_batch("PRAGMA user_version = 2; PRAGMA journal_mode").unwrap();
    let before = std::fs::read(lab.catalog()).unwrap();
    assert!(refusal(&lab).await.contains("format version 2, and this program reads 1"));
    assert!(std::fs::read(lab.catalog()).unwrap() == before);
}

#[tokio::test]
async fn a_damaged_checkpoint_stops_only_its_query_and_loses_no_record() {
    for damage in [
        "UPDATE checkpoints SET content = CAST(substr(content, 1, length(content) - 1) AS BLOB)
         WHERE query = (SELECT MAX(query) FROM checkpoints)",
        "DELETE FROM checkpoints WHERE query = (SELECT MAX(query) FROM checkpoints)",
        "UPDATE documents SET checksum = 0 WHERE shelf = 'progress' AND name LIKE 'CTAS_count_%'",
    ] {
        let mut lab = stopped().await;
        Connection::open(lab.catalog()).unwrap().execute_batch(damage).unwrap();
        lab.restart().await;
        lab.post("s", numbers(6..9)).await;
        let query = lab.writer_is("count", "restarting").await;
        assert!(query["error"].as_str().unwrap().contains("damaged"), "{query}");
        let (is_partial, notices) = lab.doubts("SELECT * FROM count").await;
        assert!(is_partial && notices.contains("damaged"), "{notices}");
        lab.becomes("SELECT SUM(total) AS total FROM sums", json!([{"total": 36}])).await;

        lab.rows("DROP TABLE count; CREATE TABLE count AS SELECT COUNT(*) AS c FROM s SINCE EARLIEST").await;
        lab.becomes("SELECT * FROM count", json!([{"c": 9}])).await;
    }
}

#[tokio::test]
async fn a_damaged_row_fails_the_query_that_reads_it() {
    let mut lab = stopped().await;
    Connection::open(lab.catalog())
        .unwrap()
        .execute_batch("UPDATE table_rows SET content = CAST('{}' AS BLOB)")
        .unwrap();
    lab.restart().await;
    let error = lab.submit("SELECT * FROM sums").await.rows::<serde_json::Value>().await.unwrap_err().to_string();
    assert!(error.contains("catalog.db: a table's row is damaged"), "{error}");
}
