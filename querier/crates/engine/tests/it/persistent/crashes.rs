//! However often a query is saved, lost and restored, it gives what it would have given undisturbed.

use fastrand::Rng;
use querier_engine::{Kind, Progress, Query, host};

use super::{Fed, Host, plan_under, settings};
use crate::hosting::at;

const SEEDS: u64 = 4;

const EVERY_AGGREGATE: &str = "COUNT(*), SUM(v), AVG(v), MIN(v), MAX(v), VARIANCE(v), STDDEV_POP(v), EARLIEST(v), \
    LATEST(v), FIRST(v), LAST(v), ARG_MIN(v, ts), ARG_MAX(v, ts), COLLECT_LIST(v) FILTER (WHERE v < 90), \
    COLLECT_SET(v), STRING_AGG(v), COUNT_IF(v > 1), BOOL_AND(v > 1), BOOL_OR(v > 1), MODE(v % 7), COUNT(DISTINCT v), \
    SUM(DISTINCT v), APPROX_COUNT_DISTINCT(v), PERCENTILE(v, 0.9), MEDIAN(v / 4)";

const TUMBLING: &str = "WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 1 SECOND)";
const HOPPING: &str = "WINDOW HOPPING (SIZE 3 SECONDS, ADVANCE BY 1 SECOND, GRACE PERIOD 1 SECOND)";
const SESSION: &str = "WINDOW SESSION (400 MILLISECONDS, GRACE PERIOD 1 SECOND)";
const WITHIN: &str = "WITHIN 500 MILLISECONDS GRACE PERIOD 1 SECOND";

#[test]
fn groups() {
    hold(
        Kind::Table,
        &[
            &format!("SELECT k, {EVERY_AGGREGATE} GROUP BY k"),
            &format!("SELECT {EVERY_AGGREGATE}"),
            "SELECT COUNT(*) WHERE v < 0",
            "SELECT k, v % 3 AS r, SUM(v) AS s GROUP BY k, r HAVING s % 2 = 0",
            "SELECT m, [k, v % 2] AS l, COUNT(*) GROUP BY m, l",
            "SELECT k, n + 1 AS more FROM (SELECT k, COUNT(*) AS n GROUP BY k) WHERE n % 3 > 0",
            "SELECT k, COUNT(*) FROM (SELECT DISTINCT k, v % 9) GROUP BY k",
            &format!("SELECT k, MAX(n), COUNT(*) FROM (SELECT k, COUNT(*) AS n {TUMBLING} GROUP BY k) GROUP BY k"),
        ],
    );
}

#[test]
fn windows() {
    let totals = "k, WINDOWSTART, WINDOWEND, COUNT(*), SUM(v), COUNT(DISTINCT v), MEDIAN(v)";
    for emit in ["", "EMIT FINAL"] {
        hold(
            Kind::Table,
            &[
                &format!("SELECT k, WINDOWSTART, {EVERY_AGGREGATE} {TUMBLING} GROUP BY k {emit}"),
                &format!("SELECT {totals} {HOPPING} GROUP BY k HAVING SUM(v) % 3 > 0 {emit}"),
                &format!("SELECT {totals}, COLLECT_LIST(v) {SESSION} GROUP BY k HAVING SUM(v) % 3 > 0 {emit}"),
                &format!("SELECT WINDOWSTART, COUNT(*), COUNT(DISTINCT v), LATEST(v) {SESSION} {emit}"),
            ],
        );
    }
    hold(Kind::Table, &[&format!("SELECT {totals} {HOPPING} GROUP BY k ORDER BY SUM(v) DESC EMIT FINAL LIMIT 2")]);
}

#[test]
fn streams() {
    hold(
        Kind::Stream,
        &[
            "SELECT * WHERE v > 500",
            "SELECT DISTINCT k, v % 20 AS r",
            "SELECT v LIMIT 150 OFFSET 40",
            &format!("SELECT DISTINCT k, WINDOWSTART {HOPPING} LIMIT 60"),
            &format!("SELECT v, WINDOWEND {TUMBLING} ORDER BY v LIMIT 3"),
            &format!("SELECT v, WINDOWEND {HOPPING} EMIT CHANGES"),
            &format!("SELECT v, WINDOWSTART {SESSION}"),
            &format!("SELECT TOP(2, k) {TUMBLING}"),
            &format!("SELECT k, QUANTILE(v, LINEAR, 3) {HOPPING} GROUP BY k"),
            &format!("SELECT FREQ(v, LINEAR, 3) {TUMBLING}"),
            "SELECT CUMFREQ(v, MANUAL, 300) WINDOWING TUMBLING(70, RECORD)",
            "SELECT k, SUM(v) GROUP BY k WINDOWING TUMBLING(50, TIME)",
            "SELECT k, SUM(v) AS s GROUP BY k ORDER BY s WINDOWING EVERY(70, TIME, ALL) LIMIT 2",
            "SELECT v ORDER BY v WINDOWING TUMBLING(100, RECORD) LIMIT 3",
            "SELECT DISTINCT k WINDOWING TUMBLING(50, TIME) LIMIT 4",
            "SELECT COUNT(*), MAX(v) WINDOWING HOPPING(90, 25, RECORD)",
            "SELECT v WHERE v < 100 WINDOWING HOPPING(100, 40, TIME)",
        ],
    );
}

