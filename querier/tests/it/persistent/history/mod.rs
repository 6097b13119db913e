//! Streams with a `RETENTION`.

mod alike;
mod keeping;
mod reading;

use std::path::PathBuf;

use serde_json::Value;

use super::lab::{Lab, in_time};

/// Each post is sealed at once.
const EAGER: &str = "RETENTION = '1000 years', SEAL_ROWS = 1";

impl Lab {
    /// Waits until what `SHOW STREAMS` says of the history of `s` passes a test, and gives that.
    async fn history_is(&self, passes: impl Fn(&Value) -> bool) -> Value {
        let history = |rows: &[Value]| rows.iter().find(|row| row["name"] == "s").unwrap()["history"].clone();
        history(&self.until("SHOW STREAMS", |rows| passes(&history(rows))).await)
    }

    async fn has_sealed(&self, records: usize) -> Value {
        self.history_is(|history| history["records"] == records).await
    }

    /// Posts to `s`, and waits until that is sealed.
    async fn seal(&self, lines: String) {
        let before = self.history_is(|_| true).await["records"].as_u64().unwrap() as usize;
        let records = before + lines.lines().count();
        self.post("s", lines).await;
        self.has_sealed(records).await;
    }

    /// The field `n` of each record of `s` in a span of the past.
    async fn past(&self, span: &str) -> Vec<u64> {
        let rows = self.rows(&format!("SELECT n FROM s {span}")).await;
        rows.iter().map(|row| row["n"].as_u64().unwrap()).collect()
    }

    async fn all(&self) -> Vec<u64> {
        self.past("SINCE EARLIEST UNTIL NOW").await
    }

    /// The files of all histories, in order.
    fn segments(&self) -> Vec<PathBuf> {
        files(self.folder.path().join("history"))
    }

    fn bus_file(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.path().join("bus.db")).unwrap()
    }

    /// How many batches of messages the topic of `s` still has.
    fn logged(&self) -> u64 {
        let sql = "SELECT COUNT(*) FROM batches JOIN topics t ON t.id = topic WHERE name = 'querier-stream-s'";
        self.bus_file().query_row(sql, [], |row| row.get(0)).unwrap()
    }
}

fn files(root: PathBuf) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = inside(root).flat_map(inside).collect();
    files.sort();
    files
}

async fn eventually(holds: impl Fn() -> bool) {
    in_time(async {
        while !holds() {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    })
    .await;
}
