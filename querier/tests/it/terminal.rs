//! `querier run` on a terminal.

use crate::program::{append, folder};
use crate::pty::Pty;

/// The screen after a run on one file, less the last line, which counts the rows.
#[track_caller]
fn table(width: u16, sql: &str, records: &str) -> String {
    let folder = folder(&[("in.jsonl", records)]);
    let mut pty = Pty::start(folder.path(), [width, 30], &format!("querier run \"{sql}\" in.jsonl"));
    assert_eq!(pty.wait(), 0, "{}", pty.text());
    let text = pty.text();
    let (table, summary) = text.rsplit_once('\n').unwrap();
    assert!(summary.contains(" read · "), "{text}");
    table.to_owned()
}

#[test]
fn a_table_fits_the_width_and_says_what_it_cut() {
    let records = r#"{"city":"東京都千代田区丸の内一丁目九番一号","n":1234567890123.5,"note":"short"}
        {"city":"Oslo","n":7,"note":null}
"#;
    let expected = "\
city                             n  note
─────────────────  ───────────────  ─────
東京都千代田区丸…  1234567890123.5  short
Oslo                           7    null
notice: some cells are cut to fit; --output jsonl shows them whole";
    assert_eq!(table(42, "SELECT *", records), expected);
    let narrow = table(35, "SELECT *", records);
    assert!(narrow.contains("1234567890123.5\n") && narrow.contains("notice: no room for note; "), "{narrow}");
}

#[test]
fn top_and_freq_have_bars() {
    let records = [r#"{"k":"a","x":1}"#; 3].join("\n") + "\n" + r#"{"k":"b","x":9}"#;
    let expected = "\
k  n
─  ─
a  3  ███████████████████████████████████
b  1  ███████████▊";
    assert_eq!(table(42, "SELECT TOP(2, k) AS n", &records), expected);
    let freq = table(60, "SELECT FREQ(x, MANUAL, 5)", &records);
    let bars: Vec<_> = freq.lines().skip(2).map(|line| line.matches('█').count()).collect();
    assert!(bars[1] > 0 && bars[1] == bars[0] / 3, "{freq}");
}

#[test]
fn a_description_wraps_and_loses_nothing() {
    let expected = "\
path  types  records  percent  examples
────  ─────  ───────  ───────  ──────────────────
k     text         2      100  the first of two,
                               and the second";
    assert_eq!(table(50, "DESCRIBE STREAM", "{\"k\":\"the first of two\"}\n{\"k\":\"and the second\"}"), expected);
}

#[test]
fn an_aggregate_refreshes_in_place_and_ctrl_c_leaves_one_table() {
    for window in ["", "WINDOWING EVERY(50, TIME, ALL)"] {
        let folder = folder(&[("app.log", "")]);
        let line =
            format!("exec querier run --follow 'SELECT k, COUNT(*) AS n WHERE k < 9 GROUP BY k {window}' app.log");
        let mut pty = Pty::start(folder.path(), [100, 20], &line);
        pty.shows("waiting for records");
        append(folder.path().join("app.log"), "k=1\nk=9\n");
        pty.shows("k  n\n─  ─\n1  1\n").shows("2 records").shows("/s · 1 matched");
        append(folder.path().join("app.log"), "k=1\nbad\nk=2\n");
        pty.shows("warning: app.log:4: ").shows("k  n\n─  ─\n1  2\n2  1\n").shows("4 records");
        assert_eq!(pty.press("\x03").wait(), 0);
        let text = pty.text();
        assert!(text.starts_with("warning: ") && text.contains("k  n\n─  ─\n1  2\n2  1\n2 rows · "), "{text}");
        assert_eq!((text.matches("k  n").count(), text.matches("matched").count()), (1, 0), "{text}");
    }
}

#[test]
fn rows_that_trickle_in_seldom_repeat_the_header() {
    let folder = folder(&[("app.log", "")]);
    let mut pty = Pty::start(folder.path(), [80, 20], "exec querier run --follow 'SELECT k' app.log");
    for k in [1, 22, 333, 4444] {
        append(folder.path().join("app.log"), format!("k={k}\n"));
        pty.shows(&format!("{k}\n"));
    }
    pty.shows("k\n─\n1\n\n     k\n──────\n    22\n   333\n  4444\n").shows("4 matched");
}

#[test]
fn a_result_so_far_that_is_higher_than_the_screen_counts_the_rest() {
    let folder = folder(&[("app.log", &(0..100).map(|k| format!("k={k}\n")).collect::<String>())]);
    let mut pty = Pty::start(folder.path(), [60, 8], "exec querier run -F 'SELECT k GROUP BY k' app.log");
    pty.until("the rest", |text| text.starts_with("k\n─\n0\n1\n2\n… 97 more rows\n"));
}

#[test]
fn a_file_has_a_progress_bar() {
    let folder = folder(&[("in.jsonl", &"{\"k\":1}\n".repeat(2_000_000))]);
    // The work on each record is so great that the end is never reached.
    let line = "exec querier run --threads 1 'SELECT COUNT(*) WHERE MD5(REPEAT(k || k, 200)) = k' in.jsonl > out";
    Pty::start(folder.path(), [100, 8], line).shows("░░ ").shows("% · ").shows(" matched · ").shows("B/s");
}

#[test]
fn no_output_gives_a_terminal_a_character_that_it_would_act_on() {
    let folder =
        folder(&[("in.jsonl", "{\"k\\u001b[2J\":\"\\u001b]0;x\\u0007\u{9b}2J\u{202e}\",\t\"n\":1}\n\u{1b}[2J\n")]);
    for format in ["table", "jsonl", "csv", "clips"] {
        let line = format!("NO_COLOR=1 querier run --no-progress -o {format} 'SELECT *' in.jsonl");
        let mut pty = Pty::start(folder.path(), [200, 20], &line);
        assert_eq!(pty.wait(), 0);
        let raw = String::from_utf8(pty.raw.clone()).unwrap().replace("\r\n", "");
        assert!(raw.contains("202e") && !raw.contains(|c: char| c.is_control() || c == '\u{202e}'), "{raw:?}");
    }
}

#[test]
fn colours_are_used_unless_no_color_is_set() {
    let folder = folder(&[("in.jsonl", "{\"k\":1}\n")]);
    for (variable, is_bold) in [("", true), ("NO_COLOR=1", false)] {
        let mut pty = Pty::start(folder.path(), [80, 9], &format!("{variable} querier run 'SELECT k' in.jsonl"));
        assert_eq!(pty.wait(), 0);
        assert_eq!(pty.screen().cell(0, 0).unwrap().bold(), is_bold);
    }
}

#[test]
fn a_run_with_no_input_says_that_it_reads_the_keyboard() {
    let folder = folder(&[]);
    let mut pty = Pty::start(folder.path(), [100, 9], "querier run 'SELECT SUM(k) AS s'");
    assert_eq!(pty.shows("from the keyboard").press("k=1\rk=2\r\x04").wait(), 0);
    assert!(pty.text().ends_with("k=2\ns\n─\n3"), "{}", pty.text());
}
