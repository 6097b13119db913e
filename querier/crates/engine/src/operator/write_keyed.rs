//! The end of a persistent query's chain: each row joins the output after its key.

use querier_record::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{Chain, Operator, Run};
use crate::error::Result;
use crate::rows::Rows;

/// Takes rows of JSON, with more columns that depend on the kind of key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriteKeyed {
    /// There is no key.
    Unkeyed,
    /// The parts of the key follow.
    Keyed,
    /// The row's place among the [offers](Run::offers) follows, and then the parts of the key.
    Offered,
    /// The row's record in its block follows, and the key is the one that this has in its table.
    Passed,
}

impl Operator for WriteKeyed {
    fn push(&mut self, rows: &Rows<'_>, _: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let key = &rows.columns[if *self == Self::Offered { 2 } else { 1 }..];
        for row in 0..rows.len {
            let json = json_of(rows, row);
            if *self == Self::Offered {
                let offer = &mut run.offers[number_of(rows, row)];
                offer.now = xxh3_64(json.as_bytes()).max(1);
                if offer.now == offer.before {
                    continue;
                }
            }
            if *self != Self::Unkeyed {
                crate::row_key::write(&mut run.output.open.records, key.iter().map(|column| column.get(row)));
            }
            run.output.after_key(json);
        }
        weigh(run)
    }

    fn change(&mut self, _: usize, keys: &[&str], rows: &Rows<'_>, _: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let mut passed = (0..rows.len).peekable();
        for (record, key) in keys.iter().enumerate() {
            let row = passed.next_if(|&row| number_of(rows, row) == record);
            run.output.open.records.push_str(key);
            run.output.after_key(row.map_or("", |row| json_of(rows, row)));
        }
        weigh(run)
    }
}

fn json_of<'a>(rows: &Rows<'a>, row: usize) -> &'a str {
    rows.columns[0].get(row).borrowed().unwrap_or("{}")
}

fn number_of(rows: &Rows<'_>, row: usize) -> usize {
    if let Value::Int(number) = rows.columns[1].get(row) { number as usize } else { 0 }
}

fn weigh(run: &Run<'_>) -> Result<()> {
    let budget = &run.settings.budget;
    if run.output.bytes() > budget.scratch() { Err(budget.exceeded()) } else { Ok(()) }
}
