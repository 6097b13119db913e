//! Spelling suggestions.

use std::cmp::Reverse;

/// Longer words are not compared: the cost grows with the square of the length.
const LONGEST: usize = 256;

/// The candidate that `word` is most likely a misspelling of, ignoring case. `None` if none is near.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let length = word.chars().count();
    if length > LONGEST {
        return None;
    }
    let distance = |candidate: &'a str| {
        let other = candidate.chars().count();
        let allowed = (length.max(other) / 3).min(3);
        if other.abs_diff(length) > allowed {
            return None;
        }
        let distance = strsim::osa_distance(&word, &candidate.to_lowercase());
        // Of two that are as near, the longer wins: a letter left out is the commonest slip.
        (distance <= allowed).then_some((distance, Reverse(other), candidate))
    };
    candidates.into_iter().filter_map(distance).min().map(|(.., candidate)| candidate)
}
