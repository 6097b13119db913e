//! Where the rows and cells of many lines end, found 64 bytes at a time.
//!
//! That takes lines whose quotes stand only around whole cells. Then a byte is within quotes exactly if an odd number
//! of them come before it. Other lines are left to [`Rows`](super::Rows).

use wide::u8x64;

use super::rows::Dialect;

const WIDTH: usize = 64;

/// One bit for each of [`WIDTH`] bytes, the first byte's lowest.
struct Word {
    bytes: u8x64,
    feeds: u64,
    separators: u64,
    quotes: u64,
    /// From an opening quote up to the byte before its closing one.
    quoted: u64,
}

/// The ends of the cells of some rows.
pub(in crate::input) struct Marks {
    /// The place of the separator or the line feed after each cell.
    ends: Vec<u32>,
    /// For each row: how many cells, and how many lines, there are up to its end.
    rows: Vec<(usize, u32)>,
}

/// One row of [`Marks`].
pub(in crate::input) struct Row<'m> {
    pub(in crate::input) lines_before: u32,
    pub(in crate::input) start: usize,
    pub(in crate::input) ends: &'m [u32],
}

impl Dialect {
    /// How many bytes of these lines are whole rows; `None` if a quote stands within a cell.
    pub(super) fn whole_rows(self, lines: &[u8]) -> Option<usize> {
        if !self.has_quotes || memchr::memchr(b'"', lines).is_none() {
            return Some(lines.len());
        }
        // Each moves the bits on to the next byte, and keeps the last for the next word.
        let next = |bits: u64, carry: &mut u64| bits << 1 | std::mem::replace(carry, bits >> (WIDTH - 1));
        let (mut whole, mut misplaced, mut carries) = (0, 0, [1, 0, 0]);
        self.for_each_word(lines, |at, Word { bytes, feeds, separators, quotes, quoted }| {
            let (borders, returns) = (feeds | separators | quotes, equal(bytes, b'\r'));
            let after_closing = next(quotes & !quoted, &mut carries[1]);
            misplaced |= quotes & quoted & !next(borders, &mut carries[0]);
            misplaced |= after_closing & !(borders | returns);
            misplaced |= next(after_closing & returns, &mut carries[2]) & !feeds;
            if let Some(last) = (feeds & !quoted).checked_ilog2() {
                whole = at + last as usize + 1;
            }
        });
        (misplaced == 0).then_some(whole)
    }

    /// Of bytes that are [`whole_rows`](Self::whole_rows).
    pub(super) fn marks(self, bytes: &[u8]) -> Marks {
        let (mut ends, mut rows, mut lines) = (Vec::with_capacity(bytes.len() / 4), Vec::new(), 0);
        self.for_each_word(bytes, |at, Word { feeds, separators, quoted, .. }| {
            let (mut cells, mut row_ends) = ((feeds | separators) & !quoted, feeds & !quoted);
            while row_ends != 0 {
                let up_to_it = row_ends ^ (row_ends - 1);
                rows.push((
                    ends.len() + (cells & up_to_it).count_ones() as usize,
                    lines + (feeds & up_to_it).count_ones(),
                ));
                row_ends &= row_ends - 1;
            }
            lines += feeds.count_ones();
            let count = ends.len() + cells.count_ones() as usize;
            // Eight are written whether there are so many or not, which spares a branch that cannot be foreseen.
            while cells != 0 {
                ends.extend_from_slice(&[(); 8].map(|()| {
                    let end = at as u32 + cells.trailing_zeros();
                    cells &= cells.wrapping_sub(1);
                    end
                }));
            }
            ends.truncate(count);
        });
        Marks { ends, rows }
    }

    #[inline]
    fn for_each_word(self, bytes: &[u8], mut take: impl FnMut(usize, Word)) {
        let (words, rest) = bytes.as_chunks::<WIDTH>();
        // No separator is this byte.
        let mut last = [u8::MAX; WIDTH];
        last[..rest.len()].copy_from_slice(rest);
        let mut is_open = false;
        for number in 0..=words.len() {
            let bytes = u8x64::from_array(*words.get(number).unwrap_or(&last));
            let quotes = if self.has_quotes { equal(bytes, b'"') } else { 0 };
            let odd = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |odd, shift| odd ^ odd << shift);
            let quoted = if is_open { !odd } else { odd };
            is_open = quoted >> (WIDTH - 1) == 1;
            let (feeds, separators) = (equal(bytes, b'\n'), equal(bytes, self.separator));
            take(number * WIDTH, Word { bytes, feeds, separators, quotes, quoted });
        }
    }
}

impl Marks {
    pub(in crate::input) fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        let (mut start, mut before) = (0, (0, 0));
        self.rows.iter().map(move |&(cells, lines)| {
            let (cells_before, lines_before) = std::mem::replace(&mut before, (cells, lines));
            let start = std::mem::replace(&mut start, self.ends[cells - 1] as usize + 1);
            Row { lines_before, start, ends: &self.ends[cells_before..cells] }
        })
    }
}

#[inline]
fn equal(bytes: u8x64, byte: u8) -> u64 {
    bytes.simd_eq(u8x64::splat(byte)).to_bitmask()
}
