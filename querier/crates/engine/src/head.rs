//! One source's share of the work on a block: the half of a query that needs no state.

use querier_record::{Arena, Value};

use crate::error::{Error, Result};
use crate::event::Arrival;
use crate::expr::{Frame, Scanned, Scope, Selection};
use crate::notice::Faults;
use crate::operator::culprits;
use crate::{Micros, Plan};

impl Plan {
    /// What a source's head makes of the selected records of a block, from the step with this index on.
    #[inline]
    pub(crate) fn prepare<'a>(
        &'a self,
        number: usize,
        scanned: &Scanned<'a>,
        (first_step, selected): (usize, Selection<'_>),
        arena: &'a Arena,
        now: Micros,
    ) -> Result<(Arrival<'a>, Faults)> {
        let (source, all) = (&self.sources[number], Selection::All(scanned.batch.len()));
        let changes = source.is_table.then(|| self.changes(scanned)).transpose()?;
        let selected = changes.as_ref().map_or(selected, |(_, live)| Selection::Some(live));
        let apply = |rows: Selection<'_>, scope: &Scope<'a>| {
            source.head.apply(first_step, Frame::of_records(scanned), rows, scope)
        };
        let scope = Scope::new(arena, &self.settings, now);
        let rows = apply(selected, &scope);
        let times = source.time.as_ref().map_or_else(Vec::new, |time| {
            let column = time.eval(&Frame::of_records(scanned), all, &scope);
            (0..all.len()).map(|row| if let Value::Time(time) = column.get(row) { Some(time) } else { None }).collect()
        });
        let (faults, mut failed) = (scope.finish()?, Vec::new());
        if self.persistent.is_some() && !faults.is_empty() {
            failed = culprits(selected, &self.text, |some| {
                let scope = Scope::new(arena, &self.settings, now);
                apply(Selection::Some(some), &scope);
                scope.finish().unwrap_or_default()
            });
        }
        let (keys, partition) = (changes.map(|(keys, _)| keys).unwrap_or_default(), scanned.origin.partition());
        Ok((Arrival { source: number, partition, rows, times, keys, failed }, faults))
    }

    /// Of a block of a table: the key of each record if deletions count, and the records that are not deletions.
    fn changes<'a>(&self, scanned: &Scanned<'a>) -> Result<(Vec<&'a str>, Vec<u32>)> {
        let (batch, origin) = (scanned.batch, scanned.origin);
        let changes = (0..batch.len()).map(|row| origin.change(batch.line(row))).collect::<Option<Vec<_>>>();
        let changes = changes.ok_or_else(|| Error::Setting("a row of a table came with no key".into()))?;
        let live = Selection::All(changes.len()).keep(|row| !changes[row].1);
        let deletions_count = self.persistent.is_some() || !self.is_plain();
        Ok((changes.iter().filter(|_| deletions_count).map(|&(key, _)| key).collect(), live))
    }
}
