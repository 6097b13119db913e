//! What a host that keeps records as columns may leave unread, and what it may remember.

use std::hash::Hash;

use querier_record::{Path, Value};
use xxhash_rust::xxh3::Xxh3Default;

use super::Plan;
use crate::expr::{Expr, Kind};
use crate::index::Guard;

impl Plan {
    /// The only fields that are read of a source's records; `None` if whole records are.
    pub fn fields(&self, source: usize) -> Option<Vec<Path>> {
        let mut paths: Vec<Path> = self.sources[source].paths.iter().map(|(path, _)| path.clone()).collect();
        self.visit(source, |part| match &part.kind {
            Kind::Field(path, _) if !paths.contains(path) => paths.push(path.clone()),
            _ => {}
        });
        paths.iter().all(|path| !path.keys().is_empty()).then_some(paths)
    }

    /// Whether it reads any pseudo-column of a source.
    pub fn reads_pseudo(&self, source: usize) -> bool {
        let mut is_read = false;
        self.visit(source, |part| is_read |= matches!(part.kind, Kind::Pseudo(_)));
        is_read
    }

    /// Whether some records of a source can matter to it, given the bounds of those fields whose values are all
    /// numbers or all text, apart from nulls.
    pub fn may_want<'v>(&self, source: usize, bounds: impl Fn(&Path) -> Option<(Value<'v>, Value<'v>)>) -> bool {
        let guard = self.sources[source].indexable_filter().and_then(Guard::of);
        guard.is_none_or(|guard| guard.may_pass(&bounds))
    }

    /// If it begins by grouping, and reads no clock: a hash that is the same for plans whose partial results of the same
    /// records are the same.
    pub fn fingerprint(&self) -> Option<u128> {
        let is_grouped = self.operators.first()?.groups().is_some();
        if !is_grouped || self.sources.len() != 1 || !self.is_plain() || self.windowing.is_some() {
            return None;
        }
        let (mut state, mut is_volatile) = (Xxh3Default::new(), false);
        (&self.text, format!("{:?}", self.settings.zone)).hash(&mut state);
        self.visit(0, |part| {
            is_volatile |= matches!(part.kind, Kind::Call { volatile: true, .. });
            part.identity.hash(&mut state);
        });
        (!is_volatile).then(|| state.digest128())
    }

    /// Shows the function each part of what is computed from a source's records.
    fn visit(&self, source: usize, mut look: impl FnMut(&Expr)) {
        let source = &self.sources[source];
        source.head.expressions().chain(&source.time).for_each(|expr| expr.visit(&mut look));
    }
}
