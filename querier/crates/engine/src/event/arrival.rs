//! What comes to a query from one of its sources.

use std::time::Duration;

use crate::Micros;
use crate::rows::Rows;

/// What a host learns of one partition of a stream: a file, a pipe, or a partition of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has records that are yet to be read, and so holds windows open.
    Busy,
    /// All its records have been given, and no more have come for this long.
    Quiet(Duration),
    /// It will give no more.
    Ended,
}

/// One block's rows for one source of a query.
pub(crate) struct Arrival<'a> {
    pub(crate) source: usize,
    /// `None` for records that come by a plain call, with no host to tell of their progress.
    pub(crate) partition: Option<u32>,
    pub(crate) rows: Rows<'a>,
    /// The event time of each of the block's records, whether or not it has rows; if the source needs times.
    pub(crate) times: Vec<Option<Micros>>,
    /// The key of each of the block's records, if the source is a table whose deletions count.
    pub(crate) keys: Vec<&'a str>,
    /// For a persistent query: the first records on which the head failed, by their row, each with the reason.
    pub(crate) failed: Vec<(usize, String)>,
}

impl Arrival<'_> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.len == 0 && self.times.is_empty() && self.keys.is_empty()
    }
}
