use fastrand::Rng;
use querier_record::{Arena, Batch, Block, Flaw, Instructions, Limits, Path, Scanner, Spelling, Value};
use serde_json::value::RawValue;

use crate::generate::{KEYS, damage, object};

/// The fields of an object, as serde_json reads them.
fn members(json: &str) -> serde_json::Result<std::collections::HashMap<String, &RawValue>> {
    serde_json::from_str(json)
}

fn agrees(ours: Value<'_>, theirs: Option<&str>) -> bool {
    let Some(theirs) = theirs else { return ours == Value::Missing };
    match ours {
        Value::Missing | Value::Time(_) => false,
        Value::Null => theirs == "null",
        Value::Bool(truth) => serde_json::from_str(theirs).ok() == Some(truth),
        Value::Int(integer) => theirs.parse() == Ok(integer),
        // Rust's parser rounds correctly, where serde_json's default may be a bit off.
        Value::Float(float) => {
            theirs.contains(['.', 'e', 'E']) && theirs.parse().map(f64::to_bits) == Ok(float.to_bits())
        }
        Value::Digits(digits) => digits == theirs,
        Value::Text(text) => serde_json::from_str::<String>(theirs).is_ok_and(|theirs| theirs == text),
        Value::List(json) | Value::Map(json) => {
            let tree = |json| serde_json::from_str::<serde_json::Value>(json).ok();
            tree(json) == tree(theirs) && !json.contains(['\r', '\t'])
        }
    }
}

/// Whether damage has made half a surrogate pair, which we allow and serde_json does not.
fn has_half_a_pair(line: &[u8]) -> bool {
    let error = serde_json::from_slice::<serde_json::Value>(line).err().map(|error| error.to_string());
    error.is_some_and(|error| error.contains("surrogate") || error.contains("end of hex escape"))
}

#[test]
fn agrees_with_serde_json_on_generated_and_damaged_records() {
    let mut paths: Vec<Path> = KEYS.iter().map(|key| Path::new([*key])).collect();
    paths.extend([Path::new(["a", "b"]), Path::new(["b", "a", "c"]), Path::new(["c", ""]), Path::new(["a", "a", "a"])]);
    for (instructions, seed) in Instructions::all().flat_map(|each| (0..12).map(move |seed| (each, seed))) {
        let mut rng = Rng::with_seed(seed);
        // The paths that the scanner is not given take the slow way.
        let mut scanner = Scanner::new(paths.iter().filter(|_| rng.u8(..4) > 0), Limits::default()).with(instructions);
        let mut block = Block::default();
        for _ in 0..10 {
            let mut lines: Vec<Vec<u8>> = (0..rng.usize(..300)).map(|_| object(&mut rng, 3).into_bytes()).collect();
            for line in &mut lines {
                if rng.bool() {
                    damage(&mut rng, line);
                }
            }
            lines.retain(|line| !has_half_a_pair(line) && !line.trim_ascii().is_empty());
            block.clear();
            block.extend(&lines.join(&b'\n'));
            let (batch, arena) = (scanner.scan(&mut block), Arena::new());
            let (mut row, mut bad) = (0, batch.bad().iter());
            for (number, line) in lines.iter().enumerate() {
                let context = format!("{instructions:?}, seed {seed}: {}", line.escape_ascii());
                let Some(record) = str::from_utf8(line).ok().filter(|line| members(line).is_ok()) else {
                    assert_eq!(bad.next().map(|bad| (bad.line, &bad.bytes)), Some((number, line)), "{context}");
                    continue;
                };
                assert_eq!((batch.line(row), batch.record(row)), (number, record.trim()), "{context}");
                for path in &paths {
                    let theirs = path.keys().iter().try_fold(record, |at, key| Some(members(at).ok()?.get(key)?.get()));
                    for spelling in [Spelling::Parsed, Spelling::Kept] {
                        let ours = batch.field(path).read(row..row + 1, spelling, &arena).get(0);
                        assert!(agrees(ours, theirs), "{path} is {ours:?}, not {theirs:?}; {context}");
                    }
                }
                row += 1;
            }
            assert_eq!((row, bad.next(), batch.lines()), (batch.len(), None, lines.len()));
        }
    }
}

/// The field of each record as JSON, and the flaw of each bad line. Every set of instructions must agree.
fn scan(input: &str, keys: &[&str], limits: Limits) -> (Vec<String>, Vec<Flaw>) {
    let path = Path::new(keys.iter().copied());
    let mut results = Instructions::all().map(|instructions| {
        let (mut scanner, mut block) = (Scanner::new([&path], limits).with(instructions), Block::default());
        block.extend(input.as_bytes());
        let (batch, arena) = (scanner.scan(&mut block), Arena::new());
        let values = (0..batch.len())
            .map(|row| batch.field(&path).read(row..row + 1, Spelling::Kept, &arena).get(0).to_string());
        (values.collect(), batch.bad().iter().map(|bad| bad.flaw).collect())
    });
    let first = results.next().unwrap();
    assert!(results.all(|other| other == first));
    first
}

