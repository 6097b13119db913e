//! One `JOIN`: each row meets what the other side has kept, and is then kept for what that side may still bring.
//!
//! Every source of a level gives rows of one layout: the source's number, the fields of all the sources, and the
//! stamp. A row has values only for its own source, and a join fills in its partner's.

mod checkpoint;
mod meeting;
mod reach;
mod side;

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use querier_record::{Column, Value, codec};

use meeting::{Meeting, Probe};
pub(crate) use reach::Reach;
use reach::{LEFT, RIGHT};
use side::{Kept, Side};

use super::{Chain, Operator, Run};
use crate::Micros;
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::event::{STAMP_WIDTH, Stamp};
use crate::expr::Expr;
use crate::rows::{CHUNK, Rows};

/// What a join is. Each pair is for the left side and the right.
pub(crate) struct JoinPlan {
    /// The number of the source on the right. Those before it are the left, and those after it pass by.
    pub(crate) source: usize,
    pub(crate) width: usize,
    pub(crate) columns: [Range<usize>; 2],
    /// The two sides of each equality in the condition. They only find candidates: the condition decides.
    pub(crate) keys: [Vec<Expr>; 2],
    pub(crate) condition: Expr,
    pub(crate) reach: Reach,
    /// Whether a side's unmatched rows are given.
    pub(crate) is_outer: [bool; 2],
    pub(crate) is_lookup: [bool; 2],
    /// Whether a side is a table that changes. Each of its kept rows then ends in its key in that table.
    pub(crate) is_table: [bool; 2],
}

#[derive(Clone)]
pub(crate) struct Join {
    plan: Arc<JoinPlan>,
    sides: [Side; 2],
    watermarks: [Micros; 2],
    arrivals: u64,
}

impl Join {
    pub(crate) fn new(plan: JoinPlan) -> Self {
        Self { plan: Arc::new(plan), sides: Default::default(), watermarks: [Micros::MIN; 2], arrivals: 0 }
    }

    fn take(&mut self, side: usize, rows: &Rows<'_>, next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let other = 1 - side;
        let mut meeting = Meeting::new(&self.plan, side, rows, run)?;
        meeting.meet(&self.sides[other], self.watermarks[other], next, run)?;
        let probes = meeting.conclude(&mut self.sides[other], run);
        self.keep(side, rows, probes, &[], run)
    }

    /// Puts the rows of a table's records in the place of those that their keys had. It gives nothing.
    fn replace(&mut self, side: usize, keys: &[&str], rows: &Rows<'_>, run: &mut Run<'_>) -> Result<()> {
        keys.iter().for_each(|key| self.sides[side].delete(key));
        if rows.len == 0 {
            return Ok(());
        }
        let last: HashMap<&str, i64> = keys.iter().copied().zip(0..).collect();
        let mut probes = Meeting::new(&self.plan, side, rows, run)?.conclude(&mut self.sides[1 - side], run);
        probes.retain(|probe| last[keys[probe.stamp.record as usize]] == probe.stamp.record);
        self.keep(side, rows, probes, keys, run)
    }

    /// Keeps the rows that the other side may still reach. A table's come with the key of each record.
    fn keep(&mut self, side: usize, rows: &Rows<'_>, probes: Vec<Probe>, owners: &[&str], run: &Run<'_>) -> Result<()> {
        let (plan, watermark) = (&*self.plan, self.watermarks[1 - side]);
        let closed = plan.reach.closed_before(side, watermark);
        let reachable = plan.reach.unreachable_before(side, watermark);
        let mut bytes = Vec::new();
        for Probe { row, place, stamp, key, is_matched, is_late } in probes {
            let Some(key) = key.filter(|_| place >= reachable) else { continue };
            bytes.clear();
            for column in &rows.columns[plan.columns[side].clone()] {
                codec::encode(&mut bytes, column.get(row as usize));
            }
            self.arrivals += 1;
            if let Some(owner) = owners.get(stamp.record as usize) {
                codec::encode(&mut bytes, Value::Text(owner));
                self.sides[side].note_owner(owner, key, self.arrivals);
            }
            let is_settled = is_matched || !plan.is_outer[side] || place < closed;
            let kept = Kept { place, stamp, arrival: self.arrivals, is_settled, is_late, row: bytes[..].into() };
            self.sides[side].insert(key, kept, !matches!(plan.reach, Reach::Whole));
            if self.sides[side].bytes() > run.settings.budget.limit() {
                return Err(run.settings.budget.exceeded());
            }
        }
        Ok(())
    }

