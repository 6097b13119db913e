//! Which columns a terminal has room for, and how much each gets.

use super::column::Column;

/// What stands between two columns.
pub(super) const GAP: &str = "  ";

const SHORTEST_BAR: usize = 10;
const LONGEST_BAR: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    /// Of the leading columns that are shown.
    pub(super) widths: Vec<usize>,
    /// The length of a whole bar; zero if there are none.
    pub(super) bar: usize,
}

impl Layout {
    /// The widest columns are narrowed first, and then the last ones are left out.
    pub(super) fn new(columns: &[Column], counts: Option<usize>, room: Option<usize>) -> Self {
        // A column by itself has nothing to line up with, and the terminal wraps it.
        let Some(room) = room.filter(|_| columns.len() > 1) else {
            return Self { widths: columns.iter().map(Column::widest).collect(), bar: 0 };
        };
        let within = |columns: &[Column], most: usize| -> Vec<usize> {
            columns.iter().map(|column| most.clamp(column.narrowest(), column.widest())).collect()
        };
        let taken = |widths: &[usize]| widths.iter().map(|width| width + GAP.len()).sum::<usize>();
        let fitting = (1..=columns.len()).take_while(|&count| taken(&within(&columns[..count], 0)) <= room + GAP.len());
        let shown = &columns[..fitting.last().unwrap_or(1)];
        let has_bars = counts.is_some_and(|place| place < shown.len());
        let for_columns = if has_bars { room.saturating_sub(SHORTEST_BAR) } else { room + GAP.len() };
        let most = (0..=room).take_while(|&most| taken(&within(shown, most)) <= for_columns).last();
        let widths = within(shown, most.unwrap_or(0));
        Self { bar: if has_bars { room.saturating_sub(taken(&widths)).min(LONGEST_BAR) } else { 0 }, widths }
    }
}
