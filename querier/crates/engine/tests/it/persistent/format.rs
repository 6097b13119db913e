//! What a checkpoint costs, and the format of its parts.

use std::time::Duration;

use querier_engine::{Error, Kind, Progress, Query, Signal, host};
use xxhash_rust::xxh3::xxh3_64;

use super::{Fed, Host, plan_under, settings, stream, table};
use crate::hosting::at;

/// The magic, the version and the checksum.
const HEADER: usize = 11;

/// Between them, these have every kind of section.
const SAMPLES: [(&str, Kind, &str); 4] = [
    (
        "groups",
        Kind::Table,
        "SELECT k, COUNT(*), SUM(v), AVG(v), MIN(v), VARIANCE(v), LATEST(v), ARG_MIN(v, -v), STRING_AGG(v), \
         BOOL_OR(v > 1), MODE(v), COUNT(DISTINCT v), SUM(DISTINCT v), MEDIAN(v) \
         WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY k",
    ),
    (
        "joins",
        Kind::Table,
        "SELECT name, SUM(b.v), COUNT(*) FROM a LEFT JOIN b WITHIN 1 SECOND ON a.v = b.v JOIN users ON id = a.k \
         WINDOW SESSION (1 SECOND) GROUP BY name",
    ),
    ("rows", Kind::Stream, "SELECT DISTINCT v ORDER BY v DESC WINDOWING TUMBLING(1000, RECORD) LIMIT 200"),
    ("queues", Kind::Stream, "SELECT a.v FROM a JOIN b ON a.v = b.v WINDOWING HOPPING(90, 50, RECORD)"),
];

