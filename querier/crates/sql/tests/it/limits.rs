//! Statements that are very deep or very wide.

use std::thread;

use querier_sql::{Item, Limits, Op, Statement};

use crate::catalog::Functions;
use crate::parse;

/// What stands before and after an expression to nest it once more.
const NESTINGS: &[(&str, &str)] = &[
    ("(", ")"),
    ("ABS(", ")"),
    ("(ABS(", "))"),
    ("ABS((", "))"),
    ("NOT ", ""),
    ("- ", ""),
    ("-(", ")"),
    ("SIZEOF ", ""),
    ("[", "]"),
    ("a[", "]"),
    ("", " + a"),
    ("", " XOR a"),
    ("", ".b"),
    ("", "[0]"),
    ("", "::INT"),
    ("", " IS NULL"),
    ("", " + INTERVAL 1 DAY"),
    ("a + (", ")"),
    ("a AND (b OR ", ")"),
    ("a IN (", ")"),
    ("a IN ((", "))"),
    ("a = ANY (1, ", ")"),
    ("a LIKE (", ")"),
    ("a BETWEEN 1 AND (", ")"),
    ("a IS DISTINCT FROM (", ")"),
    ("CASE WHEN a THEN (", ") END"),
    ("CAST((", ") AS INT)"),
    ("TRIM('x' FROM (", "))"),
    ("SUBSTRING(a FROM 1 FOR (", "))"),
    ("EXTRACT(day FROM (", "))"),
    ("INTERVAL (", ") SECOND"),
];

