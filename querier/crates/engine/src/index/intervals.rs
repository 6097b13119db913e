//! Which of many ranges hold a number.

/// A segment tree over the ranges' bounds. A look-up visits only the nodes that hold some range.
pub(super) struct Intervals {
    /// Ascending. Leaf `2 * i + 1` is bound `i` itself, and leaf `2 * i` is what lies between it and the one before.
    bounds: Vec<f64>,
    /// The ranges that cover each node and not its parent. Node `n` has the children `2 * n` and `2 * n + 1`.
    ranges: Vec<Vec<u32>>,
    /// For each node, the nearest from it upwards that has ranges; 0 for none.
    nearest: Vec<u32>,
}

impl Intervals {
    /// Each range is closed, and comes with the number that stands for it.
    pub(super) fn new(all: &[(f64, f64, u32)]) -> Self {
        let mut bounds: Vec<f64> = all.iter().flat_map(|&(low, high, _)| [low, high]).collect();
        bounds.sort_unstable_by(f64::total_cmp);
        bounds.dedup();
        let nodes = 2 * (2 * bounds.len() + 1);
        let mut tree = Self { bounds, ranges: vec![Vec::new(); nodes], nearest: vec![0; nodes] };
        for &(low, high, number) in all {
            let (mut start, mut end) = (tree.leaf(low), tree.leaf(high) + 1);
            while start < end {
                if start % 2 == 1 {
                    tree.ranges[start].push(number);
                }
                if end % 2 == 1 {
                    tree.ranges[end - 1].push(number);
                }
                (start, end) = (start.div_ceil(2), end / 2);
            }
        }
        for node in 1..nodes {
            tree.nearest[node] = if tree.ranges[node].is_empty() { tree.nearest[node / 2] } else { node as u32 };
        }
        tree
    }

    /// Calls the function with the number of each range that holds the value.
    #[inline]
    pub(super) fn find(&self, value: f64, mut found: impl FnMut(u32)) {
        let mut node = self.nearest[self.leaf(value)] as usize;
        while node != 0 {
            self.ranges[node].iter().for_each(|&number| found(number));
            node = self.nearest[node / 2] as usize;
        }
    }

    #[inline]
    fn leaf(&self, value: f64) -> usize {
        let below = self.bounds.partition_point(|&bound| bound < value);
        self.ranges.len() / 2 + 2 * below + usize::from(self.bounds.get(below) == Some(&value))
    }
}
