//! What a row knows of its time. It travels as the row's last columns, so every step carries it with no more ado.

use querier_record::{Column, Value};

use crate::Micros;
use crate::rows::Rows;

pub(crate) const STAMP_WIDTH: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stamp {
    /// Its record's row in the block that is being taken, if it is of that block.
    pub(crate) record: Option<u32>,
    /// The one window that it belongs to, once a join has matched it by window.
    pub(crate) window: Option<i64>,
    pub(crate) time: Option<Micros>,
    /// How far time had come for its partition before it, less the grace. What ends by then is closed to it.
    pub(crate) mark: Micros,
}

impl Stamp {
    #[inline]
    pub(crate) fn of(rows: &Rows<'_>, row: usize) -> Self {
        let columns = &rows.columns[rows.columns.len() - STAMP_WIDTH..];
        let integer =
            |column: usize| if let Value::Int(integer) = columns[column].get(row) { Some(integer) } else { None };
        let record = integer(0).map(|record| record as u32);
        Self { record, window: integer(1), time: integer(2), mark: integer(3).unwrap_or(Micros::MIN) }
    }

    pub(crate) fn values(self) -> [Value<'static>; STAMP_WIDTH] {
        [self.record.map(i64::from), self.window, self.time, Some(self.mark)]
            .map(|integer| integer.map_or(Value::Null, Value::Int))
    }

    /// Fills in what a source's head left null.
    pub(super) fn set_times<'a>(rows: &mut Rows<'a>, times: Column<'a>, marks: Column<'a>) {
        rows.columns.truncate(rows.columns.len() - 2);
        rows.columns.extend([times, marks]);
    }
}
