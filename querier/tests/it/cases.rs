//! The cases in `tests/cases/`, through the program. Adding one needs no Rust.
//!
//! A case has a `name` and `sql`, and `input` or named `streams`. It may have `args`, `stdin`, the expected `rows`
//! (perhaps `unordered`), an `exit` status, and texts that stderr `says`. A file's top gives defaults.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::program::{feed, querier_run};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    sql: String,
    input: String,
    streams: BTreeMap<String, String>,
    args: Vec<String>,
    stdin: bool,
    rows: Option<String>,
    unordered: bool,
    exit: i32,
    says: Vec<String>,
}

/// Equal as JSON, with keys in order. Where a float is expected, the number may differ by rounding.
fn same(got: &str, wanted: &str) -> bool {
    let members = |json| serde_json::from_str::<BTreeMap<String, &RawValue>>(json);
    match (members(got), members(wanted), got.parse::<f64>(), wanted.parse::<f64>()) {
        (Ok(got), Ok(wanted), ..) => {
            let [got, wanted] = [got, wanted].map(|members| {
                let mut members = Vec::from_iter(members);
                members.sort_by_key(|(_, value)| value.get().as_ptr());
                members
            });
            got.len() == wanted.len() && got.iter().zip(wanted).all(|(a, b)| a.0 == b.0 && same(a.1.get(), b.1.get()))
        }
        (.., Ok(got), Ok(float)) if wanted.contains('.') => (got - float).abs() <= 1e-9 * float.abs(),
        _ => got == wanted,
    }
}

fn check(case: &Case) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = querier_run(&["--output", "jsonl", &case.sql]);
    command.current_dir(&folder).args(&case.args);
    for (name, text) in &case.streams {
        let file = if name.contains('.') { name.clone() } else { format!("{name}.jsonl") };
        std::fs::write(folder.path().join(&file), text).unwrap();
        command.args(["--stream", &format!("{}={file}", name.split('.').next().unwrap())]);
    }
    if case.streams.is_empty() && !case.stdin {
        std::fs::write(folder.path().join("in.jsonl"), &case.input).unwrap();
        command.arg("in.jsonl");
    }
    let ran = feed(&mut command, &case.input);
    let says = |text: &String| ran.err.to_lowercase().contains(&text.to_lowercase());
    assert!(ran.code == Some(case.exit) && case.says.iter().all(says), "{}: {ran:?}", case.name);
    let Some(rows) = &case.rows else { return };
    let mut got: Vec<&str> = ran.out.lines().collect();
    for wanted in rows.lines() {
        let place = got.iter().position(|got| same(got, wanted)).filter(|&place| case.unordered || place == 0);
        got.remove(place.unwrap_or_else(|| panic!("{}: expected {wanted} in {ran:?}", case.name)));
    }
    assert_eq!(got, [""; 0], "{}", case.name);
}

#[test]
fn every_case_passes() {
    let mut count = 0;
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").read_dir().unwrap() {
        let mut defaults: toml::Table = std::fs::read_to_string(file.unwrap().path()).unwrap().parse().unwrap();
        for own in defaults.remove("case").unwrap().try_into::<Vec<toml::Table>>().unwrap() {
            check(&defaults.clone().into_iter().chain(own).collect::<toml::Table>().try_into().unwrap());
            count += 1;
        }
    }
    assert!(count > 0);
}
