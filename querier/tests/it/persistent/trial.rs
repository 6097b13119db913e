//! `querier run` on scripts that make streams and tables.

use crate::program::{Live, run};

const NUMBERS: &str = "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n{\"n\":3}\n";

fn gives(script: &str, input: &str, rows: &str) {
    assert_eq!(run(&[script], input).says(0, &[]).out.trim_end(), rows, "{script}");
}

#[test]
fn a_table_is_asked_when_the_input_has_passed_through() {
    let big = "CREATE STREAM hits; CREATE STREAM big AS SELECT * FROM hits WHERE n > 1";
    let counts = format!("{big}; CREATE TABLE counts AS SELECT n, COUNT(*) AS c FROM big GROUP BY n");
    gives(&format!("{counts}; SELECT * FROM counts ORDER BY n"), NUMBERS, "{\"n\":2,\"c\":1}\n{\"n\":3,\"c\":2}");
    gives(&format!("{big}; SELECT SUM(n) AS total FROM big"), NUMBERS, "{\"total\":8}");
    gives("CREATE TABLE t AS SELECT COUNT(*) AS c", NUMBERS, "{\"c\":4}");
    gives(
        "SET time_zone = 'Asia/Tokyo'; SELECT TO_TIMESTAMP('2024-01-01 09:00:00') AS t LIMIT 1",
        NUMBERS,
        "{\"t\":\"2024-01-01T00:00:00Z\"}",
    );
}

#[test]
fn a_script_can_hold_its_own_data() {
    let script = "CREATE TABLE names (n INT PRIMARY KEY, name TEXT); CREATE STREAM s (n INT);
        CREATE STREAM named AS SELECT name FROM s JOIN names ON names.n = s.n;
        INSERT INTO names VALUES (1, 'one'), (2, 'two'); INSERT INTO s VALUES (2), (1), (5)";
    gives(script, "", "{\"name\":\"two\"}\n{\"name\":\"one\"}");
}

#[test]
fn more_passes_through_than_a_topic_in_memory_holds() {
    let input = format!("{{\"pad\":\"{}\"}}\n", "x".repeat(100_000)).repeat(800);
    gives("CREATE STREAM copy AS SELECT *; CREATE TABLE t AS SELECT COUNT(*) AS c FROM copy", &input, "{\"c\":800}");
}

#[test]
fn a_mistake_keeps_its_place_and_a_failure_ends_the_run() {
    run(&["SELECT *;\nCREATE STREAM a AS SELECT *;\n  DROP STREAM b"], "")
        .says(2, &["no stream or table named `b`", "line 3, column 15"]);
    let input: String = (0..5000).map(|n| format!("{{\"n\":{n}}}\n")).collect();
    run(&["SET memory = '10KB'; CREATE TABLE t AS SELECT n, COUNT(*) GROUP BY n"], input)
        .says(1, &["t: ", "SET memory"]);
}

#[test]
fn rows_come_while_the_input_is_open() {
    let mut live =
        Live::start(&["CREATE TABLE t AS SELECT COUNT(*) AS c; SELECT * FROM t WHERE c > 0 EMIT CHANGES LIMIT 2"]);
    for count in 1..=2 {
        live.write("{}");
        assert_eq!(live.read(), format!("{{\"c\":{count}}}"));
    }
    assert!(live.child.wait().unwrap().success());
}
