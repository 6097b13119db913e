//! Scripts, the places of errors, and suggestions.

use querier_sql::{Error, RESERVED, Span, nearest, split};

use crate::parse;

fn statements(script: &str) -> Vec<&str> {
    split(script).unwrap().into_iter().map(|span| &script[span.start..span.end]).collect()
}

fn rendered(text: &str) -> String {
    parse(text).unwrap_err().render(text)
}

#[test]
fn a_script_splits_at_its_own_semicolons() {
    let script = "\u{feff}-- one;\r\nSELECT ';', \";\" /* ; */ , `;`;; /* none */ ;\nSELECT a && b -- ;\n";
    assert_eq!(statements(script), ["SELECT ';', \";\" /* ; */ , `;`", "SELECT a && b"]);
    assert_eq!(statements(" ; -- nothing"), [""; 0]);
}

#[test]
fn an_open_quote_in_a_script_has_its_place() {
    let script = "SELECT 1;\r\nSELECT é, 'two;\nSELECT 3";
    assert_eq!(split(script).unwrap_err().position(script), (2, 11));
}

#[test]
fn the_caret_allows_for_wide_characters_and_tabs() {
    let expected = "line 2, column 8: there is no function 関数\n   '東京', 関数(a)\n           ^^^^\nhelp: SHOW FUNCTIONS lists them all";
    assert_eq!(rendered("SELECT\r\n\t'東京', 関数(a)\r\nFROM t"), expected);
}

#[test]
fn control_characters_are_spelt_out() {
    let shown = rendered("SELECT '\u{1b}[2J' \u{7}");
    let lines: Vec<_> = shown.lines().take(3).collect();
    assert_eq!(
        lines,
        [r"line 1, column 15: unexpected `\u{7}`", r"  SELECT '\u{1b}[2J' \u{7}", "                     ^^^^^"]
    );
}

#[test]
fn a_long_line_is_cut_around_the_place() {
    let shown = rendered(&format!("SELECT {0}? {0}", "é, ".repeat(1000)));
    let lines: Vec<_> = shown.lines().collect();
    assert_eq!(lines[0], "line 1, column 3008: unexpected `?`");
    assert_eq!(lines[1], format!("  …, {0}? {0}…", "é, ".repeat(16)));
    assert_eq!(lines[2], format!("{}^", " ".repeat(53)));
}

#[test]
fn a_span_that_does_not_fit_the_text_still_renders() {
    assert_eq!(Error::new("bad", Span { start: 1, end: 99 }).render("é"), "line 1, column 1: bad\n  é\n  ^");
    assert_eq!(Error::new("bad", Span { start: 9, end: 0 }).render(""), "line 1, column 1: bad\n  \n  ^");
}

#[test]
fn every_reserved_word_works_quoted_and_after_a_dot() {
    for word in RESERVED {
        parse(&format!("SELECT \"{word}\", a.{word}")).unwrap();
        if !["NULL", "TRUE", "FALSE"].contains(word) {
            for text in
                [format!("SELECT a, {word}, b"), format!("SELECT {word} FROM t"), format!("SELECT a WHERE {word} = 1")]
            {
                let shown = rendered(&text);
                assert!(shown.contains(&format!("double quotes: \"{word}\"")), "{shown}");
            }
        }
    }
}

#[test]
fn the_nearest_word_is_near() {
    let fields = ["id", "kind", "latency_ms", "userId"];
    assert_eq!(nearest("knid", fields), Some("kind"));
    assert_eq!(nearest("USER_ID", fields), Some("userId"));
    assert_eq!(nearest("latency", fields), Some("latency_ms"));
    assert_eq!(nearest("ID", fields), Some("id"));
    assert_eq!(nearest("ip", fields), None);
    assert_eq!(nearest("status", fields), None);
}
