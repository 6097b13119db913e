//! Which paths get a column, and of what kind, by a sample of the records.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use querier_record::{Arena, Words, json};

use crate::layout::{Field, Kind, OWN_COLUMNS};

pub(super) const MOST_FIELDS: usize = 128;
const SAMPLE: usize = 1024;
const DEEPEST: usize = 5;
/// The paths that are counted. Any more are likely the keys of a map.
const MOST_PATHS: usize = 4096;
/// A path is common if one record in this many has a value there.
const RAREST: usize = 64;

/// In the order in which they are preferred.
const TYPED: [Kind; 5] = [Kind::Bool, Kind::Int, Kind::Float, Kind::Number, Kind::Text];

#[derive(Default)]
struct Tally {
    /// How many paths were met before it.
    order: usize,
    objects: usize,
    /// Those that are neither null nor objects.
    values: usize,
    fits: [usize; TYPED.len()],
}

/// No path begins with another, and no two have the same name.
pub(super) fn fields(records: &Words) -> Vec<Field> {
    let (arena, mut tallies) = (Arena::new(), HashMap::default());
    let (count, sampled) = (records.iter().len(), records.iter().len().min(SAMPLE));
    for draw in 0..sampled {
        // Evenly spread, but off any period that the records may have.
        let stride = count / sampled;
        tally(records.get(draw * count / sampled + draw * draw % stride), &[], &mut tallies, &arena);
    }
    let is_object = |keys: &[&str]| tallies.get(keys).is_some_and(|tally: &Tally| tally.objects > tally.values);
    let is_column = |keys: &[&str], tally: &Tally| {
        tally.values * RAREST >= sampled && !is_object(keys) && (1..keys.len()).all(|end| is_object(&keys[..end]))
    };
    let mut common: Vec<_> = tallies.iter().filter(|(keys, tally)| is_column(keys, tally)).collect();
    common.sort_by_key(|(_, tally)| (Reverse(tally.values), tally.order));
    // Other programs take no account of case.
    let mut names: HashSet<String> = OWN_COLUMNS.iter().map(|&(name, _)| name.to_owned()).collect();
    common.retain(|(keys, _)| names.insert(keys.join(".").to_lowercase()));
    common.truncate(MOST_FIELDS);
    common.sort_by_key(|(_, tally)| tally.order);
    let field = |(keys, tally): (&Vec<&str>, &Tally)| Field {
        keys: keys.iter().map(|&key| key.to_owned()).collect(),
        kind: tally.kind(),
    };
    common.into_iter().map(field).collect()
}

fn tally<'a>(object: &'a str, above: &[&'a str], tallies: &mut HashMap<Vec<&'a str>, Tally>, arena: &'a Arena) {
    let mut scratch = String::new();
    for (key, raw) in json::members(object.trim_ascii_start(), arena) {
        let (keys, order) = ([above, &[key]].concat(), tallies.len());
        if key.is_empty() || (order >= MOST_PATHS && !tallies.contains_key(&keys)) {
            continue;
        }
        let counts = tallies.entry(keys.clone()).or_insert(Tally { order, ..Tally::default() });
        if raw.starts_with('{') && keys.len() < DEEPEST {
            counts.objects += 1;
            tally(raw, &keys, tallies, arena);
        } else if raw != "null" {
            counts.values += 1;
            for (fits, kind) in counts.fits.iter_mut().zip(TYPED) {
                *fits += usize::from(kind.take(raw, arena, &mut scratch).is_some());
            }
        }
    }
}

impl Tally {
    /// The type that most values fit, if nine in ten do.
    fn kind(&self) -> Kind {
        let best = TYPED.into_iter().zip(self.fits).min_by_key(|&(_, fits)| Reverse(fits));
        best.filter(|&(_, fits)| fits * 10 >= self.values * 9).map_or(Kind::Json, |(kind, _)| kind)
    }
}
