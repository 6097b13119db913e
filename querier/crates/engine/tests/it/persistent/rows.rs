//! The keys, rows and tombstones that a persistent query gives, and the records that it blames.

use querier_engine::{Miss, host};

use super::{Fed, Host, stream, table};

fn feed(host: &mut Host, records: &[&str]) -> Vec<(usize, Miss)> {
    host.feed(&Fed::of("a", records.iter().map(|members| format!("{{{members}}}"))))
}

#[test]
fn a_group_is_given_at_a_checkpoint_once_and_only_if_its_row_has_changed() {
    let mut host = Host::new(&table("SELECT k, MAX(v) AS most GROUP BY k"));
    feed(&mut host, &[r#""k":"x","v":1"#, r#""k":"y","v":5"#]);
    feed(&mut host, &[r#""k":"x","v":2"#]);
    assert_eq!(host.lines, [""; 0]);
    assert_eq!(host.commit(), ["\"x\"\t{\"k\":\"x\",\"most\":2}", "\"y\"\t{\"k\":\"y\",\"most\":5}"]);
    host.restart();
    feed(&mut host, &[r#""k":"x","v":3"#, r#""k":"y","v":4"#]);
    assert_eq!(host.commit(), ["\"x\"\t{\"k\":\"x\",\"most\":3}"]);
}

#[test]
fn a_key_has_one_spelling() {
    for (query, key) in [
        (table("SELECT COUNT(*)"), "[]"),
        (table("SELECT COUNT(*) GROUP BY f"), "1"),
        (table("SELECT COUNT(*) GROUP BY m"), r#"{"a":"\t","b":[2]}"#),
        (table("SELECT COUNT(*) GROUP BY f, nothing"), "[1,null]"),
        (
            table("SELECT COUNT(*) WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY f"),
            r#"[1,"1970-01-01T00:00:01Z","1970-01-01T00:00:02Z"]"#,
        ),
        (stream("SELECT ts"), ""),
        (stream("SELECT ts PARTITION BY f"), "1"),
        (stream("SELECT ts WINDOW TUMBLING (SIZE 1 SECOND) PARTITION BY f, ts + 1 ORDER BY ts"), "[1,1501]"),
    ] {
        let mut host = Host::new(&query);
        feed(&mut host, &["\"ts\":1500,\"f\":1.0,\"m\":{\"b\":\t[2.0],\"a\":\"\\t\"}"]);
        host.end();
        assert_eq!(Vec::from_iter(host.table().into_keys()), [key], "{query:?}");
    }
    assert_eq!(host::key(&[r#"{"b": [2.0], "a":"\t"}"#]), r#"{"a":"\t","b":[2]}"#);
    assert_eq!(host::key(&["1.0", " null"]), "[1,null]");
}

#[test]
fn a_group_that_stops_passing_having_gets_one_tombstone_and_one_that_never_passed_gets_none() {
    let mut host = Host::new(&table("SELECT SUM(v) AS s GROUP BY k HAVING s > 0"));
    feed(&mut host, &[r#""k":1,"v":1"#, r#""k":2,"v":-1"#]);
    assert_eq!(host.commit(), ["1\t{\"s\":1}"]);
    for expected in [&["1\t"][..], &[]] {
        host.restart();
        feed(&mut host, &[r#""k":1,"v":-1"#, r#""k":2,"v":-1"#]);
        assert_eq!(host.commit(), expected);
    }
}

#[test]
fn sessions_that_merge_take_back_their_rows() {
    let mut host = Host::new(&table("SELECT COUNT(*) AS n WINDOW SESSION (1 SECOND) GROUP BY k"));
    let key = |first, last| format!(r#"[7,"1970-01-01T00:00:0{first}Z","1970-01-01T00:00:0{last}Z"]"#);
    feed(&mut host, &[r#""k":7,"ts":1000"#, r#""k":7,"ts":3000"#]);
    assert_eq!(host.commit(), [key(1, 1) + "\t{\"n\":1}", key(3, 3) + "\t{\"n\":1}"]);
    host.restart();
    feed(&mut host, &[r#""k":7,"ts":2000"#, r#""k":7,"ts":4000"#]);
    assert_eq!(host.commit(), [key(1, 1) + "\t", key(3, 3) + "\t", key(1, 4) + "\t{\"n\":4}"]);
}

#[test]
fn windows_by_the_clock_that_passed_empty_while_the_query_was_down_are_left_out() {
    for (window, counts) in [("TUMBLING(10, TIME)", &[1, 2][..]), ("HOPPING(30, 10, TIME)", &[1, 1, 1, 2])] {
        let mut host = Host::new(&stream(&format!("SELECT COUNT(*) AS n WINDOWING {window}")));
        feed(&mut host, &[""]);
        host.checkpoint();
        host.millis = 86_400_005;
        host.restart();
        feed(&mut host, &["", ""]);
        host.millis += 5;
        assert_eq!(host.commit(), Vec::from_iter(counts.iter().map(|count| format!("\t{{\"n\":{count}}}"))));
    }
}

#[test]
fn a_replaced_query_gives_the_rows_that_now_read_differently() {
    let mut host = Host::new(&table("SELECT SUM(v) AS s, COUNT(*) AS n GROUP BY k HAVING n < 3"));
    feed(&mut host, &[r#""k":1,"v":1"#, r#""k":2,"v":2"#, r#""k":3,"v":3"#, r#""k":3,"v":3"#, r#""k":3,"v":3"#]);
    host.checkpoint();
    host.restart_as(&table(
        "SELECT IF(COUNT(*) > 0, SUM(v), 0) AS s, COUNT(*) AS n WHERE v < 9 GROUP BY k HAVING s > 1",
    ));
    assert_eq!(host.commit(), ["3\t{\"s\":9,\"n\":3}", "1\t"]);
    host.restart();
    feed(&mut host, &[r#""k":1,"v":4"#, r#""k":2,"v":10"#]);
    assert_eq!(host.commit(), ["1\t{\"s\":5,\"n\":2}"]);
}

#[test]
fn the_first_records_on_which_an_expression_fails_are_blamed() {
    let divided = "`1 / v`: division by zero; taken as null";
    let summed = "`SUM(w)`: expected a number, found text \"x\"; taken as null";
    for (query, reason) in [
        (stream("SELECT 1 / v"), divided),
        (stream("SELECT v WHERE 1 / v > 5"), divided),
        (stream("SELECT 1 / v FROM a LEFT JOIN users ON id = v"), divided),
        (table("SELECT SUM(w) WHERE ts > 0 GROUP BY v"), summed),
        (table("SELECT SUM(w) WINDOW TUMBLING (SIZE 1 MINUTE)"), summed),
        (table("SELECT SUM(w) WINDOW SESSION (1 MINUTE) GROUP BY ts"), summed),
        (table("SELECT SUM(w) FROM a LEFT JOIN users ON id = v"), summed),
    ] {
        let record = |ts| if ts % 40 == 39 { (ts, 0, "\"x\"") } else { (ts, 1, "1") };
        let lines = (0..1000).map(record).map(|(ts, v, w)| format!(r#"{{"ts":{ts},"v":{v},"w":{w}}}"#));
        let (mut host, block) = (Host::new(&query), Fed::of("a", lines));
        host.load("users");
        let expected: Vec<_> = (0..8).map(|nth| (nth * 40 + 39, Miss::Failed(reason.into()))).collect();
        assert_eq!([host.feed(&block), host.feed(&block)], [expected.clone(), expected], "{query:?}");
    }
}
