//! What `SHOW STREAMS` and `DESCRIBE` say of a history.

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
    /// Why it cannot be opened or written, or else a segment that was found damaged.
    error: Option<String>,
}

impl Histories {
    pub(in crate::backend) fn row(&self, stream: &str) -> Option<HistoryRow> {
        let history = match self.get(stream).transpose()? {
            Ok(history) => history,
            Err(error) => return Some(HistoryRow { error: Some(error.to_string()), ..HistoryRow::default() }),
        };
        let (snapshot, age) = (history.archive.snapshot(), history.retention.lock().age);
        let damage = || snapshot.segments.iter().find_map(|segment| segment.damage()).map(|error| error.to_string());
        Some(HistoryRow {
            retention: Some(humantime::format_duration(age).to_string()),
            earliest: snapshot.times().map(|times| timestamp(*times.start()).to_string()),
            records: snapshot.segments.iter().map(|segment| segment.summary().rows).sum(),
            segments: snapshot.segments.len(),
            bytes: snapshot.file_bytes(),
            error: history.trouble.lock().clone().or_else(damage),
        })
    }

    /// About so many bytes of the newest row group of a stream, as JSON Lines. It blocks.
    pub(in crate::backend) fn newest(&self, stream: &str, bytes: usize) -> Option<String> {
        let (snapshot, mut lines) = (self.get(stream).ok()??.archive.snapshot(), String::new());
        let group = snapshot.segments.last()?.open().ok()?.groups().last()?;
        let add = |record: &str| {
            if lines.len() < bytes {
                lines.extend([record, "\n"]);
            }
        };
        group.records(None, add).ok().map(|()| lines)
    }
}
