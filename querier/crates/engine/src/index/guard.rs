//! What a filter needs of a record, in terms that an index can look up.

use querier_record::Value;
use querier_sql::Comparison;

use crate::expr::{Expr, Kind};
use crate::functions::longest_literal;
use crate::notice::quote;

/// `a IN (…) AND b IN (…)` is indexed by both while that takes no more entries than this.
const MOST_COMBINATIONS: usize = 64;

/// A filter can be true only for a record that passes one of these tests.
pub(crate) struct Guard<'e> {
    pub(super) tests: Vec<Test<'e>>,
    /// Whether passing one also makes it true.
    pub(super) sufficient: bool,
}

pub(super) enum Test<'e> {
    /// The subjects equal the constants of one of the rows.
    Equal { subjects: Vec<&'e Expr>, rows: Vec<Vec<Value<'e>>> },
    /// The subject is a number in the closed range, once it and the bounds are rounded to floats.
    Range { subject: &'e Expr, low: f64, high: f64 },
    /// The subject is text that holds this.
    Contains { subject: &'e Expr, text: &'e str },
}

impl<'e> Guard<'e> {
    pub(crate) fn of(filter: &'e Expr) -> Option<Self> {
        match &filter.kind {
            Kind::And => Self::of_all(&filter.args),
            Kind::Or => filter.args.iter().try_fold(Self { tests: Vec::new(), sufficient: true }, |mut any, term| {
                let guard = Self::of(term)?;
                any.tests.extend(guard.tests);
                any.sufficient &= guard.sufficient;
                Some(any)
            }),
            _ => Test::of(filter).map(|(test, sufficient)| Self { tests: vec![test], sufficient }),
        }
    }

    /// Which index each test uses, for `EXPLAIN`.
    pub(crate) fn describe(&self, query: &str) -> String {
        let name = |subject: &&Expr| quote(query, subject.span);
        let mut uses: Vec<String> = (self.tests.iter())
            .map(|test| match test {
                Test::Equal { subjects, .. } => {
                    format!("hash of {}", subjects.iter().map(name).collect::<Vec<_>>().join(" and "))
                }
                Test::Range { subject, .. } => format!("intervals of {}", name(subject)),
                Test::Contains { subject, .. } => format!("substrings of {}", name(subject)),
            })
            .collect();
        uses.dedup();
        uses.join(", or ")
    }

    /// Any one term's guard holds for them all, so tests are joined where they can be, and the narrowest is taken.
    fn of_all(terms: &'e [Expr]) -> Option<Self> {
        let (mut guards, mut sufficient) = (Vec::<Self>::new(), 0);
        for guard in terms.iter().filter_map(Self::of).take(16) {
            sufficient += usize::from(guard.sufficient);
            let joined = guards.iter_mut().any(|known| match (&mut known.tests[..], &guard.tests[..]) {
                ([known], [test]) => known.narrow(test),
                _ => false,
            });
            if !joined {
                guards.push(guard);
            }
        }
        let sufficient = guards.len() == 1 && sufficient == terms.len();
        let share = |guard: &Self| guard.tests.iter().map(Test::share).sum::<f64>();
        let tests = guards.into_iter().min_by(|a, b| share(a).total_cmp(&share(b)))?.tests;
        Some(Self { tests, sufficient })
    }
}

impl<'e> Test<'e> {
    fn of(expr: &'e Expr) -> Option<(Self, bool)> {
        let subject = expr.args.first().filter(|subject| subject.identity.is_some())?;
        let constant = |index: usize| expr.args.get(index)?.as_constant();
        // Text may spell a number, but beside other text it compares as text; and a timestamp equals text that
        // hashes otherwise. So neither bounds a range, and a timestamp is in no hash.
        let bound = |index| constant(index).filter(|bound| !matches!(bound, Value::Text(_) | Value::Time(_)))?.number();
        // Rounding a number to a float never takes it to the other side of a bound this small.
        let is_exact = |index| bound(index).is_some_and(|bound| bound.to_float().abs() < 9e15);
        let range = |low, high| Some((Self::Range { subject, low, high }, (1..expr.args.len()).all(is_exact)));
        let equal = |values: Vec<Value<'e>>| {
            let hashable = !values.iter().any(|value| matches!(value, Value::Time(_)));
            hashable.then(|| {
                (Self::Equal { subjects: vec![subject], rows: values.into_iter().map(|v| vec![v]).collect() }, true)
            })
        };
        let contains = |(text, sufficient): (&'e str, bool)| {
            (!text.is_empty()).then_some((Self::Contains { subject, text }, sufficient))
        };
        match &expr.kind {
            Kind::Compare(Comparison::Equal) => equal(vec![constant(1)?]),
            Kind::In(set) => equal(set.values().collect()),
            Kind::Compare(Comparison::Less) if is_exact(1) => {
                range(f64::NEG_INFINITY, bound(1)?.to_float().next_down())
            }
            Kind::Compare(Comparison::Greater) if is_exact(1) => range(bound(1)?.to_float().next_up(), f64::INFINITY),
            Kind::Compare(Comparison::Less | Comparison::LessOrEqual) => range(f64::NEG_INFINITY, bound(1)?.to_float()),
            Kind::Compare(Comparison::Greater | Comparison::GreaterOrEqual) => {
                range(bound(1)?.to_float(), f64::INFINITY)
            }
            Kind::Call { name, .. } => match (&**name, constant(1)?, expr.args.len()) {
                ("BETWEEN", _, _) => range(bound(1)?.to_float(), bound(2)?.to_float()),
                ("LIKE", Value::Text(pattern), 2) => contains(longest_literal(pattern)),
                ("STARTS_WITH" | "ENDS_WITH" | "CONTAINS", Value::Text(text), 2) => contains((text, false)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Makes this the test that both are passed, if one test can say so.
    fn narrow(&mut self, other: &Self) -> bool {
        match (self, other) {
            (Self::Range { subject, low, high }, Self::Range { subject: same, low: above, high: below })
                if subject.identity == same.identity =>
            {
                (*low, *high) = (low.max(*above), high.min(*below));
                true
            }
            (Self::Equal { subjects, rows }, Self::Equal { subjects: more, rows: others })
                if rows.len() * others.len() <= MOST_COMBINATIONS =>
            {
                subjects.extend(more);
                *rows =
                    rows.iter().flat_map(|row| others.iter().map(move |other| [&row[..], other].concat())).collect();
                true
            }
            _ => false,
        }
    }

    /// A guess at the share of records that pass, made without seeing any.
    fn share(&self) -> f64 {
        let of_value = |value: &Value<'_>| if matches!(value, Value::Bool(_)) { 0.5 } else { 0.02 };
        match self {
            Self::Equal { rows, .. } => {
                rows.iter().map(|row| row.iter().map(of_value).product::<f64>()).sum::<f64>().min(0.45)
            }
            Self::Range { low, high, .. } if low.is_finite() && high.is_finite() => 0.05,
            Self::Range { .. } => 0.5,
            Self::Contains { text, .. } => 0.3 / text.len() as f64,
        }
    }
}
