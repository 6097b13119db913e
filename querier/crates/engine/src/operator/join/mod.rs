//! One `JOIN`: each row meets what the other side has kept, and is then kept for what that side may still bring.
//!
//! Every source of a level gives rows of one layout: the source's number, the fields of all the sources, and the
//! stamp. A row has values only for its own source, and a join fills in its partner's.

mod reach;
mod side;

use std::ops::Range;
use std::sync::Arc;

use querier_record::{Arena, Column, Value, codec, time};

pub(crate) use reach::Reach;
use reach::{LEFT, RIGHT};
use side::{Kept, Side};

use super::{Chain, Operator, Run};
use crate::Micros;
use crate::error::Result;
use crate::event::{STAMP_WIDTH, Stamp};
use crate::expr::set::equality_hash;
use crate::expr::{Expr, Frame, Selection};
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
}

#[derive(Clone)]
pub(crate) struct Join {
    plan: Arc<JoinPlan>,
    sides: [Side; 2],
    watermarks: [Micros; 2],
    arrivals: u64,
}

/// A row that has come, at one of its places.
struct Probe {
    row: u32,
    place: i64,
    stamp: Stamp,
    /// `None` if a key is null, which matches nothing.
    key: Option<u64>,
    is_matched: bool,
}

/// A row to give: a probe by its number with the kept row that it may match, or else unmatched.
type Pair<'k> = (usize, Option<(&'k Kept, usize)>);

impl Join {
    pub(crate) fn new(plan: JoinPlan) -> Self {
        Self { plan: Arc::new(plan), sides: Default::default(), watermarks: [Micros::MIN; 2], arrivals: 0 }
    }

