//! The queries that read one stream, and the work on a block that any thread can do for all of them at once.

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use foldhash::HashSet;
use querier_record::{Arena, Batch, Block, Limits, Path, Scanner};

use crate::columns::{self, Columns};
use crate::error::{Error, Result, contain};
use crate::event::{Arrival, Miss};
use crate::expr::{Scanned, Selection, Shared};
use crate::index::{Candidates, Index};
use crate::notice::Faults;
use crate::plan::Source;
use crate::{Micros, Origin, Querier, Query, Settings, micros};

/// Bytes that are handed over in one piece are scanned about this many at a time.
const BLOCK: usize = 1 << 20;

/// An arena that one block has grown past this is not kept for the next.
const LARGEST_KEPT_ARENA: usize = 16 << 20;

/// The queries of a stream, each with a handle of the host's choosing. Clones share the index.
///
/// A query that is added runs unindexed, until the host swaps in [`Roster::reindexed`].
#[derive(Clone)]
pub struct Roster<T> {
    indexed: Arc<Indexed<T>>,
    added: Vec<Member<T>>,
    paths: Arc<HashSet<Path>>,
    limits: Limits,
}

struct Indexed<T> {
    members: Vec<Member<T>>,
    index: Index,
    shared: Shared,
    columns: OnceLock<Option<Columns>>,
}

#[derive(Clone)]
struct Member<T> {
    query: Query,
    source: usize,
    handle: T,
}

impl<T> Member<T> {
    fn source(&self) -> &Source {
        &self.query.0.sources[self.source]
    }
}

impl<T: Clone> Roster<T> {
    /// No queries yet.
    pub fn new(settings: &Settings) -> Self {
        Self::of(Vec::new(), settings.record)
    }

    /// Adds a query once for each of its sources that reads this stream, by the source's number.
    pub fn add(&mut self, query: &Query, sources: impl IntoIterator<Item = (usize, T)>) {
        sources.into_iter().for_each(|(source, handle)| self.push(Member { query: query.clone(), source, handle }));
    }

    /// Every query's handle.
    pub fn handles(&self) -> impl Iterator<Item = &T> {
        self.members().map(|member| &member.handle)
    }

    /// The names at the top of a record that its queries may read; `None` if that may be any.
    pub fn columns(&self) -> Option<&Columns> {
        let read = || columns::read_by(self.indexed.members.iter().map(Member::source));
        self.indexed.columns.get_or_init(read).as_ref().filter(|_| self.added.is_empty())
    }

    /// How many queries there are.
    pub fn count(&self) -> usize {
        self.indexed.members.len() + self.added.len()
    }

    /// How many were added since the index was built.
    pub fn unindexed(&self) -> usize {
        self.added.len()
    }

    /// The queries to keep, all indexed. This takes a while with many queries, so it works on a clone.
    pub fn reindexed(&self, keep: impl Fn(&T) -> bool) -> Self {
        Self::of(self.members().filter(|member| keep(&member.handle)).cloned().collect(), self.limits)
    }

    /// Adds what was added to a roster since the clone from which this one was built.
    pub fn catch_up(&mut self, clone: &Self, roster: &Self) {
        roster.added.iter().skip(clone.added.len()).for_each(|member| self.push(member.clone()));
    }

    fn of(members: Vec<Member<T>>, limits: Limits) -> Self {
        let (mut seen, mut shared) = (HashSet::default(), Shared::default());
        for expr in members.iter().flat_map(|member| member.source().head.expressions().chain(&member.source().time)) {
            expr.visit(&mut |expr| shared.extend(expr.identity.filter(|&identity| !seen.insert(identity))));
        }
        let index = Index::new(members.iter().map(|member| (member.source().indexable_filter(), &member.query)));
        let paths = members.iter().flat_map(|member| &member.source().paths);
        let paths = Arc::new(paths.map(|(path, _)| path.clone()).collect());
        Self {
            indexed: Arc::new(Indexed { members, index, shared, columns: OnceLock::new() }),
            added: Vec::new(),
            paths,
            limits,
        }
    }

    fn push(&mut self, member: Member<T>) {
        for (path, _) in &member.source().paths {
            if !self.paths.contains(path) {
                // A new set, since workers tell by its address that they need a new scanner.
                Arc::make_mut(&mut self.paths).insert(path.clone());
            }
        }
        self.added.push(member);
    }

    fn members(&self) -> impl Iterator<Item = &Member<T>> {
        self.indexed.members.iter().chain(&self.added)
    }
}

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
        let batch = self.scanner.get_or_insert_with(new).1.scan(block);
        if self.arena.allocated_bytes() > LARGEST_KEPT_ARENA {
            self.arena = Arena::new();
        }
        self.arena.reset();

        let (arena, now, Indexed { members, index, shared, .. }) = (&self.arena, micros(now), &*roster.indexed);
        let scanned = Scanned::new(batch, origin, shared);
        let mut prepared = Vec::new();
        let mut prepare = |member: &'a Member<T>, first_step, rows| {
            if !is_running(&member.handle) {
                return;
            }
            let arrival = contain(|| member.query.0.prepare(member.source, &scanned, (first_step, rows), arena, now));
            let is_nothing = |(arrival, faults): &(Arrival<'_>, Faults)| arrival.is_empty() && faults.is_empty();
            if !arrival.as_ref().is_ok_and(is_nothing) {
                prepared.push((&member.handle, Prepared { arrival, now }));
            }
        };
        if !batch.is_empty() {
            index.find(&scanned, arena, now, &mut self.candidates);
            for (member, rows, proven) in self.candidates.iter() {
                prepare(&members[member], usize::from(proven), Selection::Some(rows));
            }
            for member in index.unguarded().map(|member| &members[member]).chain(&roster.added) {
                prepare(member, 0, Selection::All(batch.len()));
            }
        }
        Scan { batch, prepared }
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
            let last = lines.get(BLOCK..).and_then(|rest| memchr::memchr(b'\n', rest));
            let (piece, rest) = lines.split_at(last.map_or(lines.len(), |last| BLOCK + last + 1));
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