fn values(input: &str, keys: &[&str]) -> Vec<String> {
    let (values, flaws) = scan(input, keys, Limits::default());
    assert_eq!(flaws, []);
    values
}

#[test]
fn the_two_allowances_come_out_as_strict_json() {
    let input = r#"{"a":[NaN,Infinity,-Infinity,-1,"NaN"],"b":"\ud83c x \udf32\ud83c\udf32","c":NaN}"#;
    assert_eq!(values(input, &["c"]), ["null"]);
    assert_eq!(values(input, &["b"]), ["\"\u{fffd} x \u{fffd}🌲\""]);
    let whole = "{\"a\":[null,null,null,-1,\"NaN\"],\"b\":\"\u{fffd} x \u{fffd}🌲\",\"c\":null}";
    assert_eq!(values(input, &[]), [whole]);
}

#[test]
fn a_dotted_key_stands_in_for_a_path() {
    let input = r#"{"a.b.c":1}
        {"a":{"b":{"c":2}},"a.b.c":0}
        {"a":{"b.c":3}}
        {"a.b":{"c":4}}
        {"a":[{"b":{"c":0}}]}"#;
    assert_eq!(values(input, &["a", "b", "c"]), ["1", "2", "3", "4", "null"]);
}

#[test]
fn the_parts_of_a_large_block_hold_its_records_in_order() {
    let record = |n: usize| match n % 3 {
        _ if n < 9_000 => format!("{{\"x\":{n},\"pad\":\"{:30}\"}}\n", ""),
        0 => format!("{{\"a\":{{\"b\":{n}}}}}\nbad\n"),
        1 => format!("{{\"a.b\":{n}}}\n\n"),
        _ => format!("{{\"a\":{{\"b\":{n}}},\"a\":{{}}}}\n"),
    };
    let (path, arena, mut block) = (Path::new(["a", "b"]), Arena::new(), Block::default());
    block.extend((0..60_000).map(record).collect::<String>().as_bytes());
    let rows = |batch: Batch<'_>| -> Vec<_> {
        let column = batch.field(&path).read(0..batch.len(), Spelling::Parsed, &arena);
        (0..batch.len()).map(|row| (batch.line(row), column.get(row).to_string())).collect()
    };
    let (mut scanner, mut parts) = (Scanner::new([&path], Limits::default()), Vec::new());
    let whole = rows(scanner.scan_by_parts(&mut block, |part| parts.push(rows(part))));
    assert!(parts.len() > 3 && parts.concat() == whole);
    let expected = (0..60_000).map(|n| if n < 9_000 || n % 3 == 2 { "null".to_owned() } else { n.to_string() });
    assert!(whole.into_iter().map(|(_, value)| value).eq(expected));
}

#[test]
fn blank_lines_and_byte_order_marks_are_passed_over() {
    assert_eq!(values("\u{feff}{\"a\":1}\r\n\r\n \n\u{feff}{\"a\":2}", &["a"]), ["1", "2"]);
}

#[test]
fn wanted_keys_are_found_among_more_than_can_be_learnt() {
    let input: String =
        (0..20_000).map(|n| format!("{{\"k{n}\":{{\"a\":0}},\"x\":{{\"k{n}\":0,\"a\":{n}}}}}\n")).collect();
    assert!(values(&input, &["x", "a"]).iter().enumerate().all(|(n, value)| *value == n.to_string()));
}

#[test]
fn limits_hold_exactly_and_spare_the_neighbours() {
    let nested = |depth: usize| format!("{{\"a\":1,\"b\":{}{}}}\n", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let input = [nested(256), nested(257), nested(1_000_000), nested(2)].concat();
    assert_eq!(scan(&input, &["a"], Limits::default()), (vec!["1".into(); 2], vec![Flaw::TooDeep(256); 2]));

    let limits = Limits { bytes: 8, ..Limits::default() };
    let input = "{\"a\":12}\n{\"a\":123}\n{\"a\":\"cut off\n{\"a\":3}";
    assert_eq!(scan(input, &["a"], limits), (vec!["12".into(), "3".into()], vec![Flaw::TooLarge(8); 2]));
}

#[test]
fn a_flaw_is_named() {
    let (_, flaws) = scan("[1]\n{\"a\":\"x\n{\"a\":1,}\n{\"a\":01}\n{} {}", &["a"], Limits::default());
    let expected = ["a key in double quotes", "a number as JSON spells it", "the end of the line"].map(Flaw::Expected);
    assert_eq!(flaws, [&[Flaw::NotAnObject, Flaw::CutOff][..], &expected].concat());
}
