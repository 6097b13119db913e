//! The keys that the scanner wants or has met, and which tends to follow which.
//!
//! Each key remembers the bytes it was last spelt with, colon and spaces included, and the key that came next.
//! Where that guess holds, a key is checked and identified by one comparison. A wrong guess costs a look-up,
//! and never changes the result.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};

use super::simd::{Chunk, WIDTH};
use super::spans::{Span, Spans, UNWANTED};
use crate::Path;

/// The index of a key.
pub(super) type Id = u32;

/// Stands for every key that is not remembered, and for no guess.
pub(super) const UNKNOWN: Id = 0;
/// The record itself.
pub(super) const ROOT: Id = 1;

/// Bounds on what is learnt, for streams whose keys are data. Wanted keys are always known.
const MOST_LEARNT: usize = 8192;
const MOST_CHILDREN: u32 = 1024;
const LONGEST_NAME: usize = 256;

const RECENT: usize = 2048;

/// What the scanner's inner loop reads of a key: one cache line.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub(super) struct Key {
    /// From the separator before the key to the start of its value.
    pub(super) spelling: Chunk,
    /// A bit for each byte of `spelling` that is past its end.
    pub(super) unused: u32,
    pub(super) length: u32,
    /// The guess at the next key in its object.
    pub(super) next: Id,
    /// The guess at the first key in its value.
    pub(super) first: Id,
    /// The nameless key of its value's elements.
    pub(super) element: Id,
    pub(super) parent: Id,
    pub(super) slot: u32,
}

#[derive(Debug, Default)]
struct About {
    name: Option<Box<str>>,
    children: u32,
    wanted: bool,
    met: bool,
}

#[derive(Debug)]
pub(super) struct Keys {
    pub(super) keys: Vec<Key>,
    /// The key last met with each cheap hash: a second guess, for keys that come in any order.
    pub(super) recent: Box<[Id; RECENT]>,
    about: Vec<About>,
    by_name: HashTable<Id>,
    hasher: RandomState,
    paths: HashMap<Path, Id, RandomState>,
    /// Each path's key, with a key that spells that path with dots, in order of preference.
    dotted: Vec<(Id, Id)>,
    /// The wanted keys are the first this many, each after its parent.
    wanted: usize,
}

