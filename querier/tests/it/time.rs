//! Event time and joins, through the program.

use std::io::Write;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use querier::{Join, Length};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::program::{Live, Ran, feed, querier_run, run, spawn, wait};

/// 2024-03-01T10:00:00Z, in milliseconds.
const START: u64 = 1_709_287_200_000;

/// Files for the program to read.
struct Folder(TempDir);

impl Folder {
    fn of(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    fn run(&self, sql: &str, args: &str) -> Ran {
        feed(querier_run(&[sql]).args(args.split_whitespace()).current_dir(&self.0), "")
    }
}

/// A record for each of these seconds, with a key `k` that is the same for all.
fn at(seconds: &[u64]) -> String {
    seconds.iter().map(|second| format!("{}\n", json!({"t": START + second * 1000, "k": 1, "s": second}))).collect()
}

/// A record of 2 KB, whose time is as many seconds as its id.
fn padded(id: u64) -> String {
    format!("{{\"t\":{},\"id\":{id},\"padding\":\"{}\"}}\n", START + id * 1000, "x".repeat(2000))
}

#[test]
fn the_last_window_of_a_quiet_pipe_closes_by_itself() {
    let sql = "SELECT COUNT(*) AS n WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS)";
    let mut live = Live::start(&["--timestamp", "t", sql]);
    live.write(at(&[0, 0, 1]).trim_end());
    assert_eq!([live.read(), live.read()], [r#"{"n":2}"#, r#"{"n":1}"#]);

    live.write(at(&[1]).trim_end());
    drop(live.stdin);
    wait(live.child).says(0, &["records late: 1"]);
}

#[test]
fn a_quiet_pipe_does_not_hold_open_the_windows_of_a_file_that_has_ended() {
    let folder = Folder::of(&[("old.jsonl", &at(&[0, 0]))]);
    let file = folder.0.path().join("old.jsonl");
    let sql = "SELECT COUNT(*) AS n WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS)";
    let mut live = Live::start(&["--timestamp", "t", sql, file.to_str().unwrap(), "-"]);
    assert_eq!(live.read(), r#"{"n":2}"#);
    drop(live.stdin);
    wait(live.child).says(0, &[]);
}

#[test]
fn a_pipe_that_a_stalled_reader_pauses_makes_no_record_late() {
    let sql = "SELECT * WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS)";
    let mut child = spawn(&mut querier_run(&["--timestamp", "t", "--threads", "2", sql]));
    let mut stdin = child.stdin.take().unwrap();
    let (written, has_resumed) = (&AtomicU64::new(0), &AtomicBool::new(false));
    let ran = std::thread::scope(|scope| {
        scope.spawn(move || {
            let (padding, mut after_the_pause) = ("x".repeat(4000), 0..200);
            while !has_resumed.load(SeqCst) || after_the_pause.next().is_some() {
                let time = START + 10 * written.fetch_add(1, SeqCst);
                stdin.write_all(format!("{{\"t\":{time},\"padding\":\"{padding}\"}}\n").as_bytes()).unwrap();
            }
        });
        // The writer must stand still for longer than it takes a quiet pipe to become idle.
        let mut last_change = (0, Instant::now());
        while last_change.1.elapsed() < Duration::from_secs(3) {
            std::thread::sleep(Duration::from_millis(50));
            if written.load(SeqCst) != last_change.0 {
                last_change = (written.load(SeqCst), Instant::now());
            }
        }
        has_resumed.store(true, SeqCst);
        wait(child)
    });
    assert_eq!((ran.code, &*ran.err, ran.out.lines().count() as u64), (Some(0), "", written.load(SeqCst)));
}

#[test]
fn rejects_has_the_late_and_the_untimed_with_their_places() {
    let first = at(&[0, 90]) + "{\"t\":\"soon\"}\nnot json\n" + &at(&[1]);
    // Each file is a partition, so the second may begin in the past.
    let folder = Folder::of(&[("first.jsonl", &first), ("second.jsonl", &at(&[2, 95, 3]))]);
    let sql = "SELECT COUNT(*) AS n WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 5 SECONDS)";
    let ran = folder.run(sql, "first.jsonl second.jsonl --timestamp t --rejects kept.jsonl");
    assert_eq!(ran.says(0, &["records late: 2", "records without a time: 1"]).out, "{\"n\":2}\n{\"n\":2}\n");

    let kept = std::fs::read_to_string(folder.0.path().join("kept.jsonl")).unwrap();
    let mut kept: Vec<Value> = kept.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    kept.retain(|entry| entry["place"] != "first.jsonl:4");
    let late = "the record is late: its window had closed";
    let expected = [
        json!({"place": "first.jsonl:3", "reason": "the record has no event time", "record": r#"{"t":"soon"}"#}),
        json!({"place": "first.jsonl:5", "reason": late, "record": at(&[1]).trim_end()}),
        json!({"place": "second.jsonl:3", "reason": late, "record": at(&[3]).trim_end()}),
    ];
    assert_eq!(kept, expected);
}

#[test]
fn each_stream_has_its_own_field_and_format_and_a_table_needs_neither() {
    let folder = Folder::of(&[
        ("a.jsonl", &at(&[0, 3600])),
        ("b.jsonl", r#"{"meta":{"when":"01.03.2024 11:00"},"k":1}"#),
        ("names.jsonl", r#"{"k":1,"name":"one"}"#),
    ]);
    let sql = "SELECT WINDOWSTART AS day, a.s AS s, name FROM a JOIN b WITHIN 1 MINUTE ON b.k = a.k \
               JOIN names ON names.k = a.k WINDOW TUMBLING (SIZE 1 DAY)";
    let streams = "--stream a=a.jsonl --stream b=b.jsonl --table names=names.jsonl --time-zone Europe/Oslo";
    let mut command = querier_run(&[sql, "--timestamp", "t", "--timestamp", "b=meta.when"]);
    command.args(["--timestamp-format", "b=%d.%m.%Y %H:%M"]).args(streams.split(' ')).current_dir(&folder.0);
    let ran = feed(&mut command, "");
    assert_eq!((&*ran.out, &*ran.err), ("{\"day\":\"2024-02-29T23:00:00Z\",\"s\":0,\"name\":\"one\"}\n", ""));
}

#[test]
fn a_table_may_be_joined_where_a_stream_may_not() {
    let folder = Folder::of(&[("a.jsonl", &at(&[0, 1])), ("b.jsonl", r#"{"k":1}"#)]);
    for window in ["WINDOW SESSION (1 MINUTE)", "WINDOWING EVERY(2, RECORD, ALL)"] {
        let sql = format!("SELECT COUNT(*) AS n FROM a JOIN b ON b.k = a.k {window}");
        assert_eq!(folder.run(&sql, "--timestamp t --stream a=a.jsonl --table b=b.jsonl").out, "{\"n\":2}\n");
        folder.run(&sql, "--timestamp t --stream a=a.jsonl --stream b=b.jsonl").says(2, &["cannot"]);
    }
}

#[test]
fn a_wrong_flag_for_time_is_named() {
    for (args, cause) in [
        (&["--timestamp", "nowhere=t"][..], "--timestamp nowhere=t names no stream"),
        (&["--timestamp", "a + b"], "names no field"),
        (&["--timestamp", "t", "--timestamp-format", "seconds"], "\"seconds\" is no time format"),
        (&["--timestamp", "t", "--timestamp-format", "%F %i"], "\"%F %i\" is no time format"),
        (&["--timestamp", "t", "--timestamp-format", "%F %T %Z"], "\"%F %T %Z\" is no time format"),
        (&["--timestamp", "t", "--timestamp-format", "%b %d %T"], "must give a whole date"),
        (&["--time-zone", "Oslo"], "unknown time zone \"Oslo\""),
    ] {
        run(&[&["SELECT ROWTIME"], args].concat(), "").says(2, &[cause]);
    }
}

#[test]
fn the_usual_patterns_of_time_are_taken() {
    for (pattern, time) in [
        ("%Y%m%d%H%M%S", "20260301090500"),
        ("%m/%d/%y %I:%M %p", "03/01/26 09:05 AM"),
        ("%-d %B %Y, %-H.%M", "1 March 2026, 9.05"),
        ("%FT%T%.f%:z", "2026-03-01T10:05:00.0+01:00"),
        ("%a, %d %b %Y %T %z", "Sun, 01 Mar 2026 09:05:00 +0000"),
        ("%s", "1772355900"),
    ] {
        let args = ["SELECT ROWTIME AS t", "--timestamp", "t", "--timestamp-format", pattern];
        assert_eq!(run(&args, format!(r#"{{"t":"{time}"}}"#)).says(0, &[]).out, "{\"t\":\"2026-03-01T09:05:00Z\"}\n");
    }
}

#[test]
fn two_endless_streams_are_refused_with_advice() {
    let ran = run(&["--stream", "a=-", "--stream", "b=-", "SELECT * FROM a JOIN b ON b.k = a.k"], "");
    ran.says(2, &["a join of two endless streams needs WITHIN or a window", "WITHIN 10 MINUTES", "--table"]);
}

#[test]
fn files_that_are_joined_with_a_grace_are_read_in_step() {
    // One file has a record for every fourth of the other's, so reading both as fast would not do.
    let [dense, sparse] = [1, 4].map(|step| (0..16_000).step_by(step).map(padded).collect::<String>());
    let folder = Folder::of(&[("a.jsonl", &dense), ("b.jsonl", &sparse)]);
    let args = "--stream a=a.jsonl --stream b=b.jsonl --timestamp t --threads 1 --memory 5MB";
    let sql = |grace| {
        format!("SELECT COUNT(*) AS n FROM a JOIN b WITHIN 1 SECOND {grace} ON b.id = a.id AND b.padding >= a.padding")
    };
    assert_eq!(folder.run(&sql("GRACE PERIOD 1 SECOND"), args).says(0, &[]).out, "{\"n\":4000}\n");
    folder.run(&sql(""), args).says(1, &["memory budget"]);
}

#[test]
fn a_join_with_no_grace_does_not_keep_its_largest_file() {
    let [large, small] = [1, 100].map(|step| (0..16_000).step_by(step).map(padded).collect::<String>());
    let folder = Folder::of(&[("large.jsonl", &large), ("small.jsonl", &small)]);
    let sql = "SELECT COUNT(*) AS n FROM a JOIN b WITHIN 1 SECOND ON b.id = a.id AND b.padding >= a.padding";
    for (a, b) in [("large", "small"), ("small", "large")] {
        let args = format!("--stream a={a}.jsonl --stream b={b}.jsonl --timestamp t --memory 2MB");
        assert_eq!(folder.run(sql, &args).says(0, &[]).out, "{\"n\":160}\n");
    }
}

#[test]
fn a_named_pipe_with_no_writer_yet_holds_no_join_up() {
    let folder = Folder::of(&[]);
    let pipes = ["a", "b"].map(|name| folder.0.path().join(name));
    assert!(Command::new("mkfifo").args(&pipes).status().unwrap().success());
    let texts = [(0..16_000).map(padded).collect(), padded(15_999)];
    let writer =
        std::thread::spawn(|| pipes.into_iter().zip(texts).try_for_each(|(to, text)| std::fs::write(to, text)));
    let sql = "SELECT a.id FROM a JOIN b WITHIN 1 SECOND GRACE PERIOD 1 HOUR ON b.id = a.id AND b.padding = a.padding";
    assert_eq!(folder.run(sql, "--stream a=a --stream b=b --timestamp t").says(0, &[]).out, "{\"a.id\":15999}\n");
    writer.join().unwrap().unwrap();
}

#[test]
fn a_join_that_explodes_fails_alone() {
    let script = "SELECT a.s, b.s, COUNT(*) FROM a JOIN b WITHIN 1 DAY ON b.k = a.k GROUP BY 1, 2;
                  SELECT COUNT(*) AS n FROM a";
    let records = at(&(0..3000).collect::<Vec<_>>());
    let folder = Folder::of(&[("both.sql", script), ("a.jsonl", &records), ("b.jsonl", &records)]);
    let ran = folder.run("--file=both.sql", "--stream a=a.jsonl --stream b=b.jsonl --timestamp t --memory 2MB");
    ran.says(1, &["q1: the query needs more than the memory budget"]);
    assert!(ran.out.contains(r#""records":[{"n":3000}]"#), "{ran:?}");
}

#[test]
fn a_join_of_sources_names_its_files() {
    let folder = Folder::of(&[("it's a.jsonl", &at(&[0, 2, 4])), ("b.jsonl", &at(&[1, 9]))]);
    let join = Join::of_source("it's a.jsonl", "k").left_join("b.jsonl", "k", "it's a.jsonl").select("s, b.jsonl:s");
    let ran = folder.run(&join.window_length(Length::Count(2)).to_sql().unwrap(), "--timestamp t");
    let expected = [r#"{"s":0,"b.jsonl:s":1}"#, r#"{"s":2,"b.jsonl:s":null}"#, r#"{"s":4,"b.jsonl:s":null}"#];
    assert_eq!(ran.says(0, &[]).out.lines().collect::<Vec<_>>(), expected);
}
