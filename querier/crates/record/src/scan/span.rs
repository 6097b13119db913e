//! Where a value lies in its block.

/// A range of a block. It is empty for a missing field.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Span {
    #[inline]
    pub(super) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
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
        &text[self.start as usize..self.end as usize]
    }
}
