//! The methods of `Querier`, in both modes.

use std::time::Duration;

use querier_engine::{Clip, Error, Mode, Querier, RateLimit, Settings, Signal};

use crate::hosting::{at, feed, rows, start, start_under};

const MODES: [Mode; 2] = [Mode::All, Mode::Partition];
const SUM: &str = "SELECT SUM(v) AS v";
const TUMBLING: &str = "SELECT SUM(v) AS v WINDOWING TUMBLING(1000, TIME)";
const ADDITIVE: &str = "SELECT SUM(v) AS v WINDOWING EVERY(1000, TIME, ALL)";
const BY_COUNT: &str = "SELECT v WINDOWING TUMBLING(2, RECORD)";

/// Each row's `v`, with 0 for null.
fn values(clip: &Clip) -> Vec<i64> {
    rows(clip).iter().map(|row| row["v"].as_i64().unwrap_or(0)).collect()
}

/// The result, taken as Bullet's hosts take it.
fn take(querier: &mut Querier, millis: u64) -> Vec<i64> {
    assert!(querier.is_closed(at(millis)));
    let clip = querier.result(at(millis));
    querier.reset(at(millis));
    values(&clip)
}

#[test]
fn it_knows_its_id_and_its_query() {
    let querier = start(SUM, Mode::All);
    assert_eq!((querier.id(), querier.query().text()), ("q", SUM));
    assert_eq!(querier.to_string(), "q: SELECT SUM(v) AS v");
}

#[test]
fn looking_takes_nothing_and_reset_drops_it() {
    for mode in MODES {
        let mut querier = start(SUM, mode);
        feed(&mut querier, [1, 2], 0);
        assert_eq!(querier.data().unwrap(), querier.data().unwrap());
        assert_eq!(querier.result(at(0)), querier.result(at(0)));
        assert_eq!(querier.metadata(at(0)), querier.result(at(0)).meta);
        assert_eq!(querier.records::<serde_json::Value>(at(0)).unwrap(), [serde_json::json!({"v": 3})]);
        assert!(matches!(querier.records::<String>(at(0)), Err(Error::Row(_))));
        feed(&mut querier, [4], 0);
        let clip = querier.result(at(0));
        assert_eq!((values(&clip), clip.signal, clip.meta.notices.len()), (vec![7], None, 0));
        assert!(!querier.is_closed(at(9000)) && !querier.is_done(at(9000)));
        querier.reset(at(0));
        feed(&mut querier, [8], 0);
        let last = querier.finish(at(0));
        assert_eq!((values(&last), last.signal, last.sequence), (vec![8], Some(Signal::Complete), clip.sequence + 1));
        assert!(querier.is_done(at(0)));
    }
}

#[test]
fn a_bad_line_costs_only_itself() {
    for mode in MODES {
        let mut querier = start(SUM, mode);
        let error = querier.consume(b"{\"v\":1}\n{\"v\":\n{\"v\":2}", at(0)).unwrap_err();
        assert!(matches!(error, Error::BadRecords { line: 2, count: 1, .. }));
        assert_eq!(values(&querier.finish(at(0))), [3]);
    }
}

#[test]
fn new_data_is_a_match_or_a_partial_result() {
    for mode in MODES {
        let mut querier = start("SELECT SUM(v) WHERE v > 1", mode);
        feed(&mut querier, [1], 0);
        assert!(!querier.has_new_data());
        feed(&mut querier, [2], 0);
        assert!(querier.has_new_data());
        let data = querier.data().unwrap();
        querier.reset(at(0));
        assert!(!querier.has_new_data());
        querier.combine(&data).unwrap();
        assert!(querier.has_new_data());
    }
}

#[test]
fn a_limit_closes_and_ends_a_query_with_no_window() {
    for mode in MODES {
        let mut querier = start("SELECT v LIMIT 2", mode);
        feed(&mut querier, [1], 0);
        assert!(!querier.is_closed(at(0)) && !querier.is_done(at(0)));
        feed(&mut querier, [2, 3], 0);
        assert!(querier.is_closed(at(0)) && querier.is_done(at(0)));
        assert_eq!(values(&querier.finish(at(0))), [1, 2]);
    }
}

