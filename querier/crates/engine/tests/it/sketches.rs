//! Each sketch is exact while it is small, and then holds the error that it states.

use std::collections::HashMap;

use fastrand::Rng;
use querier_engine::{Clip, Estimate, Mode, Querier};
use serde_json::{Value, json};

use crate::hosting::{at, feed, rows, start};

const COUNT: usize = 40_000;

/// Uniform, skewed, sorted and signed data.
fn samples() -> [Vec<f64>; 4] {
    let mut rng = Rng::with_seed(7);
    let mut draw = |shape: fn(f64) -> f64| (0..COUNT).map(|_| shape(rng.f64())).collect();
    [
        draw(|unit| unit * 1000.0),
        draw(|unit| (unit * unit * 25.0).exp().floor()),
        (0..COUNT).map(|index| (index * 2 / 3) as f64).collect(),
        draw(|unit| (unit - 0.3).powi(9)),
    ]
}

/// Checks the answer for each sample, whole and merged from 100 parts, given the sorted values and the stated bounds.
fn check(sql: &str, holds: impl Fn(&[f64], &[Value], &Estimate)) {
    for mut values in samples() {
        let (mut whole, mut merged) = (start(sql, Mode::All), start(sql, Mode::All));
        feed(&mut whole, &values, 0);
        // Two parts are large enough to be sketches themselves, and small ones come before and after each.
        let mut rest = &values[..];
        for part in 0..100 {
            let length = if [10, 50].contains(&part) { 15_100 } else { 100 };
            let mut partition = Querier::new("part", merged.query(), Mode::Partition, at(0));
            feed(&mut partition, rest.split_off(..length).unwrap(), 0);
            merged.merge(&mut partition).unwrap();
        }
        values.sort_by(f64::total_cmp);
        for clip in [whole.finish(at(0)), merged.finish(at(0))] {
            assert!(clip.meta.estimated);
            holds(&values, &rows(&clip), &clip.meta.bounds[0]);
        }
    }
}

fn answer(sql: &str, values: impl IntoIterator<Item = i64>) -> Clip {
    let mut querier = start(sql, Mode::All);
    feed(&mut querier, values, 0);
    querier.finish(at(0))
}

fn exact_answer(sql: &str, values: impl IntoIterator<Item = i64>) -> Vec<Value> {
    let clip = answer(sql, values);
    assert!(!clip.meta.estimated && clip.meta.bounds.is_empty());
    rows(&clip)
}

#[track_caller]
fn assert_near(found: &Value, exact: f64, error: f64) {
    assert!((found.as_f64().unwrap() - exact).abs() <= error, "{found} is not within {error} of {exact}");
}

#[test]
fn a_distinct_count_is_within_two_percent() {
    check("SELECT APPROX_COUNT_DISTINCT(v) AS n", |sorted, rows, bounds| {
        let exact = sorted.chunk_by(|a, b| a == b).count() as f64;
        assert_eq!((&*bounds.of, bounds.relative_error), ("APPROX_COUNT_DISTINCT(v)", Some(0.02)));
        assert_near(&rows[0]["n"], exact, exact * 0.02);
    });
}

#[test]
fn a_percentile_is_within_one_percent() {
    let shares: Vec<f64> = (0..=200).map(|step| f64::from(step) / 200.0).collect();
    check(&format!("SELECT PERCENTILE(v, {shares:?}) AS p"), |sorted, rows, bounds| {
        assert_eq!(bounds.relative_error, Some(0.01));
        for step in 0..=200 {
            let exact = sorted[(COUNT * step / 200).saturating_sub(1)];
            assert_near(&rows[0]["p"][step], exact, exact.abs() * 0.01);
        }
    });
}

#[test]
fn a_quantile_is_within_one_percent() {
    check("SELECT QUANTILE(v, LINEAR, 101)", |sorted, rows, bounds| {
        assert_eq!((rows.len(), bounds.relative_error), (101, Some(0.01)));
        for (step, row) in rows.iter().enumerate() {
            let exact = sorted[(COUNT * step / 100).min(COUNT - 1)];
            assert_near(&row["Value"], exact, exact.abs() * 0.01);
        }
    });
}

