//! Queries that share a read, and so the query index, give what each gives alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use querier::{Engine, QueryId, ScalarFunction, Settings};

const JSON: &str = r#"null true false 0 -0.0 1 1.0 1.50 2 7 -3 1e3 1000 9007199254740992 9007199254740993 1e999
    18446744073709551615 "1" "1.0" "01" "7" "-3" "1e3" "" "ab" "abab" "bab" "é" "a%b" "2026-03-01" "2026-03-01T00:00:00Z"
    1772323200000 [1] ["ab"] [1.0] {"ab":1}"#;

const SQL: &str = "NULL|TRUE|0|1|1.0|1.5|2|7|-3|1000|9007199254740993|9007199254740992.0|18446744073709551615|'1'|'1.0'|\
    '7'|'ab'|'bab'|''|'é'|'2026-03-01'|TIMESTAMP '2026-03-01'|1772323200000|[1]";

const SUBJECTS: &str = "a|a|a|b|b|c.d|LOWER(a)|a + 1|TRY_CAST(b AS TIMESTAMP)|COALESCE(a, b)|6 / a";

/// Queries that differ only in their filter are evaluated together, unless that gives a notice, as `6 / b` may.
const STATEMENTS: &str =
    "SELECT n WHERE ?|SELECT n WHERE ?|SELECT n, 6 / b WHERE ?|SELECT b, SUM(n) WHERE ? GROUP BY b";

fn pick<'l>(rng: &mut Rng, list: &'l str, separator: char) -> &'l str {
    rng.choice(list.split(separator).map(str::trim).filter(|item| !item.is_empty()).collect::<Vec<_>>()).unwrap()
}

fn filter(rng: &mut Rng, depth: u8) -> String {
    let (subject, [x, y, z]) = (pick(rng, SUBJECTS, '|'), [(); 3].map(|()| pick(rng, SQL, '|')));
    match rng.u8(..if depth == 0 { 9 } else { 16 }) {
        0 | 1 => format!("{subject} = {x}"),
        2 => format!("{subject} IN ({x}, {y}, {z})"),
        3 => format!("{subject} BETWEEN {x} AND {y}"),
        4 => format!("{subject} {} {x}", pick(rng, "< <= > >= !=", ' ')),
        5 => format!("{x} {} {subject}", pick(rng, "< <= > >= =", ' ')),
        6 | 7 => format!("{subject} LIKE '{}'", pick(rng, "%ab% %b% ab% %a_a% %é% %% ab %1% %a%b%", ' ')),
        8 => format!("{}({subject}, 'ab')", pick(rng, "CONTAINS STARTS_WITH ENDS_WITH", ' ')),
        9 => format!("NOT ({})", filter(rng, depth - 1)),
        10..13 => format!("({} AND {})", filter(rng, depth - 1), filter(rng, depth - 1)),
        _ => format!("({} OR {})", filter(rng, depth - 1), filter(rng, depth - 1)),
    }
}

fn rows(engine: &mut Engine, query: QueryId) -> Vec<u8> {
    let clips: Vec<_> = std::iter::from_fn(|| engine.poll(query)).collect();
    assert!(clips.iter().all(|clip| clip.meta.errors.is_empty()), "{clips:?}");
    clips.iter().flat_map(|clip| clip.records.to_vec()).collect()
}

#[test]
fn the_index_never_changes_an_answer() {
    let mut matched = 0;
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        // Without lists and maps, which every query must look at, the index alone finds the rows.
        let values = if seed % 2 == 0 { JSON } else { JSON.split_once('[').unwrap().0 };
        let mut record = |n| {
            let [a, b, d] = [(); 3].map(|()| pick(&mut rng, values, ' '));
            format!("{{\"n\":{n},\"a\":{a},\"b\":{b},\"c\":{{\"d\":{d}}},\"pad\":\"{:70}\"}}\n", "")
        };
        // Each is large enough for the engine to index its queries first.
        let blocks: Vec<String> = (0..3).map(|block| (0..170).map(|n| record(block * 170 + n)).collect()).collect();
        let statement = |_| pick(&mut rng, STATEMENTS, '|').replace('?', &filter(&mut rng, 2));
        let statements: Vec<String> = (0..150).map(statement).collect();
        let answers = |statements: &[String]| {
            let mut engine = Engine::default();
            let queries: Vec<_> = statements.iter().map(|sql| engine.add(sql).unwrap()).collect();
            blocks.iter().for_each(|block| engine.push_lines(block.as_bytes()).unwrap());
            engine.end();
            queries.into_iter().map(|query| rows(&mut engine, query)).collect::<Vec<_>>()
        };
        for (sql, together) in statements.iter().zip(answers(&statements)) {
            assert!(answers(std::slice::from_ref(sql))[0] == together, "seed {seed}: {sql}");
            matched += usize::from(!together.is_empty());
        }
    }
    assert!(matched > 600, "only {matched} queries matched anything");
}

#[test]
fn the_index_finds_rows_all_through_a_large_block_and_a_long_text() {
    let mut engine = Engine::default();
    let filters =
        ["n = 5000", "n IN (0, 5999)", "n > 2999 AND n < 3002", "s LIKE '%<4321>%'", "n = 7 OR s LIKE '%<7>%'"];
    let queries = filters.map(|filter| engine.add(&format!("SELECT n WHERE {filter}")).unwrap());
    let record = |n: usize| format!("{{\"n\":{n},\"s\":\"{}<{n}>\"}}\n", ".".repeat((n + 30) % 130));
    // The first block has every query look at the first value of each sort.
    for records in [9000..9300, 0..6000] {
        engine.push_lines(records.map(record).collect::<String>().as_bytes()).unwrap();
    }
    let expected = [&[5000][..], &[0, 5999], &[3000, 3001], &[4321], &[7]];
    for (query, expected) in queries.into_iter().zip(expected) {
        let expected: String = expected.iter().map(|n| format!("{{\"n\":{n}}}\n")).collect();
        assert_eq!(String::from_utf8(rows(&mut engine, query)).unwrap(), expected);
    }
}

#[test]
fn an_indexed_query_still_gives_notice_of_a_mix_of_types() {
    let mut engine = Engine::default();
    let queries: Vec<_> = (0..10).map(|n| engine.add(&format!("SELECT a WHERE a = {n}")).unwrap()).collect();
    engine.push_lines(("{\"a\":77}\n".repeat(5000) + "{\"a\":\"x\"}\n").as_bytes()).unwrap();
    for query in queries {
        assert!(engine.poll(query).unwrap().meta.notices[0].contains("cannot compare text \"x\""));
    }
}

#[test]
fn an_expression_that_queries_share_is_computed_once() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&calls);
    let function = ScalarFunction::new("COUNTED", "n", "Its argument.", move |(n,): (i64,)| {
        counted.fetch_add(1, Relaxed);
        Ok(n)
    });
    let mut engine = Engine::new(Settings::default().function(function).unwrap());
    let queries: Vec<_> = (0..20).map(|n| engine.add(&format!("SELECT SUM(COUNTED(a) + {n})")).unwrap()).collect();
    engine.push_lines("{\"a\":1}\n".repeat(5000).as_bytes()).unwrap();
    engine.end();
    assert!(rows(&mut engine, queries[3]).ends_with(b":20000}\n"));
    assert_eq!(calls.load(Relaxed), 5000);
}
