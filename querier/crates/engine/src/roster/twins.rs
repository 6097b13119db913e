//! Queries whose heads differ only in their filter. The few rows that each has in a block are evaluated all at once,
//! which costs far less than a visit to each query's plan.

use foldhash::HashMap;

use crate::error::contain;
use crate::expr::{Frame, Identity, Scanned, Scope, Selection};
use crate::keys::Keys;
use crate::operator::{Map, Step};
use crate::rows::Rows;

/// A query with more rows than this in a block gains nothing by it.
const MOST_ROWS: usize = 64;

/// For each query, the first that has the same outputs.
pub(super) struct Twins(Vec<Option<u32>>);

impl Twins {
    pub(super) fn new<'m>(heads: impl Iterator<Item = &'m Map>) -> Self {
        let mut firsts: HashMap<(Vec<Identity>, usize), u32> = HashMap::default();
        let first = |(number, head): (u32, &Map)| {
            let [Step::Filter(_)] = head.steps[..] else { return None };
            let outputs = head.outputs.iter().map(|output| output.identity).collect::<Option<_>>()?;
            Some(*firsts.entry((outputs, head.keys)).or_insert(number))
        };
        Self((0..).zip(heads).map(first).collect())
    }

    /// The query whose head can stand in for this one's, on these rows that pass its filter.
    #[inline]
    pub(super) fn eldest(&self, query: usize, rows: &[u32]) -> Option<usize> {
        self.0[query].filter(|_| rows.len() <= MOST_ROWS).map(|eldest| eldest as usize)
    }
}

/// What the head gives for each list of rows; or `None` if anything goes wrong, which each query must meet itself.
pub(super) fn evaluate<'a, 'r>(
    head: &'a Map,
    lists: impl Iterator<Item = &'r [u32]> + Clone,
    scanned: &Scanned<'a>,
    scope: Scope<'a>,
) -> Option<impl Iterator<Item = Rows<'a>>> {
    let (all, frame): (Vec<u32>, _) = (lists.clone().flatten().copied().collect(), Frame::of_records(scanned));
    let columns =
        head.outputs.iter().map(|output| output.eval(&frame, Selection::Some(&all), &scope).shared(scope.arena));
    let columns: Vec<_> = contain(|| Ok(columns.collect())).ok().filter(|_| scope.is_clean())?;
    let mut end = 0;
    Some(lists.map(<[u32]>::len).map(move |len| {
        end += len;
        let columns: Vec<_> = columns.iter().map(|column| column.slice(end - len..end)).collect();
        Rows { len, keys: (head.keys > 0).then(|| Keys::new(&columns[..head.keys], len)), columns }
    }))
}
