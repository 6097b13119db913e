//! A query that is spread over shares, batch by batch, gives what it would in one piece.

use std::collections::{BTreeMap, BTreeSet};

use querier_engine::{
    Clip, Error, Mode, Origin, Progress, Querier, Query, Roster, Settings, Signal, StreamSettings, Worker, host,
};
use querier_record::{Arena, Block, Value};
use querier_sql::Pseudo;
use xxhash_rust::xxh3::xxh3_64;

use crate::hosting::{at, feed, rows, start};

const PARTITIONS: u32 = 3;

const QUERIES: [&str; 13] = [
    "SELECT k, COUNT(*), SUM(v), COUNT(DISTINCT v), MEDIAN(v), COLLECT_LIST(v), MODE(v), LATEST(v) GROUP BY k",
    "SELECT TOP(2, k)",
    "SELECT DISTINCT k, v % 2 LIMIT 5",
    "SELECT k, v ORDER BY v DESC LIMIT 3",
    "SELECT nothing, v WHERE v > 90",
    "SELECT k, COUNT(*) GROUP BY k WINDOWING TUMBLING(250, TIME)",
    "SELECT v WHERE v > 80 WINDOWING TUMBLING(250, TIME)",
    "SELECT SUM(v) WINDOWING HOPPING(600, 200, TIME)",
    "SELECT WINDOWSTART, k, COUNT(*), COUNT(DISTINCT v) WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY k ORDER BY k",
    "SELECT WINDOWEND, SUM(v) WHERE k = 1 WINDOW HOPPING (SIZE 9 SECONDS, ADVANCE BY 4 SECONDS, GRACE PERIOD 1 SECOND)",
    "SELECT WINDOWSTART, v WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 5 SECONDS) ORDER BY v DESC LIMIT 2",
    "SELECT MAX(n) FROM (SELECT COUNT(*) AS n WINDOW TUMBLING (SIZE 7 SECONDS))",
    "SELECT WINDOWSTART, v WHERE v > 90 WINDOW HOPPING (SIZE 4 SECONDS, ADVANCE BY 2 SECONDS) EMIT CHANGES",
];

struct Partition(u32);

impl Origin for Partition {
    fn partition(&self) -> Option<u32> {
        Some(self.0)
    }

    fn pseudo<'a>(&'a self, _: Pseudo, _: usize, _: &'a Arena) -> Value<'a> {
        Value::Null
    }
}

fn parse(sql: &str) -> Query {
    let timed = StreamSettings::default().timestamp("ts").unwrap().timestamp_format("s").unwrap();
    Query::parse(sql, &Settings::default().other_streams(timed)).unwrap_or_else(|error| panic!("{error}"))
}

/// For each batch, the lines of each partition. Some records are late, and some have no time.
fn batches(seed: u64) -> Vec<Vec<String>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut lines = |batch: u64| {
        let count = rng.usize(..12);
        let line = |_| {
            let time = if rng.u8(..30) == 0 { "null".into() } else { (100 + batch * 4 - rng.u64(..16)).to_string() };
            format!("{{\"ts\":{time},\"k\":{},\"v\":{}}}\n", rng.u8(..4), rng.u8(..100))
        };
        (0..count).map(line).collect()
    };
    (0..12).map(|batch| (0..PARTITIONS).map(|_| lines(batch)).collect()).collect()
}

fn give(querier: &mut Querier, partition: u32, lines: &str, millis: u64) {
    let (mut roster, mut worker, mut block) = (Roster::new(&Settings::default()), Worker::default(), Block::default());
    roster.add(querier.query(), [(0, ())]);
    block.extend(lines.as_bytes());
    let origin = Partition(partition);
    let mut scan = worker.scan(&roster, &mut block, &origin, at(millis), |()| true);
    scan.show(querier, 0);
    scan.prepared.drain(..).for_each(|((), prepared)| drop(prepared.give(querier)));
}

/// The clips of a query, whose querier is given each batch in this way.
fn run(sql: &str, seed: u64, mut step: impl FnMut(&mut Querier, &[String], u64)) -> Vec<Clip> {
    let (mut querier, mut clips) = (Querier::new("q", &parse(sql), Mode::All, at(0)), Vec::new());
    host::note(&mut querier, 0, &Vec::from_iter((0..PARTITIONS).map(|number| (number, Progress::Busy))), at(0));
    for (millis, batch) in (0..).step_by(100).zip(batches(seed)) {
        if !querier.is_done(at(millis)) {
            step(&mut querier, &batch, millis);
        }
        clips.extend(std::iter::from_fn(|| querier.poll(at(millis + 100))));
    }
    querier.end(at(1200));
    clips.extend(std::iter::from_fn(|| querier.poll(at(1200))));
    clips
}

fn in_one_piece(sql: &str, seed: u64) -> Vec<Clip> {
    run(sql, seed, |querier, batch, millis| {
        (0..).zip(batch).for_each(|(partition, lines)| give(querier, partition, lines, millis));
    })
}

/// The first two partitions go through a merge. Before most batches the querier is lost, and resumed.
fn spread(sql: &str, seed: u64) -> Vec<Clip> {
    let mut parts = Vec::new();
    run(sql, seed, |querier, batch, millis| {
        let (query, now) = (querier.query().clone(), at(millis));
        if let Some(part) = host::snapshot(querier).unwrap() {
            parts.retain(|_| !part.is_whole);
            parts.push(part.bytes);
        }
        if !(seed + millis / 100).is_multiple_of(3) {
            *querier = Querier::new("q", &query, Mode::All, at(0));
            host::resume(querier, &parts, now).unwrap();
        }
        let briefing = host::briefing(querier).unwrap();
        let mut merge = host::share(&query, &briefing, now).unwrap();
        for (partition, lines) in (0..).zip(batch) {
            let mut share = host::share(&query, &briefing, now).unwrap();
            give(&mut share, partition, lines, millis);
            if partition == 2 {
                querier.merge(&mut merge).unwrap();
                querier.merge(&mut share).unwrap();
            } else {
                merge.merge(&mut share).unwrap();
            }
        }
    })
}

