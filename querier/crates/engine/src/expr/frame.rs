//! What an expression reads, and where it leaves its by-products.

use std::cell::{Cell, RefCell};

use foldhash::{HashMap, HashSet};
use querier_record::{Arena, Batch, Column, Value};
use querier_sql::{Pseudo, Span};

use super::Identity;
use crate::error::Result;
use crate::notice::{Fault, Faults, Outcome};
use crate::{Micros, Settings};

/// What came with the lines of a block.
pub trait Origin {
    /// The partition of the stream that they came from, if the host tells of its [`Progress`](crate::Progress).
    fn partition(&self) -> Option<u32>;

    /// A pseudo-column's value for a line, from 0; null where there is none.
    fn pseudo<'a>(&'a self, column: Pseudo, line: usize, arena: &'a Arena) -> Value<'a>;

    /// For a line of a [table](crate::host::table): its key as JSON, and whether it deletes the row with that key.
    fn change(&self, _line: usize) -> Option<(&str, bool)> {
        None
    }
}

/// Lines that came with nothing.
impl Origin for () {
    fn partition(&self) -> Option<u32> {
        None
    }

    fn pseudo<'a>(&'a self, _: Pseudo, _: usize, _: &'a Arena) -> Value<'a> {
        Value::Null
    }
}

/// The expressions that more than one query has.
pub(crate) type Shared = HashSet<Identity>;

/// A scanned block, and the columns that its queries have computed so far.
pub(crate) struct Scanned<'a> {
    pub(crate) batch: Batch<'a>,
    pub(crate) origin: &'a dyn Origin,
    pub(crate) shared: &'a Shared,
    pub(super) computed: RefCell<HashMap<Identity, Computed<'a>>>,
}

pub(super) enum Computed<'a> {
    /// Only for some rows at a time: this many so far.
    Partly(usize),
    Whole(Column<'a>),
    /// It gives a notice for some row, so each query must find out for its own rows.
    Unshareable,
}

impl<'a> Scanned<'a> {
    pub(crate) fn new(batch: Batch<'a>, origin: &'a dyn Origin, shared: &'a Shared) -> Self {
        Self { batch, origin, shared, computed: RefCell::default() }
    }
}

/// Rows to evaluate expressions on: the records of a block, columns made on the way, or both.
pub(crate) struct Frame<'f, 'a> {
    pub(crate) scanned: Option<&'f Scanned<'a>>,
    /// The record of each row, once rows and records are no longer one to one.
    pub(crate) records: Option<Vec<u32>>,
    pub(crate) variables: Vec<Column<'a>>,
}

impl<'f, 'a> Frame<'f, 'a> {
    pub(crate) fn of_records(scanned: &'f Scanned<'a>) -> Self {
        Self { scanned: Some(scanned), records: None, variables: Vec::new() }
    }

    pub(crate) fn of_columns(variables: Vec<Column<'a>>) -> Self {
        Self { scanned: None, records: None, variables }
    }

    /// A frame of these rows, in this order.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let record = |&row: &u32| self.record(row as usize) as u32;
        Self {
            scanned: self.scanned,
            records: self.scanned.map(|_| rows.iter().map(record).collect()),
            variables: self.variables.iter().map(|column| column.take(rows)).collect(),
        }
    }

    #[inline]
    pub(crate) fn record(&self, row: usize) -> usize {
        self.records.as_ref().map_or(row, |records| records[row] as usize)
    }
}

/// Some rows of a frame. A column computed for them has one value for each, in that order.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Selection<'s> {
    /// Every one of this many.
    All(usize),
    Some(&'s [u32]),
}

