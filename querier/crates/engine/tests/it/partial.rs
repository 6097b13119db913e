//! The format of partial results.

use querier_engine::{Error, Mode, Querier};
use xxhash_rust::xxh3::xxh3_64;

use crate::hosting::{at, feed, rows, start};

/// The magic, the version and two hashes.
const HEADER: usize = 19;

const AGGREGATES: &str = "SELECT v < 3 AS few, COUNT(*), SUM(v), AVG(v), MIN(v), MAX(v), VARIANCE(v), VAR_POP(v), \
    STDDEV(v), STDDEV_POP(v), EARLIEST(v), LATEST(v), FIRST(v), LAST(v), ARG_MIN(v, -v), ARG_MAX(v, -v), \
    COLLECT_LIST(v) FILTER (WHERE v < 9), COLLECT_SET(v % 3), STRING_AGG(v) FILTER (WHERE v < 9), COUNT_IF(v > 1), \
    BOOL_AND(v > 1), BOOL_OR(v > 1), MODE(v % 7), COUNT(DISTINCT v % 20), SUM(DISTINCT v % 5), \
    APPROX_COUNT_DISTINCT(v), PERCENTILE(v, 0.9), MEDIAN(v / 4), FREQ(v, MANUAL, 2) GROUP BY few";

const ROWS: &str = "SELECT v, v / 2, v > 1, 'text', [v], NULL WHERE v < 3";

/// The name, the query and the bytes of each saved sample.
const SAMPLES: [(&str, &str, &[u8]); 2] = [
    ("groups", AGGREGATES, include_bytes!("../samples/partial-1-groups.bin")),
    ("rows", ROWS, include_bytes!("../samples/partial-1-rows.bin")),
];

fn partition(sql: &str, records: u32) -> Querier {
    let mut querier = start(sql, Mode::Partition);
    feed(&mut querier, 0..records, 0);
    querier
}

fn refusal(querier: &mut Querier, bytes: &[u8]) -> String {
    match querier.combine(bytes) {
        Err(error @ Error::Partial(_)) => error.to_string(),
        other => panic!("{other:?}"),
    }
}

/// The records come again after the sample, so a sketch whose hash had changed would count them twice.
#[test]
fn saved_samples_of_format_1_still_merge() {
    for (_, sql, bytes) in SAMPLES {
        let answers = [bytes, &partition(sql, 10_100).data().unwrap()].map(|bytes| {
            let mut querier = start(sql, Mode::All);
            querier.combine(bytes).unwrap();
            feed(&mut querier, 0..10_100, 0);
            rows(&querier.finish(at(0)))
        });
        assert!(answers[0].len() >= 4);
        assert_eq!(answers[0], answers[1]);
    }
}

#[test]
#[ignore = "writes the samples; a format that has been released must keep its own"]
fn save_samples() {
    for (name, sql, _) in SAMPLES {
        let path = format!("{}/tests/samples/partial-1-{name}.bin", env!("CARGO_MANIFEST_DIR"));
        std::fs::write(path, partition(sql, 10_100).data().unwrap()).unwrap();
    }
}

#[test]
fn what_is_foreign_newer_or_late_is_refused_by_name() {
    let (mut querier, data) = (start(ROWS, Mode::All), partition(ROWS, 3).data().unwrap());
    assert!(refusal(&mut querier, b"{\"v\":1}").contains("no header"));
    assert!(refusal(&mut querier, &partition("SELECT v", 3).data().unwrap()).contains("another query"));
    let newer = [b"QP\x02", &data[3..]].concat();
    assert!(refusal(&mut querier, &newer).contains("format version 2, and this program reads version 1"));
    assert!(rows(&querier.finish(at(0))).is_empty());
    assert!(refusal(&mut querier, &data).contains("after the query had ended"));
}

#[test]
fn damage_is_refused_and_changes_nothing() {
    for (_, sql, _) in SAMPLES {
        let (mut querier, data) = (partition(sql, 5), partition(sql, 5).data().unwrap());
        for place in 0..data.len() {
            let mut flipped = data.clone();
            flipped[place] ^= 1 << (place % 8);
            refusal(&mut querier, &flipped);
            refusal(&mut querier, &data[..place]);
        }
        assert_eq!(querier.data().unwrap(), data);
    }
}

/// Such bytes may hold other values, so they need not be refused.
#[test]
fn damage_under_a_right_checksum_never_reaches_the_host_as_a_panic() {
    let mut rng = fastrand::Rng::with_seed(3);
    for (_, sql, bytes) in SAMPLES {
        let (query, mut refused) = (start(sql, Mode::All).query().clone(), 0);
        for _ in 0..300 {
            let mut data = bytes.to_vec();
            data[rng.usize(HEADER..bytes.len())] = rng.u8(..);
            let checksum = xxh3_64(&data[HEADER..]).to_le_bytes();
            data[HEADER - 8..HEADER].copy_from_slice(&checksum);
            let mut querier = Querier::new("q", &query, Mode::All, at(0));
            refused += u32::from(querier.combine(&data).is_err());
            assert!(querier.finish(at(0)).is_last());
        }
        assert!(refused > 0);
    }
}
