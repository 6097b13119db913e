//! What the tests of a running query share.

use std::time::{Duration, SystemTime};

use querier_engine::{Clip, Mode, Querier, Query, Settings};
use serde_json::Value;

/// This many milliseconds after the queriers start.
pub(crate) fn at(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600) + Duration::from_millis(millis)
}

pub(crate) fn start(sql: &str, mode: Mode) -> Querier {
    start_under(&Settings::default(), sql, mode)
}

pub(crate) fn start_under(settings: &Settings, sql: &str, mode: Mode) -> Querier {
    Querier::new("q", &Query::parse(sql, settings).unwrap_or_else(|error| panic!("{error}")), mode, at(0))
}

/// Gives it a record `{"v":…}` for each value.
pub(crate) fn feed<V: std::fmt::Display>(querier: &mut Querier, values: impl IntoIterator<Item = V>, millis: u64) {
    let lines: String = values.into_iter().map(|value| format!("{{\"v\":{value}}}\n")).collect();
    querier.consume(lines.as_bytes(), at(millis)).unwrap();
}

pub(crate) fn rows(clip: &Clip) -> Vec<Value> {
    assert_eq!(clip.meta.errors, [""; 0]);
    clip.rows().collect::<Result<_, _>>().unwrap()
}
