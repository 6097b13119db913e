//! Where each wanted field lies in each record.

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

    #[inline]
    pub(super) fn of(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }
}

/// The slot that every unwanted field is written to, which spares the scanner a branch.
pub(super) const UNWANTED: u32 = 0;

/// A table with a column, or slot, for each wanted field that has been met.
#[derive(Debug)]
pub(super) struct Spans {
    /// Slot after slot, each `rows` long.
    table: Vec<Span>,
    rows: usize,
}

impl Default for Spans {
    fn default() -> Self {
        Self { table: vec![Span::default(); 64], rows: 64 }
    }
}

impl Spans {
    pub(super) fn add_slot(&mut self) -> u32 {
        let slot = self.table.len() / self.rows;
        self.table.resize(self.table.len() + self.rows, Span::default());
        slot as u32
    }

    #[inline]
    pub(super) fn reserve_row(&mut self, row: usize) {
        if row == self.rows {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        // An odd multiple of a cache line, so that the slots of one row do not compete for one cache set.
        let rows = self.rows * 2 + 8;
        let mut table = vec![Span::default(); self.table.len() / self.rows * rows];
        for (new, old) in table.chunks_mut(rows).zip(self.table.chunks(self.rows)) {
            new[..old.len()].copy_from_slice(old);
        }
        *self = Self { table, rows };
    }

    #[inline]
    pub(super) fn set(&mut self, slot: u32, row: usize, span: Span) {
        self.table[slot as usize * self.rows + row] = span;
    }

    pub(super) fn slot(&self, slot: u32, rows: usize) -> &[Span] {
        &self.table[slot as usize * self.rows..][..rows]
    }

    /// Replaces each span of one slot by what the function makes of it and of the same row of another.
    pub(super) fn update(&mut self, slot: u32, other: u32, rows: usize, function: impl Fn(Span, Span) -> Span) {
        let ranges = [slot, other].map(|slot| slot as usize * self.rows..slot as usize * self.rows + rows);
        if let Ok([spans, others]) = self.table.get_disjoint_mut(ranges) {
            spans.iter_mut().zip(others).for_each(|(span, other)| *span = function(*span, *other));
        }
    }

    pub(super) fn clear_row(&mut self, row: usize) {
        self.table.chunks_mut(self.rows).for_each(|slot| slot[row] = Span::default());
    }

    pub(super) fn clear(&mut self, rows: usize) {
        self.table.chunks_mut(self.rows).skip(1).for_each(|slot| slot[..rows].fill(Span::default()));
    }
}
