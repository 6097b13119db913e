//! BQL's `FREQ` and `CUMFREQ`.

use querier_record::Value;
use querier_sql::Points;

use super::distribution::{Distribution, Sample};
use super::{Aggregate, States, states};
use crate::Estimate;
use crate::expr::Scope;
use crate::functions::Args;
use crate::notice::Outcome;

pub(super) fn histogram(points: &Points, bins: Bins) -> Box<dyn States> {
    match points {
        Points::Given(points) => states(Fixed { points: points.clone(), bins }),
        Points::Linear(count) => states(Spread { count: *count, bins }),
    }
}

/// Where each bin starts. It ends just before its point.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bins {
    /// At the point before.
    Disjoint,
    /// At -∞.
    Cumulative,
}

impl Bins {
    /// Appends a row for each point and one more, given the count below each point and then the count of all.
    fn rows<'a>(self, points: &[f64], below: &[u64], scope: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        let Some(&total) = below.last() else { return Ok(()) };
        scope.reserve(below.len() * 3 * size_of::<Value<'_>>())?;
        let (mut start, mut before) = ("(-∞".to_owned(), 0);
        let ends = points.iter().map(|&point| as_java_writes(point + 0.0)).chain(["+∞".to_owned()]);
        for (end, &below) in ends.zip(below) {
            let (range, count) = (scope.keep(&format!("{start} to {end})"))?, (below - before) as f64);
            out.extend([Value::Text(range), Value::Float(count / total.max(1) as f64), Value::Float(count)]);
            if self == Self::Disjoint {
                (start, before) = (format!("[{end}"), below);
            }
        }
        Ok(())
    }
}

/// The points are known beforehand, so the bins are counted exactly however many values come.
#[derive(Clone)]
struct Fixed {
    points: Vec<f64>,
    bins: Bins,
}

impl Aggregate for Fixed {
    /// The count in each bin; empty until a value comes.
    type State = Vec<u64>;

    #[inline]
    fn add<'a>(&self, counts: &mut Vec<u64>, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        let sample = Sample::of(args)?;
        counts.resize(self.points.len() + 1, 0);
        counts[self.points.partition_point(|&point| !sample.is_below(point))] += 1;
        Ok(())
    }

    fn merge(&self, counts: &mut Vec<u64>, later: &Vec<u64>) {
        if !later.is_empty() {
            counts.resize(self.points.len() + 1, 0);
            counts.iter_mut().zip(later).for_each(|(count, later)| *count = count.saturating_add(*later));
        }
    }

    fn finish<'a>(&self, counts: &Vec<u64>, scope: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        let mut below = counts.clone();
        (1..below.len()).for_each(|bin| below[bin] = below[bin].saturating_add(below[bin - 1]));
        self.bins.rows(&self.points, &below, scope, out)
    }

    #[inline]
    fn heap_bytes(counts: &Vec<u64>) -> usize {
        counts.capacity() * size_of::<u64>()
    }
}

/// The points run from the least value to the greatest, so they are known only at the end.
#[derive(Clone)]
struct Spread {
    count: usize,
    bins: Bins,
}

impl Spread {
    fn points(&self, numbers: &Distribution) -> Option<Vec<f64>> {
        let ends = numbers.at_ranks([0, u64::MAX].into_iter())?;
        Some(evenly_spaced(ends[0].to_float(), ends[1].to_float(), self.count))
    }
}

impl Aggregate for Spread {
    type State = Distribution;

    #[inline]
    fn add<'a>(&self, numbers: &mut Distribution, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        Sample::of(args).map(|sample| numbers.add(sample))
    }

    fn merge(&self, numbers: &mut Distribution, later: &Distribution) {
        numbers.merge(later);
    }

    fn finish<'a>(&self, numbers: &Distribution, scope: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        let Some(points) = self.points(numbers) else { return Ok(()) };
        let below: Vec<_> = numbers.below(&points).into_iter().map(|(count, _)| count).chain([numbers.len()]).collect();
        self.bins.rows(&points, &below, scope, out)
    }

    #[inline]
    fn heap_bytes(numbers: &Distribution) -> usize {
        numbers.heap_bytes()
    }

    fn estimate(&self, numbers: &Distribution) -> Option<Estimate> {
        let bounds = numbers.estimate()?;
        let (mut worst, mut at_start) = (0, 0);
        for (_, at_end) in numbers.below(&self.points(numbers)?) {
            worst = worst.max(at_start + at_end);
            at_start = if self.bins == Bins::Disjoint { at_end } else { 0 };
        }
        Some(Estimate { relative_error: None, count_error: Some(worst.min(numbers.len()) as f64), ..bounds })
    }

    fn entries(numbers: &Distribution) -> usize {
        numbers.entries()
    }

    fn after(&self, numbers: &Distribution, entries: usize) -> Option<Distribution> {
        numbers.after(entries)
    }
}

/// This many points with both ends. Those between are rounded, and those that then coincide are one.
pub(super) fn evenly_spaced(first: f64, last: f64, count: usize) -> Vec<f64> {
    let steps = (count - 1).max(1) as f64;
    // Dividing first keeps the widest span finite.
    let half_step = (last / 2.0 - first / 2.0) / steps;
    let point = |index: usize| {
        let half_way = index as f64 * half_step;
        let point = if index as f64 == steps { last } else { (first + half_way + half_way).min(last) };
        if index == 0 || point == last { point } else { rounded(point).clamp(first, last) }
    };
    let mut points: Vec<f64> = (0..count).map(point).collect();
    points.dedup();
    points
}

/// To six decimals.
fn rounded(point: f64) -> f64 {
    if point.abs() < 1e9 { (point * 1e6).round() / 1e6 + 0.0 } else { point }
}

/// `7.0`, `5.0E-4` or `2.5E7`, as in BQL's labels.
fn as_java_writes(point: f64) -> String {
    if point == 0.0 || (1e-3..1e7).contains(&point.abs()) {
        return format!("{point:?}");
    }
    let text = format!("{point:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}