    fn take(&mut self, side: usize, rows: &Rows<'_>, next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let (plan, other) = (&*self.plan, 1 - side);
        let mut probes = plan.probes(side, rows, run)?;
        let closed = plan.reach.closed_before(side, self.watermarks[other]);
        let mut matched = Vec::new();
        let mut pairs: Vec<Pair<'_>> = Vec::new();
        for number in 0..probes.len() {
            let Probe { key, place, .. } = probes[number];
            let found = key.and_then(|key| self.sides[other].find(key, plan.reach.partners(side, place)));
            let candidates =
                found.into_iter().flat_map(|(kept, range)| range.map(move |index| Some((&kept[index], index))));
            // A row that nothing more can match is given now, in its turn, if nothing has matched it.
            let unmatched = (plan.is_outer[side] && (key.is_none() || place < closed)).then_some(None);
            for partner in candidates.chain(unmatched) {
                pairs.push((number, partner));
                if pairs.len() == CHUNK {
                    plan.give(side, rows, &mut probes, &std::mem::take(&mut pairs), &mut matched, next, run)?;
                }
            }
        }
        plan.give(side, rows, &mut probes, &pairs, &mut matched, next, run)?;
        matched.into_iter().for_each(|(key, index)| self.sides[other].settle(key, index));

        let reachable = plan.reach.unreachable_before(side, self.watermarks[other]);
        let mut bytes = Vec::new();
        for Probe { row, place, stamp, key, is_matched } in probes.into_iter().filter(|probe| probe.place >= reachable)
        {
            let Some(key) = key else { continue };
            bytes.clear();
            rows.columns[plan.columns[side].clone()]
                .iter()
                .for_each(|column| codec::encode(&mut bytes, column.get(row as usize)));
            self.arrivals += 1;
            let (is_settled, stamp) =
                (is_matched || !plan.is_outer[side] || place < closed, Stamp { record: None, ..stamp });
            let kept = Kept { place, stamp, arrival: self.arrivals, is_settled, row: bytes[..].into() };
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
    fn probes(&self, side: usize, rows: &Rows<'_>, run: &mut Run<'_>) -> Result<Vec<Probe>> {
        let (arena, frame) = (Arena::new(), Frame::of_columns(rows.columns.iter().map(Column::view).collect()));
        let evaluate = |scope: &_, _: &mut _| {
            self.keys[side].iter().map(|key| key.eval(&frame, Selection::All(rows.len), scope)).collect()
        };
        let keys: Vec<Column<'_>> = run.scoped(&arena, evaluate)?;
        let hash = |value| match value {
            Value::Null | Value::Missing => None,
            // Text that spells a time equals that timestamp.
            Value::Text(text) => Some(equality_hash(time::parse(text, &run.settings.zone).map_or(value, Value::Time))),
            _ => Some(equality_hash(value)),
        };
        let (mut probes, mut late) = (Vec::with_capacity(rows.len), Vec::new());
        for row in 0..rows.len {
            let stamp = Stamp::of(rows, row);
            let (places, is_late) = self.reach.places(side, stamp);
            late.extend(is_late.then_some(stamp.record));
            if (probes.len() + places.size_hint().0).saturating_mul(size_of::<Probe>()) > run.settings.budget.scratch()
            {
                return Err(run.settings.budget.exceeded());
            }
            let key = keys.iter().try_fold(0_u64, |key, column| Some(key.rotate_left(23) ^ hash(column.get(row))?));
            probes.extend(places.map(|place| Probe { row: row as u32, place, stamp, key, is_matched: false }));
        }
        run.late.extend(late);
        Ok(probes)
    }

    /// Gives the pairs that meet the condition, and notes the kept rows that they match.
    #[expect(clippy::too_many_arguments)]
    fn give(
        &self,
        side: usize,
        rows: &Rows<'_>,
        probes: &mut [Probe],
        pairs: &[Pair<'_>],
        matched: &mut Vec<(u64, usize)>,
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        let (other, arena) = (1 - side, Arena::new());
        let taken: Vec<u32> = pairs.iter().map(|&(probe, _)| probes[probe].row).collect();
        let own = rows.columns[self.columns[side].clone()].iter().map(|column| column.take(&taken)).collect();
        let partners = pairs.iter().map(|(_, partner)| partner.map_or(&[][..], |(kept, _)| &kept.row));
        let stamps = pairs.iter().map(|&(probe, partner)| {
            self.stamp(side, probes[probe].place, probes[probe].stamp, partner.map(|(kept, _)| kept.stamp))
        });
        let joined =
            self.assemble([(side, own), (other, Rows::decode(partners, self.columns[other].len()).columns)], stamps);

        let frame = Frame::of_columns(joined.columns.iter().map(Column::view).collect());
        let candidates = Selection::All(pairs.len()).keep(|pair| pairs[pair].1.is_some());
        let passed =
            run.scoped(&arena, |scope, _| self.condition.select(&frame, Selection::Some(&candidates), scope))?;
        let mut passed = passed.into_iter().peekable();
        let given = Selection::All(pairs.len()).keep(|pair| {
            let (probe, partner) = (&mut probes[pairs[pair].0], pairs[pair].1);
            let Some((kept, index)) = partner else { return !probe.is_matched };
            if passed.next_if_eq(&(pair as u32)).is_none() {
                return false;
            }
            // An outer row may already have been given as unmatched, if its partner's partition had passed it.
            let is_too_late = |side: usize, place, partner: Stamp| {
                self.is_outer[side] && place < self.reach.closed_before(side, partner.mark)
            };
            if is_too_late(other, kept.place, probe.stamp) || is_too_late(side, probe.place, kept.stamp) {
                run.late.push(probe.stamp.record.filter(|_| probe.stamp.mark > kept.stamp.mark));
                return false;
            }
            probe.is_matched = true;
            matched.extend(probe.key.filter(|_| !kept.is_settled).map(|key| (key, index)));
            true
        });
        if given.len() == joined.len { next.push(&joined, run) } else { next.push(&joined.take(&given), run) }
    }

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
        let stamps: Vec<_> = stamps.map(Stamp::values).collect();
        columns.extend((0..STAMP_WIDTH).map(|column| stamps.iter().map(|stamp| stamp[column]).collect::<Column<'a>>()));
        Rows::new(stamps.len(), columns)
    }
}

impl Operator for Join {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let right = Value::Int(self.plan.source as i64);
        let order = |row: usize| rows.columns[0].get(row).order(right);
        let mut start = 0;
        while start < rows.len {
            let is_uniform = rows.columns[0].as_constant().is_some();
            let end = if is_uniform {
                rows.len
            } else {
                (start..rows.len).find(|&row| order(row) != order(start)).unwrap_or(rows.len)
            };
            let sliced = (end - start < rows.len).then(|| rows.slice(start..end));
            let run_of_one_source = sliced.as_ref().unwrap_or(rows);
            match order(start) {
                std::cmp::Ordering::Less => self.take(LEFT, run_of_one_source, &mut next, run),
                std::cmp::Ordering::Equal => self.take(RIGHT, run_of_one_source, &mut next, run),
                std::cmp::Ordering::Greater => next.push(run_of_one_source, run),
            }?;
            start = end;
        }
        Ok(())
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
}
