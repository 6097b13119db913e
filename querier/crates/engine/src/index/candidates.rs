//! The rows that the index has found for each query, in one block.

/// Its lists are reused from block to block, and a query with no rows is never touched.
#[derive(Default)]
pub(crate) struct Candidates {
    lists: Vec<List>,
    /// The queries that have rows.
    touched: Vec<u32>,
}

#[derive(Clone, Default)]
struct List {
    rows: Vec<u32>,
    /// Whether some row is there only because the index could not speak for it.
    doubtful: bool,
}

impl Candidates {
    pub(super) fn start(&mut self, queries: usize) {
        for query in self.touched.drain(..) {
            let list = &mut self.lists[query as usize];
            list.rows.clear();
            list.doubtful = false;
        }
        self.lists.resize(queries, List::default());
    }

    #[inline]
    pub(super) fn add(&mut self, query: u32, row: usize) {
        let rows = &mut self.lists[query as usize].rows;
        match rows.last() {
            None => self.touched.push(query),
            Some(&last) if last == row as u32 => return,
            Some(_) => {}
        }
        rows.push(row as u32);
    }

    /// Adds a row that may not pass the query's test.
    pub(super) fn doubt(&mut self, query: u32, row: usize) {
        self.add(query, row);
        self.lists[query as usize].doubtful = true;
    }

    /// Puts everything in order. A query with a guard that is not `sufficient` is in doubt about every row.
    pub(super) fn finish(&mut self, sufficient: &[bool]) {
        self.touched.sort_unstable();
        for &query in &self.touched {
            let list = &mut self.lists[query as usize];
            list.doubtful |= !sufficient[query as usize];
            if !list.rows.is_sorted_by(|a, b| a < b) {
                list.rows.sort_unstable();
                list.rows.dedup();
            }
        }
    }

    /// Each query that has rows, its rows, and whether they are known to pass its filter.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &[u32], bool)> {
        let list = |&query: &u32| (query as usize, &self.lists[query as usize]);
        self.touched.iter().map(list).map(|(query, list)| (query, &list.rows[..], !list.doubtful))
    }
}
