//! What a row knows of its time. It travels as the row's last columns, so every step carries it with no more ado.

use querier_record::{Column, Value};
use serde::{Deserialize, Serialize};

use crate::Micros;
use crate::rows::Rows;

pub(crate) const STAMP_WIDTH: usize = 4;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// Its record's number among those of the query. A source's head gives the record's row in its block.
    pub(crate) record: i64,
    /// The one window that it belongs to, once a join has matched it by window.
    pub(crate) window: Option<i64>,
    pub(crate) time: Option<Micros>,
    /// How far time had come for its partition before it, less the grace. What ends by then is closed to it.
    pub(crate) mark: Micros,
}

impl Stamp {
    #[inline(always)]
    pub(crate) fn of(rows: &Rows<'_>, row: usize) -> Self {
        let columns = &rows.columns[rows.columns.len() - STAMP_WIDTH..];
        let integer =
            |column: usize| if let Value::Int(integer) = columns[column].get(row) { Some(integer) } else { None };
        let record = integer(0).unwrap_or_default();
        Self { record, window: integer(1), time: integer(2), mark: integer(3).unwrap_or(Micros::MIN) }
    }

    pub(crate) fn columns(stamps: &[Self]) -> [Column<'static>; STAMP_WIDTH] {
        fn column(stamps: &[Stamp], part: impl Fn(&Stamp) -> Option<i64>) -> Column<'static> {
            let value = |stamp| part(stamp).map_or(Value::Null, Value::Int);
            match stamps {
                [first, rest @ ..] if rest.iter().all(|stamp| part(stamp) == part(first)) => {
                    Column::constant(value(first))
                }
                _ => stamps.iter().map(value).collect(),
            }
        }
        [
            column(stamps, |stamp| Some(stamp.record)),
            column(stamps, |stamp| stamp.window),
            column(stamps, |stamp| stamp.time),
            column(stamps, |stamp| Some(stamp.mark)),
        ]
    }

    /// Completes the stamps that a source's head gave, from the times and marks of the block's records.
    pub(super) fn complete(rows: &mut Rows<'_>, first_record: i64, times: &[Option<Micros>], marks: &[Micros]) {
        let in_block: Vec<usize> = (0..rows.len).map(|row| Self::of(rows, row).record as usize).collect();
        let records = in_block.iter().map(|&record| Value::Int(first_record + record as i64)).collect();
        let times = in_block.iter().map(|&record| times[record].map_or(Value::Null, Value::Int)).collect();
        let marks = in_block.iter().map(|&record| Value::Int(marks[record])).collect();
        rows.columns.truncate(rows.columns.len() - STAMP_WIDTH);
        rows.columns.extend([records, Column::constant(Value::Null), times, marks]);
    }
}
