//! Globs, folders, `ROWFILE` and `--follow`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use crate::program::{Live, Ran, append, feed, folder, querier_run, run, wait};

fn run_in(folder: &Path, args: &[&str]) -> Ran {
    feed(querier_run(args).current_dir(folder), "")
}

fn terminate(live: Live) -> Ran {
    assert!(Command::new("kill").arg(live.child.id().to_string()).status().unwrap().success());
    let out = std::io::read_to_string(live.stdout).unwrap();
    Ran { out, ..wait(live.child) }
}

#[test]
fn globs_and_folders_give_their_files_by_name_and_rowfile_tells_which() {
    let folder = folder(&[
        ("logs/b.jsonl", "{\"k\":2}\n"),
        ("logs/a.csv", "k\n1\n"),
        ("logs/old/c.jsonl", "{\"k\":3}\n"),
        ("logs/.hidden.jsonl", "{\"k\":9}\n"),
        ("logs/.git/d.jsonl", "{\"k\":9}\n"),
        ("[odd].log", "k=4\n"),
    ]);
    let (a, b, c) = ("logs/a.csv 1", "logs/b.jsonl 2", "logs/old/c.jsonl 3");
    let cases: [(&str, &[&str], &[&str]); 9] = [
        ("", &["logs"], &[a, b, c]),
        ("", &["logs/**/*"], &[a, b, c]),
        ("", &["logs/**"], &[a, b, c]),
        ("", &["logs/*.jsonl", "l?gs/a.*"], &[b, a]),
        ("", &["./logs/*/"], &[c]),
        ("", &["logs/.h*"], &["logs/.hidden.jsonl 9"]),
        ("", &["[odd].log"], &["[odd].log 4"]),
        ("FROM '**/*.jsonl'", &[], &[b, c]),
        ("FROM s", &["--stream", "s=logs/old"], &[c]),
    ];
    for (from, inputs, expected) in cases {
        let sql = format!("SELECT ROWFILE || ' ' || k AS r {from}");
        let ran = run_in(folder.path(), &[&[&*sql, "-o", "csv"], inputs].concat());
        assert_eq!(ran.says(0, &[]).out.lines().skip(1).collect::<Vec<_>>(), expected, "{inputs:?}");
    }
    assert_eq!(run(&["SELECT ROWFILE"], "{}").out, "{\"ROWFILE\":null}\n");
    run_in(folder.path(), &["SELECT k", "logs/*.tsv"]).says(1, &["logs/*.tsv: no file matches"]);
    fs::create_dir(folder.path().join("empty")).unwrap();
    run_in(folder.path(), &["SELECT k", "empty"]).says(1, &["empty: the folder holds no file"]);
    run_in(folder.path(), &["logs/a.csv", "SELECT k"]).says(2, &["the SQL comes before"]);
}

#[test]
fn a_file_that_is_read_is_never_written() {
    let folder = folder(&[("logs/a.jsonl", "{\"k\":1}\n")]);
    run_in(folder.path(), &["SELECT k", "logs", "--rejects", "./logs/a.jsonl"]).says(2, &["would overwrite"]);
    let out = File::create(folder.path().join("logs/out.jsonl")).unwrap();
    let ran = querier_run(&["SELECT k", "logs"]).current_dir(folder.path()).stdout(out).output().unwrap();
    assert!(String::from_utf8_lossy(&ran.stderr).contains("logs/out.jsonl is both an input and the output"));
    assert_eq!(fs::read_to_string(folder.path().join("logs/a.jsonl")).unwrap(), "{\"k\":1}\n");
}

#[test]
fn rejects_replace_only_earlier_rejects() {
    let folder = folder(&[("a.jsonl", "{\"k\":1}\n{\n"), ("q.sql", "SELECT k")]);
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    run_in(folder.path(), &["-f", "q.sql", "a.jsonl", "--rejects", "q.sql"]).says(2, &["would overwrite q.sql"]);
    assert_eq!(read("q.sql"), "SELECT k");

    let args = ["SELECT k", "a.jsonl", "--rejects", "bad"];
    for _ in 0..2 {
        run_in(folder.path(), &args).says(0, &[]);
        assert_eq!(read("bad").lines().count(), 1);
    }
    let out = File::create(folder.path().join("bad")).unwrap();
    let ran = querier_run(&args).current_dir(folder.path()).stdout(out).output().unwrap();
    assert!(String::from_utf8_lossy(&ran.stderr).contains("the file that the output goes to"), "{ran:?}");
}

