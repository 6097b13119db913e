//! The way to a field.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

/// The keys that lead from a record to one of its fields. It is cheap to clone and to hash.
#[derive(Clone, Debug, Eq)]
pub struct Path {
    keys: Arc<[String]>,
    hash: u64,
}

impl Path {
    /// The path through these keys. With none, it is the record itself.
    pub fn new(keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let keys: Arc<[String]> = keys.into_iter().map(Into::into).collect();
        Self { hash: foldhash::fast::FixedState::default().hash_one(&keys), keys }
    }

    /// The keys, outermost first.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The other ways in which a record may spell this path, with dots inside keys: `"a.b"` for `a.b`.
    ///
    /// A path of up to five keys has every mix; a longer one has only the single key.
    pub fn dotted(&self) -> Vec<Vec<String>> {
        let Some(gaps @ 1..) = self.keys.len().checked_sub(1) else { return Vec::new() };
        if gaps > 4 {
            return vec![vec![self.keys.join(".")]];
        }
        let spell = |joined: u32| {
            let mut keys = vec![self.keys[0].clone()];
            for (gap, key) in self.keys[1..].iter().enumerate() {
                match keys.last_mut() {
                    Some(last) if joined >> (gaps - 1 - gap) & 1 == 1 => *last = format!("{last}.{key}"),
                    _ => keys.push(key.clone()),
                }
            }
            keys
        };
        (1..1 << gaps).map(spell).collect()
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.keys == other.keys
    }
}

impl Hash for Path {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.keys.join("."))
    }
}
