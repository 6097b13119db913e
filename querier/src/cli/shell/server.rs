//! A shell's statements on a server.

use querier_sql::spelling;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::sample::Field;
use super::words::{self, Names};
use crate::cli::Failure;
use crate::cli::remote::Remote;

/// Where a statement names no stream, the fields of so many are offered.
const DESCRIBED: usize = 20;

/// A row of `SHOW STREAMS` or `SHOW TABLES`.
#[derive(Deserialize)]
struct Listed {
    name: String,
}

/// The names of the server's streams and tables.
pub(super) async fn streams(remote: &Remote) -> Result<Vec<String>, Failure> {
    let (streams, tables) = (rows(remote, "SHOW STREAMS").await?, rows(remote, "SHOW TABLES").await?);
    Ok(streams.into_iter().chain(tables).map(|Listed { name }| name).collect())
}

/// Adds the streams, and the fields of those that the statement names, or else of all.
pub(super) async fn add_names(remote: &Remote, text: &str, names: &mut Names) {
    let mut streams = streams(remote).await.unwrap_or_default();
    names.streams.extend(streams.iter().map(|name| spelling(name).into_owned()));
    if streams.iter().any(|name| words::mentions(text, name)) {
        streams.retain(|name| words::mentions(text, name));
    }
    for name in streams.iter().take(DESCRIBED) {
        let fields = rows(remote, &format!("DESCRIBE {}", spelling(name))).await.unwrap_or_default();
        names.fields.extend(fields.into_iter().map(|Field { path }| path));
    }
}

async fn rows<T: DeserializeOwned>(remote: &Remote, sql: &str) -> Result<Vec<T>, Failure> {
    let (mut answer, mut rows) = (remote.submit(sql).await?, Vec::new());
    while let Some(clip) = answer.next_clip().await {
        rows.extend(clip.rows().flatten());
    }
    Ok(rows)
}
