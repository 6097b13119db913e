//! Which of many ranges hold a number.

use querier_record::{Column, Number};

/// A segment tree over the ranges' bounds. A look-up visits only the ranges that hold its number.
pub(super) struct Intervals {
    /// Ascending. Leaf `i` is from bound `i - 1` to just under bound `i`.
    bounds: Vec<f64>,
    /// The first link of each leaf's chain, which passes the ranges of every node above it. Link 0 ends a chain.
    leaves: Vec<u32>,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    number: u32,
    next: u32,
}

impl Intervals {
    /// Each range is closed, and comes with the number that stands for it.
    pub(super) fn new(all: &[(f64, f64, u32)]) -> Self {
        let mut bounds: Vec<f64> = all.iter().flat_map(|&(low, high, _)| [low, high.next_up()]).collect();
        bounds.sort_unstable_by(f64::total_cmp);
        bounds.dedup();
        // Node `n` has the children `2 * n` and `2 * n + 1`, and the ranges that cover it and not its parent.
        let leaves = bounds.len() + 1;
        let mut ranges = vec![Vec::new(); 2 * leaves];
        for &(low, high, number) in all.iter().filter(|(low, high, _)| low <= high) {
            let (mut start, mut end) = (leaves + leaf(&bounds, low), leaves + leaf(&bounds, high) + 1);
            while start < end {
                if start % 2 == 1 {
                    ranges[start].push(number);
                }
                if end % 2 == 1 {
                    ranges[end - 1].push(number);
                }
                (start, end) = (start.div_ceil(2), end / 2);
            }
        }
        let (mut firsts, mut links) = (vec![0; ranges.len()], vec![Link::default()]);
        for (node, numbers) in ranges.into_iter().enumerate() {
            firsts[node] = numbers.into_iter().fold(firsts[node / 2], |next, number| {
                links.push(Link { number, next });
                links.len() as u32 - 1
            });
        }
        Self { bounds, leaves: firsts.split_off(leaves), links }
    }

    /// Calls the function with each range's number and each row whose value that range holds, row by row.
    pub(super) fn find(&self, column: &Column<'_>, rows: usize, mut found: impl FnMut(u32, usize)) {
        // In a loop of their own the searches overlap, since no branch waits for one.
        let first = |number: Number| self.leaves[leaf(&self.bounds, number.to_float())];
        let chains: Vec<u32> = (0..rows).map(|row| column.get(row).number().map_or(0, first)).collect();
        for (row, mut link) in chains.into_iter().enumerate() {
            while link != 0 {
                let Link { number, next } = self.links[link as usize];
                found(number, row);
                link = next;
            }
        }
    }
}

#[inline]
fn leaf(bounds: &[f64], value: f64) -> usize {
    bounds.partition_point(|&bound| bound <= value)
}
