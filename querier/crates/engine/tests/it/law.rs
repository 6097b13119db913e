//! Querier's law: however the records are split and the partial results combined, the answer is the same.

use fastrand::Rng;
use querier_engine::{Mode, Querier};
use serde_json::Value;

use crate::hosting::{at, rows, start};

/// Queries whose rows do not depend on the order of the records. Each sorts its rows, or else their order is free.
const IGNORE_ORDER: &[&str] = &[
    "SELECT id, any WHERE n > 2",
    "SELECT * WHERE text = 'a'",
    "SELECT DISTINCT k, text",
    "SELECT id, any ORDER BY any DESC, id LIMIT 7 OFFSET 2",
    "SELECT DISTINCT n ORDER BY n LIMIT 4",
    "SELECT COUNT(*), COUNT(any), SUM(any), AVG(x), MIN(any), MAX(any)",
    "SELECT any, COUNT(*), SUM(n), SUM(x) FILTER (WHERE n > 0) GROUP BY any",
    "SELECT k, text, COUNT(*) AS c GROUP BY ALL HAVING c > 1 ORDER BY c DESC, k, text LIMIT 5",
    "SELECT k, STDDEV(x), STDDEV_POP(n), VARIANCE(n), VAR_POP(x) GROUP BY k",
    "SELECT k, COUNT(DISTINCT any), COUNT(DISTINCT n, text), APPROX_COUNT_DISTINCT(x) GROUP BY k",
    "SELECT k, SUM(DISTINCT n), AVG(DISTINCT any), MEDIAN(DISTINCT x), STDDEV(DISTINCT n) GROUP BY k",
    "SELECT k, MEDIAN(any), PERCENTILE(x, 0.9), MODE(any), ARG_MIN(any, id), ARG_MAX(text, id) GROUP BY k",
    "SELECT k, COUNT_IF(n > 1), BOOL_AND(n > -3), BOOL_OR(any) GROUP BY k",
    "SELECT k, QUANTILE(x, LINEAR, 4) GROUP BY k",
    "SELECT k, FREQ(n, MANUAL, 0, 3) GROUP BY k",
    "SELECT CUMFREQ(x, LINEAR, 3)",
    "SELECT TOP(4, any, text)",
    "SELECT tag, COUNT(*) FROM STREAM LATERAL VIEW OUTER EXPLODE(tags) AS tag GROUP BY tag",
    "SELECT c, COUNT(*) FROM (SELECT any, COUNT(*) AS c GROUP BY any) GROUP BY c",
    "SELECT SUM(n) FROM (SELECT n ORDER BY id DESC LIMIT 9)",
    "SELECT COUNT(*) FROM (SELECT DISTINCT k, n)",
    "SELECT COUNT(*) FROM (SELECT id LIMIT 9)",
    "SELECT COUNT(*) WINDOWING TUMBLING(7, RECORD)",
    "SELECT k, SUM(n) GROUP BY k WINDOWING TUMBLING(1000, TIME)",
    "SELECT k, SUM(n) GROUP BY k WINDOWING EVERY(1000, TIME, ALL)",
];

/// Queries that need the records, or the partial results, in order.
const NEED_ORDER: &[&str] = &[
    "SELECT id LIMIT 5 OFFSET 3",
    "SELECT DISTINCT any LIMIT 6",
    "SELECT id ORDER BY k LIMIT 20",
    "SELECT k, EARLIEST(any), LATEST(any), FIRST(n), LAST(n), ARG_MIN(id, n), ARG_MAX(id, any) GROUP BY k",
    "SELECT k, COLLECT_LIST(any), COLLECT_SET(any), STRING_AGG(text, '-'), LATEST(DISTINCT n) GROUP BY k",
    "SELECT k, SUM(n) GROUP BY k ORDER BY k WINDOWING TUMBLING(5, RECORD)",
    "SELECT SUM(n) WINDOWING HOPPING(6, 2, RECORD)",
    "SELECT MAX(c) FROM (SELECT k, COUNT(*) AS c GROUP BY k WINDOWING TUMBLING(8, RECORD))",
];

