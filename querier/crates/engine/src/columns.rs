//! The columns of a table that some queries read, so that its reader can leave out the rest.

use std::collections::HashSet;
use std::sync::Arc;

use crate::expr::Kind;
use crate::plan::Source;

/// Names at the top of a record.
pub type Columns = Arc<HashSet<String>>;

/// Those that the sources may read; `None` if one reads whole records.
pub(crate) fn read_by<'s>(sources: impl Iterator<Item = &'s Source>) -> Option<Columns> {
    let mut paths = HashSet::new();
    for expr in sources.flat_map(|source| source.head.expressions().chain(&source.time)) {
        expr.visit(&mut |part| {
            if let Kind::Field(path, _) = &part.kind {
                paths.insert(path);
            }
        });
    }
    let keys = paths.iter().map(|path| path.keys());
    // A column `a.b` answers to the path of `a` and `b`.
    let names = keys.clone().flat_map(|keys| (1..=keys.len()).map(|count| keys[..count].join(".")));
    { keys }.all(|keys| !keys.is_empty()).then(|| Arc::new(names.collect()))
}
