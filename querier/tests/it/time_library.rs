//! Event time and joins, through the library.

use std::time::{Duration, SystemTime};

use querier::{Engine, Join, Length, Settings, StreamSettings};
use serde_json::{Value, json};

const MINUTE: Length = Length::Time(Duration::from_secs(60));

fn timed() -> Settings {
    Settings::default().other_streams(StreamSettings::default().timestamp("t").unwrap())
}

#[test]
fn state_levels_off_with_keys_that_never_repeat() {
    for sql in [
        "SELECT k, COUNT(*) FROM a WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY k",
        "SELECT k, COUNT(*) FROM a WINDOW HOPPING (SIZE 20 SECONDS, ADVANCE BY 5 SECONDS) GROUP BY k EMIT CHANGES",
        "SELECT k, COUNT(*) FROM a WINDOW SESSION (10 SECONDS) GROUP BY k",
        "SELECT a.k FROM a FULL JOIN b WITHIN 10 SECONDS ON b.k = a.k",
        "SELECT a.k FROM a LEFT JOIN b ON b.k = -a.k WINDOW HOPPING (SIZE 20 SECONDS, ADVANCE BY 10 SECONDS)",
        "SELECT a.k FROM a JOIN b ON b.k = a.k WINDOWING HOPPING(40, 20, RECORD)",
    ] {
        let settings = timed();
        let mut engine = Engine::new(settings.clone());
        engine.set_time(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000));
        let query = engine.add(sql).unwrap();
        let mut round = |round: u32| {
            let lines: String =
                (0..20).map(|k| 1000 + 20 * round + k).map(|k| format!("{}\n", json!({"t": k, "k": k}))).collect();
            ["a", "b"].iter().for_each(|name| engine.push_lines_to(name, lines.as_bytes()).unwrap());
            engine.rows::<Value>(query).unwrap();
            settings.memory_used()
        };
        let (early, late) = ((0..10).map(&mut round).max().unwrap(), (10..100).map(&mut round).max().unwrap());
        assert!(early > 0 && late <= early + early / 10, "{sql}: {early} bytes, and then {late}");
        engine.end();
        assert_eq!(settings.memory_used(), 0, "{sql}");
    }
}

#[test]
fn a_built_join_slides_and_takes_a_second_key() {
    let join = Join::of_stream("a", "k").join("b", "k", "a").join("c", "id.j", "a:j").select("a:k, name");
    let join = join.window_length(MINUTE).slide(Length::Time(Duration::from_secs(30))).event_time(Duration::ZERO);
    let mut engine = Engine::new(timed());
    let query = engine.add(&join.to_sql().unwrap()).unwrap();
    engine.push_to("a", &json!({"t": 70, "k": 1, "j": 2})).unwrap();
    engine.push_to("b", &json!({"t": 71, "k": 1})).unwrap();
    engine.push_to("c", &json!({"t": 72, "id": {"j": 2}, "name": "in both windows"})).unwrap();
    engine.push_to("c", &json!({"t": 95, "id": {"j": 2}, "name": "in one"})).unwrap();
    engine.end();
    let expected = ["in both windows", "in both windows", "in one"].map(|name| json!({"a:k": 1, "name": name}));
    assert_eq!(engine.rows::<Value>(query).unwrap(), expected);
}

#[test]
fn a_built_join_names_its_mistakes() {
    let join = || Join::of_stream("a", "k").join("b", "k", "a");
    for (join, message) in [
        (join(), "a join needs a window_length"),
        (join().join("c", "k", "d").window_length(MINUTE), "c is joined to d, which is not among the inputs before it"),
        (
            join().window_length(MINUTE).slide(Length::Count(5)),
            "a window's length and slide must be both counts or both times",
        ),
        (
            join().window_length(Length::Count(5)).event_time(Duration::ZERO),
            "event_time needs a window_length that is a time",
        ),
    ] {
        assert_eq!(join.to_sql().unwrap_err().to_string(), message);
    }
}