#[test]
fn shares_give_the_rows_windows_and_late_counts_of_the_whole() {
    let digest = |clips: Vec<Clip>| {
        let mut given: Vec<String> = (clips.iter())
            .flat_map(|clip| rows(clip).into_iter().map(|row| format!("{row} in {:?}", clip.meta.window)))
            .collect();
        given.sort();
        // A notice is given once more after a restart.
        (given, BTreeSet::from_iter(clips.into_iter().flat_map(|clip| clip.meta.notices)))
    };
    for sql in QUERIES {
        for seed in 0..10 {
            let expected = digest(in_one_piece(sql, seed));
            assert!(!expected.0.is_empty());
            assert_eq!(digest(spread(sql, seed)), expected, "{sql}, with seed {seed}");
        }
    }
}

#[test]
fn windows_close_before_the_end_and_some_records_are_late() {
    let clips = spread(QUERIES[8], 0);
    assert!(clips.iter().filter(|clip| clip.meta.window.is_some()).count() > 3);
    let notices: Vec<_> = clips.iter().flat_map(|clip| &clip.meta.notices).collect();
    assert!(notices.iter().any(|notice| notice.starts_with("records late: ")), "{notices:?}");
}

#[test]
fn the_last_change_of_each_group_is_that_of_the_whole() {
    let last_changes = |clips: Vec<Clip>| {
        let changes = clips.iter().flat_map(rows).map(|row| (row["key"].to_string(), row["n"].clone()));
        changes.collect::<BTreeMap<_, _>>()
    };
    for sql in [
        "SELECT k AS key, COUNT(*) AS n GROUP BY k EMIT CHANGES",
        "SELECT WINDOWSTART AS key, SUM(v) AS n WINDOW HOPPING (SIZE 6 SECONDS, ADVANCE BY 3 SECONDS) EMIT CHANGES",
    ] {
        let expected = last_changes(in_one_piece(sql, 1));
        assert!(expected.len() >= 4);
        assert_eq!(last_changes(spread(sql, 1)), expected, "{sql}");
    }
}

#[test]
fn a_share_with_no_match_is_no_change() {
    let sql = "SELECT COUNT(*) WHERE v > 1 EMIT CHANGES";
    let (mut all, mut share) = (start(sql, Mode::All), start(sql, Mode::Partition));
    feed(&mut share, [0], 0);
    all.merge(&mut share).unwrap();
    assert_eq!(all.poll(at(0)), None);
}

#[test]
fn a_share_that_comes_after_its_window_has_closed_is_counted_as_late() {
    let query = parse("SELECT COUNT(*) AS n WINDOW TUMBLING (SIZE 10 SECONDS)");
    let mut all = Querier::new("q", &query, Mode::All, at(0));
    let mut given = Vec::new();
    for lines in ["{\"ts\":1}\n{\"ts\":30}", "{\"ts\":2}\n{\"ts\":3}\n{\"ts\":31}"] {
        let mut share = Querier::new("q", &query, Mode::Partition, at(0));
        share.consume(lines.as_bytes(), at(0)).unwrap();
        all.merge(&mut share).unwrap();
        given.push(all.poll(at(0)).unwrap().records);
    }
    let last = all.finish(at(0));
    assert_eq!([&given[0], &given[1], &last.records], ["{\"n\":1}\n", "", "{\"n\":2}\n"]);
    assert_eq!(last.meta.notices, ["records late: 2"]);
}

#[test]
fn joins_and_sessions_have_no_partial_result() {
    for (sql, clause) in [
        ("SELECT COUNT(*) WINDOW SESSION (1 MINUTE)", "WINDOW SESSION"),
        ("SELECT * FROM a JOIN b WITHIN 1 MINUTE ON a.k = b.k", "JOIN"),
    ] {
        let last = start(sql, Mode::Partition).poll(at(0)).unwrap();
        assert!(last.signal == Some(Signal::Fail) && last.meta.errors[0].contains(clause), "{last:?}");
        assert!(start(sql, Mode::All).combine(b"").unwrap_err().to_string().contains(clause));
    }
}

#[test]
fn damaged_panes_under_a_right_checksum_are_refused_or_end() {
    let query = parse(QUERIES[9]);
    let mut share = host::share(&query, &[], at(0)).unwrap();
    give(&mut share, 0, &batches(0).concat().concat(), 0);
    let (sound, mut refused) = (share.data().unwrap(), 0);
    for (place, byte) in (19..sound.len()).flat_map(|place| [0, 0x7f, 0xff].map(|byte| (place, byte))) {
        let mut data = sound.clone();
        data[place] = byte;
        let checksum = xxh3_64(&data[19..]).to_le_bytes();
        data[11..19].copy_from_slice(&checksum);
        let mut all = Querier::new("q", &query, Mode::All, at(0));
        refused += u32::from(matches!(all.combine(&data), Err(Error::Partial(_))));
        assert!(all.finish(at(0)).records.len() < 10_000);
    }
    assert!(refused > 0);
}
