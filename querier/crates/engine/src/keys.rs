//! Group keys, and the table that numbers them.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use querier_record::{Column, codec};

use crate::rows::Runs;

/// Seeded anew in each process, since keys come from the network. No hash made with it leaves the process.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

#[inline]
pub(crate) fn hash(value: impl Hash) -> u64 {
    HASHER.hash_one(value)
}

/// The key of each of some rows, encoded and hashed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys {
    runs: Runs,
    hashes: Vec<u32>,
}

impl Keys {
    pub(crate) fn new(columns: &[Column<'_>], len: usize) -> Self {
        let mut runs = Runs::with_capacity(len, len * 12 * columns.len());
        for row in 0..len {
            runs.push_with(|bytes| columns.iter().for_each(|column| codec::encode_key(bytes, column.get(row))));
        }
        Self { hashes: runs.iter().map(short_hash).collect(), runs }
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> &[u8] {
        self.runs.get(row)
    }

    /// The keys of these rows.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let hashes = rows.iter().map(|&row| self.hashes[row as usize]).collect();
        Self { runs: rows.iter().map(|&row| self.runs.get(row as usize)).collect(), hashes }
    }
}

/// Numbers distinct keys from 0, in the order in which they are first seen.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeyTable {
    keys: Runs,
    /// Open addressing: a key is at the place that its hash's high bits give, or at the first free one after it.
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    /// Never 0, but in a free slot. With it here, growing reads no key.
    hash: u32,
    number: u32,
}

/// A table with more slots than this is unlikely to be in the cache.
const MOST_CACHED: usize = 1 << 14;

impl KeyTable {
    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn key(&self, number: usize) -> &[u8] {
        self.keys.get(number)
    }

    pub(crate) fn keys(&self) -> &Runs {
        &self.keys
    }

    pub(crate) fn bytes(&self) -> usize {
        self.keys.bytes() + size_of_val(&self.slots[..])
    }

    /// The number of each key. A new key gets the next one.
    pub(crate) fn number_all(&mut self, keys: &Keys) -> Vec<u32> {
        let mut numbers = Vec::with_capacity(keys.hashes.len());
        for hashes in keys.hashes.chunks(128) {
            if self.slots.len() > MOST_CACHED {
                self.fetch(hashes);
            }
            for &hash in hashes {
                numbers.push(self.number_hashed(keys.get(numbers.len()), hash));
            }
        }
        numbers
    }

    /// The number of one encoded key.
    pub(crate) fn number(&mut self, key: &[u8]) -> u32 {
        self.number_hashed(key, short_hash(key))
    }

    /// Brings into the cache what looking these keys up will read. In such short loops the misses overlap.
    fn fetch(&self, hashes: &[u32]) {
        black_box(hashes.iter().fold(0, |sum, &hash| sum ^ self.slots[self.home(hash)].hash));
        let found = hashes.iter().map(|&hash| self.slots[self.probe(hash, |_| true)]).filter(|slot| slot.hash != 0);
        let keys: Vec<usize> = found.map(|slot| slot.number as usize).collect();
        let keys: Vec<&[u8]> = keys.into_iter().map(|number| self.keys.get(number)).collect();
        black_box(keys.iter().fold(0, |sum, key| sum ^ key.first().unwrap_or(&0) ^ key.last().unwrap_or(&0)));
    }

    #[inline]
    fn number_hashed(&mut self, key: &[u8], hash: u32) -> u32 {
        if self.keys.len() >= self.slots.len() / 4 * 3 {
            self.grow();
        }
        let place = self.probe(hash, |number| self.keys.get(number as usize) == key);
        if self.slots[place].hash == 0 {
            self.slots[place] = Slot { hash, number: self.keys.len() as u32 };
            self.keys.push(key);
        }
        self.slots[place].number
    }

    /// The place of the key with this hash that passes the test, or else the free place where it belongs.
    #[inline]
    fn probe(&self, hash: u32, is_it: impl Fn(u32) -> bool) -> usize {
        let mut place = self.home(hash);
        loop {
            let slot = self.slots[place];
            if (slot.hash == hash && is_it(slot.number)) || slot.hash == 0 {
                return place;
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    /// Slots lie nearly in the order of their hashes, so this reads and writes memory in order.
    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::default(); (2 * self.slots.len()).max(8)];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.hash != 0) {
            let place = self.probe(slot.hash, |_| false);
            self.slots[place] = slot;
        }
    }
}

#[inline]
fn short_hash(key: &[u8]) -> u32 {
    (hash(key).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32 | 1
}
