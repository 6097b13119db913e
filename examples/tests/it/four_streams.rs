//! The join of four streams, in Rust. The manual's test runs the one in SQL.

use std::process::Command;

use serde_json::{Value, json};

#[test]
fn records_of_the_same_minute_are_joined() {
    let output = Command::new(env!("CARGO_BIN_EXE_four_streams")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let rows: Vec<Value> = serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect();
    let expected = [
        json!({"userId": "ada", "key4": "ada", "key2": "cart", "key3": "ada"}),
        json!({"userId": "bo", "key4": null, "key2": "search", "key3": "bo"}),
        json!({"userId": "di", "key4": "di", "key2": "help", "key3": "di"}),
    ];
    assert_eq!(rows, expected);
}
