//! `querier run`: pipes, signals, outputs and limits.

use std::fmt::Write as _;
use std::io::{BufRead, Read, Write};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;

use crate::program::{Live, feed, querier_run, run, spawn, wait};

fn numbered(count: u64) -> String {
    (0..count).fold(String::new(), |mut lines, n| {
        writeln!(lines, r#"{{"n":{n},"x":{}.{},"pad":"some text to fill the blocks"}}"#, n % 977, n % 13).unwrap();
        lines
    })
}

#[test]
fn a_line_on_an_open_pipe_shows_at_once() {
    let mut live = Live::start(&["SELECT a WHERE a > 1"]);
    for a in [2, 3] {
        live.write(r#"{"a":1}"#);
        live.write(&format!(r#"{{"a":{a}}}"#));
        assert_eq!(live.read(), format!(r#"{{"a":{a}}}"#));
    }
    drop(live.stdin);
    wait(live.child).says(0, &[]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_on_a_pipe_takes_no_huge_pages() {
    let mut live = Live::start(&["SELECT a"]);
    live.write(r#"{"a":1}"#);
    live.read();
    let status = std::fs::read_to_string(format!("/proc/{}/status", live.child.id())).unwrap();
    assert!(status.contains("THP_enabled:\t0"), "{status}");
    drop(live.stdin);
    wait(live.child).says(0, &[]);
}

#[test]
fn windows_by_time_close_on_a_quiet_pipe() {
    let mut live = Live::start(&["SELECT status, COUNT(*) GROUP BY status WINDOWING TUMBLING(50, TIME)"]);
    live.write(r#"{"status":200}"#);
    assert_eq!(live.read(), r#"{"status":200,"COUNT(*)":1}"#);
    drop(live.stdin);
    wait(live.child).says(0, &[]);
}

#[test]
fn a_limit_or_a_duration_ends_it_with_the_pipe_still_open() {
    for sql in ["SELECT a LIMIT 1", "SELECT COUNT(*) < 2 AS a FOR 100 MILLISECONDS"] {
        let mut live = Live::start(&[sql]);
        live.write(r#"{"a":true}"#);
        assert_eq!(live.read(), r#"{"a":true}"#);
        wait(live.child).says(0, &[]);
    }
}

#[test]
fn a_closed_output_ends_it_quietly() {
    let mut live = Live::start(&["SELECT *"]);
    live.write("{}");
    live.read();
    drop(live.stdout);
    while live.stdin.write_all(b"{}\n").is_ok() {}
    assert_eq!(wait(live.child).says(0, &[]).err, "");
}

#[test]
fn an_interrupt_prints_the_result_so_far() {
    let mut live = Live::start(&["SELECT SUM(a) AS s; SELECT a", "--output", "jsonl"]);
    live.write(r#"{"a":7}"#);
    assert_eq!(live.read(), r#"{"a":7}"#);
    assert!(Command::new("kill").args(["-INT", &live.child.id().to_string()]).status().unwrap().success());
    assert_eq!(live.read(), r#"{"s":7}"#);
    wait(live.child).says(0, &["so far"]);
}

#[test]
fn a_stalled_reader_stops_the_input_and_loses_nothing() {
    const LINES: u64 = 100_000;
    let Live { child, mut stdin, stdout } = Live::start(&["SELECT *", "--threads", "2"]);
    let (line, written) = (|n| format!(r#"{{"n":{n},"pad":"{:1000}"}}"#, ""), AtomicU64::new(0));
    std::thread::scope(|scope| {
        let written = &written;
        scope.spawn(move || {
            for n in 0..LINES {
                stdin.write_all((line(n) + "\n").as_bytes()).unwrap();
                written.store(n, Relaxed);
            }
        });
        // This reader is slower than the program, since it takes a few bytes with each call.
        let mut count = 0;
        for (n, got) in (0..).zip(std::io::BufReader::with_capacity(64, stdout.into_inner()).lines()) {
            assert_eq!(got.unwrap(), line(n));
            assert!(written.load(Relaxed) < n + 20_000, "over 20 MB wait in the program");
            count += 1;
        }
        assert_eq!(count, LINES);
    });
    wait(child).says(0, &[]);
}

#[test]
fn the_answer_and_the_line_numbers_do_not_depend_on_threads() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let lines = numbered(40_000);
    write!(file, "{lines}oops\n{lines}").unwrap();
    let sql = "SELECT n % 1000 AS k, SUM(x), LATEST(n), PERCENTILE(x, 0.5) GROUP BY k; SELECT n WHERE n % 7 = 0";
    let answers = ["1", "4"].map(|threads| {
        let ran = run(&[sql, file.path().to_str().unwrap(), "--threads", threads, "--output", "jsonl"], "");
        let rows = ran.says(0, &[":40001: "]).out.lines().map(str::to_owned);
        rows.partition::<Vec<_>, _>(|row| row.starts_with(r#"{"k""#))
    });
    assert_eq!(answers[0], answers[1]);
    assert_eq!((answers[0].0.len(), answers[0].1.len()), (1000, 2 * 5715));
}

#[test]
fn strict_gives_the_rows_before_the_bad_record_and_none_after() {
    assert_eq!(
        run(&["SELECT a", "--strict"], "{\"a\":1}\n{\"a\":\n{\"a\":3}\n").says(1, &["stdin:2"]).out,
        "{\"a\":1}\n"
    );
}

#[test]
fn an_input_with_only_bad_records_fails() {
    run(&["SELECT COUNT(*)"], "{\"a\":\n{\"a\":]\n").says(1, &["no good record"]);
}

#[test]
fn the_statements_of_a_file_run_together_as_clips() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "-- two; questions\nSELECT SUM(a) AS s;\nSELECT a LIMIT 1;").unwrap();
    let ran = run(&["--file", file.path().to_str().unwrap()], "{\"a\":1}\n{\"a\":2}\n");
    let of =
        |id: &str| ran.out.lines().filter(|line| line.starts_with(&format!(r#"{{"id":"{id}""#))).collect::<Vec<_>>();
    let meta = r#""meta":{"window":null,"estimated":false,"partial":false,"notices":[],"errors":[]}"#;
    assert_eq!(
        of("q1"),
        [
            format!(r#"{{"id":"q1","sequence":0,"signal":"ACKNOWLEDGE","records":[],{meta}}}"#),
            format!(r#"{{"id":"q1","sequence":1,"signal":"COMPLETE","records":[{{"s":3}}],{meta}}}"#),
        ]
    );
    assert!(of("q2")[1].contains(r#""records":[{"a":1}]"#), "{ran:?}");

    write!(file, "\nSELECT LOWR(a)").unwrap();
    run(&["--file", file.path().to_str().unwrap()], "").says(2, &["line 4, column 8", "LOWER"]);
}

#[test]
fn text_stays_text_in_a_table_and_in_csv() {
    // The last line is ended too, so that both come in one block: a later, wider row would repeat the header.
    let input = r#"{"t":"=1+1","n":-1.50}
        {"t":"東\u001b[2J,\"","n":null}
"#;
    let table = "t                  n\n─────────────  ─────\n=1+1           -1.50\n東\\u{1b}[2J,\"   null\n";
    assert_eq!(run(&["SELECT *", "--output", "table"], input).out, table);
    assert_eq!(run(&["SELECT *", "--output", "csv"], input).out, "t,n\n'=1+1,-1.50\n\"東\u{1b}[2J,\"\"\",\n");
    assert_eq!(run(&["SELECT t, n", "--output", "csv"], "").out, "t,n\n");
}

#[test]
fn csv_starts_no_formula_unless_that_is_allowed() {
    let input = r#"{"=a":"+1+1","b":"-A1","c":"@SUM(A1)","d":" =1","e":"\t1","f":"＝1","g":"-1.5","h":-2,"i":"a=1"}"#;
    let guarded = "'=a,b,c,d,e,f,g,h,i\n'+1+1,'-A1,'@SUM(A1),' =1,'\t1,'＝1,-1.5,-2,a=1\n";
    assert_eq!(run(&["SELECT *", "-o", "csv"], input).out, guarded);
    assert_eq!(run(&["SELECT *", "-o", "csv", "--allow-formulas"], input).out, guarded.replace('\'', ""));
    assert_eq!(run(&["SELECT a", "-o", "csv"], "{}").out, "a\n\"\"\n");
}

#[test]
fn many_queries_keep_their_ids_and_start_in_order() {
    let script: String = (1..=600).map(|n| format!("SELECT SUM(a) + {n} AS s;")).collect();
    let ran = run(&[&script], r#"{"a":0}"#);
    let clips: Vec<Value> = ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (first, last): (Vec<_>, Vec<_>) = clips.iter().partition(|clip| clip["signal"] == "ACKNOWLEDGE");
    assert!(first.iter().map(|clip| &clip["id"]).eq(&Vec::from_iter((1..=600).map(|n| Value::from(format!("q{n}"))))));
    assert!(last.len() == 600 && last.iter().all(|clip| clip["id"] == format!("q{}", clip["records"][0]["s"])));
}

#[test]
fn csv_refuses_a_column_that_comes_after_its_header() {
    let mut live = Live::start(&["SELECT *", "--output", "csv"]);
    live.write(r#"{"a":1}"#);
    assert_eq!([live.read(), live.read()], ["a", "1"]);
    live.write(r#"{"b":1}"#);
    wait(live.child).says(1, &["\"b\"", "header"]);
}

#[test]
fn a_record_past_a_limit_is_refused_by_name_and_costs_only_itself() {
    let long = format!("{{\"a\":10,\"b\":\"{}\"}}", "x".repeat(17 << 20));
    let deep = format!("{{\"a\":10,\"b\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let input = format!("{{\"a\":1}}\n{long}\n{deep}\n{{\"a\":2}}\n");
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    for ran in [run(&["SELECT SUM(a) AS s"], &input), run(&["SELECT SUM(a) AS s", file.path().to_str().unwrap()], "")] {
        ran.says(
            0,
            &[
                ":2: the record is larger than the limit of 16777216 bytes",
                ":3: the record is nested deeper than the limit of 256",
            ],
        );
        assert_eq!(ran.out, "{\"s\":3}\n");
    }
}

#[test]
fn a_statement_past_a_limit_is_refused_by_name_and_one_within_it_runs() {
    let from_file = |sql: String, args: &[&str]| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(sql.as_bytes()).unwrap();
        feed(querier_run(args).arg("--file").arg(file.path()), "{\"a\":-1}")
    };
    let calls = |depth: usize| format!("SELECT {}a{} AS r", "ABS(".repeat(depth), ")".repeat(depth));
    let levels =
        |depth: usize| format!("{}SELECT 1 AS r{}", "SELECT MAX(r) AS r FROM (".repeat(depth), ")".repeat(depth));
    let chain = (2..30_000).fold("SELECT 1 AS r WHERE a < 0".to_owned(), |sql, n| sql + &format!(" OR a = {n}"));
    for sql in [calls(190), levels(190), chain] {
        assert_eq!(from_file(sql, &[]).says(0, &[]).out, "{\"r\":1}\n");
    }
    for sql in [calls(390), levels(390)] {
        assert_eq!(from_file(sql, &["--max-statement-depth", "400"]).says(0, &[]).out, "{\"r\":1}\n");
    }
    from_file(calls(100_000), &[]).says(2, &["200"]);
    from_file(format!("SELECT '{}'", "x".repeat(1 << 20)), &[]).says(2, &["limit"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_query_that_outgrows_the_memory_fails_by_name_and_the_one_beside_it_is_exact() {
    let input = numbered(3_000);
    let wide = "REPEAT(pad, 10000) || n";
    let greedy = [
        format!("SELECT COUNT(*) GROUP BY {wide}"),
        format!("SELECT COUNT(*) FROM (SELECT DISTINCT {wide})"),
        format!("SELECT SIZEOF(COLLECT_LIST({wide}))"),
        format!("SELECT n ORDER BY {wide}"),
        "SELECT REPLACE(REPEAT(pad, 10000), 'e', REPEAT(pad, 10000))".to_owned(),
    ];
    for sql in greedy {
        // Each would take 800 MB or more, and the process may have 500.
        let mut capped = Command::new("sh");
        capped.args(["-c", r#"ulimit -d 500000 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_querier"), "run"]);
        let ran =
            feed(capped.args([&format!("{sql}; SELECT SUM(n) AS s"), "--memory", "20MiB", "--threads", "2"]), &input);
        ran.says(1, &["q1: ", "memory budget of 20.0 MiB"]);
        let clips: Vec<Value> = ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(clips.iter().any(|clip| clip["id"] == "q2" && clip["records"][0]["s"] == 4_498_500), "{sql}: {ran:?}");
    }
}

#[test]
fn mistakes_in_the_arguments_say_what_to_write() {
    run(&["SELECT a", "missing.jsonl"], "").says(1, &["cannot read missing.jsonl"]);
    run(&["SELECT a FROM hit", "--stream", "hits=-"], "").says(2, &["did you mean `hits`?"]);
    run(&["SELECT a", "--memory", "lots"], "").says(2, &["500MB"]);
    run(&["SELECT a", "--time-zone", "Mars"], "").says(2, &["Europe/Oslo"]);
    run(&["SELECT a; SELECT b", "--output", "csv"], "").says(2, &["--output clips"]);
    run(&["SELECT a", "--to", "memory://?topic=t"], "").says(2, &["would discard the rows"]);
    run(&["SELECT a FROM STREAM SINCE EARLIEST"], "").says(2, &["SINCE"]);
    run(&[" "], "").says(2, &["no statement"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let mut command = querier_run(&["SELECT COUNT(*)", "/dev/null"]);
    let mut child = spawn(&mut command);
    child.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    wait(child).says(0, &[]);
    wait(command.stdout(std::fs::File::create("/dev/full").unwrap()).spawn().unwrap())
        .says(1, &["cannot write the output"]);
}
