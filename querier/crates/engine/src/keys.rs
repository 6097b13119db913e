//! Group keys, and the table that numbers them.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use querier_record::{Column, codec, prefetch};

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
    /// Which of those each row has, if rows share them. They are then in the order in which rows first have them.
    places: Option<Vec<u32>>,
}

impl Keys {
    pub(crate) fn new(columns: &[Column<'_>], len: usize) -> Self {
        match alike_rows(columns, len) {
            Some((firsts, places)) => Self { places: Some(places), ..Self::of_rows(columns, firsts.into_iter()) },
            None => Self::of_rows(columns, 0..len),
        }
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> &[u8] {
        self.runs.get(self.place(row))
    }

    /// The keys of these rows.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let hashes = rows.iter().map(|&row| self.hashes[self.place(row as usize)]).collect();
        Self { runs: rows.iter().map(|&row| self.get(row as usize)).collect(), hashes, places: None }
    }

    fn of_rows(columns: &[Column<'_>], rows: impl ExactSizeIterator<Item = usize>) -> Self {
        let mut runs = Runs::with_capacity(rows.len(), rows.len() * 12 * columns.len());
        for row in rows {
            runs.push_with(|bytes| columns.iter().for_each(|column| codec::encode_key(bytes, column.get(row))));
        }
        Self { hashes: runs.iter().map(short_hash).collect(), runs, places: None }
    }

    #[inline]
    fn place(&self, row: usize) -> usize {
        self.places.as_ref().map_or(row, |places| places[row] as usize)
    }
}

/// If the columns have codes, in few combinations: the first row with each, and which of those each row is like.
fn alike_rows(columns: &[Column<'_>], len: usize) -> Option<(Vec<usize>, Vec<u32>)> {
    const UNSEEN: u32 = u32::MAX;
    let count = columns.iter().try_fold(1_usize, |count, column| count.checked_mul(column.codes()?.count))?;
    if count > len {
        return None;
    }
    let mut places = vec![0; len];
    for codes in columns.iter().filter_map(Column::codes) {
        let count = codes.count as u32;
        places.iter_mut().zip(codes.of_rows).for_each(|(place, &code)| *place = *place * count + u32::from(code));
    }
    let (mut firsts, mut known) = (Vec::new(), vec![UNSEEN; count]);
    for (row, place) in places.iter_mut().enumerate() {
        let known = &mut known[*place as usize];
        if *known == UNSEEN {
            *known = firsts.len() as u32;
            firsts.push(row);
        }
        *place = *known;
    }
    Some((firsts, places))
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
    /// Never 0, but in a free slot. With it here, growing reads no key. See also [`IS_KEY`].
    hash: u32,
    number: u32,
}

/// Set in the hash of a key that is one small integer. No other key has that hash, so the key need not be read.
const IS_KEY: u32 = 2;

/// A table with more slots than this is unlikely to be in the cache.
const MOST_CACHED: usize = 1 << 14;

impl KeyTable {
    /// A table with room for this many keys, of this many bytes in all.
    pub(crate) fn with_room(keys: usize, bytes: usize) -> Self {
        let slots = (keys * 4 / 3).next_power_of_two().max(8);
        Self { keys: Runs::with_capacity(keys, bytes), slots: vec![Slot::default(); slots] }
    }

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
                numbers.push(self.number_hashed(keys.runs.get(numbers.len()), hash));
            }
        }
        match &keys.places {
            Some(places) => places.iter().map(|&place| numbers[place as usize]).collect(),
            None => numbers,
        }
    }

    /// Asks for the slot of an encoded key, and the place where it would be added, to be brought into the cache.
    #[inline]
    pub(crate) fn prefetch(&self, key: &[u8]) {
        self.slots.get(self.home(short_hash(key))).into_iter().for_each(prefetch);
        self.keys.prefetch_end();
    }

    /// The number of one encoded key.
    #[inline]
    pub(crate) fn number(&mut self, key: &[u8]) -> u32 {
        self.number_hashed(key, short_hash(key))
    }

    /// Brings into the cache what looking these keys up will read. In such short loops the misses overlap.
    fn fetch(&self, hashes: &[u32]) {
        hashes.iter().for_each(|&hash| prefetch(&self.slots[self.home(hash)]));
        let to_compare = hashes.iter().filter(|&hash| hash & IS_KEY == 0);
        let found = to_compare.map(|&hash| self.slots[self.probe(hash, |_| true)]).filter(|slot| slot.hash != 0);
        let numbers: Vec<usize> = found.map(|slot| slot.number as usize).collect();
        numbers.into_iter().filter_map(|number| self.keys.get(number).first()).for_each(prefetch);
    }

    #[inline]
    fn number_hashed(&mut self, key: &[u8], hash: u32) -> u32 {
        if self.keys.len() >= self.slots.len() / 4 * 3 {
            self.grow();
        }
        let place = self.probe(hash, |number| hash & IS_KEY != 0 || same(self.keys.get(number as usize), key));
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

/// Whether two encoded keys are the same. Most are too short to be worth a call.
#[inline]
pub(crate) fn same(a: &[u8], b: &[u8]) -> bool {
    let ends = |key: &[u8]| key.first_chunk::<8>().copied().zip(key.last_chunk::<8>().copied());
    a.len() == b.len() && if (8..=16).contains(&a.len()) { ends(a) == ends(b) } else { a == b }
}

#[inline]
fn short_hash(key: &[u8]) -> u32 {
    static SEED: LazyLock<u64> = LazyLock::new(|| hash(0));
    let Some(small @ 0..0x4000_0000) = codec::as_integer(key) else {
        return (hash(key).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32 & !IS_KEY | 1;
    };
    // Each step shuffles the numbers of 30 bits among themselves. They are kept in the high bits.
    let seed = *SEED;
    let mixed = ((small as u32 ^ seed as u32) << 2).wrapping_mul(0x7FEB_352D);
    ((mixed ^ (mixed >> 15) ^ (seed >> 32) as u32) & !3).wrapping_mul(0x846C_A68B) | IS_KEY | 1
}
