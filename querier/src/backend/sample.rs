//! The fields that a stream's records have had, from a sample of them.

use std::time::{Instant, SystemTime};

use querier_record::Batch;

use crate::{Clip, Mode, Querier, Query, Settings};

/// This many bytes of records are looked at together, and as many again each second.
const ALLOWANCE: f64 = (256 << 10) as f64;

pub(super) struct Sample {
    fields: Querier,
    /// How many bytes may be looked at, as of when.
    allowance: (f64, Instant),
}

impl Sample {
    pub(super) fn new(settings: &Settings, now: SystemTime) -> Option<Self> {
        // It is bounded by itself, and must not fail for what the queries hold.
        let query = Query::parse("DESCRIBE STREAM", &settings.clone().memory(usize::MAX / 2)).ok()?;
        Some(Self { fields: Querier::new("", &query, Mode::All, now), allowance: (ALLOWANCE, Instant::now()) })
    }

    pub(super) fn add(&mut self, batch: &Batch<'_>, now: SystemTime) {
        let (left, since) = self.allowance;
        let (mut left, mut lines) = (ALLOWANCE.min(left + since.elapsed().as_secs_f64() * ALLOWANCE), Vec::new());
        // From the last record back, so that a stream in many small blocks and one in a few large ones look alike.
        for record in (0..batch.len()).rev().map(|row| batch.record(row)) {
            if left <= 0.0 {
                break;
            }
            left -= record.len() as f64;
            lines.push(record);
        }
        self.allowance = (left, Instant::now());
        if !lines.is_empty() {
            lines.reverse();
            // They have all been scanned once, and were good.
            let _ = self.fields.consume(lines.join("\n").as_bytes(), now);
        }
    }

    /// If it has seen no record, it looks at those that the function gives, as about so many bytes of JSON Lines.
    #[cfg(feature = "history")]
    pub(super) fn fill_if_empty(&mut self, lines: impl FnOnce(usize) -> Option<String>, now: SystemTime) {
        if let Some(lines) = (!self.fields.has_new_data()).then(|| lines(ALLOWANCE as usize)).flatten() {
            // They have all been scanned once, and were good.
            let _ = self.fields.consume(lines.as_bytes(), now);
        }
    }

    pub(super) fn describe(&mut self, now: SystemTime) -> Clip {
        self.fields.result(now)
    }
}
