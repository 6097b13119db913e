//! A segment gives back what it was given, whichever way it is read.

use std::sync::Arc;

use fastrand::Rng;
use querier_record::{Arena, Block, Limits, Path, Scanner, Spelling, Value};

use super::{assert_same, part_of, unsealed};
use crate::{Part, Reader, write};

const FAMILIES: [&[&str]; 8] = [
    &["true", "false"],
    &["0", "-7", "200", "9223372036854775807", "-9223372036854775808"],
    &["0.0", "-0.0", "1.5", "2.0", "47.8", "0.1", "1e-7", "1.7976931348623157e+308"],
    &["1", "2.5", "-3", "0.30000000000000004", "9007199254740991"],
    &[r#""""#, r#""a""#, r#""東京""#, r#""say \"no\"\n""#, r#""5""#, r#""\u0001""#],
    &["[]", "[1, 2]", r#"[{"a":"]"}]"#],
    &["1.50", "-0", "1E3", "1e999", "18446744073709551616", "9007199254740993", "NaN", "-Infinity", "null", "{}"],
    &[r#""\u00e9""#, r#""a\/b""#, r#""\ud800""#, r#""\ud83d\ude00\\ud800""#, r#"{"a":1,"a":2}"#],
];
const KEYS: [&str; 10] = ["a", "b", "c", "A", "a.b", "_time", "", r"\u0061", "é", "d"];

/// Each key has its usual family of values, or is an object. How often a record strays depends on the seed.
fn object(shape: u64, depth: u32, strays: f64, rng: &mut Rng) -> String {
    let (mut usual, mut members) = (Rng::with_seed(shape), Vec::new());
    for key in KEYS {
        let (is_usual, family, inner) =
            (usual.f64() < if key.len() == 1 { 0.8 } else { 0.1 }, usual.usize(..10), usual.u64(..));
        let (missing, null) = (usual.choice([0.0, 0.0, 0.3]).unwrap(), usual.choice([0.0, 0.0, 0.3]).unwrap());
        let family = if rng.f64() < strays { rng.usize(..10) } else { family };
        let value = match FAMILIES.get(family) {
            _ if rng.f64() < null => "null".to_owned(),
            None if depth < 6 => object(inner, depth + 1, strays, rng),
            family => (*rng.choice(*family.unwrap_or(&FAMILIES[1])).unwrap()).to_owned(),
        };
        let space = if rng.f64() < strays { " \t" } else { "" };
        let times = usize::from(is_usual && rng.f64() >= missing) + usize::from(rng.f64() < strays / 4.0);
        members.extend(std::iter::repeat_n(format!("{space}\"{key}\":{space}{value}{space}"), times));
    }
    if rng.f64() < strays {
        rng.shuffle(&mut members);
    }
    format!("{{{}}}", members.join(","))
}

fn sealed(part: &Part) -> Arc<Reader> {
    Reader::new(write::encode(part).unwrap().0.into()).unwrap()
}

/// What a query would see of some paths, in both spellings. Whether it was typed comes first.
fn seen(block: &mut Block, paths: &[Path]) -> (bool, Vec<String>) {
    let (is_typed, mut scanner, arena) = (block.is_empty(), Scanner::new(paths, Limits::default()), Arena::new());
    let (batch, mut seen) = (scanner.scan(block), Vec::new());
    assert!(batch.bad().is_empty(), "{:?}", batch.bad());
    for (path, spelling) in paths.iter().flat_map(|path| [(path, Spelling::Kept), (path, Spelling::Parsed)]) {
        let column = batch.field(path).read(0..batch.len(), spelling, &arena);
        seen.push(format!("{path} is present: {}", batch.field(path).is_present()));
        seen.extend((0..batch.len()).map(|row| format!("{path} {:?}", column.get(row))));
    }
    (is_typed, seen)
}

#[test]
fn any_records_come_back_byte_for_byte_and_field_by_field() {
    let (mut typed, mut rebuilt) = (0, 0);
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let strays = rng.choice([0.0, 0.0, 0.002, 0.05]).unwrap();
        let records: Vec<_> = (0..rng.usize(1..200)).map(|_| object(seed, 1, strays, &mut rng)).collect();
        let part = part_of(&records, 0, rng.usize(1..20));
        let (reader, mut records) = (sealed(&part), records.iter());
        assert_same(&unsealed([Arc::clone(&reader)]), &part);

        for group in reader.groups() {
            let lines: String = records.by_ref().take(group.summary().rows).map(|it| format!("{it}\n")).collect();
            for _ in 0..8 {
                let path = |rng: &mut Rng| {
                    let depth = rng.choice([1, 1, 1, 2, 3]).unwrap();
                    Path::new((0..depth).map(|_| rng.choice(["a", "b", "c", "d", "a.b", "_time"]).unwrap()))
                };
                let paths: Vec<_> = (0..rng.usize(1..3)).map(|_| path(&mut rng)).collect();
                let (mut live, mut past) = (Block::default(), Block::default());
                live.extend(lines.as_bytes());
                group.fill(Some(&paths), &mut past).unwrap();
                let (is_typed, found) = seen(&mut past, &paths);
                assert_eq!(found, seen(&mut live, &paths).1, "seed {seed}, {paths:?}");
                *(if is_typed { &mut typed } else { &mut rebuilt }) += 1;
            }
        }
    }
    assert!(typed > 20 && rebuilt > 20, "{typed} reads were typed, and {rebuilt} were not");
}

#[test]
fn a_wide_record_keeps_the_fields_that_get_no_column() {
    let members: Vec<_> = (0..5000).map(|key| format!("\"k{key}\":{key}")).collect();
    let part = part_of(&vec![format!(" {{{}}}", members.join(",")); 2], 0, 1);
    assert_same(&unsealed([sealed(&part)]), &part);
}

#[test]
fn bounds_are_known_only_of_a_column_that_has_every_value() {
    let record = |n| format!(r#"{{"n":{n},"t":"w{n}","odd":{}}}"#, if n == 20 { "\"x\"" } else { "1" });
    let group = sealed(&part_of(&Vec::from_iter((10..40).map(record)), 0, 1)).groups().next().unwrap();
    let bounds = ["n", "t", "odd", "none"].map(|key| group.bounds(&Path::new([key])));
    let (numbers, texts) = ((Value::Int(10), Value::Int(39)), (Value::Text("w10"), Value::Text("w39")));
    assert_eq!(bounds, [Some(numbers), Some(texts), None, None]);
}

#[test]
fn the_saved_sample_of_version_1_is_read() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("samples");
    let lines = std::fs::read_to_string(folder.join("segment-1.jsonl")).unwrap();
    let part = part_of(&Vec::from_iter(lines.lines().map(str::to_owned)), 0, 2);
    let saved = std::fs::read(folder.join("segment-1.parquet")).unwrap();
    assert_same(&unsealed([Reader::new(saved.clone().into()).unwrap()]), &part);

    let (mut newer, place) = (saved.clone(), saved.windows(11).position(|it| it == b"\"version\":1").unwrap());
    newer[place + 10] = b'2';
    assert!(Reader::new(newer.into()).is_err_and(|error| error.to_string().contains("format version 2")));
}
