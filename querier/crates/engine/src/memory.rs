//! The memory budget, which all queries share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use sysinfo::{MemoryRefreshKind, System};

use crate::error::{Error, Result};

/// However small the budget, one block may use this much on its way through a query.
const LEAST_SCRATCH: usize = 64 << 20;

/// Every thread may be at work on a block, and each block's values are copied into a result, so one gets only a share.
const BLOCK_SHARE: usize = 16;

/// The default budget where the machine does not say what it has.
const UNKNOWN_MACHINE: usize = 1 << 30;

static HALF_OF_THE_MACHINE: LazyLock<usize> = LazyLock::new(|| {
    let Ok(mut system) = System::new() else { return UNKNOWN_MACHINE };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    usize::try_from(total / 2).unwrap_or(usize::MAX).max(LEAST_SCRATCH)
});

#[derive(Debug)]
pub(crate) struct Budget {
    /// The most that one query may take: the pool's limit, unless a cap is lower.
    limit: usize,
    pool: Arc<Pool>,
}

#[derive(Debug)]
struct Pool {
    limit: usize,
    used: AtomicUsize,
    leases: AtomicUsize,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, pool: Arc::new(Pool { limit, used: AtomicUsize::new(0), leases: AtomicUsize::new(0) }) })
    }

    /// The same budget, of which each query may take only this much.
    pub(crate) fn capped(&self, bytes: usize) -> Arc<Self> {
        Arc::new(Self { limit: bytes.min(self.pool.limit), pool: Arc::clone(&self.pool) })
    }

    pub(crate) fn half_of_the_machine() -> Arc<Self> {
        Self::new(*HALF_OF_THE_MACHINE)
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn used(&self) -> usize {
        self.pool.used.load(Relaxed)
    }

    /// What one query may use for a moment, beside its state, as for a result.
    pub(crate) fn scratch(&self) -> usize {
        self.limit.max(LEAST_SCRATCH)
    }

    /// What the values that one query makes of one block may take.
    pub(crate) fn block_scratch(&self) -> usize {
        (self.limit / BLOCK_SHARE).max(LEAST_SCRATCH)
    }

    pub(crate) fn block_exceeded(&self) -> Error {
        let most = self.block_scratch();
        if most < self.limit { Error::BlockMemory { most } } else { self.exceeded() }
    }

    pub(crate) fn exceeded(&self) -> Error {
        if self.limit < self.pool.limit {
            Error::MemoryCap { cap: self.limit }
        } else {
            Error::Memory { budget: self.limit }
        }
    }
}

/// One query's part of the budget.
#[derive(Debug)]
pub(crate) struct Lease {
    budget: Arc<Budget>,
    held: usize,
}

impl Lease {
    pub(crate) fn new(budget: &Arc<Budget>) -> Self {
        budget.pool.leases.fetch_add(1, Relaxed);
        Self { budget: Arc::clone(budget), held: 0 }
    }

    pub(crate) fn held(&self) -> usize {
        self.held
    }

    /// Notes what the query holds now. Growing past the budget fails, unless the query is within an even share of
    /// it: a small query never pays for a large one beside it.
    #[inline]
    pub(crate) fn resize(&mut self, bytes: usize) -> Result<()> {
        let (pool, before) = (&self.budget.pool, std::mem::replace(&mut self.held, bytes));
        if bytes < before {
            pool.used.fetch_sub(before - bytes, Relaxed);
        } else if bytes > before {
            let used = pool.used.fetch_add(bytes - before, Relaxed) + bytes - before;
            if bytes > self.budget.limit {
                return Err(self.budget.exceeded());
            }
            if used > pool.limit && bytes > pool.limit / pool.leases.load(Relaxed) {
                return Err(Error::Memory { budget: pool.limit });
            }
        }
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.pool.used.fetch_sub(self.held, Relaxed);
        self.budget.pool.leases.fetch_sub(1, Relaxed);
    }
}
