//! Group keys, and the table that numbers them.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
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
    /// Each key's hash and number, so that growing reads no key.
    table: HashTable<(u32, u32)>,
}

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
        self.keys.bytes() + self.table.allocation_size()
    }

    /// The number of each key. A new key gets the next one.
    pub(crate) fn number_all(&mut self, keys: &Keys) -> Vec<u32> {
        keys.runs.iter().zip(&keys.hashes).map(|(key, &hash)| self.number_hashed(key, hash)).collect()
    }

    /// The number of one encoded key.
    pub(crate) fn number(&mut self, key: &[u8]) -> u32 {
        self.number_hashed(key, short_hash(key))
    }

    #[inline]
    fn number_hashed(&mut self, key: &[u8], hash: u32) -> u32 {
        let is_it = |&(other, number): &(u32, u32)| other == hash && self.keys.get(number as usize) == key;
        match self.table.entry(widen(hash), is_it, |&(hash, _)| widen(hash)) {
            Entry::Occupied(entry) => entry.get().1,
            Entry::Vacant(entry) => {
                let number = self.keys.len() as u32;
                entry.insert((hash, number));
                self.keys.push(key);
                number
            }
        }
    }
}

#[inline]
fn short_hash(key: &[u8]) -> u32 {
    (hash(key) >> 32) as u32
}

/// The table picks a bucket by the low bits, and tells keys apart by the high ones.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
