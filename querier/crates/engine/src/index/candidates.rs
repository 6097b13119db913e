//! The rows that the index has found for each query, in one block.

/// Its lists are reused from block to block, and a query with no rows is never touched.
#[derive(Default)]
pub(crate) struct Candidates {
    /// Each query and row, in the order in which they were found.
    pairs: Vec<(u32, u32)>,
    /// Once the block is finished, those rows by query.
    rows: Vec<u32>,
    lists: Vec<List>,
    /// The queries that have rows.
    touched: Vec<u32>,
    /// The row in the block from which the rows that are added count.
    first: usize,
}

/// One query's share of the rows.
#[derive(Clone, Copy, Default)]
struct List {
    start: usize,
    len: usize,
    /// The row that was added last, from 1.
    last: u32,
    /// Whether some row is there only because the index could not speak for it.
    doubtful: bool,
}

/// One query's rows, ascending.
pub(crate) struct Found<'c> {
    pub(crate) query: usize,
    pub(crate) rows: &'c [u32],
    /// Whether they are known to pass its filter.
    pub(crate) is_proven: bool,
}

impl Candidates {
    pub(super) fn start(&mut self, queries: usize) {
        self.touched.drain(..).for_each(|query| self.lists[query as usize] = List::default());
        self.lists.resize(queries, List::default());
        self.pairs.clear();
        self.first = 0;
    }

    /// Goes on to the next part of the block, after one with this many rows.
    pub(super) fn pass(&mut self, rows: usize) {
        self.first += rows;
    }

    #[inline]
    pub(super) fn add(&mut self, query: u32, row: usize) {
        let (list, row) = (&mut self.lists[query as usize], (self.first + row) as u32);
        if list.last != row + 1 {
            self.touched.extend((list.len == 0).then_some(query));
            (list.len, list.last) = (list.len + 1, row + 1);
            self.pairs.push((query, row));
        }
    }

    /// Adds a row that may not pass the query's test.
    pub(super) fn doubt(&mut self, query: u32, row: usize) {
        self.add(query, row);
        self.lists[query as usize].doubtful = true;
    }

    /// Puts everything in order. A query with a guard that is not `sufficient` is in doubt about every row.
    pub(super) fn finish(&mut self, sufficient: &[bool]) {
        self.touched.sort_unstable();
        let mut end = 0;
        for &query in &self.touched {
            let list = &mut self.lists[query as usize];
            end += list.len;
            (list.start, list.doubtful) = (end, list.doubtful || !sufficient[query as usize]);
        }
        self.rows.resize(end, 0);
        for &(query, row) in self.pairs.iter().rev() {
            let list = &mut self.lists[query as usize];
            list.start -= 1;
            self.rows[list.start] = row;
        }
        for &query in &self.touched {
            let list = &mut self.lists[query as usize];
            let rows = &mut self.rows[list.start..][..list.len];
            // Several tests of one query may find the same row.
            if !rows.is_sorted_by(|a, b| a < b) {
                let mut distinct = rows.to_vec();
                distinct.sort_unstable();
                distinct.dedup();
                list.len = distinct.len();
                rows[..list.len].copy_from_slice(&distinct);
            }
        }
    }

    /// Each query that has rows.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Found<'_>> {
        self.touched.iter().map(|&query| {
            let List { start, len, doubtful, .. } = self.lists[query as usize];
            Found { query: query as usize, rows: &self.rows[start..][..len], is_proven: !doubtful }
        })
    }
}
