//! Random windows and joins on disordered streams give what nested loops give, however the records are fed.

mod hosts;
mod model;
mod scenario;

use std::ops::Range;

use fastrand::Rng;
use querier::{Clip, Signal};
use serde_json::Value;

use scenario::{Matching, Scenario, Shape};

/// What a query gave.
#[derive(Debug, Default, PartialEq)]
struct Answer {
    /// Sorted.
    rows: Vec<String>,
    late: usize,
    untimed: usize,
}

#[test]
fn windows() {
    check_engine(Matching::None, 0..250);
}

#[test]
fn joins_within() {
    check_engine(Matching::Within, 1000..1150);
}

#[test]
fn joins_by_window() {
    check_engine(Matching::Window, 2000..2100);
}

#[test]
fn joins_by_count() {
    check_engine(Matching::Count, 3000..3060);
}

#[test]
fn lookups() {
    check_engine(Matching::Lookup, 4000..4100);
}

#[tokio::test]
async fn a_backend_on_one_thread_and_on_four() {
    let all = [Matching::None, Matching::Within, Matching::Window, Matching::Count, Matching::Lookup];
    for (seed, matching) in (5000..5030).zip(all.into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let scenario = Scenario::new(matching, &mut random);
        let expected = model::answer(&scenario);
        for threads in [1, 4] {
            let clips = hosts::backend(&scenario, threads, &mut random).await;
            assert_eq!(read(&scenario, &clips), expected, "seed {seed}, {threads} threads: {}", scenario.sql());
        }
    }
}

fn check_engine(matching: Matching, seeds: Range<u64>) {
    let (mut with_rows, mut with_late) = (0, 0);
    for seed in seeds.clone() {
        let mut random = Rng::with_seed(seed);
        let scenario = Scenario::new(matching, &mut random);
        let expected = model::answer(&scenario);
        for block in [1, 9, usize::MAX] {
            let clips = hosts::engine(&scenario, block, &mut random);
            assert_eq!(read(&scenario, &clips), expected, "seed {seed}, blocks up to {block}: {}", scenario.sql());
        }
        with_rows += usize::from(!expected.rows.is_empty());
        with_late += usize::from(expected.late > 0);
    }
    assert!(with_rows > seeds.clone().count() / 2, "only {with_rows} scenarios had rows");
    assert!(with_late > seeds.count() / 10 || matching == Matching::Count, "only {with_late} had late records");
}

/// The answer in some clips. With `EMIT CHANGES`, a row takes the place of those that it brings up to date.
fn read(scenario: &Scenario, clips: &[Clip]) -> Answer {
    let last = clips.last().unwrap();
    assert_eq!(last.signal, Some(Signal::Complete), "{}: {:?}", scenario.sql(), last.meta.errors);
    let is_session = matches!(scenario.shape, Some(Shape::Session { .. }));
    let bound = |row: &Value, name| row[name].as_i64();
    let replaces = |new: &Value, old: &Value| match (scenario.is_grouped, is_session) {
        (true, true) => {
            new["k"] == old["k"]
                && bound(new, "began") <= bound(old, "began")
                && bound(old, "ended") <= bound(new, "ended")
        }
        (true, false) => ["k", "began"].iter().all(|name| new[name] == old[name]),
        (false, true) => ["id0", "id1", "id2", "id3"].iter().all(|name| new[name] == old[name]),
        (false, false) => false,
    };
    let mut rows: Vec<Value> = Vec::new();
    for row in clips.iter().flat_map(Clip::rows).map(Result::unwrap) {
        if scenario.gives_changes {
            rows.retain(|old| !replaces(&row, old));
        }
        rows.push(row);
    }
    assert!(scenario.gives_changes || rows.is_sorted_by_key(|row| bound(row, "ended")), "{}", scenario.sql());
    let count = |what: &str| {
        let mut notices = clips.iter().flat_map(|clip| &clip.meta.notices);
        notices.find_map(|notice| notice.strip_prefix(what)).map_or(0, |count| count.parse().unwrap())
    };
    Answer { rows: sorted(&rows), late: count("records late: "), untimed: count("records without a time: ") }
}

fn sorted(rows: &[Value]) -> Vec<String> {
    let mut rows: Vec<String> = rows.iter().map(Value::to_string).collect();
    rows.sort_unstable();
    rows
}
