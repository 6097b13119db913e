//! A join in a checkpoint. Its rows go by their arrival: the hashes of their keys differ from process to process.

use std::collections::BTreeMap;

use querier_record::{Value, codec};

use super::Join;
use super::meeting::key_hashes;
use super::reach::{LEFT, RIGHT, Reach};
use super::side::{Kept, Side};
use crate::checkpoint::{Reader, Writer, damaged};
use crate::error::Result;
use crate::operator::Run;
use crate::rows::{CHUNK, Rows};

impl Join {
    /// Writes each row that is new, changed or deleted. Which have expired follows from the watermarks.
    pub(super) fn write(&mut self, part: &mut Writer) {
        part.put(&(self.watermarks, self.arrivals));
        for side in &mut self.sides {
            let (is_afresh, rows) = side.take_changes(part.is_whole());
            part.put(&(is_afresh, rows.len()));
            for (arrival, kept) in rows {
                part.put(&(arrival, kept.map(|kept| (kept.place, kept.stamp, kept.is_settled, kept.is_late))));
                kept.into_iter().for_each(|kept| part.run(&kept.row));
            }
        }
    }

    pub(super) fn read(&mut self, parts: &mut [Reader<'_>], run: &mut Run<'_>) -> Result<()> {
        let mut sides: [BTreeMap<u64, Kept>; 2] = Default::default();
        for part in parts {
            (self.watermarks, self.arrivals) = part.take()?;
            for (side, rows) in sides.iter_mut().enumerate() {
                let width = self.plan.columns[side].len() + usize::from(self.plan.is_table[side]);
                let (is_afresh, count): (bool, usize) = part.take()?;
                if is_afresh {
                    rows.clear();
                }
                for _ in 0..count {
                    match part.take()? {
                        (arrival, Some((place, stamp, is_settled, is_late))) => {
                            let row = part.run(width)?.into();
                            rows.insert(arrival, Kept { place, stamp, arrival, is_settled, is_late, row })
                        }
                        (arrival, None) => rows.remove(&arrival),
                    };
                }
            }
        }
        [LEFT, RIGHT].into_iter().zip(sides).try_for_each(|(side, rows)| self.refill(side, rows, run))
    }

    fn refill(&mut self, side: usize, rows: BTreeMap<u64, Kept>, run: &mut Run<'_>) -> Result<()> {
        let (plan, mut filled) = (&*self.plan, Side::default());
        let reachable = plan.reach.unreachable_before(side, self.watermarks[1 - side]);
        let mut rows = rows.into_values().filter(|kept| kept.place >= reachable).peekable();
        while rows.peek().is_some() {
            let chunk: Vec<Kept> = rows.by_ref().take(CHUNK).collect();
            let columns = Rows::decode(chunk.iter().map(|kept| &*kept.row), plan.columns[side].len()).columns;
            let joined = plan.assemble([(side, columns)], chunk.iter().map(|kept| kept.stamp));
            for (hash, kept) in key_hashes(plan, side, &joined, run)?.into_iter().zip(chunk) {
                let hash = hash.ok_or_else(|| damaged("a row of a join has no key"))?;
                if let Some(Value::Text(key)) = plan.is_table[side].then(|| codec::values(&kept.row).last()).flatten() {
                    filled.note_owner(key, hash, kept.arrival);
                }
                filled.insert(hash, kept, !matches!(plan.reach, Reach::Whole));
            }
        }
        filled.all_saved();
        self.sides[side] = filled;
        Ok(())
    }
}
