//! Each benchmark runs at a tiny size, finds its answers right, and prints all its rows.
//!
//! Two need `scripts/brokers start`, and one needs Go. `scripts/test` runs `kafka-query`, which needs the querier.

use std::process::Command;

fn check(program: &str, arguments: &[String], rows: usize) {
    let output = Command::new(program).arg("--check").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = String::from_utf8(output.stdout).unwrap();
    assert_eq!(table.strip_prefix(pubsub_bench::HEADER).unwrap().trim().lines().count(), rows, "{table}");
}

#[cfg(any(feature = "kafka", feature = "pulsar"))]
fn chosen_broker() -> Vec<String> {
    std::env::var("BROKER_PORT").iter().map(|port| format!("127.0.0.1:{port}")).collect()
}

#[test]
fn memory() {
    check(env!("CARGO_BIN_EXE_memory"), &[], 8);
}

#[test]
fn sqlite() {
    check(env!("CARGO_BIN_EXE_sqlite"), &[], 12);
}

#[test]
fn rest() {
    check(env!("CARGO_BIN_EXE_rest"), &[], 8);
}

#[cfg(feature = "kafka")]
#[test]
fn kafka() {
    check(env!("CARGO_BIN_EXE_kafka"), &chosen_broker(), 8);
}

#[cfg(feature = "pulsar")]
#[test]
fn pulsar() {
    check(env!("CARGO_BIN_EXE_pulsar"), &chosen_broker(), 14);
}
