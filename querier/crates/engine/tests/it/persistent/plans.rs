//! What a plan's result is, which plans cannot be persistent, and which can replace each other.

use querier_engine::Kind::{Stream, Table};
use querier_engine::{Plan, Query, ResultType, host};

use super::{plan_under, settings};

const MINUTE: &str = "WINDOW TUMBLING (SIZE 1 MINUTE)";

#[test]
fn a_plan_knows_its_result_type_and_where_its_key_shows() {
    for (sql, result, key) in [
        ("SELECT k", ResultType::Stream, &[][..]),
        ("SELECT COUNT(*)", ResultType::Table, &[]),
        ("SELECT j + 1, k AS c GROUP BY k, j", ResultType::Table, &[Some("c"), None]),
        (&format!("SELECT k, COUNT(*) {MINUTE} GROUP BY k"), ResultType::WindowedTable, &[Some("k")]),
        ("SELECT c AS d FROM (SELECT k AS c, j GROUP BY k, j)", ResultType::Table, &[Some("d"), None]),
        ("SELECT *, 1 AS j FROM (SELECT k, j GROUP BY k, j)", ResultType::Table, &[Some("k"), None]),
        ("SELECT name, id AS who FROM users", ResultType::Table, &[Some("who")]),
        ("SELECT * FROM users", ResultType::Table, &[Some("id")]),
        ("SELECT * FROM a JOIN users ON id = k", ResultType::Stream, &[]),
        ("SELECT k, COUNT(*) GROUP BY k WINDOWING TUMBLING(9, RECORD)", ResultType::Stream, &[]),
        (&format!("SELECT TOP(3, k) {MINUTE}"), ResultType::Stream, &[]),
    ] {
        let query = Query::parse(sql, &settings()).unwrap();
        let columns: Vec<_> = Plan::of(&query).key_columns().iter().map(Option::as_deref).collect();
        assert_eq!((Plan::of(&query).result_type(), &columns[..]), (result, key), "{sql}");
    }
}

#[test]
fn what_cannot_be_persistent_is_refused_with_what_to_write() {
    let groups = "(SELECT k, COUNT(*) AS n, COLLECT_LIST(v) AS l GROUP BY k)";
    for (kind, sql, message, help) in [
        (Stream, "SELECT k, COUNT(*) GROUP BY k", "gives a table", "CREATE TABLE"),
        (Stream, &format!("SELECT COUNT(*) {MINUTE} EMIT FINAL"), "gives a table", "CREATE TABLE"),
        (Stream, "SELECT name FROM users", "gives a table", "CREATE TABLE"),
        (Table, "SELECT k", "gives a stream", "GROUP BY"),
        (Table, "SELECT COUNT(*) WINDOWING TUMBLING(9, RECORD)", "WINDOWING", "CREATE STREAM"),
        (Table, &format!("SELECT TOP(3, k) {MINUTE}"), "TOP, QUANTILE and FREQ have no key", "CREATE STREAM"),
        (Table, "SELECT QUANTILE(v, LINEAR, 3)", "have no key, and with no window", "add a WINDOW"),
        (Stream, "SELECT DISTINCT COUNT(*) GROUP BY k", "DISTINCT have no key", "add a WINDOW"),
        (Stream, &format!("SELECT EXPLODE(l) AS e FROM {groups}"), "EXPLODE have no key", "add a WINDOW"),
        (Table, &format!("SELECT MAX(n) FROM {groups}"), "take back their old rows", "a WINDOW"),
        (Stream, "SELECT k ORDER BY k", "ORDER BY with no window", "add a WINDOW"),
        (Table, "SELECT k GROUP BY k ORDER BY k", "ORDER BY with no window", "add a WINDOW"),
        (Table, &format!("SELECT k {MINUTE} GROUP BY k ORDER BY k"), "cannot have ORDER BY", "EMIT FINAL"),
        (Table, &format!("SELECT k FROM {groups} LIMIT 3"), "LIMIT", "as you read it"),
        (Table, "SELECT COUNT(*) EMIT FINAL", "EMIT FINAL with no window", "add a WINDOW"),
        (Stream, &format!("SELECT TOP(3, k) {MINUTE} EMIT CHANGES"), "would come again", "leave it out"),
        (Stream, "SELECT k WINDOW SESSION (1 MINUTE) EMIT CHANGES", "would come again", "leave it out"),
        (Stream, "SELECT k FOR 5 SECONDS", "a duration", "TERMINATE"),
        (Table, &format!("SELECT k FROM {groups} PARTITION BY n"), "keep the key", "leave out PARTITION BY"),
        (Stream, "SELECT EXPLODE(tags) AS tag FROM users", "cannot follow a table", "the stream"),
        (Table, "SELECT name FROM users LIMIT 3", "a table's changes", "when you read it"),
        (Stream, "SELECT * FROM a JOIN b ON a.k = b.k", "needs WITHIN", "WITHIN"),
        (Stream, "SHOW FUNCTIONS", "is a SELECT", ""),
    ] {
        let error = host::persistent(sql, &settings(), kind).expect_err(sql);
        assert!(error.message().contains(message) && error.help().unwrap_or("").contains(help), "{error}");
    }
}