#[test]
fn a_limit_does_not_close_a_window() {
    for mode in MODES {
        let mut querier = start("SELECT v WINDOWING TUMBLING(1000, TIME) LIMIT 2", mode);
        feed(&mut querier, [1, 2, 3], 0);
        assert!(!querier.is_closed(at(999)) && !querier.is_done(at(999)));
        assert_eq!(take(&mut querier, 1000), [1, 2]);
        feed(&mut querier, [4], 1500);
        assert_eq!(take(&mut querier, 2000), [4]);
    }
}

#[test]
fn past_its_duration_it_takes_partial_results_but_no_records() {
    for mode in MODES {
        let sql = "SELECT SUM(v) AS v FROM STREAM(500, TIME)";
        let (mut querier, mut other) = (start(sql, mode), start(sql, Mode::Partition));
        feed(&mut querier, [1], 499);
        feed(&mut other, [2], 499);
        querier.restart(at(400));
        assert_eq!(querier.deadline(), Some(at(500)));
        assert!(!querier.is_done(at(499)) && querier.is_done(at(500)));
        feed(&mut querier, [4], 500);
        querier.merge(&mut other).unwrap();
        assert_eq!(values(&querier.finish(at(900))), [3]);
    }
}

#[test]
fn time_windows_do_not_drift_and_none_is_skipped() {
    for mode in MODES {
        let mut querier = start(TUMBLING, mode);
        feed(&mut querier, [1, 2], 10);
        assert!(!querier.is_closed(at(999)));
        assert_eq!(take(&mut querier, 1300), [3]);
        assert_eq!(querier.deadline(), Some(at(2000)));
        feed(&mut querier, [4], 1400);
        assert_eq!([(); 3].map(|()| take(&mut querier, 4200)), [[4], [0], [0]]);
        assert!(!querier.is_closed(at(4999)));
    }
}

#[test]
fn a_window_has_its_number_and_its_times() {
    for mode in MODES {
        let mut querier = start(TUMBLING, mode);
        take(&mut querier, 1000);
        let window = querier.metadata(at(2000)).window.unwrap();
        assert_eq!((window.number, &*window.start, &*window.end), (2, "2026-01-01T00:00:01Z", "2026-01-01T00:00:02Z"));
    }
}

#[test]
fn partitions_of_an_additive_window_send_only_what_is_new() {
    let (mut all, mut partition) = (start(ADDITIVE, Mode::All), start(ADDITIVE, Mode::Partition));
    all.restart(at(200));
    for (closes, value, sum) in [(1000, 1, 1), (2000, 2, 3), (3000, 4, 7)] {
        feed(&mut partition, [value], closes - 1);
        all.merge(&mut partition).unwrap();
        assert_eq!(take(&mut partition, closes), [value]);
        assert!(!all.is_closed(at(closes + 199)));
        assert_eq!(take(&mut all, closes + 200), [sum]);
    }
}

#[test]
fn a_count_window_closes_when_it_is_full_and_a_partitions_at_once() {
    let (mut all, mut partition) = (start(BY_COUNT, Mode::All), start(BY_COUNT, Mode::Partition));
    for (records, closes) in [(1..2, false), (2..6, true)] {
        assert!(!partition.is_closed(at(0)));
        feed(&mut partition, records, 0);
        assert!(partition.is_closed(at(0)));
        all.merge(&mut partition).unwrap();
        partition.reset(at(0));
        assert_eq!(all.is_closed(at(0)), closes);
    }
    assert_eq!([(); 2].map(|()| take(&mut all, 0)), [[1, 2], [3, 4]]);
    assert!(!all.is_closed(at(0)));
    assert_eq!(values(&all.finish(at(0))), [5]);
}

#[test]
fn restart_moves_the_close_and_keeps_the_data() {
    for mode in MODES {
        let mut querier = start(TUMBLING, mode);
        feed(&mut querier, [5], 0);
        querier.restart(at(700));
        assert!(!querier.is_closed(at(1699)));
        assert_eq!(take(&mut querier, 1700), [5]);
    }
}

