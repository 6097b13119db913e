//! The rows that a query has given, until they are taken.

use std::collections::VecDeque;

use querier_record::{Value, time};

use crate::{Estimate, Micros, Window, row_key};

/// The makings of one clip.
#[derive(Clone, Debug, Default)]
pub(crate) struct Piece {
    /// JSON Lines.
    pub(crate) records: String,
    pub(crate) estimates: Vec<Estimate>,
    pub(crate) window: Option<Window>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Output {
    /// What rows are being added to.
    pub(crate) open: Piece,
    /// Windows that have closed, the oldest first.
    closed: VecDeque<Piece>,
    closed_bytes: usize,
    /// How many windows have been labelled.
    pub(crate) windows: u64,
}

impl Output {
    /// Says that the open rows are those of the next window.
    pub(crate) fn label(&mut self, start: Micros, end: Micros) {
        let [start, end] = [start, end].map(|micros| time::timestamp(micros).to_string());
        self.windows += 1;
        self.open.window = Some(Window { number: self.windows, start, end });
    }

    /// Ends a line of a persistent query, whose key has been written.
    #[inline]
    pub(crate) fn after_key(&mut self, row: &str) {
        self.open.records.extend(["\t", row, "\n"]);
    }

    /// Says that a table no longer has a row for these values of a group, in the window with these bounds.
    pub(crate) fn tombstone<'v>(&mut self, group: impl Iterator<Item = Value<'v>>, window: Option<(Micros, Micros)>) {
        let bounds = window.into_iter().flat_map(|(start, end)| [start, end]).map(Value::Time);
        row_key::write(&mut self.open.records, Vec::from_iter(group.chain(bounds)).into_iter());
        self.after_key("");
    }

    /// Makes the open rows a clip of their own.
    pub(crate) fn close(&mut self) {
        self.closed_bytes += weight(&self.open);
        self.closed.push_back(std::mem::take(&mut self.open));
    }

    pub(crate) fn oldest(&self) -> Option<&Piece> {
        self.closed.front()
    }

    pub(crate) fn take_oldest(&mut self) -> Option<Piece> {
        self.closed.pop_front().inspect(|piece| self.closed_bytes -= weight(piece))
    }

    /// Everything, as one piece with the last window's label.
    pub(crate) fn take_all(&mut self) -> Piece {
        self.close();
        let join = |mut all: Piece, piece: Piece| {
            all.records += &piece.records;
            all.window = piece.window.or(all.window);
            for estimate in piece.estimates {
                match all.estimates.iter_mut().find(|known| known.of == estimate.of) {
                    Some(known) => known.widen(&estimate),
                    None => all.estimates.push(estimate),
                }
            }
            all
        };
        std::iter::from_fn(|| self.take_oldest()).reduce(join).unwrap_or_default()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.open.records.len() + self.closed_bytes
    }
}

fn weight(piece: &Piece) -> usize {
    piece.records.len() + size_of::<Piece>()
}