#[test]
fn bins_hold_their_stated_error() {
    for name in ["FREQ", "CUMFREQ"] {
        check(&format!("SELECT {name}(v, LINEAR, 9)"), |sorted, rows, bounds| {
            let error = bounds.count_error.unwrap();
            assert!(rows.len() == 10 && error < COUNT as f64 * 0.05, "{error}");
            for row in rows {
                let range = row["Range"].as_str().unwrap().trim_matches(['(', '[', ')']).replace('∞', "inf");
                let below = |edge: &str| sorted.partition_point(|&value| value < edge.parse().unwrap());
                let (from, to) = range.split_once(" to ").unwrap();
                assert_near(&row["Count"], (below(to) - below(from)) as f64, error);
            }
        });
    }
}

#[test]
fn top_holds_its_stated_error_and_misses_no_frequent_key() {
    check("SELECT TOP(20, v::TEXT)", |sorted, rows, bounds| {
        let error = bounds.count_error.unwrap();
        assert!(rows.len() == 20 && error <= COUNT as f64 / 5000.0, "{error}");
        let mut exact: HashMap<u64, f64> =
            sorted.chunk_by(|a, b| a == b).map(|run| (run[0].to_bits(), run.len() as f64)).collect();
        for row in rows {
            let key: f64 = row["v::TEXT"].as_str().unwrap().parse().unwrap();
            assert_near(&row["Count"], exact.remove(&key.to_bits()).unwrap(), error);
        }
        assert!(exact.values().all(|&count| count <= rows[19]["Count"].as_f64().unwrap() + error));
    });
}

#[test]
fn each_is_exact_up_to_its_limit_and_says_so_past_it() {
    for (sql, limit, row) in [
        ("SELECT APPROX_COUNT_DISTINCT(v) AS n", 1_000, json!({"n": 1_000})),
        ("SELECT MEDIAN(v) AS m", 10_000, json!({"m": 5_000})),
        ("SELECT TOP(1, v)", 10_000, json!({"v": 1, "Count": 1})),
    ] {
        assert_eq!(exact_answer(sql, 1..=limit), [row]);
        assert!(answer(sql, 0..=limit).meta.estimated, "{sql}");
    }
}

#[test]
fn count_distinct_is_exact_to_a_million() {
    let list = Vec::from_iter(0..1000);
    let mut querier =
        start(&format!("SELECT COUNT(DISTINCT v, w) AS n FROM STREAM LATERAL VIEW EXPLODE({list:?}) AS w"), Mode::All);
    feed(&mut querier, 0..1000, 0);
    let exact = querier.result(at(0));
    assert_eq!((rows(&exact), exact.meta.estimated), (vec![json!({"n": 1_000_000})], false));
    feed(&mut querier, 1000..1100, 0);
    assert!(querier.memory() < 40_000);
    let estimate = querier.finish(at(0));
    assert!(estimate.meta.estimated);
    assert_near(&rows(&estimate)[0]["n"], 1_100_000.0, 22_000.0);
}

#[test]
fn bins_at_given_points_stay_exact() {
    let counts: Vec<_> =
        exact_answer("SELECT FREQ(v, MANUAL, 12345)", 0..20_000).iter().map(|row| row["Count"].clone()).collect();
    assert_eq!(counts, [12_345.0, 7_655.0]);
}

#[test]
fn a_floats_error_does_not_move_a_rank() {
    assert_eq!(exact_answer("SELECT PERCENTILE(v, 0.07) AS p", 1..=100), [json!({"p": 7})]);
    assert_eq!(exact_answer("SELECT QUANTILE(v, MANUAL, 0.29)", 0..100)[0]["Value"], 29.0);
}

#[test]
fn small_integers_and_the_ends_come_out_of_a_sketch_exact() {
    let values = (0..20_000).map(|index| index % 100).chain([-777, 123_457]);
    assert_eq!(rows(&answer("SELECT PERCENTILE(v, [0, 0.905, 1]) AS p", values)), [json!({"p": [-777, 90, 123_457]})]);
}
