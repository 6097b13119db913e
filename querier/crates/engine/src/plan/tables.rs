//! Tables as sources: what can be done with rows that change, and which keys a filter asks for.

use querier_record::Value;
use querier_sql::{Comparison, Error, JoinKind, Select, Source, SourceKind};

use super::level::Result;
use super::{Plan, StreamName};
use crate::expr::{Expr, Kind};
use crate::{Extent, Settings, StreamSettings, row_key};

/// Past this many keys, a scan is as good.
const MOST_LOOKUPS: usize = 1024;

/// What is declared of a source, or of the first one in its subquery.
pub(super) fn declared<'s>(source: &Source, settings: &'s Settings) -> Option<&'s StreamSettings> {
    Some(settings.of_stream(&match &source.kind {
        SourceKind::Default => StreamName::Default,
        SourceKind::Named(name) => StreamName::Named(name.clone()),
        SourceKind::Location(location) => StreamName::Location(location.clone()),
        SourceKind::Query(inner) if inner.joins.is_empty() => return declared(&inner.source, settings),
        SourceKind::Query(_) => return None,
    }))
}

/// Whether the source's rows are those of a table that changes.
pub(super) fn is_table(source: &Source, settings: &Settings) -> bool {
    declared(source, settings).is_some_and(|declared| declared.table.is_some())
}

/// Refuses a level that would give a wrong answer once a table's row changes.
pub(super) fn check(select: &Select, settings: &Settings) -> Result<()> {
    let (first, is_first_table) = (&select.source, is_table(&select.source, settings));
    let clause = match select {
        Select { grouping: Some(_), .. } => Some("an aggregate"),
        Select { distinct: true, .. } => Some("DISTINCT"),
        _ => select.window.map(|_| "a window"),
    };
    if let Some(clause) = clause.filter(|_| is_first_table && select.joins.is_empty()) {
        let error = Error::new(format!("{clause} would have to take back a table's old rows"), first.span);
        return Err(error.help("query the stream that feeds the table, or ask once, in a SELECT with no EMIT CHANGES"));
    }
    for (place, join) in select.joins.iter().enumerate() {
        let [left, right] = [is_first_table && place == 0, is_table(&join.source, settings)];
        let is_lookup = |source| declared(source, settings).is_some_and(|declared| declared.extent == Extent::Table);
        if place == 0 && (left || right) && is_lookup(first) && is_lookup(&join.source) {
            let error = Error::new("a join of two tables cannot follow their changes", join.source.span);
            return Err(error.help("put a stream first and join each table to it, or ask once, with no EMIT CHANGES"));
        }
        let keeps = |side| join.kind == side || join.kind == JoinKind::Full;
        if (left && keeps(JoinKind::Left)) || (right && keeps(JoinKind::Right)) {
            let error = Error::new("a join cannot give the unmatched rows of a table that changes", join.source.span);
            return Err(error.help("put the stream first, and join the table with JOIN or LEFT JOIN"));
        }
    }
    Ok(())
}

impl Plan {
    /// If `WHERE` pins each of these fields by `=` or a short `IN`: the [`lookup_hash`](crate::host::lookup_hash) of
    /// each combination, once. Every record that it passes has one of them.
    pub fn lookups(&self, columns: &[&str]) -> Option<Vec<u64>> {
        let [source] = &self.sources[..] else { return None };
        let filter = source.head.first_filter()?;
        let terms = if matches!(filter.kind, Kind::And) { &filter.args[..] } else { std::slice::from_ref(filter) };
        let mut keys = vec![Vec::new()];
        for column in columns {
            let values = terms.iter().filter_map(|term| pinned(term, column)).min_by_key(Vec::len)?;
            if keys.len() * values.len() > MOST_LOOKUPS {
                return None;
            }
            keys = keys.iter().flat_map(|key| values.iter().map(|value| [&key[..], &[*value]].concat())).collect();
        }
        let mut hashes: Vec<u64> = keys.into_iter().map(|key| row_key::lookup_hash(key.into_iter())).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Some(hashes)
    }
}

/// The values that a field must be one of, for the term to be true.
fn pinned<'e>(term: &'e Expr, column: &str) -> Option<Vec<Value<'e>>> {
    // `a = 1 OR a = 2` has become an `OR` of one `IN`.
    if let (Kind::Or, [only]) = (&term.kind, &term.args[..]) {
        return pinned(only, column);
    }
    let Kind::Field(path, _) = &term.args.first()?.kind else { return None };
    let values: Vec<_> = match &term.kind {
        Kind::Compare(Comparison::Equal) => vec![term.args[1].as_constant()?],
        Kind::In(set) => set.values().collect(),
        _ => return None,
    };
    // A timestamp equals texts that have other hashes.
    (path.to_string() == column && !values.iter().any(|value| matches!(value, Value::Time(_)))).then_some(values)
}
