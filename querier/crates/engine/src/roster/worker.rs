//! One thread's work on a block: the scan, the index, and the head of each query that has rows.

use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashSet;
use querier_record::{Arena, Batch, Block, Path, Scanner, first_lines};

use super::{Indexed, Member, Roster, twins};
use crate::error::{Error, Result, contain};
use crate::event::{Arrival, Miss};
use crate::expr::{Scanned, Scope, Selection};
use crate::index::{Candidates, Found};
use crate::notice::Faults;
use crate::{Micros, Origin, Querier, micros};

/// Bytes that are handed over in one piece are scanned about this many at a time.
const BLOCK: usize = 1 << 20;

/// An arena that one block has grown past this is not kept for the next.
const LARGEST_KEPT_ARENA: usize = 16 << 20;

/// What one thread needs to scan the blocks of one stream.
#[derive(Default)]
pub struct Worker {
    scanner: Option<(Arc<HashSet<Path>>, Scanner)>,
    arena: Arena,
    candidates: Candidates,
}

impl Worker {
    /// Scans a block once, and filters and evaluates it for each query that is running.
    pub fn scan<'a, T>(
        &'a mut self,
        roster: &'a Roster<T>,
        block: &'a mut Block,
        origin: &'a dyn Origin,
        now: SystemTime,
        is_running: impl Fn(&T) -> bool,
    ) -> Scan<'a, T> {
        self.scanner.take_if(|(paths, _)| !Arc::ptr_eq(paths, &roster.paths));
        let new = || (Arc::clone(&roster.paths), Scanner::new(roster.paths.iter(), roster.limits));
        let (now, Indexed { index, shared, .. }) = (micros(now), &*roster.indexed);
        index.start(&mut self.candidates);
        let batch = self.scanner.get_or_insert_with(new).1.scan_by_parts(block, |part| {
            self.arena.reset();
            index.find(&Scanned::new(part, origin, shared), &self.arena, now, &mut self.candidates);
        });
        index.finish(&mut self.candidates);
        if self.arena.allocated_bytes() > LARGEST_KEPT_ARENA {
            self.arena = Arena::new();
        }
        self.arena.reset();

        let scanned = Scanned::new(batch, origin, shared);
        Scan { batch, prepared: prepare(roster, &self.candidates, &scanned, &self.arena, now, is_running) }
    }

    /// Scans JSON Lines of any length, a block at a time. The error tells of the lines that were not records.
    pub fn scan_lines<T>(
        &mut self,
        roster: &Roster<T>,
        block: &mut Block,
        mut lines: &[u8],
        now: SystemTime,
        mut take: impl FnMut(&mut Scan<'_, T>),
    ) -> Result<()> {
        let (mut first, mut count, mut before) = (None, 0, 0);
        while !lines.is_empty() {
            let (piece, rest) = lines.split_at(first_lines(lines, BLOCK));
            block.clear();
            // Only its last line can be long, and the start of one that is too long shows that it is.
            block.extend(&piece[..piece.len().min(BLOCK + roster.limits.bytes + 2)]);
            let mut scan = self.scan(roster, block, &(), now, |_| true);
            take(&mut scan);
            first = first.or_else(|| scan.batch.bad().first().map(|bad| (before + bad.line + 1, bad.to_string())));
            (count, before, lines) = (count + scan.batch.bad().len(), before + scan.batch.lines(), rest);
        }
        first.map_or(Ok(()), |(line, reason)| Err(Error::BadRecords { line, reason, count }))
    }
}

/// Runs the head of each query that is running, on the rows that the index has found for it, or else on all.
fn prepare<'a, T>(
    roster: &'a Roster<T>,
    candidates: &Candidates,
    scanned: &Scanned<'a>,
    arena: &'a Arena,
    now: Micros,
    is_running: impl Fn(&T) -> bool,
) -> Vec<(&'a T, Prepared<'a>)> {
    let Indexed { members, index, twins, .. } = &*roster.indexed;
    let alone = |member: &'a Member<T>, first_step, rows| {
        let prepare = || member.query.0.prepare(member.source, scanned, (first_step, rows), arena, now);
        let arrival = is_running(&member.handle).then(|| contain(prepare))?;
        let is_nothing = arrival.as_ref().is_ok_and(|(arrival, faults)| arrival.is_empty() && faults.is_empty());
        (!is_nothing).then_some((&member.handle, Prepared { arrival, now }))
    };
    let with_rows = |member: &'a Member<T>, rows| {
        let (source, partition) = (member.source, scanned.origin.partition());
        let arrival = Arrival { source, partition, rows, times: Vec::new(), keys: Vec::new(), failed: Vec::new() };
        (&member.handle, Prepared { arrival: Ok((arrival, Faults::default())), now })
    };
    let mut found: Vec<_> = candidates.iter().filter(|found| is_running(&members[found.query].handle)).collect();
    let eldest = |found: &Found<'_>| twins.eldest(found.query, found.rows).filter(|_| found.is_proven);
    found.sort_by_key(eldest);
    let mut prepared = Vec::with_capacity(found.len());
    for family in found.chunk_by(|a, b| eldest(a) == eldest(b)) {
        let together = eldest(&family[0]).map(|eldest| &members[eldest]).and_then(|eldest| {
            let scope = Scope::new(arena, &eldest.query.0.settings, now);
            twins::evaluate(&eldest.source().head, family.iter().map(|found| found.rows), scanned, scope)
        });
        let family = family.iter().map(|found| (&members[found.query], found));
        match together {
            Some(rows) => prepared.extend(family.zip(rows).map(|((member, _), rows)| with_rows(member, rows))),
            None => prepared.extend(
                family.filter_map(|(member, found)| alone(member, found.is_proven.into(), Selection::Some(found.rows))),
            ),
        }
    }
    if !scanned.batch.is_empty() {
        let others = index.unguarded().map(|member| &members[member]).chain(&roster.added);
        prepared.extend(others.filter_map(|member| alone(member, 0, Selection::All(scanned.batch.len()))));
    }
    prepared
}

/// A scanned block, with what it holds for each query. The host gives it to the queriers in input order.
pub struct Scan<'a, T> {
    /// The records and the bad lines.
    pub batch: Batch<'a>,
    /// One entry for each query that the block has anything for.
    pub prepared: Vec<(&'a T, Prepared<'a>)>,
}

impl<T> Scan<'_, T> {
    /// Shows a querier which fields a source's records have, and says whether it should see the next block too.
    pub fn show(&self, querier: &mut Querier, source: usize) -> bool {
        querier.observe(source, &self.batch)
    }
}

/// One query's rows from one block.
pub struct Prepared<'a> {
    arrival: Result<(Arrival<'a>, Faults)>,
    now: Micros,
}

impl Prepared<'_> {
    /// Passes the rows through the querier's operators, and gives the records that did not count in full, by their row.
    pub fn give(self, querier: &mut Querier) -> Vec<(usize, Miss)> {
        querier.absorb(self.arrival, self.now)
    }
}
