//! The keys that the scanner wants or has met, and which tends to follow which.
//!
//! Each key remembers the bytes it was last spelt with, colon and spaces included, and the key that came next.
//! Where that guess holds, a key is checked and identified by one comparison. A wrong guess costs a look-up,
//! and never changes the result.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};

use super::simd::{Chunk, Simd, WIDTH};
use super::span::Span;
use super::text::Text;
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
    spelling: Chunk,
    /// A bit for each byte of `spelling` that is past its end.
    unused: u32,
    pub(super) length: u32,
    /// The guess at the next key in its object.
    pub(super) next: Id,
    /// The guess at the first key in its value.
    pub(super) first: Id,
    /// The nameless key of its value's elements.
    element: Id,
    pub(super) parent: Id,
    /// Where its value was last seen in this block.
    pub(super) value: Span,
}

impl Key {
    #[inline(always)]
    pub(super) fn is_at(&self, simd: impl Simd, text: Text<'_>, at: usize) -> bool {
        simd.equal(text.chunk(at), &self.spelling) | self.unused == u32::MAX
    }
}

/// Where a wanted key's value is in each record of the block.
#[derive(Debug)]
struct Column {
    key: Id,
    spans: Vec<Span>,
}

#[derive(Debug, Default)]
struct About {
    name: Option<Box<str>>,
    children: u32,
    wanted: bool,
    met: bool,
    /// Its place among the columns, once it is wanted and met.
    column: Option<usize>,
}

#[derive(Debug)]
pub(super) struct Keys {
    pub(super) keys: Vec<Key>,
    /// The key last met with each cheap hash: a second guess, for keys that come in any order.
    pub(super) recent: Box<[Id; RECENT]>,
    about: Vec<About>,
    /// A key's column comes after its parent's.
    columns: Vec<Column>,
    rows: usize,
    by_name: HashTable<Id>,
    hasher: RandomState,
    paths: HashMap<Path, Id, RandomState>,
    /// Each path's key, with a key that spells that path with dots, in order of preference.
    dotted: Vec<(Id, Id)>,
    /// The wanted keys are the first this many.
    wanted: usize,
}

impl Keys {
    pub(super) fn new<'p>(paths: impl IntoIterator<Item = &'p Path>) -> Self {
        let mut keys = Self {
            keys: Vec::new(),
            recent: Box::new([UNKNOWN; RECENT]),
            about: Vec::new(),
            columns: Vec::new(),
            rows: 0,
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

    /// Where in `recent` a key belongs, given its length up to its closing quote, and its bytes.
    #[inline]
    pub(super) fn recent_place(parent: Id, bytes: &Chunk, length: usize) -> usize {
        let word = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap_or_default());
        // The first and the last eight bytes, quotes included; of a short key, all its bytes.
        let beyond = 8 * (8 - length.min(8)) as u32;
        let ends =
            word(0).unbounded_shl(beyond) ^ word(length.clamp(8, WIDTH) - 8).unbounded_shl(beyond).rotate_left(29);
        ((ends ^ u64::from(parent)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - RECENT.ilog2())) as usize
    }

    /// The key with this name, which is learnt if there is room.
    pub(super) fn meet(&mut self, parent: Id, name: &str, spelling: Option<&[u8]>) -> Id {
        let id = match self.find(parent, name) {
            Some(id) => id,
            None if self.has_room(parent) && name.len() <= LONGEST_NAME => self.add(parent, Some(name)),
            None => return UNKNOWN,
        };
        self.about[id as usize].met = true;
        self.column(id);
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

    pub(super) fn start_block(&mut self) {
        self.rows = 0;
        for column in &mut self.columns {
            column.spans.clear();
            self.keys[column.key as usize].value = Span::default();
        }
    }

    /// Adds a row to the columns: the values that were seen since this record started.
    #[inline(always)]
    pub(super) fn keep_record(&mut self, start: usize) {
        self.rows += 1;
        for column in &mut self.columns {
            column.spans.push(self.keys[column.key as usize].value.after(start as u32));
        }
    }

    /// From this row on, drops the values that a repeated key overruled, and falls back on dotted keys.
    pub(super) fn finish_rows(&mut self, first: usize) {
        for column in 0..self.columns.len() {
            if let Some(parent) = self.about[self.keys[self.columns[column].key as usize].parent as usize].column {
                self.update(column, parent, first, |span, parent| {
                    span.after(parent.start.wrapping_sub(parent.is_missing().into()))
                });
            }
        }
        for pair in 0..self.dotted.len() {
            let (id, other) = self.dotted[pair];
            if let Some(other) = self.about[other as usize].column
                && let Some(column) = self.column(id)
            {
                self.update(column, other, first, |span, other| if span.is_missing() { other } else { span });
            }
        }
    }

    /// Where a path's value is in each record, if it is wanted. There are no spans if it was never met.
    pub(super) fn spans(&self, path: &Path) -> Option<&[Span]> {
        let column = self.about[*self.paths.get(path)? as usize].column;
        Some(column.map_or(&[], |column| &self.columns[column].spans))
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

    /// The column of a wanted key, which is made if it has none.
    fn column(&mut self, id: Id) -> Option<usize> {
        let About { wanted, column, .. } = self.about[id as usize];
        if wanted && column.is_none() {
            self.column(self.keys[id as usize].parent);
            self.about[id as usize].column = Some(self.columns.len());
            self.columns.push(Column { key: id, spans: vec![Span::default(); self.rows] });
        }
        self.about[id as usize].column
    }

    /// Replaces one column's spans from a row on by what the function makes of it and of the same row of another.
    fn update(&mut self, column: usize, other: usize, first: usize, function: impl Fn(Span, Span) -> Span) {
        if let Ok([column, other]) = self.columns.get_disjoint_mut([column, other]) {
            let pairs = column.spans[first..].iter_mut().zip(&other.spans[first..]);
            pairs.for_each(|(span, other)| *span = function(*span, *other));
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
        let (next, first, element, value) = (UNKNOWN, UNKNOWN, UNKNOWN, Span::default());
        self.keys.push(Key { spelling, unused, length, next, first, element, parent, value });
        self.about.push(About { name: name.map(Into::into), ..About::default() });
        self.about[parent as usize].children += 1;
        let hash =
            |&id: &Id| self.hasher.hash_one((self.keys[id as usize].parent, self.about[id as usize].name.as_deref()));
        self.by_name.insert_unique(hash(&id), id, hash);
        id
    }
}
