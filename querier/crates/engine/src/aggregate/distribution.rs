//! The numbers of one group, by rank: the numbers themselves while they are few, then a DDSketch.

use std::cmp::Ordering;

use datasketches::ddsketch::{DdSketch, DdSketchBuilder, StoreKind};
use querier_record::{Arena, Number, Value};
use serde::{Deserialize, Serialize};

use super::basic::summand;
use crate::Estimate;
use crate::functions::Args;
use crate::notice::{Fault, Outcome};

const EXACT_TO: usize = 10_000;

/// How far a sketch's answer may be from the value with that rank, as a share of it.
const ERROR: f64 = 0.01;

/// The buckets take half of the error. The other half pays for rounding the answer.
const BUCKET_ERROR: f64 = ERROR / 2.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Distribution {
    Exact(Vec<Sample>),
    Sketch(Box<Sketch>),
}

impl Default for Distribution {
    fn default() -> Self {
        Self::Exact(Vec::new())
    }
}

impl Distribution {
    #[inline]
    pub(super) fn add(&mut self, sample: Sample) {
        match self {
            Self::Sketch(sketch) => sketch.add(sample),
            Self::Exact(samples) => {
                samples.push(sample);
                if samples.len() > EXACT_TO {
                    *self = Self::Sketch(Sketch::new().with(samples));
                }
            }
        }
    }

    pub(super) fn merge(&mut self, later: &Self) {
        match (&mut *self, later) {
            (_, Self::Exact(samples)) => samples.iter().for_each(|&sample| self.add(sample)),
            (Self::Exact(samples), Self::Sketch(later)) => *self = Self::Sketch(later.clone().with(samples)),
            (Self::Sketch(sketch), Self::Sketch(later)) => {
                sketch.buckets.merge(&later.buckets).expect("all sketches have the same buckets");
                sketch.has_floats |= later.has_floats;
            }
        }
    }

    pub(super) fn len(&self) -> u64 {
        match self {
            Self::Exact(samples) => samples.len() as u64,
            Self::Sketch(sketch) => sketch.buckets.total_weight(),
        }
    }

    /// This share of the count. It is whole if only the float's error keeps it from being so, as with 0.07 of 100.
    pub(super) fn share_of_len(&self, share: f64) -> f64 {
        let product = share * self.len() as f64;
        if (product - product.round()).abs() <= product * 2.0 * f64::EPSILON { product.round() } else { product }
    }

    /// The value at each rank, from 0. A rank past the end is the last. `None` if there are no values.
    pub(super) fn at_ranks(&self, ranks: impl ExactSizeIterator<Item = u64>) -> Option<Vec<Sample>> {
        let last = self.len().checked_sub(1)?;
        let ranks = ranks.map(|rank| rank.min(last));
        Some(match self {
            Self::Exact(samples) if ranks.len() == 1 => {
                ranks.map(|rank| *samples.clone().select_nth_unstable_by(rank as usize, Sample::order).1).collect()
            }
            Self::Exact(samples) => {
                let mut sorted = samples.clone();
                sorted.sort_unstable_by(Sample::order);
                ranks.map(|rank| sorted[rank as usize]).collect()
            }
            Self::Sketch(sketch) => {
                let steps = sketch.steps();
                ranks.map(|rank| sketch.at_rank(&steps, rank)).collect()
            }
        })
    }

    /// For each point, how many values are below it, and how far off that count may be.
    pub(super) fn below(&self, points: &[f64]) -> Vec<(u64, u64)> {
        match self {
            Self::Exact(samples) => {
                let mut sorted = samples.clone();
                sorted.sort_unstable_by(Sample::order);
                points.iter().map(|&point| (sorted.partition_point(|value| value.is_below(point)) as u64, 0)).collect()
            }
            Self::Sketch(sketch) => {
                let steps = sketch.steps();
                points.iter().map(|&point| sketch.below(&steps, point)).collect()
            }
        }
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        match self {
            Self::Exact(samples) => samples.capacity() * size_of::<Sample>(),
            Self::Sketch(sketch) => size_of::<Sketch>() + sketch.buckets.estimated_size(),
        }
    }

    /// The bounds of [`Distribution::at_ranks`].
    pub(super) fn estimate(&self) -> Option<Estimate> {
        let bounds = || Estimate { sketch: "DDSketch".into(), relative_error: Some(ERROR), ..Estimate::default() };
        matches!(self, Self::Sketch(_)).then(bounds)
    }

    /// How many numbers it holds as they came.
    pub(super) fn entries(&self) -> usize {
        if let Self::Exact(samples) = self { samples.len() } else { 0 }
    }

    /// Those after the first so many.
    pub(super) fn after(&self, entries: usize) -> Option<Self> {
        if let Self::Exact(samples) = self { Some(Self::Exact(samples[entries..].to_vec())) } else { None }
    }
}

