//! The queries that read one stream, and the work on a block that any thread can do for all of them at once.

mod twins;
mod worker;

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use querier_record::{Limits, Path};

use twins::Twins;
pub use worker::{Prepared, Scan, Worker};

use crate::columns::{self, Columns};
use crate::expr::Shared;
use crate::index::Index;
use crate::plan::Source;
use crate::{Query, Settings};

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
    twins: Twins,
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
        let twins = Twins::new(members.iter().map(|member| &member.source().head));
        let paths = members.iter().flat_map(|member| &member.source().paths);
        let paths = Arc::new(paths.map(|(path, _)| path.clone()).collect());
        Self {
            indexed: Arc::new(Indexed { members, index, twins, shared, columns: OnceLock::new() }),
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