const SEEDS: u64 = 12;

#[test]
fn any_split_gives_the_same_answer() {
    IGNORE_ORDER.iter().for_each(|sql| (0..SEEDS).for_each(|seed| check(sql, seed, false)));
}

#[test]
fn a_split_that_keeps_the_order_gives_the_same_rows_in_the_same_order() {
    IGNORE_ORDER.iter().chain(NEED_ORDER).for_each(|sql| (0..SEEDS).for_each(|seed| check(sql, seed, true)));
}

fn check(sql: &str, seed: u64, keeps_order: bool) {
    let rng = &mut Rng::with_seed(seed);
    let mut records: Vec<String> = (0..rng.usize(..120)).map(|id| record(id, rng)).collect();
    let mut whole = start(sql, Mode::All);
    whole.consume(records.concat().as_bytes(), at(0)).unwrap();
    let expected = rows(&whole.finish(at(0)));

    if !keeps_order {
        rng.shuffle(&mut records);
    }
    let mut root = start(sql, Mode::All);
    fill(&mut root, &records, 3, rng);
    let mut found = rows(&root.finish(at(0)));

    let context = format!("{sql}\nseed {seed}\nexpected {expected:?}\nfound {found:?}");
    let order_is_free = !keeps_order && !sql.contains("ORDER BY");
    for row in &expected {
        let place = found.iter().position(|other| agree(row, other)).filter(|&place| order_is_free || place == 0);
        found.remove(place.unwrap_or_else(|| panic!("{context}")));
    }
    assert!(found.is_empty(), "{context}");
}

/// Cuts the records into runs, some empty. The querier takes each itself, or from a partition that does the same.
fn fill(querier: &mut Querier, records: &[String], depth: u32, rng: &mut Rng) {
    let mut cuts: Vec<usize> = (0..rng.usize(..4)).map(|_| rng.usize(..=records.len())).collect();
    cuts.extend([0, records.len()]);
    cuts.sort_unstable();
    for run in cuts.windows(2).map(|ends| &records[ends[0]..ends[1]]) {
        if depth == 0 || rng.u8(..5) == 0 {
            querier.consume(run.concat().as_bytes(), at(0)).unwrap();
            continue;
        }
        let mut partition = Querier::new("part", querier.query(), Mode::Partition, at(0));
        fill(&mut partition, run, depth - 1, rng);
        if rng.bool() { querier.merge(&mut partition) } else { querier.combine(&partition.data().unwrap()) }.unwrap();
    }
}

fn record(id: usize, rng: &mut Rng) -> String {
    let any = r#"null true false 0 1 1.0 -2.5 "1" "x" "" 18446744073709551615 [] [1,"a"] {"a":1,"b":2} {"b":2,"a":1}"#;
    let mut pick = |values: &str| rng.choice(Vec::from_iter(values.split(' '))).unwrap().to_owned();
    let fields = [
        ("k", pick(r#"1 1.0 "1" true null"#)),
        ("text", pick(r#""a" "b" "é\n""#)),
        ("tags", pick(r#"[] [1] [1,"x",1]"#)),
        ("any", pick(any)),
        ("n", rng.i32(-3..9).to_string()),
        ("x", (rng.f64() * 200.0 - 50.0).to_string()),
    ];
    let some = fields.iter().filter(|_| rng.u8(..8) > 0);
    format!("{{\"id\":{id}{}}}\n", some.map(|(name, value)| format!(",\"{name}\":{value}")).collect::<String>())
}

/// Floats may differ by what the order of a sum does to them.
fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => a.keys().eq(b.keys()) && a.iter().all(|(key, a)| agree(a, &b[key])),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= 1e-9 * a.abs().max(1.0)
        }
        _ => a == b,
    }
}
