//! What the writer does between commits. Every process does it for the whole file.

use std::time::{Duration, Instant};

use crate::failure::Fallible;
use crate::store::{Store, groups, retention};

const INTERVAL: Duration = Duration::from_millis(250);
/// The rest between two steps of retention.
const BUSY_INTERVAL: Duration = Duration::from_millis(50);
const AFTER_FAILURE: Duration = Duration::from_secs(1);

pub(super) struct Housekeeping {
    handover_timeout: Duration,
    due: Instant,
    /// Retention has removed something since the write-ahead log was last emptied.
    owes_space: bool,
    is_failing: bool,
}

impl Housekeeping {
    pub(super) fn new(handover_timeout: Duration) -> Self {
        // It is due at once, so that a file that only short programs use is kept too.
        Self { handover_timeout, due: Instant::now(), owes_space: false, is_failing: false }
    }

    pub(super) fn time_left(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    pub(super) fn run_if_due(&mut self, store: &Store) {
        if !self.time_left().is_zero() {
            return;
        }
        let rest = self.run(store);
        if let Err(error) = &rest
            && !self.is_failing
        {
            tracing::warn!(path = ?store.path, %error, "cannot apply retention or tend groups; trying on");
        }
        self.is_failing = rest.is_err();
        self.due = Instant::now() + rest.unwrap_or(AFTER_FAILURE);
    }

    /// Returns how long to rest.
    fn run(&mut self, store: &Store) -> Fallible<Duration> {
        groups::tend(store, self.handover_timeout)?;
        if retention::step(store)? {
            self.owes_space = true;
            return Ok(BUSY_INTERVAL);
        }
        self.owes_space = self.owes_space && !retention::empty_write_ahead_log(store)?;
        Ok(INTERVAL)
    }
}