#[test]
fn only_time_windows_are_not_buffered() {
    for mode in MODES {
        assert_eq!(
            [SUM, BY_COUNT, TUMBLING, ADDITIVE].map(|sql| start(sql, mode).should_buffer()),
            [true, true, false, false]
        );
    }
}

fn limited(sql: &str, mode: Mode) -> Querier {
    start_under(&Settings::default().rate_limit(RateLimit::new(3, Duration::from_millis(100))), sql, mode)
}

#[test]
fn the_rate_limit_counts_results_between_checks_and_trips_for_good() {
    for mode in MODES {
        let mut querier = limited(SUM, mode);
        let emit_three = |querier: &mut Querier| {
            querier.data().unwrap();
            querier.result(at(0));
            querier.records::<serde_json::Value>(at(0)).unwrap();
            querier.metadata(at(0));
        };
        emit_three(&mut querier);
        assert!(!querier.is_exceeding_rate_limit(at(100)));
        emit_three(&mut querier);
        querier.result(at(0));
        assert!(!querier.is_exceeding_rate_limit(at(199)) && querier.rate_limit_error().is_none());
        assert!(querier.is_exceeding_rate_limit(at(200)));
        querier.reset(at(200));
        assert!(querier.is_exceeding_rate_limit(at(60_000)));
        let error = querier.rate_limit_error().unwrap().to_string();
        assert!(error.contains("40 results a second, and the rate limit is 30"), "{error}");
    }
}

#[test]
fn there_is_no_rate_limit_unless_one_is_set() {
    let mut querier = start(SUM, Mode::All);
    (0..100).for_each(|_| _ = querier.data());
    assert!(!querier.is_exceeding_rate_limit(at(100)));
}

#[test]
fn poll_fails_a_query_that_passes_the_rate_limit() {
    let mut querier = limited(BY_COUNT, Mode::All);
    feed(&mut querier, 0..8, 0);
    assert_eq!(std::iter::from_fn(|| querier.poll(at(0))).count(), 4);
    let last = querier.poll(at(100)).unwrap();
    assert!(last.signal == Some(Signal::Fail) && last.meta.errors[0].contains("rate limit"));
}

#[test]
fn each_ending_gives_one_last_clip() {
    for mode in MODES {
        for (signal, rows) in [(Signal::Complete, "{\"v\":3}\n"), (Signal::Kill, "{\"v\":3}\n"), (Signal::Fail, "")] {
            let mut querier = start(SUM, mode);
            feed(&mut querier, [1, 2], 0);
            assert!(querier.poll(at(0)).is_none() && querier.memory() > 0);
            match signal {
                Signal::Complete => querier.end(at(0)),
                Signal::Kill => querier.kill(at(0)),
                _ => querier.fail("the input broke"),
            }
            querier.fail("too late");
            feed(&mut querier, [4], 0);
            let last = querier.poll(at(0)).unwrap();
            assert_eq!((last.signal, &last.records[..]), (Some(signal), rows.as_bytes()));
            assert_eq!(last.meta.errors, Vec::from_iter(rows.is_empty().then_some("the input broke")));
            assert_eq!((querier.poll(at(0)), querier.deadline(), querier.memory()), (None, None, 0));
        }
    }
}

#[test]
fn notices_travel_with_a_partial_result_and_come_once() {
    let sql = "SELECT SUM(v), SUM(w)";
    let mut all = start(sql, Mode::All);
    for _ in 0..2 {
        let mut partition = start(sql, Mode::Partition);
        feed(&mut partition, ["\"x\""], 0);
        all.merge(&mut partition).unwrap();
    }
    let notices = all.finish(at(0)).meta.notices;
    assert!(notices.len() == 2 && notices[0].contains("expected a number") && notices[1].contains('w'), "{notices:?}");
}

#[test]
fn rows_that_are_results_at_once_are_no_partial_result() {
    assert!(start("SELECT v", Mode::All).data().unwrap_err().to_string().contains("only in Mode::Partition"));
}
