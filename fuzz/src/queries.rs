//! Queries with each kind of state, and a host for them.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use querier_engine::{Clip, Querier, Settings, StreamSettings};

const AGGREGATES: &str = "SELECT k, COUNT(*), SUM(v), AVG(v), MIN(v), VARIANCE(v), LATEST(v), ARG_MIN(v, -v), \
    COLLECT_LIST(v), COLLECT_SET(v), STRING_AGG(v), BOOL_OR(v > 1), MODE(v), COUNT(DISTINCT v), SUM(DISTINCT v), \
    MEDIAN(v) GROUP BY k";

/// Those that have partial results.
pub(crate) const MERGING: [&str; 10] = [
    AGGREGATES,
    "SELECT APPROX_COUNT_DISTINCT(v)",
    "SELECT k, COUNT(*), MAX(v) WINDOW HOPPING (SIZE 4 SECONDS, ADVANCE BY 2 SECONDS) GROUP BY k",
    "SELECT v, WINDOWEND WINDOW TUMBLING (SIZE 3 SECONDS) ORDER BY v LIMIT 3",
    "SELECT TOP(2, k) WINDOW TUMBLING (SIZE 3 SECONDS)",
    "SELECT FREQ(v, LINEAR, 3) WINDOW TUMBLING (SIZE 3 SECONDS)",
    "SELECT CUMFREQ(v, MANUAL, 3) WINDOWING TUMBLING(1000, TIME)",
    "SELECT k, QUANTILE(v, LINEAR, 3) WINDOW TUMBLING (SIZE 3 SECONDS) GROUP BY k",
    "SELECT DISTINCT k, v / 2 LIMIT 50",
    "SELECT v, v > 1, 'text', [v], NULL, *",
];

/// Those that have none.
pub(crate) const WHOLE: [&str; 5] = [
    "SELECT k, SUM(v) WINDOW SESSION (2 SECONDS) GROUP BY k",
    "SELECT v, WINDOWSTART WINDOW SESSION (2 SECONDS)",
    "SELECT a.v, b.v FROM a FULL JOIN b WITHIN 2 SECONDS ON a.k = b.k",
    "SELECT a.v, b.v FROM a LEFT JOIN b ON a.k = b.k WINDOW TUMBLING (SIZE 3 SECONDS)",
    "SELECT a.v FROM a JOIN b ON a.v = b.v WINDOWING HOPPING(9, 5, RECORD)",
];

/// Event time is in `t`.
pub(crate) static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let timed = StreamSettings::default().timestamp("t").expect("that is a path");
    Settings::default().other_streams(timed).memory(16 << 20)
});

pub(crate) fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000)
}

/// A record for each of these seconds.
pub(crate) fn records(seconds: std::ops::Range<u32>) -> Vec<u8> {
    seconds.flat_map(|v| format!("{{\"t\":{v},\"k\":{},\"v\":{v}}}\n", v % 2).into_bytes()).collect()
}

pub(crate) fn feed(querier: &mut Querier, seconds: std::ops::Range<u32>) {
    querier.consume(&records(seconds), now()).expect("the records are good");
}

/// Its remaining clips, of which one is the last.
pub(crate) fn end(mut querier: Querier) -> Vec<Clip> {
    querier.end(now());
    let clips = Vec::from_iter(std::iter::from_fn(|| querier.poll(now())));
    assert_eq!(clips.iter().position(Clip::is_last), Some(clips.len() - 1));
    clips
}
