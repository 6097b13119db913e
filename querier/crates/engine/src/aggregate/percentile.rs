//! `PERCENTILE`, `MEDIAN` and BQL's `QUANTILE`.

use querier_record::{Arena, Number, Spelling, Value, json};
use querier_sql::Points;

use super::distribution::{Distribution, Sample};
use super::histogram::evenly_spaced;
use super::{Aggregate, Binding, Entry};
use crate::Estimate;
use crate::expr::Scope;
use crate::functions::{About, Args, Refusal};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Entry> {
    vec![
        About::new(
            "PERCENTILE",
            "number, share",
            "The smallest value with that share at or below it: exact to 10,000 values, then within 1%. \
             A list of shares gives a list.",
        )
        .aliases(&["QUANTILE_DISC", "PERCENTILE_DISC", "APPROX_QUANTILE", "APPROX_PERCENTILE"])
        .aggregate(|binding| Ok(binding.states(Ranked::percentile(binding)?))),
        About::new("MEDIAN", "number", "PERCENTILE(number, 0.5).")
            .aggregate(|binding| Ok(binding.states(Ranked { shares: vec![0.5], shape: Shape::Value }))),
    ]
}

/// Gives the values at some shares of a distribution.
#[derive(Clone)]
pub(super) struct Ranked {
    shares: Vec<f64>,
    shape: Shape,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Value,
    List,
    /// `QUANTILE`'s rows. On a boundary it takes the upper value, where the others take the lower.
    Rows,
}

impl Ranked {
    pub(super) fn quantile(points: &Points) -> Self {
        let shares = match points {
            Points::Linear(count) => evenly_spaced(0.0, 1.0, *count),
            Points::Given(shares) => shares.clone(),
        };
        Self { shares, shape: Shape::Rows }
    }

    fn percentile(binding: &Binding<'_>) -> Result<Self, Refusal> {
        let share = |value: Value<'_>| value.number().map(Number::to_float).filter(|share| (0.0..=1.0).contains(share));
        let arena = Arena::new();
        let (shares, shape) = match binding.constants[1] {
            Some(Value::List(list)) => (
                json::elements(list).map(|raw| share(json::read(raw, Spelling::Parsed, &arena))).collect(),
                Shape::List,
            ),
            constant => (constant.and_then(share).map(|share| vec![share]), Shape::Value),
        };
        let refusal =
            || Refusal::new(1, "the share must be a constant from 0 to 1").help("the 99th percentile is 0.99");
        Ok(Self { shares: shares.ok_or_else(refusal)?, shape })
    }
}

impl Aggregate for Ranked {
    type State = Distribution;

    #[inline]
    fn add<'a>(&self, numbers: &mut Distribution, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        Sample::of(args).map(|sample| numbers.add(sample))
    }

    fn merge(&self, numbers: &mut Distribution, later: &Distribution) {
        numbers.merge(later);
    }

    fn finish<'a>(&self, numbers: &Distribution, scope: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        let rank = |&share: &f64| match self.shape {
            Shape::Rows => numbers.share_of_len(share) as u64,
            Shape::Value | Shape::List => (numbers.share_of_len(share).ceil() as u64).saturating_sub(1),
        };
        scope.reserve(self.shares.len() * 2 * size_of::<Value<'_>>())?;
        let samples = numbers.at_ranks(self.shares.iter().map(rank));
        let value = |sample: Sample| sample.value(scope.arena);
        match self.shape {
            Shape::Value => out.extend(samples.into_iter().flatten().map(value)),
            Shape::List => out.push(json::list(samples.ok_or(Fault::Null)?.into_iter().map(value), scope.arena)),
            Shape::Rows => out.extend(self.shares.iter().enumerate().flat_map(|(row, &share)| {
                [Value::Float(share), samples.as_ref().map_or(Value::Null, |found| Value::Float(found[row].to_float()))]
            })),
        }
        Ok(())
    }

    #[inline]
    fn heap_bytes(numbers: &Distribution) -> usize {
        numbers.heap_bytes()
    }

    fn estimate(&self, numbers: &Distribution) -> Option<Estimate> {
        numbers.estimate()
    }

    fn entries(numbers: &Distribution) -> usize {
        numbers.entries()
    }

    fn after(&self, numbers: &Distribution, entries: usize) -> Option<Distribution> {
        numbers.after(entries)
    }
}
