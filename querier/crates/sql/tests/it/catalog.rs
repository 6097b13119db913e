//! A catalog with the functions that the cases call.

use querier_sql::{Catalog, Signature};

/// The names of functions that share their arguments, and how many of those they take.
type Family = (&'static [&'static str], &'static str, usize, usize);

const SCALARS: &[Family] = &[
    (&["NOW"], "", 0, 0),
    (&["ABS", "HASH", "LENGTH", "LOWER", "SIZEOF", "UPPER"], "value", 1, 1),
    (&["CONTAINSKEY", "CONTAINSVALUE", "DATE_PART", "DATE_TRUNC", "FILTER", "LEFT", "POW"], "a, b", 2, 2),
    (&["RIGHT", "SIZEIS", "STRPOS"], "a, b", 2, 2),
    (&["LTRIM", "ROUND", "RTRIM", "TRIM"], "a[, b]", 1, 2),
    (&["REGEXP_EXTRACT", "SUBSTRING"], "text, start[, length]", 2, 3),
    (&["UNIXTIMESTAMP"], "[time[, pattern]]", 0, 2),
];

const AGGREGATES: &[Family] = &[
    (&["COUNT"], "value", 0, usize::MAX),
    (&["AVG", "MAX", "MIN", "SUM"], "value", 1, 1),
    (&["PERCENTILE"], "value, share", 2, 2),
];

const ALIASES: &[(&str, &str)] = &[("SUBSTR", "SUBSTRING"), ("MEAN", "AVG")];

pub(crate) struct Functions;

impl Catalog for Functions {
    fn function(&self, name: &str) -> Option<Signature<'_>> {
        let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, own)| own);
        let find = |families: &[Family], aggregate| {
            families.iter().find_map(|&(names, arguments, least, most)| {
                let name = names.iter().find(|own| **own == name)?;
                Some(Signature { name, arguments, arity: least..=most, aggregate })
            })
        };
        find(SCALARS, false).or_else(|| find(AGGREGATES, true))
    }

    fn names(&self) -> Vec<&str> {
        let own = SCALARS.iter().chain(AGGREGATES).flat_map(|(names, ..)| names.iter().copied());
        own.chain(ALIASES.iter().map(|(alias, _)| *alias)).collect()
    }
}