/// A number in half the room of a [`Number`]. An integer beyond 64 bits is the nearest float.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Sample {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Sample {
    /// The first argument, read as `SUM` reads it.
    #[inline]
    pub(super) fn of<'a>(args: Args<'_, 'a>) -> Outcome<'a, Self> {
        match args.any(0) {
            Value::Int(integer) => Ok(Self::Signed(integer)),
            Value::Float(float) => Ok(Self::Float(float)),
            _ => match summand(args)? {
                Number::Int(integer) => Ok(Self::integer(integer)),
                Number::Float(float) if float.is_finite() => Ok(Self::Float(float)),
                Number::Float(_) => Err(Fault::OVERFLOW),
            },
        }
    }

    pub(super) fn value(self, arena: &Arena) -> Value<'_> {
        match self.number() {
            Number::Int(integer) => Value::integer(integer, arena),
            Number::Float(float) => Value::Float(float),
        }
    }

    #[inline]
    pub(super) fn to_float(self) -> f64 {
        self.number().to_float()
    }

    #[inline]
    pub(super) fn is_below(self, point: f64) -> bool {
        self.number().compare(Number::Float(point)).is_lt()
    }

    fn integer(integer: i128) -> Self {
        let small = integer.try_into().map(Self::Signed);
        small.or_else(|_| integer.try_into().map(Self::Unsigned)).unwrap_or(Self::Float(integer as f64))
    }

    #[inline]
    fn number(self) -> Number {
        match self {
            Self::Signed(integer) => Number::Int(integer.into()),
            Self::Unsigned(integer) => Number::Int(integer.into()),
            Self::Float(float) => Number::Float(float),
        }
    }

    /// `1` comes before `1.0`, so that the order of arrival never picks between them.
    #[inline]
    fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Signed(a), Self::Signed(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => a.total_cmp(b),
            _ => self.number().compare(other.number()).then(self.is_float().cmp(&other.is_float())),
        }
    }

    #[inline]
    fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "(Vec<u8>, bool)", try_from = "(Vec<u8>, bool)")]
pub(super) struct Sketch {
    buckets: DdSketch,
    has_floats: bool,
}

/// A bucket's value, and how many values are in it or before it.
type Step = (f64, u64);

impl Sketch {
    fn new() -> Box<Self> {
        // A store with a bound would lose the smallest values. All of a float's range takes about 1 MB for each sign.
        let buckets = DdSketchBuilder::new(BUCKET_ERROR).store(StoreKind::UnboundedDense).build();
        Box::new(Self { buckets: buckets.expect("the accuracy is within the sketch's range"), has_floats: false })
    }

    #[cold]
    fn with(mut self: Box<Self>, samples: &[Sample]) -> Box<Self> {
        samples.iter().for_each(|&sample| self.add(sample));
        self
    }

    #[inline]
    fn add(&mut self, sample: Sample) {
        self.buckets.update(sample.to_float());
        self.has_floats |= sample.is_float();
    }

    fn ends(&self) -> [f64; 2] {
        [self.buckets.min_value(), self.buckets.max_value()].map(Option::unwrap_or_default)
    }

    fn steps(&self) -> Vec<Step> {
        let step = |count: &mut u64, (value, weight)| {
            *count += weight;
            Some((value, *count))
        };
        self.buckets.iter().scan(0, step).collect()
    }

    /// Integers give an integer, and floats four digits: no more is known. The two ends are exact.
    fn at_rank(&self, steps: &[Step], rank: u64) -> Sample {
        let [least, most] = self.ends();
        let (bucket, _) = steps[steps.partition_point(|&(_, count)| count <= rank)];
        let value = match rank {
            0 => least,
            _ if rank + 1 == self.buckets.total_weight() => most,
            _ if self.has_floats => format!("{bucket:.3e}").parse().unwrap_or(bucket).clamp(least, most),
            _ => bucket.round().clamp(least, most),
        };
        if self.has_floats { Sample::Float(value) } else { Sample::integer(value as i128) }
    }

    fn below(&self, steps: &[Step], point: f64) -> (u64, u64) {
        let [least, most] = self.ends();
        if point <= least || point > most {
            return (if point > most { self.buckets.total_weight() } else { 0 }, 0);
        }
        let count = |point: f64| steps[..steps.partition_point(|step| step.0 < point)].last().map_or(0, |step| step.1);
        // Only a bucket this near to the point can hold values from both sides of it.
        let reach = point.abs() * BUCKET_ERROR * 1.001;
        let (fewest, likely, greatest) = (count(point - reach), count(point), count(point + reach));
        let likely = likely.clamp(1, self.buckets.total_weight() - 1);
        (likely, likely.abs_diff(fewest).max(likely.abs_diff(greatest)))
    }
}

impl From<Sketch> for (Vec<u8>, bool) {
    fn from(sketch: Sketch) -> Self {
        (sketch.buckets.serialize(), sketch.has_floats)
    }
}

impl TryFrom<(Vec<u8>, bool)> for Sketch {
    type Error = &'static str;

    fn try_from((bytes, has_floats): (Vec<u8>, bool)) -> Result<Self, Self::Error> {
        let mut buckets = Self::new().buckets;
        let merged = DdSketch::deserialize(&bytes).and_then(|saved| buckets.merge(&saved));
        let is_valid = merged.is_ok() && buckets.total_weight() > EXACT_TO as u64;
        is_valid.then_some(Self { buckets, has_floats }).ok_or("not a DDSketch of this accuracy")
    }
}