impl Selection<'_> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::All(len) => len,
            Self::Some(rows) => rows.len(),
        }
    }

    /// The row at a place in the selection.
    #[inline]
    pub(crate) fn row(self, place: usize) -> u32 {
        match self {
            Self::All(_) => place as u32,
            Self::Some(rows) => rows[place],
        }
    }

    #[inline]
    pub(crate) fn rows(self) -> impl ExactSizeIterator<Item = u32> + Clone {
        (0..self.len()).map(move |place| self.row(place))
    }

    /// The rows at the places that pass the test.
    #[inline]
    pub(crate) fn keep(self, mut test: impl FnMut(usize) -> bool) -> Vec<u32> {
        // Every row is written, and kept by moving on: there is no branch to mispredict.
        let (mut kept, mut count) = (Vec::from_iter(self.rows()), 0);
        for place in 0..kept.len() {
            kept[count] = kept[place];
            count += usize::from(test(place));
        }
        kept.truncate(count);
        kept
    }

    #[inline]
    pub(crate) fn of<'a>(self, column: &Column<'a>) -> Column<'a> {
        match self {
            Self::All(_) => column.clone(),
            Self::Some(rows) => column.take(rows),
        }
    }
}

/// One query's surroundings while it evaluates some rows.
pub(crate) struct Scope<'a> {
    pub(crate) arena: &'a Arena,
    pub(crate) settings: &'a Settings,
    pub(crate) now: Micros,
    /// The bounds of the event-time window whose rows these are.
    pub(crate) window: (Micros, Micros),
    faults: Faults,
    /// The bytes set aside so far; `usize::MAX` once too many were asked for.
    reserved: Cell<usize>,
}

impl<'a> Scope<'a> {
    #[inline]
    pub(crate) fn new(arena: &'a Arena, settings: &'a Settings, now: Micros) -> Self {
        Self { arena, settings, now, window: (0, 0), faults: Faults::default(), reserved: Cell::new(0) }
    }

    /// A scope that has room for only this many bytes.
    pub(crate) fn frugal(self, bytes: usize) -> Self {
        Self { reserved: Cell::new(self.settings.budget.block_scratch() - bytes), ..self }
    }

    /// Asks for memory before it is used.
    #[inline]
    pub(crate) fn reserve(&self, bytes: usize) -> Outcome<'a, ()> {
        // The second bound keeps the length of any one value within 32 bits.
        let total = self.reserved.get().saturating_add(bytes);
        let fits = total <= self.settings.budget.block_scratch() && bytes < 1 << 31;
        self.reserved.set(if fits { total } else { usize::MAX });
        if fits { Ok(()) } else { Err(Fault::Memory) }
    }

    /// Asks for memory that is given back before the row is done.
    #[inline]
    pub(crate) fn has_room(&self, bytes: usize) -> Outcome<'a, ()> {
        self.reserve(bytes).map(|()| self.reserved.set(self.reserved.get() - bytes))
    }

    /// A copy of the text that lasts as long as the rows.
    #[inline]
    pub(crate) fn keep(&self, text: &str) -> Outcome<'a, &'a str> {
        self.reserve(text.len())?;
        Ok(self.arena.alloc_str(text))
    }

    /// The value, or null with the fault noted.
    #[inline]
    pub(crate) fn settle<T: Default>(&self, outcome: Outcome<'_, T>, span: Span) -> T {
        match outcome {
            Ok(value) => value,
            Err(Fault::Null) => T::default(),
            Err(fault) => {
                self.note(&fault, span);
                T::default()
            }
        }
    }

    #[cold]
    fn note(&self, fault: &Fault<'_>, span: Span) {
        match fault {
            Fault::Memory => self.reserved.set(usize::MAX),
            _ => self.faults.note(span, fault),
        }
    }

    /// Whether nothing has gone wrong.
    pub(crate) fn is_clean(&self) -> bool {
        self.faults.is_empty() && self.reserved.get() != usize::MAX
    }

    /// The faults to give notice of, unless the memory ran out.
    #[inline]
    pub(crate) fn finish(self) -> Result<Faults> {
        if self.reserved.get() == usize::MAX { Err(self.settings.budget.block_exceeded()) } else { Ok(self.faults) }
    }
}
