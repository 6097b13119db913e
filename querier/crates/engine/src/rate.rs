//! The limit on how often a query gives results.

use std::time::Duration;

use crate::{Error, Micros};

/// The most results that a query may give in a span of time. It counts results, whatever rows they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateLimit {
    results: u64,
    interval: Duration,
}

impl RateLimit {
    /// At most this many results in each interval, on average between two checks that are an interval or more apart.
    pub fn new(results: u64, interval: Duration) -> Self {
        Self { results, interval: interval.max(Duration::from_micros(1)) }
    }
}

impl Default for RateLimit {
    /// Bullet's: 50 in 100 ms.
    fn default() -> Self {
        Self::new(50, Duration::from_millis(100))
    }
}

#[derive(Debug)]
pub(crate) struct RateLimiter {
    limit: Option<RateLimit>,
    since: Micros,
    results: u64,
    tripped: Option<Error>,
}

impl RateLimiter {
    pub(crate) fn new(limit: Option<RateLimit>, now: Micros) -> Self {
        Self { limit, since: now, results: 0, tripped: None }
    }

    pub(crate) fn count(&mut self) {
        self.results += 1;
    }

    /// Once it has tripped, it stays so.
    pub(crate) fn check(&mut self, now: Micros) -> bool {
        let Some(RateLimit { results, interval }) = self.limit else { return false };
        let elapsed = Duration::from_micros(now.saturating_sub(self.since).try_into().unwrap_or(0));
        if self.tripped.is_none() && elapsed >= interval {
            let rate = self.results as f64 / elapsed.as_secs_f64();
            let limit = results as f64 / interval.as_secs_f64();
            self.tripped = (rate > limit).then_some(Error::RateLimit { rate, limit });
            (self.since, self.results) = (now, 0);
        }
        self.tripped.is_some()
    }

    pub(crate) fn error(&self) -> Option<&Error> {
        self.tripped.as_ref()
    }
}
