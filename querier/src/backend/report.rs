//! What went wrong with the lines of one block, told to the host and to the processing log.

use querier_engine::Miss;
use querier_record::{Batch, Flaw};

use super::feed::{BadRecord, Feed, Load};
use super::intake::Intake;
use super::log::Incident;
use super::running::Running;

/// A block, with what it takes to name its lines as its input does.
pub(super) struct Report<'a> {
    pub(super) intake: &'a Intake,
    pub(super) feed: &'a Feed,
    pub(super) load: &'a dyn Load,
    pub(super) batch: Batch<'a>,
    /// The number in the feed of the block's first line, from 1.
    pub(super) first_line: u64,
}

impl<'a> Report<'a> {
    /// Tells of the lines that are no records.
    pub(super) fn bad_lines(&self) {
        for bad in self.batch.bad() {
            let bad = self.of_bad_line(bad);
            (self.intake.context.options.on_bad_record)(&bad);
            self.log("bad record", None, &bad);
        }
    }

    /// Tells of the rows that went wrong for some query. The log has each query's miss; the host hears of a row once
    /// for each reason, and not of failed expressions.
    pub(super) fn misses(&self, mut missed: Vec<(usize, Miss, &Running)>) {
        missed.sort_by_key(|&(row, ..)| row);
        for (place, (row, miss, query)) in missed.iter().enumerate() {
            let bad = self.of_line(self.batch.line(*row), miss.to_string(), self.batch.record(*row).as_bytes(), true);
            let is_failure = matches!(miss, Miss::Failed(_));
            let mut of_same_row = missed[..place].iter().rev().take_while(|earlier| earlier.0 == *row);
            if !is_failure && !of_same_row.any(|earlier| earlier.1 == *miss) {
                (self.intake.context.options.on_bad_record)(&bad);
            }
            self.log(if is_failure { "failed expression" } else { "late record" }, Some(&query.id), &bad);
        }
    }

    pub(super) fn of_bad_line(&self, bad: &'a querier_record::BadRecord) -> BadRecord<'a> {
        self.of_line(bad.line, reason(bad, self.load), &bad.bytes, false)
    }

    fn of_line(&self, line: usize, reason: String, bytes: &'a [u8], is_valid: bool) -> BadRecord<'a> {
        let (number, bytes) = match self.load.original(line) {
            Some(original) => (original.line, original.bytes),
            None => (self.first_line + line as u64, bytes),
        };
        let mut bad = BadRecord { place: format!("{}:{number}", self.feed.name), reason, bytes, is_valid };
        self.load.explain(&self.feed.name, line, &mut bad);
        bad
    }

    fn log(&self, kind: &'static str, query: Option<&str>, BadRecord { place, reason, bytes, .. }: &BadRecord<'_>) {
        let (stream, place, record) = (Some(&*self.intake.name), Some(&**place), Some(*bytes));
        self.intake.context.log.offer(&Incident { kind, stream, query, place, reason, record });
    }
}

/// Why a line is no record, in the terms of its input.
fn reason(bad: &querier_record::BadRecord, load: &dyn Load) -> String {
    match load.original(bad.line) {
        Some(original) => original.reason.map_or_else(|| bad.flaw.to_string(), str::to_owned),
        None if bad.flaw == Flaw::NotUtf8 => format!("{bad}; if a file has another encoding, name it with --encoding"),
        None => bad.to_string(),
    }
}