impl Keys {
    pub(super) fn new<'p>(paths: impl IntoIterator<Item = &'p Path>) -> Self {
        let mut keys = Self {
            keys: Vec::new(),
            recent: Box::new([UNKNOWN; RECENT]),
            about: Vec::new(),
            by_name: HashTable::new(),
            hasher: RandomState::default(),
            paths: HashMap::default(),
            dotted: Vec::new(),
            wanted: 0,
        };
        assert_eq!([keys.add(UNKNOWN, None), keys.add(UNKNOWN, None)], [UNKNOWN, ROOT]);
        for path in paths.into_iter().filter(|path| !path.keys().is_empty()) {
            let id = keys.want(path.keys());
            if keys.paths.insert(path.clone(), id).is_none() {
                for spelling in path.dotted() {
                    let other = keys.want(&spelling);
                    keys.dotted.push((id, other));
                }
            }
        }
        keys.wanted = keys.keys.len();
        keys
    }

    /// Where in `recent` a key belongs, given its length and the bytes from its opening quote on.
    #[inline]
    pub(super) fn recent_place(parent: Id, bytes: &Chunk, length: usize) -> usize {
        let word = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap_or_default());
        // The first and the last eight bytes, quotes included; of a short key, all its bytes.
        let beyond = 8 * (8 - length.min(8)) as u32;
        let ends =
            word(0).unbounded_shl(beyond) ^ word(length.clamp(8, WIDTH) - 8).unbounded_shl(beyond).rotate_left(29);
        ((ends ^ u64::from(parent)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - RECENT.ilog2())) as usize
    }

    /// The key with this name, which is learnt if there is room, and given a slot if it is wanted.
    pub(super) fn meet(&mut self, parent: Id, name: &str, spelling: Option<&[u8]>, spans: &mut Spans) -> Id {
        let id = match self.find(parent, name) {
            Some(id) => id,
            None if self.has_room(parent) && name.len() <= LONGEST_NAME => self.add(parent, Some(name)),
            None => return UNKNOWN,
        };
        self.about[id as usize].met = true;
        self.give_slot(id, spans);
        if let Some(spelling) = spelling.filter(|spelling| spelling.len() < WIDTH) {
            let key = &mut self.keys[id as usize];
            key.spelling[..spelling.len()].copy_from_slice(spelling);
            (key.length, key.unused) = (spelling.len() as u32, u32::MAX << spelling.len());
        }
        id
    }

    /// The key under which the elements of this key's list are learnt.
    #[inline]
    pub(super) fn element(&mut self, list: Id) -> Id {
        if self.keys[list as usize].element == UNKNOWN && self.has_room(list) {
            self.keys[list as usize].element = self.add(list, None);
        }
        self.keys[list as usize].element
    }

    /// Finishes the spans of a block: drops what a repeated key overruled, and falls back on dotted keys.
    pub(super) fn settle(&mut self, spans: &mut Spans, rows: usize) {
        for key in self.keys[..self.wanted].iter().filter(|key| key.slot != UNWANTED && key.parent != ROOT) {
            let inside = |span: Span, parent: Span| span.start > parent.start && span.end < parent.end;
            let parent = self.keys[key.parent as usize].slot;
            if parent == UNWANTED {
                continue;
            }
            spans.update(
                key.slot,
                parent,
                rows,
                |span, parent| if inside(span, parent) { span } else { Span::default() },
            );
        }
        for pair in 0..self.dotted.len() {
            let (id, other) = self.dotted[pair];
            if self.about[other as usize].met {
                self.give_slot(id, spans);
                let [slot, other] = [id, other].map(|id| self.keys[id as usize].slot);
                spans.update(slot, other, rows, |span, other| if span.is_missing() { other } else { span });
            }
        }
    }

    /// The slot of a path: `None` if it is not wanted, and `UNWANTED` if it is but was never met.
    pub(super) fn slot(&self, path: &Path) -> Option<u32> {
        self.paths.get(path).map(|&id| self.keys[id as usize].slot)
    }

    /// The paths of the keys met so far, outside lists.
    pub(super) fn met(&self) -> impl Iterator<Item = Path> {
        (0..self.keys.len()).filter(|&id| self.about[id].met).filter_map(|mut id| {
            let mut names = Vec::new();
            while id != ROOT as usize {
                names.push(self.about[id].name.as_deref()?);
                id = self.keys[id].parent as usize;
            }
            Some(Path::new(names.into_iter().rev()))
        })
    }

    fn want(&mut self, names: &[String]) -> Id {
        names.iter().fold(ROOT, |parent, name| {
            let id = self.find(parent, name).unwrap_or_else(|| self.add(parent, Some(name)));
            self.about[id as usize].wanted = true;
            id
        })
    }

    fn give_slot(&mut self, id: Id, spans: &mut Spans) {
        let key = &mut self.keys[id as usize];
        if self.about[id as usize].wanted && key.slot == UNWANTED {
            key.slot = spans.add_slot();
        }
    }

    fn has_room(&self, parent: Id) -> bool {
        parent != UNKNOWN
            && self.keys.len() < self.wanted + MOST_LEARNT
            && self.about[parent as usize].children < MOST_CHILDREN
    }

    fn find(&self, parent: Id, name: &str) -> Option<Id> {
        let is_it =
            |&id: &Id| self.keys[id as usize].parent == parent && self.about[id as usize].name.as_deref() == Some(name);
        self.by_name.find(self.hasher.hash_one((parent, Some(name))), is_it).copied()
    }

    fn add(&mut self, parent: Id, name: Option<&str>) -> Id {
        let id = self.keys.len() as Id;
        // No UTF-8 text holds this byte, so the key is not guessed right before it has a spelling.
        let (spelling, unused, length) = ([0xFF; WIDTH], u32::MAX << 1, 1);
        let (next, first, element, slot) = (UNKNOWN, UNKNOWN, UNKNOWN, UNWANTED);
        self.keys.push(Key { spelling, unused, length, next, first, element, parent, slot });
        self.about.push(About { name: name.map(Into::into), ..About::default() });
        self.about[parent as usize].children += 1;
        let hash =
            |&id: &Id| self.hasher.hash_one((self.keys[id as usize].parent, self.about[id as usize].name.as_deref()));
        self.by_name.insert_unique(hash(&id), id, hash);
        id
    }
}
