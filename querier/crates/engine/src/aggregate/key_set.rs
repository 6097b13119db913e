//! The distinct keys of one group.

use std::cell::RefCell;

use querier_record::{Value, codec, prefetch};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::functions::Args;
use crate::keys::{KeyTable, same};

/// Keys are searched one by one until they take this many bytes.
const FEW_BYTES: usize = 128;

/// Calls the function with these values as one encoded key.
#[inline]
pub(super) fn with_key<'v, T>(values: impl Iterator<Item = Value<'v>>, function: impl FnOnce(&[u8]) -> T) -> T {
    thread_local!(static KEY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    KEY.with_borrow_mut(|key| {
        key.clear();
        values.for_each(|value| codec::encode_key(key, value));
        function(key)
    })
}

/// Calls the function with a row's arguments as one encoded key, unless one of them is null.
#[inline(always)]
pub(super) fn with_whole_key(args: Args<'_, '_>, function: impl FnOnce(&[u8])) {
    match args.any(0) {
        Value::Int(integer) if args.len() == 1 => function(&codec::of_integer(integer)),
        _ if args.all().any(Value::is_null) => {}
        _ => with_key(args.all(), function),
    }
}

/// Numbers keys from 0, in the order in which they are first seen. Most groups have few, and pay for no table.
#[derive(Clone)]
pub(super) enum KeySet {
    /// Each key after a byte that holds its length.
    Few(Vec<u8>),
    Many(Box<KeyTable>),
}

impl Default for KeySet {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl KeySet {
    /// To the table, and from there to its lists.
    pub(super) const HOPS: usize = 2;

    /// The key's number, and whether it is new.
    #[inline]
    pub(super) fn insert(&mut self, key: &[u8]) -> (usize, bool) {
        match self {
            Self::Many(table) => {
                let next = table.len();
                let number = table.number(key) as usize;
                (number, number == next)
            }
            Self::Few(bytes) => {
                let mut number = 0;
                for known in few(bytes) {
                    if same(known, key) {
                        return (number, false);
                    }
                    number += 1;
                }
                if bytes.len() + key.len() < FEW_BYTES {
                    bytes.reserve(1 + key.len());
                    bytes.push(key.len() as u8);
                    bytes.extend_from_slice(key);
                } else {
                    let mut table = Box::new(KeyTable::with_room(2 * number, 2 * FEW_BYTES));
                    few(bytes).chain([key]).for_each(|key| _ = table.number(key));
                    *self = Self::Many(table);
                }
                (number, true)
            }
        }
    }

    /// Asks for what inserting a row's arguments will read to be brought into the cache.
    #[inline]
    pub(super) fn prefetch(&self, hop: usize, args: Args<'_, '_>) {
        match (self, hop) {
            (Self::Few(bytes), 0) => prefetch(&bytes[..]),
            (Self::Few(_), _) => {}
            (Self::Many(table), 0) => prefetch(&**table),
            (Self::Many(table), _) => with_whole_key(args, |key| table.prefetch(key)),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Few(bytes) => few(bytes).count(),
            Self::Many(table) => table.len(),
        }
    }

    /// The keys, by their numbers.
    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let (bytes, table) = match self {
            Self::Few(bytes) => (&bytes[..], None),
            Self::Many(table) => (&[][..], Some(table)),
        };
        few(bytes).chain(table.into_iter().flat_map(|table| table.keys().iter()))
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        match self {
            Self::Few(bytes) => bytes.capacity(),
            Self::Many(table) => size_of::<KeyTable>() + table.bytes(),
        }
    }

    /// The keys after the first so many.
    pub(super) fn after(&self, count: usize) -> Self {
        match self {
            Self::Few(bytes) => few(bytes).skip(count).collect(),
            Self::Many(table) => (count..table.len()).map(|number| table.key(number)).collect(),
        }
    }
}

#[inline]
fn few(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = usize::from(*bytes.split_off_first()?);
        bytes.split_off(..length)
    })
}

impl<'k> FromIterator<&'k [u8]> for KeySet {
    fn from_iter<I: IntoIterator<Item = &'k [u8]>>(keys: I) -> Self {
        let mut set = Self::default();
        keys.into_iter().for_each(|key| _ = set.insert(key));
        set
    }
}

impl Serialize for KeySet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Vec::from_iter(self.iter()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for KeySet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<&[u8]>::deserialize(deserializer).map(Self::from_iter)
    }
}
