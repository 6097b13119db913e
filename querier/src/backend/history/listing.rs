//! What `SHOW STREAMS` says of a history.

use querier_record::time::timestamp;
use serde::Serialize;

use super::Histories;

/// What is sealed of a stream.
#[derive(Default, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub(in crate::backend) struct HistoryRow {
    retention: Option<String>,
    /// When its oldest record was stored.
    earliest: Option<String>,
    records: usize,
    segments: usize,
    /// The size of its files.
    bytes: u64,
    /// Why it cannot be opened or written.
    error: Option<String>,
}

impl Histories {
    pub(in crate::backend) fn row(&self, stream: &str) -> Option<HistoryRow> {
        let history = match self.get(stream).transpose()? {
            Ok(history) => history,
            Err(error) => return Some(HistoryRow { error: Some(error.to_string()), ..HistoryRow::default() }),
        };
        let (snapshot, age) = (history.archive.snapshot(), history.retention.lock().age);
        Some(HistoryRow {
            retention: Some(humantime::format_duration(age).to_string()),
            earliest: snapshot.times().map(|times| timestamp(*times.start()).to_string()),
            records: snapshot.segments.iter().map(|segment| segment.summary().rows).sum(),
            segments: snapshot.segments.len(),
            bytes: snapshot.file_bytes(),
            error: history.trouble.lock().clone(),
        })
    }
}
