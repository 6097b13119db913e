//! Which of many texts a text holds.

use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::dfa::DFA;
use aho_corasick::nfa::contiguous::NFA;
use aho_corasick::{Anchored, BuildError};
use querier_record::{Column, Value};

/// Up to this many bytes of texts get the automaton that is the fastest, and the largest.
const MOST_BYTES_FOR_A_TABLE: usize = 200_000;

/// Each step of the automaton waits for the one before, so this many rows take their steps side by side.
const LANES: usize = 4;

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
        for at in 0..longest {
            for lane in 0..LANES {
                // No text holds this byte, so past the end of a row's own the automaton finds nothing.
                let byte = *texts[lane].get(at).unwrap_or(&0xFF);
                states[lane] = automaton.next_state(Anchored::No, states[lane], byte);
                if automaton.is_special(states[lane]) && automaton.is_match(states[lane]) {
                    matches.push((states[lane], (first + lane) as u32));
                }
            }
        }
        matches.sort_unstable_by_key(|&(_, row)| row);
        for (state, row) in matches.drain(..) {
            (0..automaton.match_len(state))
                .for_each(|each| found(automaton.match_pattern(state, each).as_usize(), row as usize));
        }
    }
}