#[test]
fn a_mistake_in_a_script_has_its_file_and_its_line() {
    for (last, place) in [
        ("SELECT k FROM z", "column 15"),
        ("CREATE STREAM s AS SELECT k FROM z", "column 34"),
        ("SELECT k FROM x SINCE EARLIEST", "column 17"),
        ("SELECT * FROM x JOIN x y ON y.k = x.k", "column"),
    ] {
        let script = format!("SELECT k FROM zz;\n\n-- SELECT k FROM z\n{last};\n");
        let folder = folder(&[("a.jsonl", "{\"k\":1}\n"), ("q.sql", &script)]);
        run_in(folder.path(), &["-f", "q.sql", "--stream", "x=-", "--stream", "zz=a.jsonl"])
            .says(2, &[&format!("q.sql: line 4, {place}")]);
    }
}

#[test]
fn a_followed_file_survives_half_a_line_rotation_and_truncation() {
    let folder = folder(&[("app.log", "{\"k\":1}\n{\"k\":")]);
    let (path, rotated) = (folder.path().join("app.log"), folder.path().join("app.log.1"));
    let mut live = Live::start(&["SELECT k", "--follow", path.to_str().unwrap()]);
    let mut expect = |k: u8| assert_eq!(live.read(), format!("{{\"k\":{k}}}"));
    expect(1);
    append(&path, "2}\n");
    expect(2);

    // The writer goes on with the old file for a while, and leaves its last line unended.
    fs::rename(&path, &rotated).unwrap();
    append(&rotated, "{\"k\":3}\n");
    expect(3);
    append(&path, "");
    append(&rotated, "{\"k\":4}\n{\"k\":5}");
    expect(4);
    append(&path, "{\"k\":6}\n");
    expect(5);
    expect(6);

    // It is longer than before by the time that it is looked at.
    let mut writer = File::create(&path).unwrap();
    writer.write_all(b"{\"k\":7}\noops\n{\"k\":8}\n").unwrap();
    expect(7);
    expect(8);

    // This writer keeps its place, and so leaves a hole.
    writer.set_len(0).unwrap();
    writer.write_all(b"{\"k\":9}\n{\"k\":").unwrap();
    expect(9);
    assert_eq!(terminate(live).says(0, &["app.log:2: ", "skipped 1 bad record"]).out, "");
}

#[test]
fn followed_files_are_read_at_once_and_each_life_has_its_own_header() {
    let folder = folder(&[("a.csv", "k,t\n1,x\n"), ("b.csv", ""), ("names.lookup", "k,name\n1,one\n2,two\n3,three\n")]);
    let [all, table] = [("", "*.csv"), ("n=", "names.lookup")]
        .map(|(name, file)| format!("{name}{}", folder.path().join(file).display()));
    let sql = "SELECT name, s.ROWFILE LIKE '%a.csv' AS a FROM s JOIN n ON s.k = n.k";
    let mut live = Live::start(&[sql, "--follow", &all, "--table", &table]);
    assert_eq!(live.read(), r#"{"name":"one","a":true}"#);
    append(folder.path().join("b.csv"), "k,t\n2,\"x\ny\"\n");
    assert_eq!(live.read(), r#"{"name":"two","a":false}"#);
    fs::remove_file(folder.path().join("a.csv")).unwrap();
    append(folder.path().join("a.csv"), "t;k\nx;3\n");
    assert_eq!(live.read(), r#"{"name":"three","a":true}"#);
    terminate(live).says(0, &[]);
}

#[test]
fn sigterm_prints_the_result_so_far() {
    let mut live = Live::start(&["SELECT SUM(a) AS s; SELECT a", "--output", "jsonl"]);
    live.write(r#"{"a":7}"#);
    assert_eq!(live.read(), r#"{"a":7}"#);
    assert_eq!(terminate(live).says(0, &["so far"]).out, "{\"s\":7}\n");
}
