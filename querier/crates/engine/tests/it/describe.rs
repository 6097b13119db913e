//! `DESCRIBE`.

use std::time::UNIX_EPOCH;

use querier_engine::{Mode, Querier, Query, Settings};
use serde_json::{Value, json};

fn describer(mode: Mode, lines: &str) -> Querier {
    let query = Query::parse("DESCRIBE STREAM", &Settings::default()).unwrap();
    let mut querier = Querier::new("q", &query, mode, UNIX_EPOCH);
    querier.consume(lines.as_bytes(), UNIX_EPOCH).unwrap();
    querier
}

fn row(path: &str, types: &[&str], records: u64, percent: Value, examples: Value) -> Value {
    json!({"path": path, "types": types, "records": records, "percent": percent, "examples": examples})
}

#[test]
fn each_path_has_its_types_its_share_of_the_records_and_examples() {
    let long = "x".repeat(100);
    let lines = format!(
        r#"{{"a":null,"geo":{{"city":"Oslo"}},"items":[{{"sku":1}},{{"sku":2}},{{"sku":2}},{{"sku":3}},{{"sku":4}}]}}
        {{"a":1,"from":true,"geo":{{"a.b":1.50}},"items":[]}}
        {{"a":1,"odd \"name\"":"{long}"}}"#
    );
    let expected = [
        row("a", &["integer", "null"], 3, json!(100), json!([1])),
        row("geo", &["map"], 2, json!(66.6), json!([])),
        row("geo.city", &["text"], 1, json!(33.3), json!(["Oslo"])),
        row(r#"geo."a.b""#, &["float"], 1, json!(33.3), json!([1.5])),
        row("items", &["list"], 2, json!(66.6), json!([])),
        row("items[]", &["map"], 1, json!(33.3), json!([])),
        row("items[].sku", &["integer"], 1, json!(33.3), json!([1, 2, 3])),
        row(r#""from""#, &["boolean"], 1, json!(33.3), json!([true])),
        row(r#""odd ""name""""#, &["text"], 1, json!(33.3), json!([format!("{}…", &long[..60])])),
    ];
    let mut querier = describer(Mode::All, &lines);
    // A look takes nothing away.
    assert_eq!(querier.records::<Value>(UNIX_EPOCH).unwrap(), expected);
    assert_eq!(querier.records::<Value>(UNIX_EPOCH).unwrap(), expected);

    let mut combined = describer(Mode::All, "");
    assert!(combined.result(UNIX_EPOCH).records.is_empty());
    lines.lines().for_each(|line| combined.merge(&mut describer(Mode::Partition, line)).unwrap());
    assert_eq!(combined.records::<Value>(UNIX_EPOCH).unwrap(), expected);
}

#[test]
fn past_its_limit_of_paths_it_says_so_and_still_counts_those_that_it_has() {
    let lines: String = (0..20_000).map(|n| format!("{{\"id\":1,\"k{n}\":1}}\n")).collect();
    let mut querier = describer(Mode::All, &lines);
    assert!(querier.memory() < 8 << 20);
    let clip = querier.finish(UNIX_EPOCH);
    assert_eq!(clip.lines().count(), 10_000);
    assert_eq!(clip.rows::<Value>().next().unwrap().unwrap()["records"], 20_000);
    assert!(clip.meta.notices[0].contains("the first 10000 paths"), "{:?}", clip.meta);
}
