//! A bound on the bytes that requests hold between them.

use std::sync::atomic::{AtomicUsize, Ordering};

pub(super) struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// One request's share. It is given back when dropped, so also if the client hangs up.
pub(super) struct Claim<'a> {
    budget: &'a Budget,
    bytes: usize,
}

impl Budget {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn claim(&self) -> Claim<'_> {
        Claim { budget: self, bytes: 0 }
    }
}

impl Claim<'_> {
    /// Takes `bytes` more, and says whether there was room. A request that is alone always has room.
    pub(super) fn grow(&mut self, bytes: usize) -> bool {
        self.bytes += bytes;
        let used = self.budget.used.fetch_add(bytes, Ordering::Relaxed) + bytes;
        used <= self.budget.limit.max(self.bytes)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
