//! Some rows of one side meet the rows that the other side has kept.

use foldhash::HashSet;
use jiff::tz::TimeZone;
use querier_record::{Arena, Column, Value, codec, time};

use super::JoinPlan;
use super::side::{Kept, Side};
use crate::Micros;
use crate::error::Result;
use crate::event::Stamp;
use crate::expr::set::equality_hash;
use crate::expr::{Frame, Selection};
use crate::operator::{Chain, Run};
use crate::rows::{CHUNK, Rows};

pub(super) struct Meeting<'m, 'a> {
    plan: &'m JoinPlan,
    side: usize,
    rows: &'m Rows<'a>,
    probes: Vec<Probe>,
    /// The kept rows that have found their first match, by their key and their index there.
    matched: HashSet<(u64, usize)>,
    /// The kept rows that turn out to have come too late for an outer row.
    late: HashSet<(u64, usize)>,
}

/// A row that has come, at one of its places.
pub(super) struct Probe {
    pub(super) row: u32,
    pub(super) place: i64,
    pub(super) stamp: Stamp,
    /// `None` if a key is null, which matches nothing.
    pub(super) key: Option<u64>,
    pub(super) is_matched: bool,
    /// Whether it came too late for an outer row.
    pub(super) is_late: bool,
}

/// A row to give: a probe with a kept row that it may match, or else with none, for the case that it matches none.
struct Pair<'k> {
    probe: usize,
    partner: Option<(usize, &'k Kept)>,
}

impl<'m, 'a> Meeting<'m, 'a> {
    /// Finds each row's key and places, and notes the rows that have lost a place by being late.
    pub(super) fn new(plan: &'m JoinPlan, side: usize, rows: &'m Rows<'a>, run: &mut Run<'_>) -> Result<Self> {
        let keys = key_hashes(plan, side, rows, run)?;
        let (settings, mut probes) = (run.settings, Vec::with_capacity(rows.len));
        let most_probes = settings.budget.scratch() / size_of::<Probe>();
        for (row, key) in keys.into_iter().enumerate() {
            let stamp = Stamp::of(rows, row);
            let (places, is_late) = plan.reach.places(side, stamp);
            run.late.extend(is_late.then_some(stamp.record));
            if probes.len().saturating_add(places.size_hint().0) > most_probes {
                return Err(settings.budget.exceeded());
            }
            let row = row as u32;
            probes.extend(places.map(|place| Probe { row, place, stamp, key, is_matched: false, is_late: false }));
        }
        Ok(Self { plan, side, rows, probes, matched: HashSet::default(), late: HashSet::default() })
    }

    /// Gives the joined rows, from the other side and how far its time has come.
    pub(super) fn meet(
        &mut self,
        other: &Side,
        watermark: Micros,
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        let (plan, side) = (self.plan, self.side);
        let closed = plan.reach.closed_before(side, watermark);
        let mut pairs = Vec::with_capacity(self.probes.len().min(CHUNK));
        for probe in 0..self.probes.len() {
            let Probe { key, place, .. } = self.probes[probe];
            let candidates = other.find(key, plan.reach.partners(side, place));
            // A row that nothing more can match is given now, in its turn, if nothing has matched it.
            let unmatched = (plan.is_outer[side] && (key.is_none() || place < closed)).then_some(None);
            for partner in candidates.map(Some).chain(unmatched) {
                pairs.push(Pair { probe, partner });
                if pairs.len() == CHUNK {
                    self.give(&pairs, next, run)?;
                    pairs.clear();
                }
            }
        }
        self.give(&pairs, next, run)
    }

    /// Tells the other side what became of its rows, notes those of either side that were late, and gives the probes.
    pub(super) fn conclude(self, other: &mut Side, run: &mut Run<'_>) -> Vec<Probe> {
        for (key, index) in self.matched {
            other.change(key, index).into_iter().for_each(|kept| kept.is_settled = true);
        }
        for (key, index) in self.late {
            if let Some(kept) = other.change(key, index) {
                kept.is_late = true;
                run.late.push(kept.stamp.record);
            }
        }
        run.late.extend(self.probes.iter().filter(|probe| probe.is_late).map(|probe| probe.stamp.record));
        self.probes
    }

