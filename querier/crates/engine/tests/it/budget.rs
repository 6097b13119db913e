//! The memory budget.

use querier_engine::{Mode, Settings, Signal};
use serde_json::json;

use crate::hosting::{at, feed, rows, start, start_under};

#[test]
fn a_query_past_the_budget_fails_by_name_and_its_neighbour_stays_exact() {
    for sql in [
        "SELECT v, COUNT(*) GROUP BY v",
        "SELECT DISTINCT v",
        "SELECT v ORDER BY v",
        "SELECT COLLECT_LIST(v)",
        "SELECT COLLECT_SET(v)",
        "SELECT STRING_AGG(v)",
        "SELECT COUNT(DISTINCT v)",
        "SELECT SUM(DISTINCT v)",
        "SELECT MODE(v)",
        "SELECT MEDIAN(v) GROUP BY v % 10",
    ] {
        for mode in [Mode::All, Mode::Partition] {
            let settings = Settings::default().memory(64 << 10);
            let mut large = start_under(&settings, sql, mode);
            let mut small = start_under(&settings, "SELECT COUNT(DISTINCT v % 50) AS n, SUM(v) AS sum", Mode::All);
            for first in (0..20_000).step_by(500) {
                feed(&mut large, first..first + 500, 0);
                feed(&mut small, first..first + 500, 0);
            }
            assert!(large.is_done(at(0)), "{sql}");
            assert_eq!((large.memory(), settings.memory_used()), (0, small.memory()), "{sql}");
            assert!(large.data().unwrap_err().to_string().contains("memory budget"), "{sql}");
            assert_eq!(large.result(at(0)).meta.errors.len(), 1, "{sql}");
            let last = large.finish(at(0));
            assert_eq!(last.signal, Some(Signal::Fail), "{sql}");
            assert!(last.meta.errors[0].contains("memory budget of 64.0 KiB"), "{sql}: {:?}", last.meta);
            assert_eq!(rows(&small.finish(at(0))), [json!({"n": 50, "sum": 199_990_000})]);
            assert_eq!(settings.memory_used(), 0);
        }
    }
}

#[test]
fn small_groups_stay_small() {
    let mut querier = start("SELECT APPROX_COUNT_DISTINCT(v), PERCENTILE(v, 0.99) GROUP BY v // 2", Mode::All);
    feed(&mut querier, 0..20_000, 0);
    assert!((100..200).contains(&(querier.memory() / 10_000)), "{}", querier.memory());
}