fn records(stream: &'static str, numbers: std::ops::Range<u32>, keys: u32) -> Fed {
    Fed::of(stream, numbers.map(|v| format!(r#"{{"ts":{v},"k":{},"v":{v}}}"#, v % keys)))
}

/// A host with a whole part and a later one.
fn saved(query: &Query, records_at_first: u32) -> Host {
    let mut host = Host::new(query);
    host.feed(&Fed::users([(0, Some("Ada")), (1, Some("Bo"))]));
    host.load("users");
    for numbers in [0..records_at_first, records_at_first..records_at_first + 2] {
        host.feed(&records("b", numbers.clone(), 2));
        host.feed(&records("a", numbers, 2));
        host.checkpoint();
    }
    assert_eq!(host.parts.len(), 2);
    host
}

fn sample_path(name: &str, part: usize) -> String {
    format!("{}/tests/samples/checkpoint-1-{name}-{part}.bin", env!("CARGO_MANIFEST_DIR"))
}

fn refusal(query: &Query, parts: &[Vec<u8>]) -> String {
    match host::restore("q", query, parts, at(0)) {
        Err(error @ Error::Checkpoint(_)) => error.to_string(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn saved_samples_of_format_1_still_restore() {
    for (name, kind, sql) in SAMPLES {
        let query = plan_under(&settings(), kind, sql);
        let [mut never_stopped, mut restored] = [(); 2].map(|()| saved(&query, 70));
        restored.parts = [0, 1].map(|part| std::fs::read(sample_path(name, part)).unwrap()).into();
        restored.restart();
        for host in [&mut never_stopped, &mut restored] {
            host.feed(&records("a", 60..90, 2));
            host.end();
            assert!(host.lines.len() > host.committed, "{name}");
        }
        assert_eq!(restored.lines, never_stopped.lines, "{name}");
    }
}

#[test]
#[ignore = "writes the samples; a format that has been released must keep its own"]
fn save_samples() {
    for (name, kind, sql) in SAMPLES {
        for (part, bytes) in saved(&plan_under(&settings(), kind, sql), 70).parts.iter().enumerate() {
            std::fs::write(sample_path(name, part), bytes).unwrap();
        }
    }
}

#[test]
fn every_cut_and_every_flipped_byte_is_refused() {
    for (_, kind, sql) in SAMPLES {
        let query = plan_under(&settings(), kind, sql);
        let parts = saved(&query, 4).parts;
        for (part, place) in (0..2).flat_map(|part| (0..parts[part].len()).map(move |place| (part, place))) {
            let mut damaged = parts.clone();
            damaged[part][place] ^= 1 << (place % 8);
            assert!(refusal(&query, &damaged).contains(&format!("part {} of 2", part + 1)));
            damaged[part].truncate(place);
            refusal(&query, &damaged);
        }
    }
}

/// Such bytes may hold other values, so they need not be refused.
#[test]
fn damage_under_a_right_checksum_never_reaches_the_host_as_a_panic() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (_, kind, sql) in SAMPLES {
        let query = plan_under(&settings(), kind, sql);
        let (whole, mut refused) = (saved(&query, 9).parts.remove(0), 0);
        for _ in 0..300 {
            let mut part = whole.clone();
            part[rng.usize(HEADER..whole.len())] = rng.u8(..);
            let checksum = xxh3_64(&part[HEADER..]).to_le_bytes();
            part[HEADER - 8..HEADER].copy_from_slice(&checksum);
            match host::restore("q", &query, &[part], at(0)) {
                Ok(mut querier) => assert!(querier.finish(at(0)).is_last()),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}

/// Closing its windows one by one would never end.
#[test]
fn a_pane_that_no_time_could_be_in_is_refused() {
    let query = table("SELECT COUNT(*) WINDOW TUMBLING (SIZE 1 MINUTE)");
    let mut host = Host::new(&query);
    host.feed(&Fed::of("a", [r#"{"ts":3000000}"#]));
    let whole = host.checkpoint().unwrap().bytes;
    // One span, from window 50 to window 50, as postcard writes it.
    let span = whole.windows(3).rposition(|bytes| bytes == [1, 100, 100]).unwrap();
    let mut part = [&whole[..span + 2], &[0xfe, 0xff, 0xff, 0x7f], &whole[span + 3..]].concat();
    let checksum = xxh3_64(&part[HEADER..]).to_le_bytes();
    part[HEADER - 8..HEADER].copy_from_slice(&checksum);
    assert!(refusal(&query, &[part]).ends_with("its state does not fit its query"));
}

#[test]
fn what_is_newer_foreign_or_out_of_order_is_refused_by_name() {
    let query = table("SELECT k, COUNT(*) GROUP BY k");
    let mut host = Host::new(&query);
    for numbers in [0..100, 0..1, 1..2] {
        host.feed(&records("a", numbers, 100));
        host.checkpoint();
    }
    let parts = |numbers: &[usize]| numbers.iter().map(|&number| host.parts[number].clone()).collect::<Vec<_>>();
    for numbers in [&[0, 2][..], &[1, 2], &[0, 2, 1], &[0, 1, 1], &[0, 0]] {
        assert!(refusal(&query, &parts(numbers)).contains("missing or out of order"), "{numbers:?}");
    }
    assert_eq!(refusal(&query, &[]), "the checkpoint has no parts");
    let newer = [b"QC\x02", &host.parts[0][3..]].concat();
    assert!(refusal(&query, &[newer]).contains("format version 2, and this program reads version 1"));
    assert!(refusal(&table("SELECT v, COUNT(*) GROUP BY v"), &host.parts).ends_with("their GROUP BY differs"));
    let transient = Query::parse(query.text(), &settings()).unwrap();
    assert_eq!(refusal(&transient, &host.parts), "the checkpoint is only for a persistent query");

    let daily = "SELECT COUNT(*) WINDOW TUMBLING (SIZE 1 DAY)";
    let mut host = Host::new(&plan_under(&settings().time_zone("Europe/Oslo").unwrap(), Kind::Table, daily));
    host.checkpoint();
    assert!(refusal(&table(daily), &host.parts).ends_with("the days of Europe/Oslo, and the time zone is now UTC"));
}

#[test]
fn a_part_is_as_large_as_the_change_and_not_as_the_state() {
    for query in [
        table("SELECT k, COUNT(*), MAX(v) GROUP BY k"),
        table("SELECT COUNT(DISTINCT v), SUM(DISTINCT v), MEDIAN(v), STRING_AGG(v, '; ')"),
        table("SELECT k, COUNT(*) WINDOW HOPPING (SIZE 2 HOURS, ADVANCE BY 1 HOUR) GROUP BY k"),
        table("SELECT COUNT(*) WINDOW TUMBLING (SIZE 1 MILLISECOND, GRACE PERIOD 1 HOUR) EMIT FINAL"),
        table("SELECT k, COUNT(*) WINDOW SESSION (1 HOUR) GROUP BY k"),
        stream("SELECT v WINDOW SESSION (1 HOUR)"),
        stream("SELECT v WINDOW TUMBLING (SIZE 1 HOUR)"),
        stream("SELECT DISTINCT v"),
        stream("SELECT v ORDER BY v WINDOWING TUMBLING(100000, RECORD)"),
        stream("SELECT SUM(v) WINDOWING HOPPING(100000, 50000, RECORD)"),
        stream("SELECT a.v FROM a LEFT JOIN b WITHIN 1 HOUR ON a.v = b.v"),
        stream("SELECT a.v FROM a JOIN users ON a.v = id"),
    ] {
        let mut host = Host::new(&query);
        host.feed(&records("a", 0..3200, 3200));
        let whole = host.checkpoint().unwrap();
        host.restart();
        host.feed(&records("a", 3200..3203, 3200));
        let part = host.checkpoint().unwrap();
        assert!(whole.is_whole && whole.bytes.len() > 30_000, "{query:?}: {}", whole.bytes.len());
        assert!(!part.is_whole && part.bytes.len() < 400, "{query:?}: {}", part.bytes.len());
        assert_eq!(host.checkpoint(), None, "{query:?}");
    }
}

#[test]
fn a_whole_part_comes_when_the_later_ones_outweigh_the_last() {
    let mut host = Host::new(&table("SELECT k, COUNT(*) GROUP BY k"));
    host.feed(&records("a", 0..1000, 1000));
    let mut wholes = 0;
    for _ in 0..100 {
        wholes += u32::from(host.checkpoint().unwrap().is_whole);
        assert!(host.parts.concat().len() < host.parts[0].len() * 22 / 10);
        host.restart();
        host.feed(&records("a", 0..100, 1000));
    }
    assert!((3..12).contains(&wholes), "{wholes}");
}

#[test]
fn nothing_is_saved_of_a_query_with_no_state_or_while_time_alone_moves() {
    let mut host = Host::new(&stream("SELECT v"));
    host.checkpoint().unwrap();
    host.feed(&records("a", 0..3, 1));
    assert_eq!(host.checkpoint(), None);

    let mut host = Host::new(&table("SELECT COUNT(*) AS n WINDOW TUMBLING (SIZE 1 MINUTE) EMIT FINAL"));
    host.feed(&records("a", 0..3, 1));
    host.checkpoint().unwrap();
    for (seconds, has_closed) in [(10, false), (20, false), (70, true), (80, false)] {
        host::note(&mut host.querier, 0, &[(0, Progress::Quiet(Duration::from_secs(seconds)))], at(0));
        assert_eq!(host.checkpoint().is_some(), has_closed, "{seconds}");
    }
    assert_eq!(host.lines, ["[\"1970-01-01T00:00:00Z\",\"1970-01-01T00:01:00Z\"]\t{\"n\":3}"]);
}

#[test]
fn sketches_go_on_as_if_nothing_had_happened() {
    let query = table("SELECT APPROX_COUNT_DISTINCT(v), PERCENTILE(v, 0.3)");
    let [calm, crashed] = [false, true].map(|crashes| {
        let mut host = Host::new(&query);
        for first in (0..12_000).step_by(750) {
            host.feed(&records("a", first..first + 750, 1));
            host.checkpoint();
            crashes.then(|| host.restart());
        }
        host.lines
    });
    assert_eq!((calm.len(), &crashed), (16, &calm));
}

#[test]
fn a_query_that_has_ended_stays_so_and_one_that_has_failed_saves_nothing() {
    let mut host = Host::new(&stream("SELECT v LIMIT 2"));
    host.feed(&records("a", 0..3, 1));
    assert!(host.checkpoint().unwrap().is_whole);
    host.restart();
    assert_eq!(host.querier.poll(at(0)).unwrap().signal, Some(Signal::Complete));

    let mut host = Host::new(&stream("SELECT v"));
    host.querier.fail("the disk is on fire");
    assert!(host::checkpoint(&mut host.querier, at(0)).unwrap_err().to_string().ends_with("the disk is on fire"));
}

#[test]
fn restored_state_counts_against_the_budget_and_against_a_cap() {
    let sql = "SELECT k, COUNT(*) GROUP BY k";
    let mut host = Host::new(&table(sql));
    host.feed(&records("a", 0..5000, 5000));
    host.checkpoint();
    let restore = |settings| host::restore("q", &plan_under(settings, Kind::Table, sql), &host.parts, at(0));

    let (roomy, tight) = (settings().memory(1 << 20), settings().memory(64 << 10));
    let querier = restore(&roomy).unwrap();
    assert_eq!([querier.memory(), roomy.memory_used()], [host.querier.memory(); 2]);
    assert!(matches!(restore(&tight), Err(Error::Memory { .. })));
    assert_eq!(tight.memory_used(), 0);

    let [low, high] = [64 << 10, 512 << 10].map(|bytes| host::cap_memory(roomy.clone(), bytes));
    assert!(restore(&low).unwrap_err().to_string().contains("more than the 64.0 KiB of memory that is set for it"));
    let capped = restore(&high).unwrap();
    assert_eq!(roomy.memory_used(), querier.memory() + capped.memory());
}
