//! The end of every chain: rows, already JSON, join the output.

use super::{Chain, Operator, Run};
use crate::error::Result;
use crate::rows::Rows;

#[derive(Clone)]
pub(crate) struct Write;

impl Operator for Write {
    fn push(&mut self, rows: &Rows<'_>, _: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let lines = (0..rows.len).map(|row| rows.columns[0].get(row).borrowed().unwrap_or("{}"));
        let bytes: usize = lines.clone().map(|line| line.len() + 1).sum();
        if run.output.bytes() + bytes > run.settings.budget.scratch() {
            return Err(run.settings.budget.exceeded());
        }
        let records = &mut run.output.open.records;
        records.reserve(bytes);
        for line in lines {
            records.push_str(line);
            records.push('\n');
        }
        Ok(())
    }
}