    /// Gives the pairs that meet the condition, and the probes that have matched nothing.
    fn give(&mut self, pairs: &[Pair<'_>], next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let (plan, side, other) = (self.plan, self.side, 1 - self.side);
        let taken: Vec<u32> = pairs.iter().map(|pair| self.probes[pair.probe].row).collect();
        let (rows, is_each_once) = (self.rows, taken.iter().copied().eq(0..self.rows.len as u32));
        let own = rows.columns[plan.columns[side].clone()].iter();
        let own = own.map(|column| if is_each_once { column.view() } else { column.take(&taken) }).collect();
        // With no partner its fields are missing, not null, so a bare name goes on to the next source.
        let mut absent = Vec::new();
        plan.columns[other].clone().for_each(|_| codec::encode(&mut absent, Value::Missing));
        let partners = pairs.iter().map(|pair| pair.partner.map_or(&absent[..], |(_, kept)| &kept.row));
        let partners = Rows::decode_repeated(partners, plan.columns[other].len()).columns;
        let stamps = pairs.iter().map(|pair| {
            let Probe { place, stamp, .. } = self.probes[pair.probe];
            plan.stamp(side, place, stamp, pair.partner.map(|(_, kept)| kept.stamp))
        });
        let joined = plan.assemble([(side, own), (other, partners)], stamps);

        let (arena, frame) = (Arena::new(), Frame::of_columns(joined.columns.iter().map(Column::view).collect()));
        let candidates = Selection::All(pairs.len()).keep(|pair| pairs[pair].partner.is_some());
        let candidates = Selection::Some(&candidates);
        let passed = run.scoped(&arena, |scope, _| plan.condition.select(&frame, candidates, scope))?;
        let mut passed = passed.into_iter().peekable();
        let given = Selection::All(pairs.len()).keep(|number| match pairs[number] {
            Pair { probe, partner: None } => !self.probes[probe].is_matched,
            Pair { probe, partner: Some((index, kept)) } => {
                passed.next_if_eq(&(number as u32)).is_some() && self.accept(probe, index, kept)
            }
        });
        if given.len() == joined.len { next.push(&joined, run) } else { next.push(&joined.take(&given), run) }
    }

    /// Whether two rows that meet the condition are a match. They are not if one's partition had passed the other,
    /// and that is an outer row: it may have been given as unmatched. Which of the two came first plays no part.
    #[inline]
    fn accept(&mut self, probe: usize, index: usize, kept: &Kept) -> bool {
        let (plan, probe) = (self.plan, &mut self.probes[probe]);
        let was_passed = |side: usize, place, mark| plan.is_outer[side] && place < plan.reach.closed_before(side, mark);
        let address = probe.key.map(|key| (key, index));
        if was_passed(1 - self.side, kept.place, probe.stamp.mark) {
            probe.is_late = true;
            false
        } else if was_passed(self.side, probe.place, kept.stamp.mark) {
            self.late.extend(address.filter(|_| !kept.is_late));
            false
        } else {
            probe.is_matched = true;
            self.matched.extend(address.filter(|_| !kept.is_settled));
            true
        }
    }
}

/// The hash of the key of each of a side's rows.
pub(super) fn key_hashes(plan: &JoinPlan, side: usize, rows: &Rows<'_>, run: &mut Run<'_>) -> Result<Vec<Option<u64>>> {
    let (arena, frame) = (Arena::new(), Frame::of_columns(rows.columns.iter().map(Column::view).collect()));
    let keys: Vec<Column<'_>> = run.scoped(&arena, |scope, _| {
        plan.keys[side].iter().map(|key| key.eval(&frame, Selection::All(rows.len), scope)).collect()
    })?;
    Ok((0..rows.len).map(|row| hash(keys.iter().map(|column| column.get(row)), &run.settings.zone)).collect())
}

/// A hash that is the same for keys that are equal, or `None` if one is null.
#[inline]
fn hash<'v>(mut keys: impl Iterator<Item = Value<'v>>, zone: &TimeZone) -> Option<u64> {
    keys.try_fold(0_u64, |hash, key| {
        let key = match key {
            Value::Null | Value::Missing => return None,
            // Text that spells a time equals that timestamp.
            Value::Text(text) => time::parse(text, zone).map_or(key, Value::Time),
            _ => key,
        };
        Some(hash.rotate_left(23) ^ equality_hash(key))
    })
}
