//! Where a topic's reader meets those who must know just how far it has come.
//!
//! The reader holds the gate while it gives messages to its stream. So whoever holds it, and has flushed the stream,
//! finds that the queries have met exactly what the cursor covers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use pubsub_connect::{Position, Record};

use super::cursor::Cursor;
use super::stamp::{Seen, Stamp};

#[derive(Default)]
pub(in crate::backend) struct Gate {
    pub(in crate::backend) cursor: Cursor,
    /// Where queries start that are ahead of the reader, with the rows that they have seen. No load spans such a place.
    cuts: BTreeMap<Position, Seen>,
    /// Grows when the topic may have been made anew. Positions of different eras do not compare.
    era: u32,
    /// Whether a row that is published again counts again.
    pub(super) counts_repeats: bool,
}

/// Where a load begins.
#[derive(Clone, Copy)]
pub(in crate::backend) struct Mark {
    era: u32,
    position: Position,
}

/// Where a query starts on a stream whose reader may not be there yet.
pub(in crate::backend) struct Outset {
    era: u32,
    cursor: Cursor,
}

/// Messages that follow each other, and all count.
pub(super) struct Stretch {
    pub(super) range: Range<usize>,
    pub(super) mark: Option<Mark>,
    /// Whether it must begin a load.
    pub(super) is_cut: bool,
}

impl Outset {
    /// Whether the query takes a load.
    pub(in crate::backend) fn admits(&self, Mark { era, position }: Mark) -> bool {
        era != self.era || self.cursor.next_in(position.partition()) <= Some(position)
    }
}

impl Gate {
    pub(in crate::backend) fn at(cursor: Cursor) -> Self {
        Self { cursor, ..Self::default() }
    }

    /// Prepares for a query that starts at a cursor, which must have reached the gate's.
    pub(in crate::backend) fn expect(&mut self, cursor: Cursor) -> Option<Arc<Outset>> {
        let mut is_ahead = false;
        for place in cursor.places() {
            if self.cursor.next_in(place.next.partition()) == Some(place.next) {
                self.cursor.place(place.next).seen.merge(&place.seen);
            } else {
                self.cuts.entry(place.next).or_default().merge(&place.seen);
                is_ahead = true;
            }
        }
        is_ahead.then(|| Arc::new(Outset { era: self.era, cursor }))
    }

    /// How far a query with this outset has come.
    pub(in crate::backend) fn cursor_of(&self, outset: Option<&Outset>) -> Cursor {
        let mut cursor = self.cursor.clone();
        outset.filter(|outset| outset.era == self.era).into_iter().for_each(|outset| cursor.catch_up(&outset.cursor));
        cursor
    }

    /// The messages of a run that count. The run is of one partition, and in its order.
    pub(super) fn sift(&mut self, records: &[Record], run: Range<usize>) -> Vec<Stretch> {
        let (mut stretches, mut is_cut) = (Vec::<Stretch>::new(), false);
        for (index, record) in run.clone().zip(&records[run]) {
            if let Some(position) = record.position {
                is_cut |= self.pass_cuts(position);
                let stamp = Stamp::of(record).filter(|_| !self.counts_repeats);
                if stamp.is_some_and(|stamp| !self.cursor.place(position).seen.insert(stamp)) {
                    continue;
                }
            }
            match stretches.last_mut().filter(|last| last.range.end == index && !is_cut) {
                Some(last) => last.range.end += 1,
                None => stretches.push(Stretch {
                    range: index..index + 1,
                    mark: record.position.map(|position| Mark { era: self.era, position }),
                    is_cut: std::mem::take(&mut is_cut),
                }),
            }
        }
        // Whatever comes next must not join a load from before the cut.
        stretches.extend(is_cut.then_some(Stretch { range: 0..0, mark: None, is_cut }));
        stretches
    }

    /// Notes that all before a position has been given to the stream, and says whether that passed a cut.
    pub(super) fn advance(&mut self, next: Position) -> bool {
        self.cursor.place(next).next = next;
        self.pass_cuts(next)
    }

    pub(super) fn begin_era(&mut self) {
        self.era += 1;
        self.cuts.clear();
    }

    fn pass_cuts(&mut self, position: Position) -> bool {
        if self.cuts.is_empty() {
            return false;
        }
        let first = Position::from_offset(position.partition(), 0);
        let passed: Vec<_> = self.cuts.extract_if(first..=position, |_, _| true).collect();
        passed.iter().for_each(|(_, seen)| self.cursor.place(position).seen.merge(seen));
        !passed.is_empty()
    }
}
