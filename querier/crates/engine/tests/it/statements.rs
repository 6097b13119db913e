//! What a plan tells its host of commands, `SINCE` and `UNTIL`.

use querier_engine::{Bound, Command, Mode, Plan, Query, Settings, Signal, SqlError};

use crate::hosting::{at, feed, rows, start};

const HOUR: u64 = 3_600_000;

fn parse(sql: &str) -> Query {
    Query::parse(sql, &Settings::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn mistake(sql: &str) -> SqlError {
    Query::parse(sql, &Settings::default()).unwrap_err()
}

#[test]
fn a_command_reads_nothing_and_its_querier_fails() {
    let mut querier = start("-- tidy\nDROP STREAM s;", Mode::All);
    let plan = Plan::of(querier.query());
    assert!(matches!(plan.command(), Some(Command::Drop { .. })));
    assert_eq!(plan.streams().count(), 0);
    assert_eq!(plan.check().unwrap_err().line(), 2);

    feed(&mut querier, [1], 0);
    let clip = querier.poll(at(0)).unwrap();
    assert_eq!(clip.signal, Some(Signal::Fail));
    assert!(clip.meta.errors[0].contains("needs a backend"), "{:?}", clip.meta.errors);
}

#[test]
fn values_are_computed_as_json() {
    let query = parse(
        r#"INSERT INTO s VALUES (1 + 2, 'a"b', NULL, 18446744073709551616),
        ([1, 'x'], PARSE_JSON('{"a":true}'), TIMESTAMP '2026-01-31 12:00:00', IF(TRUE, -2.5, 1 / 0))"#,
    );
    let expected = [
        ["3", r#""a\"b""#, "null", "18446744073709551616"],
        [r#"[1,"x"]"#, r#"{"a":true}"#, r#""2026-01-31T12:00:00Z""#, "-2.5"],
    ];
    assert_eq!(Plan::of(&query).values(), expected);
}

#[test]
fn a_value_that_fails_or_varies_is_a_mistake() {
    let failed = mistake("INSERT INTO s VALUES (1, 2 + 1 / 0)");
    assert_eq!((failed.message(), failed.column()), ("this value cannot be computed: division by zero", 30));
    let varies = mistake("INSERT INTO s VALUES (NOW() + INTERVAL 1 DAY)");
    assert!(varies.message().contains("changes from call to call"), "{varies}");
}

#[test]
fn the_past_is_resolved_by_the_clock_and_the_zone() {
    let settings = Settings::default().time_zone("Asia/Tokyo").unwrap();
    let past = |clause| Plan::of(&Query::parse(&format!("SELECT v {clause}"), &settings).unwrap()).past(at(5 * HOUR));
    assert_eq!(past(""), None);
    assert_eq!(past("SINCE EARLIEST"), Some((Bound::Earliest, None)));
    assert_eq!(past("SINCE 2 HOURS AGO UNTIL NOW"), Some((Bound::At(at(3 * HOUR)), Some(Bound::Now))));
    assert_eq!(past("SINCE '2026-01-01 10:00:00'"), Some((Bound::At(at(HOUR)), None)));
    assert_eq!(past("UNTIL '2026-01-01T10:00:00Z'"), Some((Bound::Now, Some(Bound::At(at(10 * HOUR))))));
}

#[test]
fn times_are_checked_with_the_query() {
    assert_eq!(mistake("SELECT v SINCE 'Tuesday'").message(), "the text after SINCE is not a time");
    let backwards = mistake("SELECT v SINCE '2026-02-01' UNTIL '2026-01-01'");
    assert_eq!(backwards.message(), "the query would end before it starts");
}

#[test]
fn only_a_host_with_no_past_refuses_since() {
    let mut querier = start("SELECT v SINCE EARLIEST PARTITION BY v", Mode::All);
    assert_eq!(Plan::of(querier.query()).check_live().unwrap_err().column(), 10);
    feed(&mut querier, [1], 0);
    assert_eq!(rows(&querier.finish(at(0))).len(), 1);
}

#[test]
fn a_plan_explains_itself_as_explain_does() {
    let sql = "SELECT v FROM s SINCE 1 HOUR AGO WHERE v = 1 PARTITION BY v EMIT CHANGES";
    let query = parse(sql);
    assert!(Plan::of(&query).emits_changes());
    let steps: Vec<serde_json::Value> =
        Plan::of(&query).explain().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(steps.iter().any(|step| step["detail"] == "SINCE 1 HOUR AGO"));
    assert_eq!(steps, rows(&start(&format!("EXPLAIN CREATE STREAM t AS {sql}"), Mode::All).finish(at(0))));
}

#[test]
fn a_mistake_crosses_the_wire_whole() {
    let sent = mistake("SHOW\n STREAM");
    let received: SqlError = serde_json::from_str(&serde_json::to_string(&sent).unwrap()).unwrap();
    assert_eq!((received.line(), received.column(), received.help()), (2, 2, Some("did you mean STREAMS?")));
    assert_eq!(received, sent);
}
