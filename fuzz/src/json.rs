//! The scanner, beside serde_json and with each set of instructions. The input is JSON Lines.

use std::collections::HashMap;

use querier_record::{Arena, Block, Flaw, Instructions, Limits, Path, Scanner, Spelling};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Target;

/// This target.
pub const TARGET: Target = Target { name: "json", seeds, run, forges_state: false };

/// The scanner is told of the first four. The others take its slow way.
const PATHS: [&[&str]; 7] = [&["a"], &["b"], &["a", "b"], &["é"], &["c"], &["b", "a", "c"], &[]];

/// The JSON at each path, or else why the line is bad.
type Line = Result<Vec<String>, Flaw>;

fn seeds() -> Vec<Vec<u8>> {
    let lines = [
        r#"{"a":1,"b":-2.5e3,"c":"text"}"#,
        r#"{"a":{"b":[true,false,null,{}]},"\u00e9":"\ud83c\udf32 \"\\\n é"}"#,
        r#" { "b" : { "a" : { "c" : 12345678901234567890123 } } , "b" : 0.10 } "#,
        r#"{"a":[NaN,Infinity,-Infinity],"c":"\ud83c"}"#,
    ];
    lines.iter().map(|line| format!("{line}\r\n{line}\n\n{}", lines[0]).into()).collect()
}

fn run(input: &[u8]) {
    let mut scans = Instructions::all().map(|instructions| scan(input, instructions));
    let first = scans.next().expect("the portable instructions are always there");
    scans.for_each(|other| assert_eq!(other, first));
    for (number, line) in input.split(|&byte| byte == b'\n').enumerate() {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        match (first.get(&number), serde_json::from_slice::<Value>(line)) {
            (Some(Ok(ours)), Ok(theirs)) => compare(ours, &theirs),
            (Some(Ok(_)), Err(_)) => {
                let text = str::from_utf8(line).expect("a good record is UTF-8");
                let has_allowance = text.contains("NaN") || text.contains("Infinity");
                assert!(has_allowance || serde_json::from_str::<&RawValue>(text).is_ok(), "accepted {text}");
            }
            (refused, Ok(Value::Object(_))) => panic!("line {number} is an object, and gave {refused:?}"),
            _ => {}
        }
    }
}

fn compare(ours: &[String], record: &Value) {
    for (keys, ours) in PATHS.iter().zip(ours) {
        let theirs = keys.iter().try_fold(record, |value, key| value.get(key)).unwrap_or(&Value::Null);
        let ours: Value = serde_json::from_str(ours).expect("a value is JSON");
        let is_same_number = ours.as_f64().zip(theirs.as_f64()).is_some_and(|(ours, theirs)| ours == theirs);
        assert!(ours == *theirs || is_same_number, "{keys:?} is {ours}, not {theirs}");
    }
}

/// By the number of the line.
fn scan(input: &[u8], instructions: Instructions) -> HashMap<usize, Line> {
    let paths = PATHS.map(|keys| Path::new(keys.iter().copied()));
    let (mut scanner, mut block) = (Scanner::new(&paths[..4], Limits::MOST).with(instructions), Block::default());
    block.extend(input);
    let (batch, arena) = (scanner.scan(&mut block), Arena::new());
    let good = (0..batch.len()).map(|row| {
        let read = |path| {
            let [_, kept] = [Spelling::Parsed, Spelling::Kept]
                .map(|spelling| batch.field(path).read(row..row + 1, spelling, &arena).get(0).to_string());
            kept
        };
        (batch.line(row), Ok(paths.iter().map(read).collect()))
    });
    good.chain(batch.bad().iter().map(|bad| (bad.line, Err(bad.flaw)))).collect()
}