#[test]
fn joins() {
    hold(
        Kind::Stream,
        &[
            &format!("SELECT a.v, b.v FROM a JOIN b {WITHIN} ON a.k = b.k"),
            &format!("SELECT a.v, b.v FROM a FULL JOIN b {WITHIN} ON a.k = b.k AND a.v < b.v"),
            &format!(
                "SELECT a.v, b.v, c.v FROM a LEFT JOIN b {WITHIN} ON a.k = b.k LEFT JOIN a c {WITHIN} ON c.v = b.v"
            ),
            &format!("SELECT a.v, b.v FROM a FULL JOIN b ON a.v % 50 = b.v % 50 {HOPPING}"),
            "SELECT a.v, b.v FROM a LEFT JOIN b ON a.k = b.k WINDOWING TUMBLING(40, RECORD)",
            "SELECT a.v, b.v FROM a FULL JOIN b ON a.v % 30 = b.v % 30 WINDOWING HOPPING(60, 30, TIME)",
            "SELECT a.v, file.v FROM a FULL JOIN file ON a.v % 40 = file.v % 40",
            "SELECT a.v, file.v FROM a RIGHT JOIN file ON a.v % 40 = file.v % 40 WINDOWING TUMBLING(100, RECORD)",
            "SELECT a.v, u.name FROM a LEFT JOIN users u ON u.id = a.k",
            "SELECT * FROM users u JOIN a ON u.name = 'n' || a.k",
        ],
    );
    hold(
        Kind::Table,
        &[
            &format!("SELECT a.k, WINDOWSTART, COUNT(*), SUM(b.v) FROM a JOIN b ON a.k = b.k {TUMBLING} GROUP BY a.k"),
            &format!(
                "SELECT name, WINDOWEND, COUNT(b.v) FROM a LEFT JOIN b {WITHIN} ON a.k = b.k JOIN users ON id = a.k \
             {SESSION} GROUP BY name"
            ),
        ],
    );
}

/// Checks each query against an undisturbed run, and that against the transient query.
fn hold(kind: Kind, queries: &[&str]) {
    for (sql, seed) in queries.iter().flat_map(|sql| (0..SEEDS).map(move |seed| (sql, seed))) {
        let (query, mut rng) = (plan_under(&settings(), kind, sql), Rng::with_seed(seed));
        let blocks = blocks(&mut rng);
        let [calm, transient] = [&query, &Query::parse(sql, &settings()).unwrap()].map(|it| run(it, &blocks, None));
        let crashed = run(&query, &blocks, Some(rng));
        let mut answer: Vec<&str> = transient.lines.iter().map(String::as_str).collect();
        assert!(!answer.is_empty(), "{sql}");
        let rows = if kind == Kind::Table {
            assert_eq!(crashed.table(), calm.table(), "seed {seed}: {sql}");
            let mut rows: Vec<&str> = calm.table().into_values().collect();
            [&mut rows, &mut answer].into_iter().for_each(|rows| rows.sort_unstable());
            rows
        } else {
            assert_eq!(crashed.lines, calm.lines, "seed {seed}: {sql}");
            calm.lines.iter().map(|line| line.strip_prefix('\t').unwrap()).collect()
        };
        assert_eq!(rows, answer, "seed {seed}: {sql}");
        assert_eq!(totals(&crashed), totals(&calm), "seed {seed}: {sql}");
    }
}

/// How many records were late, and how many had no time.
fn totals(host: &Host) -> Vec<&String> {
    host.notices.iter().filter(|notice| notice.starts_with("records ")).collect()
}

/// A block comes every 10 ms. With an `rng`, checkpoints and crashes come between them.
fn run(query: &Query, blocks: &[Fed], mut rng: Option<Rng>) -> Host {
    let mut host = Host::new(query);
    for source in [host.sources("a"), host.sources("b")].concat() {
        host::note(&mut host.querier, source, &[(0, Progress::Busy), (1, Progress::Busy)], at(0));
    }
    let (mut next, mut saved) = (0, 0);
    rng.iter().for_each(|_| drop(host.checkpoint()));
    while let Some(block) = blocks.get(next) {
        host.millis = 10 * next as u64;
        host.feed(block);
        next += 1;
        if next == LOADED {
            ["users", "file"].into_iter().for_each(|lookup| host.load(lookup));
        }
        match rng.as_mut().map(|rng| rng.u8(..10)) {
            Some(0..=3) => (_, saved) = (host.checkpoint(), next),
            Some(4 | 5) => {
                (next, host.millis) = (saved, 10 * saved.saturating_sub(1) as u64);
                host.restart();
            }
            _ => {}
        }
    }
    host.end();
    host
}

/// After this many blocks the lookups are whole.
const LOADED: usize = 12;

/// Most records are a little out of order, some are late, and a few have no time.
fn blocks(rng: &mut Rng) -> Vec<Fed> {
    const NAMES: [Option<&str>; 5] = [Some("n1"), Some("n2"), Some("n3"), Some("n4"), None];
    let block = |number: usize| {
        let stream = match rng.u8(..10) {
            0..3 if number < LOADED => "file",
            3 | 4 => return Fed::users((0..rng.u8(1..6)).map(|_| (rng.u32(..8), NAMES[rng.usize(..5)]))),
            5 | 6 => "b",
            _ => "a",
        };
        let (partition, count) = (rng.u32(..2), rng.usize(1..24));
        let record = |_| {
            let behind = if rng.u8(..12) == 0 { rng.usize(..5000) } else { rng.usize(..700) };
            let ts = if rng.u8(..60) == 0 { "null".into() } else { (10_000 + number * 200 - behind).to_string() };
            let m = if rng.bool() { r#"{"y":1.0,"x":2}"# } else { r#"{"x":2,"y":1}"# };
            format!(r#"{{"ts":{ts},"k":{},"v":{},"m":{m}}}"#, rng.u8(..8), rng.u16(..1000))
        };
        Fed { partition, ..Fed::of(stream, (0..count).map(record)) }
    };
    (0..70).map(block).collect()
}
