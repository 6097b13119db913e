//! The SQL parser, and the engine on all that it accepts. The input is a script, a zero byte and JSON Lines.

use std::fs;

use querier_engine::{Kind, Mode, Querier, Script, host};
use serde_json::value::RawValue;

use super::queries::{SETTINGS, end, now};
use crate::Target;

/// This target.
pub const TARGET: Target = Target { name: "sql", seeds, run, forges_state: false };

const STATEMENTS: &str = "SET time_zone = 'Europe/Oslo'; CREATE STREAM IF NOT EXISTS s (a INT, b ARRAY<STRING>) \
    WITH (TOPIC = 's', RETENTION = '1 day'); CREATE OR REPLACE TABLE t AS SELECT a, COUNT(*) FROM s GROUP BY a; \
    INSERT INTO s (a) VALUES (1), (2); PAUSE ALL; DROP TABLE t; EXPLAIN SELECT * FROM s SINCE 1 HOUR AGO UNTIL NOW";

/// The engine's own cases.
fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = vec![STATEMENTS.into()];
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../querier/crates/engine/tests/sql");
    for path in fs::read_dir(folder).expect("the cases are there").flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension == "toml") {
            let file: toml::Table = fs::read_to_string(path).expect("it is text").parse().expect("it is TOML");
            for case in file["case"].as_array().expect("it has cases") {
                let text = |key| case.get(key).or(file.get(key)).and_then(toml::Value::as_str).unwrap_or_default();
                seeds.push(format!("{}\0{}", text("sql"), text("input")).into());
            }
        }
    }
    seeds
}

fn run(input: &[u8]) {
    let (text, records) = input.split_at(input.iter().position(|&byte| byte == 0).unwrap_or(input.len()));
    let Ok(text) = str::from_utf8(text) else { return };
    let script = match Script::parse(text, &SETTINGS) {
        Ok(script) => script,
        Err(mistake) => return assert!(mistake.to_string().contains(mistake.message())),
    };
    let Some(question) = script.question.filter(|question| question.plan().command().is_none()) else { return };
    question.plan().explain();
    _ = host::persistent(question.query.text(), &SETTINGS, Kind::Table);
    let mut querier = Querier::new("q", &question.query, Mode::All, now());
    // Bad records are expected.
    _ = querier.consume(records.get(1..).unwrap_or_default(), now());
    for row in end(querier).iter().flat_map(|clip| clip.lines()) {
        assert!(serde_json::from_slice::<&RawValue>(row).is_ok(), "a row is no JSON: {}", row.escape_ascii());
    }
}
