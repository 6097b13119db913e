//! The examples that need nothing but the memory PubSub.

use std::process::Command;

/// Runs a program that must succeed, and gives what it printed.
fn output_of(program: &str) -> String {
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn publish_subscribe() {
    assert_eq!(output_of(env!("CARGO_BIN_EXE_publish_subscribe")), "");
}

#[test]
fn two_contexts() {
    assert_eq!(output_of(env!("CARGO_BIN_EXE_two_contexts")), "");
}

#[test]
fn request_replies() {
    assert_eq!(output_of(env!("CARGO_BIN_EXE_request_replies")), "");
}

#[test]
fn custom_serde() {
    let expected = "skipped: a reading is 10 bytes, and this is 4\nsensor 4: 21.5 °C\n";
    assert_eq!(output_of(env!("CARGO_BIN_EXE_custom_serde")), expected);
}

#[test]
fn sharded_submitters() {
    let expected = "east got [\"SUNRISE\"]\nwest got \"SUNSET\" on partition 1\n";
    assert_eq!(output_of(env!("CARGO_BIN_EXE_sharded_submitters")), expected);
}

#[test]
fn query_engine() {
    assert_eq!(output_of(env!("CARGO_BIN_EXE_query_engine")), "");
}