#[test]
fn what_would_take_back_a_tables_rows_is_refused_in_any_query() {
    for (sql, message) in [
        ("SELECT COUNT(*) FROM users", "an aggregate would have to take back a table's old rows"),
        ("SELECT name FROM (SELECT * FROM users) GROUP BY name", "an aggregate would have to take back"),
        ("SELECT DISTINCT name FROM users", "DISTINCT would have to take back"),
        (&format!("SELECT name FROM users {MINUTE}"), "a window would have to take back"),
        ("SELECT * FROM users u JOIN users v ON u.id = v.id", "a join of two tables"),
        ("SELECT * FROM users JOIN file ON id = k", "a join of two tables"),
        ("SELECT * FROM a RIGHT JOIN users ON id = k", "the unmatched rows of a table"),
        ("SELECT * FROM a FULL JOIN users ON id = k", "the unmatched rows of a table"),
        ("SELECT * FROM users LEFT JOIN a ON id = k", "the unmatched rows of a table"),
    ] {
        for refused in [Query::parse(sql, &settings()), host::persistent(sql, &settings(), Table)] {
            let error = refused.expect_err(sql);
            assert!(error.message().contains(message), "{error}");
        }
    }
}

#[test]
fn a_query_fits_another_whose_state_means_the_same_or_else_says_what_differs() {
    let groups = "SELECT k, SUM(v) AS s, COUNT(*) AS n GROUP BY k";
    let windowed = &format!("SELECT COUNT(*) {MINUTE}");
    let inner = "SELECT SUM(w) FROM (SELECT v * 2 AS w WHERE k > 1)";
    let joined = "SELECT a.v, b.w FROM a JOIN b WITHIN 1 MINUTE ON a.k = b.k";
    for (kind, old, new, differs) in [
        (Table, groups, "select count(*) * sum(v) as x where k > 1 group by k having count(*) > 2", ""),
        (Table, groups, &groups.replace(" GROUP", ", MAX(v) GROUP"), "`MAX(v)` is new"),
        (Table, groups, "SELECT k, SUM(v) GROUP BY k", "`COUNT(*)` is gone"),
        (Table, groups, &groups.replace("SUM(v)", "SUM(v) FILTER (WHERE v > 1)"), "is new"),
        (Table, groups, &groups.replace("BY k", "BY k, j"), "GROUP BY differs"),
        (Table, groups, &groups.replace(" GROUP", " FROM b GROUP"), "different sources"),
        (Table, windowed, &windowed.replace("MINUTE", "MINUTE, GRACE PERIOD 1 HOUR"), ""),
        (Table, windowed, &windowed.replace('1', "2"), "windows differ"),
        (Table, windowed, &format!("{windowed} EMIT FINAL"), "EMIT FINAL"),
        (Table, windowed, "SELECT COUNT(*)", "another kind"),
        (Table, inner, &inner.replace('1', "5"), ""),
        (Table, inner, &inner.replace('2', "3"), "selected columns"),
        (Stream, "SELECT k", "SELECT * FROM (SELECT v WHERE k > 1) PARTITION BY v", ""),
        (Stream, "SELECT k", "SELECT DISTINCT k", "DISTINCT"),
        (Stream, "SELECT DISTINCT k", "SELECT DISTINCT v", "selected columns"),
        (Stream, "SELECT k LIMIT 5", "SELECT k LIMIT 6", "LIMIT"),
        (Stream, joined, &(joined.replace("a.v, b.w", "b.w + a.v, a.k") + " WHERE a.v > 1"), ""),
        (Stream, joined, &joined.replace("b.w", "b.w, b.x"), "`x` is new"),
        (Stream, joined, &joined.replace(", b.w", ""), "`w` is gone"),
        (Stream, joined, &joined.replace("JOIN", "LEFT JOIN"), "a join has another kind"),
    ] {
        let verdict = host::fits(&plan_under(&settings(), kind, old), &plan_under(&settings(), kind, new));
        assert!(
            verdict.as_ref().err().map_or(differs.is_empty(), |why| !differs.is_empty() && why.contains(differs)),
            "{new}: {verdict:?}"
        );
    }
}
