//! Inputs as people have them.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::program::{Live, Ran, run, wait};

const FLIGHTS: &str = include_str!("../../../examples/data/flights.jsonl");
pub(crate) const COLUMNS: [&str; 6] = ["carrier", "tailnum", "dep_delay", "distance", "time_hour", "note"];

/// Runs on a file of this name.
fn on_file(name: &str, args: &[&str], bytes: impl AsRef<[u8]>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    run(&[args, &[path.to_str().unwrap()]].concat(), "")
}

fn rows(ran: &Ran) -> Value {
    ran.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// The example data, with a fraction and with a text that needs quotes.
fn flights() -> Vec<Value> {
    let change = |line| {
        let mut flight: Value = serde_json::from_str(line).unwrap();
        flight["distance"] = json!(flight["distance"].as_f64().unwrap() + 0.5);
        flight["note"] = json!(format!("für {}, \"at\" once;\n{{then}}", flight["dest"].as_str().unwrap()));
        flight
    };
    FLIGHTS.lines().map(change).collect()
}

fn table(flights: &[Value], separator: &str, null: &str, point: &str) -> String {
    let cell = |column: &str, value: &Value| match value {
        Value::Null if column == "dep_delay" => null.to_owned(),
        Value::Null => String::new(),
        Value::String(text) if column == "note" => format!("\"{}\"", text.replace('"', "\"\"")),
        Value::String(text) => text.clone(),
        number => number.to_string().replace('.', point),
    };
    let rows = flights.iter().map(|flight| COLUMNS.map(|column| cell(column, &flight[column])).join(separator) + "\n");
    COLUMNS.join(separator) + "\n" + &rows.collect::<String>()
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The example data in many spellings, each with a file's name and the flags that it needs. The first is clean.
pub(crate) fn saved() -> Vec<(&'static str, &'static [&'static str], Vec<u8>)> {
    let flights = flights();
    let each = |spell: &dyn Fn(&Value) -> String| flights.iter().map(spell).collect::<String>();
    let (lines, csv) = (each(&|flight| format!("{flight}\n")), table(&flights, ",", "", "."));
    let pairs = |flight: &Value| COLUMNS.map(|key| format!("{key}={}", flight[key]).replace("=null", "=")).join(" ");
    let (front, back) = lines.as_bytes().split_at(lines.len() / 2);
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let european = format!("Flüge;;\n\n{};;\n", table(&flights, ";", "N/A", ",")).replace('\n', "\r\n");
    vec![
        ("clean.jsonl", &[], lines.clone().into()),
        ("marked.jsonl", &[], format!("\u{feff}{}", lines.replace('\n', "\r\n\r\n")).into()),
        ("mac.jsonl", &[], lines.replace('\n', "\r").into()),
        ("utf16.jsonl", &[], utf16(&format!("\u{feff}{lines}"))),
        ("members.jsonl.gz", &[], [gzip(front), gzip(back)].concat()),
        ("frames.jsonl.zst", &[], [front, back].map(|half| zstd::encode_all(half, 1).unwrap()).concat()),
        ("array.json", &[], serde_json::to_vec(&flights).unwrap()),
        ("indented-array.json", &[], serde_json::to_vec_pretty(&flights).unwrap()),
        ("indented.json", &[], each(&|flight| format!("{flight:#}\n")).into()),
        ("concatenated.json", &[], each(&Value::to_string).into()),
        ("prefixed.log", &[], each(&|flight| format!("[pod/web-1/app] {flight}\n")).into()),
        ("logfmt.log", &[], each(&|flight| pairs(flight) + "\n").into()),
        ("plain.csv", &[], csv.clone().into()),
        ("mac.csv", &[], csv.replace('\n', "\r").into()),
        ("packed.csv.gz", &[], gzip(format!("\u{feff}{csv}").as_bytes())),
        ("unmarked.csv", &["--encoding", "utf-16le"], utf16(&csv)),
        ("spaced.csv", &[], table(&flights, ", ", "NA", ".").into()),
        ("excel.csv", &[], format!("sep=|\n{}", table(&flights, "|", "NULL", ".")).into()),
        ("tabs.tsv", &[], table(&flights, "\t", "\\N", ".").into()),
        ("european.csv", &["--encoding", "windows-1252"], european.chars().map(|letter| letter as u8).collect()),
    ]
}

#[test]
fn the_example_data_gives_one_answer_however_it_is_saved() {
    let (saved, sql) = (saved(), format!("SELECT {}", COLUMNS.join(", ")));
    let expected = run(&[&sql], &saved[0].2).out;
    assert_eq!(expected.lines().count(), FLIGHTS.lines().count());
    for (name, args, bytes) in saved {
        let args = [args, &["--strict", &sql]].concat();
        for ran in [on_file(name, &args, &bytes), run(&args, &bytes)] {
            let first_wrong = ran.out.lines().zip(expected.lines()).find(|(line, expected)| line != expected);
            assert!(ran.code == Some(0) && ran.out == expected, "{name}: {first_wrong:?} {}", ran.err);
        }
    }
}

#[test]
fn each_guess_about_a_table_has_a_flag_and_a_doubtful_one_is_told() {
    let cases: &[(&str, &[&str], Value, &str)] = &[
        ("k,k,,k_1\n1,2,3,4\n", &[], json!([{"k": 1, "k_2": 2, "column3": 3, "k_1": 4}]), ""),
        ("a,b\n1,2\n,\n\u{feff}a,b\n3,4,\n", &[], json!([{"a": 1, "b": 2}, {"a": 3, "b": 4}]), ""),
        ("x,1\n", &[], json!([{"column1": "x", "column2": 1}]), "--header"),
        ("land,2024\nNO,1\n", &["--header"], json!([{"land": "NO", "2024": 1}]), ""),
        ("a,b\n", &["--no-header"], json!([{"column1": "a", "column2": "b"}]), ""),
        ("Sales\nBy:,me\n\na,b,c\n1,2,3\n", &[], json!([{"a": 1, "b": 2, "c": 3}]), "line 4; --skip-lines"),
        ("x,y\na,b\n1,2\n", &["--skip-lines", "1"], json!([{"a": 1, "b": 2}]), ""),
        ("a:b\n1:2\n", &["--separator", ":"], json!([{"a": 1, "b": 2}]), ""),
        ("a,b\nNA,NA\nNO,1\n", &[], json!([{"a": "NA", "b": null}, {"a": "NO", "b": 1}]), ""),
        ("a,b\n\"x\",\"\"\n\"\",\"1\"\n", &[], json!([{"a": "x", "b": null}, {"a": "", "b": 1}]), ""),
        ("a\nNA\n", &[], json!([{"a": null}]), "--keep-na"),
        ("a\nNA\n1\n", &["--keep-na"], json!([{"a": "NA"}, {"a": 1}]), ""),
        ("a\n-\nx\n", &["--null", "-"], json!([{"a": null}, {"a": "x"}]), ""),
        ("a\n1\n2\n$3\n", &[], json!([{"a": 1}, {"a": 2}, {"a": "$3"}]), "`$3` on line 4"),
        ("a;b\n−1;−1,5\n−2.5;−x\n", &["--null", "−x"], json!([{"a": -1, "b": -1.5}, {"a": -2.5, "b": null}]), ""),
        ("a\n1\n(2)\n3-\n", &[], json!([{"a": 1}, {"a": "(2)"}, {"a": "3-"}]), "`(2)` on line 3"),
        ("a,b\nx,1\nTotal,1\n", &[], json!([{"a": "x", "b": 1}, {"a": "Total", "b": 1}]), "last row says `Total`"),
        ("a,b\nx, y\n", &["--keep-spaces"], json!([{"a": "x", "b": " y"}]), ""),
        ("a,b\n\"x\" y,5\"\n", &["--keep-quotes"], json!([{"a": "\"x\" y", "b": "5\""}]), ""),
        ("a,b\n1\n", &["--short-rows"], json!([{"a": 1, "b": null}]), ""),
        ("a;b\n-1.234,5;1.25\n", &[], json!([{"a": -1234.5, "b": 1.25}]), ""),
        ("a;b\n1,5;x\n1.500;y\n", &[], json!([{"a": 1.5, "b": "x"}]), ":3: 1.500 may be 1500"),
        ("a;b\n1.500;31.01.2024\n", &["--decimal-mark", "comma"], json!([{"a": 1500, "b": "31.01.2024"}]), ""),
        ("a;b\n1,5;x\n", &["--decimal-mark", "point"], json!([{"a": "1,5", "b": "x"}]), ""),
    ];
    for (text, args, expected, said) in cases {
        let ran = on_file("in.csv", &[*args, &["SELECT *"]].concat(), text);
        assert_eq!(&rows(ran.says(0, &[said])), expected, "{text}");
        assert_eq!(ran.err.is_empty(), said.is_empty(), "{text}: {}", ran.err);
    }
}

#[test]
fn a_bad_record_is_kept_with_its_line_its_reason_and_its_text_and_costs_no_other() {
    let long = format!("2,{}", "x".repeat(300));
    let large = format!("{{\"k\":\"{}\"}}", "x".repeat(300));
    // A file's name, a record whose `k` is 1, the bad one, one whose `k` is 4, the line and the reason.
    type Case<'c> = (&'c str, &'c str, &'c [u8], &'c str, u64, &'c str);
    let cases: &[Case<'_>] = &[
        ("in.csv", "k,t\n1,\"a\nb\"\n", b"2,\"c\nd\",e", "\n4,x\n", 4, "3 cells"),
        ("in.csv", "k,t\n1,a\n", b"2", "\n4,x\n", 3, "--short-rows"),
        ("in.csv", "k,t\n1,a\n", b"2,\"open", "\n4,x\n", 3, "not closed"),
        ("in.csv", "k,t\n1,a\n", b"2,\"open", "\n4,\"x\ny\"\n", 3, "not closed"),
        ("in.csv", "k,t\n1,a\n", b"2,\"a\"b", "\n4,x\n", 3, "closing quote"),
        ("in.csv", "k,t\n1,a\n", b"2,K\xF6ln", "\n4,x\n", 3, "--encoding"),
        ("in.csv", "k,t\n1,a\n", long.as_bytes(), "\n4,x\n", 3, "limit of 200"),
        ("in.jsonl", "{\"k\":1}\n", b"{\"k\":\"\xF6\"}", "\n{\"k\":4}\n", 2, "--encoding"),
        ("in.json", "[{\"k\":1},\n\n", b"7", ",{\"k\":4}]", 3, "not a JSON object"),
        ("in.json", "[{\"k\":1},", large.as_bytes(), ",{\"k\":4}]", 1, "limit of 200"),
        ("in.json", "[{\"k\":1},\n{\"k\":4}", b"", "", 2, "`]` is missing"),
        ("in.json", "{\n \"k\": 1\n}\n", b"{\n \"k\": 2,", "\n{\n \"k\": 4\n}", 4, "cut off"),
        ("in.json", "{\n \"k\": 1\n}\n", b"{\n \"k\": 2\n 0\n}", "\n{\n \"k\": 4\n}", 4, "expected"),
        ("in.json", "{\n \"k\": 1\n}\n", b"{\n \"k\": \"a\n}", "\n{\n \"k\": 4\n}", 4, "control character"),
        ("in.log", "a | {\"k\":1}\n", b"a | {\"k\":", "\na | {\"k\":4}\n", 2, "cut off"),
        ("in.log", "k=1\n", b"panic: k=2", "\nk=4\n", 2, "not logfmt"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let rejects = folder.path().join("rejects");
    for &(name, before, bad, after, line, reason) in cases {
        let (input, place) = ([before.as_bytes(), bad, after.as_bytes()].concat(), format!("{name}:{line}"));
        let args = ["SELECT SUM(k) AS k", "--max-record-size", "200", "--rejects", rejects.to_str().unwrap()];
        assert_eq!(rows(on_file(name, &args, &input).says(0, &[&place, reason])), json!([{"k": 5}]), "{reason}");
        let kept: Value = serde_json::from_slice(&std::fs::read(&rejects).unwrap()).unwrap();
        let start = String::from_utf8_lossy(&bad[..bad.len().min(201)]);
        assert!(kept["record"] == *start || kept["record"] == *String::from_utf8_lossy(bad), "{kept}");
        on_file(name, &[&args[..], &["--strict"]].concat(), &input).says(1, &[&place, reason]);
    }
}

#[test]
fn the_content_tells_formats_that_look_alike_apart() {
    for (text, expected) in [
        ("app.log:{\"k\":1}\n", json!([{"k": 1}])),
        ("12:00\tINFO\t{\"k\":1}\n", json!([{"k": 1}])),
        ("up, and well\nweb | {\"k\":1,\"j\":2}\n", json!([{"k": 1, "j": 2}])),
        ("k\tj\n1\t{\"a\":1}\n", json!([{"k": 1, "j": "{\"a\":1}"}])),
        ("k=1 j={\"a\":1}\n", json!([{"k": 1, "j": "{\"a\":1}"}])),
        ("# made by a, b, c\nk,j\n1,2\n", json!([{"k": 1, "j": 2}])),
        ("{\"k\":1},\n{\"k\":2},\n", json!([{"k": 1}, {"k": 2}])),
        ("[{\"k\":1}]\n[{\"k\":2}]\n", json!([{"k": 1}, {"k": 2}])),
        ("// saved today\n[\n  {\n    \"k\": 1\n  },\n  {\"k\": 2}\n]\n", json!([{"k": 1}, {"k": 2}])),
        ("```json\n[\n  {\"k\": 1},\n  {\"k\": 2}\n]\n```\n", json!([{"k": 1}, {"k": 2}])),
        ("up\n[WARN] \"slow\n{\n  \"k\": 1\n}\n", json!([{"k": 1}])),
        ("[  0.5] booted\n", json!([{"line": "[  0.5] booted"}])),
    ] {
        assert_eq!(rows(run(&["SELECT *"], text).says(0, &[])), expected, "{text}");
    }
    run(&["SELECT *"], "[1,2]\n").says(1, &["not a JSON object"]);
    run(&["SELECT *"], "hello, world\n").says(0, &["no row"]);
}

#[test]
fn each_query_on_a_table_has_the_columns_that_it_reads() {
    let csv = "k,geo.city,t,carrier\n1,Oslo,1000,a\n2,Bern,5000,b\n";
    for (sql, expected) in [
        ("SELECT geo.city AS c WHERE k = 2", json!([{"c": "Bern"}])),
        ("SELECT * WHERE k = 2", json!([{"k": 2, "geo.city": "Bern", "t": 5000, "carrier": "b"}])),
        ("SELECT carrier FROM (SELECT * WHERE k = 2)", json!([{"carrier": "b"}])),
        ("SELECT COUNT(*) AS n WINDOW TUMBLING (SIZE 1 SECOND)", json!([{"n": 1}, {"n": 1}])),
    ] {
        assert_eq!(rows(on_file("in.csv", &[sql, "--timestamp", "t"], csv).says(0, &[])), expected, "{sql}");
    }
    assert_eq!(on_file("in.csv", &["DESCRIBE STREAM"], csv).out.matches(r#""percent":100"#).count(), 4);
    on_file("in.csv", &["SELECT carier"], csv).says(0, &["did you mean `carrier`?"]);
}

#[test]
fn lines_are_counted_across_the_threads() {
    let csv = format!("k,t\n{}1,2,3\n", "1,\"a\nb\"\n".repeat(40_000));
    let ran = on_file("in.csv", &["SELECT COUNT(*) AS n", "--threads", "3"], csv);
    assert_eq!(rows(ran.says(0, &["in.csv:80002:"])), json!([{"n": 40_000}]));
}

#[test]
fn an_input_that_cannot_be_read_is_named_for_what_it_is() {
    let packed = gzip(FLIGHTS.as_bytes());
    let cases: [(&[u8], &str); 7] = [
        (b"PAR1\x15\x04", "Parquet"),
        (b"Obj\x01\x04", "Avro"),
        (b"PK\x03\x04\x14\0", "spreadsheet"),
        (b"a\0,\0b\0\n\0", "--encoding"),
        (b"Gr\xF6sse,k\n1,2\n", "--encoding"),
        (b"{\"k\":1}\n", "--input-format"),
        (&packed[..100], "gzip"),
    ];
    for (bytes, said) in cases {
        assert_eq!(on_file("in.csv", &["SELECT COUNT(*)"], bytes).says(1, &["in.csv", said]).out, "");
    }
    run(&["SELECT COUNT(*)"], &packed[..packed.len() / 2]).says(1, &["gzip"]);
    run(&["SELECT *", "--encoding", "klingon"], "").says(2, &["klingon"]);
}

#[test]
fn a_record_on_an_open_pipe_shows_at_once_in_every_format() {
    for (first, second, shown) in [
        ("{\"k\":1}", "{\"k\":2}", r#"{"k":#}"#),
        ("[{\"k\":1}", ",{\"k\":2}", r#"{"k":#}"#),
        ("{\n\"k\":1\n}", "{\n\"k\":2\n}", r#"{"k":#}"#),
        ("web | {\"k\":1}", "web | {\"k\":2}", r#"{"k":#}"#),
        ("k=1", "k=2", r#"{"k":#}"#),
        ("k,t\n1,a", "2,a", r#"{"k":#,"t":"a"}"#),
        ("12:00:01,5 took 1", "12:00:01,5 took 2", r#"{"line":"12:00:01,5 took #"}"#),
    ] {
        let mut live = Live::start(&["SELECT *"]);
        for (text, number) in [(first, "1"), (second, "2")] {
            live.write(text);
            assert_eq!(live.read(), shown.replace('#', number));
        }
        drop(live.stdin);
        wait(live.child).says(0, &[]);
    }
}

#[test]
fn json_after_a_banner_on_a_pipe_is_read_as_json() {
    let mut live = Live::start(&["SELECT *"]);
    live.write("starting");
    assert_eq!(live.read(), r#"{"line":"starting"}"#);
    live.write(r#"{"k":1}"#);
    assert_eq!(live.read(), r#"{"k":1}"#);
    drop(live.stdin);
    wait(live.child).says(0, &["JSON follows line 1"]);
}

#[tokio::test]
async fn an_embedder_reads_with_options_from_a_reader_that_gives_a_byte_at_a_time() {
    struct Trickle(&'static [u8]);
    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.by_ref().take(1).read(buffer)
        }
    }
    let bus = pubsub_connect::connect("memory://").await.unwrap();
    let backend = querier::Backend::builder(&bus).start().await.unwrap();
    let (stream, client) = (backend.stream("s").await.unwrap(), querier::Client::new(&bus).await.unwrap());
    let query = client.submit("SELECT k, t").await.unwrap();
    let options = querier::ReadOptions::default().encoding("latin1").unwrap();
    stream.read_with("a", Trickle(b"k;t\r\n1,5;\"\xF6\r\n\"\r\n"), options).await.unwrap();
    stream.read("b", Trickle(b"\xEF\xBB\xBF[\n {\"k\": 2, \"t\": \"\\\"}\"}\n]")).await.unwrap();
    stream.end();
    assert_eq!(query.rows::<Value>().await.unwrap(), [json!({"k": 1.5, "t": "ö\n"}), json!({"k": 2, "t": "\"}"})]);
}