    /// Gives the kept rows of a side, before a place, that nothing has matched.
    fn give_unmatched(&mut self, side: usize, before: i64, next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let plan = &*self.plan;
        self.sides[side].settle_before(before).chunks(CHUNK).try_for_each(|chunk| {
            let kept = Rows::decode(chunk.iter().map(|kept| &*kept.row), plan.columns[side].len()).columns;
            let stamps = chunk.iter().map(|kept| plan.stamp(side, kept.place, kept.stamp, None));
            next.push(&plan.assemble([(side, kept)], stamps), run)
        })
    }
}

impl JoinPlan {
    /// Through a lookup, a row keeps the stamp that it had.
    #[inline]
    fn stamp(&self, side: usize, place: i64, own: Stamp, partner: Option<Stamp>) -> Stamp {
        match self.reach {
            Reach::Whole if self.is_lookup[side] => partner.unwrap_or(own),
            Reach::Whole => own,
            _ => self.reach.stamp(place, own, partner),
        }
    }

    /// Rows of the level's layout, from the columns of one side or both.
    fn assemble<'a>(
        &self,
        sides: impl IntoIterator<Item = (usize, Vec<Column<'a>>)>,
        stamps: impl ExactSizeIterator<Item = Stamp>,
    ) -> Rows<'a> {
        let mut columns = vec![Column::constant(Value::Missing); self.width - STAMP_WIDTH];
        columns[0] = Column::constant(Value::Int(self.source as i64));
        for (side, filled) in sides {
            columns.splice(self.columns[side].clone(), filled);
        }
        let stamps: Vec<Stamp> = stamps.collect();
        columns.extend(Stamp::columns(&stamps));
        Rows::new(stamps.len(), columns)
    }
}

impl Operator for Join {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let right = Value::Int(self.plan.source as i64);
        let order = |row: usize| rows.columns[0].get(row).order(right);
        let is_of_one_source = rows.columns[0].as_constant().is_some();
        let mut start = 0;
        while start < rows.len {
            let mut rest = if is_of_one_source { 0..0 } else { start..rows.len };
            let end = rest.find(|&row| order(row) != order(start)).unwrap_or(rows.len);
            let sliced = (end - start < rows.len).then(|| rows.slice(start..end));
            let stretch = sliced.as_ref().unwrap_or(rows);
            match order(start) {
                Ordering::Less => self.take(LEFT, stretch, &mut next, run),
                Ordering::Equal => self.take(RIGHT, stretch, &mut next, run),
                Ordering::Greater => next.push(stretch, run),
            }?;
            start = end;
        }
        Ok(())
    }

    fn change(
        &mut self,
        source: usize,
        keys: &[&str],
        rows: &Rows<'_>,
        mut next: Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        match source.cmp(&self.plan.source) {
            Ordering::Less => self.replace(LEFT, keys, rows, run),
            Ordering::Equal => self.replace(RIGHT, keys, rows, run),
            Ordering::Greater => next.change(source, keys, rows, run),
        }
    }

    fn watermark(&mut self, watermarks: &mut [Micros], mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.watermarks = [watermarks[0], watermarks[self.plan.source]];
        for side in [LEFT, RIGHT] {
            let other = self.watermarks[1 - side];
            self.give_unmatched(side, self.plan.reach.closed_before(side, other), &mut next, run)?;
            self.sides[side].drop_before(self.plan.reach.unreachable_before(side, other));
        }
        watermarks[0] = self.plan.reach.watermark(self.watermarks);
        next.watermark(watermarks, run)
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        for side in [LEFT, RIGHT] {
            self.give_unmatched(side, i64::MAX, &mut next, run)?;
            match (self.plan.is_lookup[side], self.plan.is_outer[side]) {
                (false, _) => self.sides[side] = Side::default(),
                (true, true) => self.sides[side].unsettle(),
                (true, false) => {}
            }
        }
        next.flush(run)
    }

    fn bytes(&self) -> usize {
        self.sides.iter().map(Side::bytes).sum()
    }

    fn checkpoint(&mut self, part: &mut Writer) {
        self.write(part);
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], run: &mut Run<'_>) -> Result<()> {
        self.read(parts, run)
    }
}
