//! Where a value lies in its block.

use std::ops::Range;

/// A range of a block. It is empty for a missing field.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub(super) start: u32,
    /// With the top bit set, unless the value is known to be plain: a string with no escape, a number with no
    /// exponent, or a word.
    end: u32,
}

const NOT_PLAIN: u32 = 1 << 31;

impl Span {
    #[inline]
    pub(super) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 | NOT_PLAIN }
    }

    #[inline]
    pub(super) fn plain(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// The range of a value that is plain.
    #[inline]
    pub(super) fn as_plain(self) -> Option<Range<usize>> {
        (self.end.cast_signed() > 0).then_some(self.start as usize..self.end as usize)
    }

    #[inline]
    pub(super) fn is_missing(self) -> bool {
        self.end == 0
    }

    /// Itself if it starts after this place, and else missing.
    #[inline]
    pub(super) fn after(self, place: u32) -> Self {
        std::hint::select_unpredictable(self.start > place, self, Self::default())
    }

    #[inline]
    pub(super) fn of(self, text: &str) -> &str {
        &text[self.start as usize..(self.end & !NOT_PLAIN) as usize]
    }
}