/// Runs on the stack that a spawned thread has by default.
fn on_small_stack(test: fn()) {
    thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn refusal(text: &str) -> String {
    parse(text).err().unwrap_or_else(|| panic!("accepted: {text:.200}")).message
}

fn assert_too_deep(text: &str) {
    assert_eq!(refusal(text), "the statement is nested deeper than the limit of 200", "{text:.200}");
}

fn joined(count: usize, separator: &str, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(separator)
}

#[test]
fn expressions_nest_to_the_limit_and_no_further() {
    on_small_stack(|| {
        for (before, after) in NESTINGS {
            let nested = |depth| format!("SELECT {}a{}", before.repeat(depth), after.repeat(depth));
            let deepest = Vec::from_iter(1..1000).partition_point(|depth| parse(&nested(*depth)).is_ok());
            assert!((99..=200).contains(&deepest), "{before}a{after} nests {deepest} deep");
            assert_too_deep(&nested(deepest + 1));
            assert_too_deep(&nested(5000));
        }
        assert_too_deep(&format!("SELECT {}", "SUM(a) FILTER (WHERE (".repeat(5000)));
    });
}

#[test]
fn subqueries_nest_to_the_limit_and_no_further() {
    on_small_stack(|| {
        for (before, after) in [
            ("SELECT * FROM (", ")"),
            ("SELECT * FROM a JOIN (", ") b ON a.k = b.k"),
            ("WITH t AS (", ") SELECT * FROM t"),
        ] {
            let nested = |depth| format!("{}SELECT a{}", before.repeat(depth), after.repeat(depth));
            parse(&nested(199)).unwrap();
            assert_too_deep(&nested(201));
            assert_too_deep(&nested(5000));
        }
    });
}

#[test]
fn the_deepest_expression_fits_under_the_deepest_subquery() {
    on_small_stack(|| {
        let value = format!("{}a{}", "ABS(".repeat(195), ")".repeat(195));
        let names = joined(199, ", ", |n| format!("t{} AS (SELECT * FROM t{n})", n + 1));
        let text =
            format!("WITH t0 AS (SELECT {value} AS b, COUNT(*) GROUP BY b ORDER BY b), {names} SELECT * FROM t199");
        parse(&text).unwrap();
    });
}

#[test]
fn aliases_and_joins_count_as_depth() {
    on_small_stack(|| {
        let sum = " + 1".repeat(150);
        assert_too_deep(&format!("SELECT a{sum} AS b WHERE b{sum}"));
        assert_too_deep(&format!("SELECT a{sum} AS b, b{sum} GROUP BY a"));
        assert_too_deep(&format!(
            "SELECT COUNT(*) AS n0, {}",
            joined(300, ", ", |n| format!("n{n} + 1 AS n{}", n + 1))
        ));
        assert_too_deep(&format!("SELECT * FROM a {}", joined(300, " ", |n| format!("JOIN t{n} ON TRUE"))));
        assert_too_deep(&format!("SELECT * FROM a {}", "LATERAL VIEW EXPLODE(a) AS a ".repeat(300)));
    });
}

#[test]
fn substitution_cannot_blow_up() {
    let doubling = joined(60, ", ", |n| format!("n{n} + n{n} AS n{}", n + 1));
    let self_joins = joined(60, ", ", |n| format!("t{} AS (SELECT * FROM t{n} a JOIN t{n} b ON a.k = b.k)", n + 1));
    for text in [
        format!("SELECT COUNT(*) AS n0, {doubling}"),
        format!("SELECT a AS n0, {doubling} GROUP BY a"),
        format!("WITH {self_joins} SELECT * FROM t60"),
        format!("SELECT a || '{}' AS b ORDER BY {}", "x".repeat(100_000), "b, 1, ALL, ".repeat(10_000)),
    ] {
        assert!(refusal(&text).contains("written out, the statement is over the limit of 1048576 bytes"));
    }
}

#[test]
fn chains_and_lists_are_not_nesting() {
    const TERMS: usize = 100_000;
    on_small_stack(|| {
        for (value, op, args) in [
            (joined(TERMS, " OR ", |n| format!("a = {n}")), Op::Or, TERMS),
            (joined(TERMS, " AND ", |_| "(a AND a)".to_owned()), Op::And, 2 * TERMS),
            (format!("a IN ({})", joined(TERMS, ",", |n| n.to_string())), Op::In, TERMS + 1),
            (format!("CASE a {}END", "WHEN 1 THEN 2 ".repeat(TERMS)), Op::Case { operand: true }, 2 * TERMS + 2),
        ] {
            let limits = Limits { bytes: 4 << 20, ..Limits::default() };
            let statement = querier_sql::parse(&format!("SELECT {value} AS b GROUP BY a"), &Functions, limits);
            let Ok(Statement::Select(query)) = statement else { panic!("{op:?} was refused") };
            let [Item::Column(_, column)] = &query.select.items[..] else { panic!("not one column") };
            assert_eq!((&column.op, column.args.len()), (&op, args));
        }
    });
}

#[test]
fn a_level_may_have_very_many_columns() {
    const KEYS: usize = 15_000;
    let keys = joined(KEYS, ",", |n| format!("k{n}"));
    let sums = joined(KEYS, ",", |n| format!("SUM(v{n})"));
    let text = format!("SELECT DISTINCT {keys} FROM (SELECT {keys}, {sums} GROUP BY {keys}) ORDER BY {keys}");
    let Ok(Statement::Select(query)) = parse(&text) else { panic!("refused") };
    assert_eq!((query.select.items.len(), query.select.order.len()), (KEYS, KEYS));
}

#[test]
fn a_long_statement_is_refused() {
    let limits = Limits { bytes: 11, ..Limits::default() };
    querier_sql::parse("SELECT 'é'", &Functions, limits).unwrap();
    let error = querier_sql::parse("SELECT 'éé'", &Functions, limits).unwrap_err();
    assert_eq!(error.message, "the statement is 13 bytes long, over the limit of 11 bytes");
}

#[test]
fn types_nest_to_the_limit_and_no_further() {
    on_small_stack(|| {
        for open in ["ARRAY<", "MAP<TEXT, ", "STRUCT<a "] {
            let nested = |depth| format!("CREATE STREAM s (a {}INT{})", open.repeat(depth), ">".repeat(depth));
            assert!(parse(&nested(Limits::default().depth)).is_ok());
            assert!(refusal(&nested(10_000)).contains("nested deeper"));
        }
    });
}
