//! Which of many texts a text holds.

use std::ops::Range;

use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::dfa::DFA;
use aho_corasick::nfa::contiguous::NFA;
use aho_corasick::{Anchored, BuildError};
use querier_record::{Column, Value};

/// Up to this many bytes of texts get the automaton that is the fastest, and the largest.
const MOST_BYTES_FOR_A_TABLE: usize = 200_000;

/// Each step of the automaton waits for the one before, so this many rows take their steps side by side.
const LANES: usize = 8;
/// How many bytes of each are laid out at a time.
const WINDOW: usize = 64;

pub(super) struct Substrings {
    search: Search,
    /// The numbers that stand for each text.
    numbers: Vec<Vec<u32>>,
}

enum Search {
    Table(Box<DFA>),
    Compact(Box<NFA>),
}

impl Substrings {
    /// No text is empty.
    pub(super) fn new<'t>(all: impl IntoIterator<Item = (&'t str, Vec<u32>)>) -> Result<Self, BuildError> {
        let (texts, numbers): (Vec<&str>, _) = all.into_iter().unzip();
        let search = if texts.iter().map(|text| text.len()).sum::<usize>() <= MOST_BYTES_FOR_A_TABLE {
            Search::Table(DFA::builder().prefilter(false).build(texts)?.into())
        } else {
            Search::Compact(NFA::builder().prefilter(false).build(texts)?.into())
        };
        Ok(Self { search, numbers })
    }

    /// Calls the function with each number and each row whose text holds that number's, row by row.
    pub(super) fn find(&self, column: &Column<'_>, rows: usize, mut found: impl FnMut(u32, usize)) {
        let found = |text: usize, row| self.numbers[text].iter().for_each(|&number| found(number, row));
        match &self.search {
            Search::Table(automaton) => search(&**automaton, column, rows, found),
            Search::Compact(automaton) => search(&**automaton, column, rows, found),
        }
    }
}

fn search(automaton: &impl Automaton, column: &Column<'_>, rows: usize, mut found: impl FnMut(usize, usize)) {
    let start = automaton.start_state(Anchored::No).expect("the automaton is built unanchored");
    let mut matches: Vec<(StateID, u32)> = Vec::new();
    for first in (0..rows).step_by(LANES) {
        let texts: [&[u8]; LANES] =
            std::array::from_fn(|lane| match (first + lane < rows).then(|| column.get(first + lane)) {
                Some(Value::Text(text)) => text.as_bytes(),
                _ => &[],
            });
        let (longest, mut states) = (texts.iter().map(|text| text.len()).max().unwrap_or(0), [start; LANES]);
        for from in (0..longest).step_by(WINDOW) {
            // No text holds this byte, so past the end of a row's own the automaton finds nothing.
            let mut windows = [[0xFF; WINDOW]; LANES];
            for (window, text) in windows.iter_mut().zip(texts) {
                let part = &text[from.min(text.len())..text.len().min(from + WINDOW)];
                window[..part.len()].copy_from_slice(part);
            }
            let mut places = 0..WINDOW.min(longest - from);
            while advance(automaton, &windows, &mut places, &mut states) {
                let ended = states.into_iter().zip(first as u32..).filter(|&(state, _)| automaton.is_match(state));
                matches.extend(ended);
            }
        }
        matches.sort_unstable_by_key(|&(_, row)| row);
        for (state, row) in matches.drain(..) {
            (0..automaton.match_len(state))
                .for_each(|each| found(automaton.match_pattern(state, each).as_usize(), row as usize));
        }
    }
}

/// Takes steps until some lane may be at the end of a match, and says whether one is. This small, it stays in registers.
#[inline(never)]
fn advance(
    automaton: &impl Automaton,
    windows: &[[u8; WINDOW]; LANES],
    places: &mut Range<usize>,
    states: &mut [StateID; LANES],
) -> bool {
    let (mut rest, mut now) = (places.clone(), *states);
    let has_stopped = rest.any(|at| {
        for (state, window) in now.iter_mut().zip(windows) {
            *state = automaton.next_state(Anchored::No, *state, window[at % WINDOW]);
        }
        now.iter().any(|&state| automaton.is_special(state))
    });
    (*places, *states) = (rest, now);
    has_stopped
}
