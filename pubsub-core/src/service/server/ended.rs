//! Remembers queries that have ended, so that one that is repeated, or overtaken by its KILL, does not run.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, RandomState};

/// Holds the hashes of between one and two generations of the latest keys.
#[derive(Default)]
pub(super) struct Ended {
    hasher: RandomState,
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl Ended {
    const GENERATION: usize = 50_000;

    pub(super) fn insert(&mut self, key: &impl Hash) {
        if self.newer.len() >= Self::GENERATION {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(self.hasher.hash_one(key));
    }

    /// Forgets `key`, and says whether it was there.
    pub(super) fn remove(&mut self, key: &impl Hash) -> bool {
        let hash = self.hasher.hash_one(key);
        self.newer.remove(&hash) | self.older.remove(&hash)
    }
}
